//! A message larger than the server's `max_payload` travels in parts, each labelled `<id> <index> <count>`.
//! If one part is lost, so is the message.

use super::LARGEST_MESSAGE;
use bytes::Bytes;
use std::collections::HashMap;
use std::time::{Duration, Instant};

pub const HEADER: &str = "Drover-Part";
const HEADER_ROOM: usize = 128;
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
const MOST_UNFINISHED: usize = 1024;

pub fn split(payload: Bytes, max_payload: usize) -> impl Iterator<Item = (String, Bytes)> {
    let size = max_payload.saturating_sub(HEADER_ROOM).max(1);
    let (id, count) = (uuid::Uuid::new_v4().simple(), payload.len().div_ceil(size));
    (0..count).map(move |index| {
        (format!("{id} {index} {count}"), payload.slice(index * size..payload.len().min((index + 1) * size)))
    })
}

/// Whether this is the first part of a message that is sure to be too large. All parts but the last have one size.
pub fn begins_too_much(label: &str, part: &[u8]) -> bool {
    let count = label.split_once(" 0 ").and_then(|(_, count)| count.parse::<usize>().ok());
    count.is_some_and(|count| part.len().saturating_mul(count.saturating_sub(1)) >= LARGEST_MESSAGE)
}

struct Unfinished {
    bytes: Vec<u8>,
    parts: usize,
    last_heard: Instant,
}

#[derive(Default)]
pub struct Assembler(HashMap<String, Unfinished>);

impl Assembler {
    /// Returns the message once its last part is in. Permissions go by subject, so all its parts must have the same.
    pub fn add(&mut self, subject: &str, label: &str, part: &[u8]) -> Option<Bytes> {
        let mut fields = label.split(' ');
        let id = format!("{subject} {}", fields.next()?);
        let (index, count): (usize, usize) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        self.0.retain(|_, message| message.last_heard.elapsed() < ABANDONED_AFTER);
        let fresh = || Unfinished { bytes: Vec::new(), parts: 0, last_heard: Instant::now() };
        let mut message = self.0.remove(&id).unwrap_or_else(fresh);
        let (size, others) = (message.bytes.len() + part.len(), self.0.values().map(|other| other.bytes.len()));
        let fits = size <= LARGEST_MESSAGE && size + others.sum::<usize>() <= 4 * LARGEST_MESSAGE;
        if message.parts != index || !fits || self.0.len() >= MOST_UNFINISHED {
            return None;
        }
        message.bytes.extend(part);
        (message.parts, message.last_heard) = (message.parts + 1, Instant::now());
        if message.parts == count {
            return Some(message.bytes.into());
        }
        self.0.insert(id, message);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_arrives_whole_or_not_at_all() {
        let payload: Bytes = (0..1000).map(|n| n as u8).collect();
        let assemble = |lost| {
            let mut assembler = Assembler::default();
            let parts = split(payload.clone(), 428).enumerate().filter(|(index, _)| Some(*index) != lost);
            parts.filter_map(|(_, (label, part))| assembler.add("subject", &label, &part)).collect::<Vec<_>>()
        };
        assert_eq!(assemble(None), std::slice::from_ref(&payload));
        assert!((0..4).all(|lost| assemble(Some(lost)).is_empty()));
    }
}
