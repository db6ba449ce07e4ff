//! Reading a log as text: whole characters only, and a note wherever something was cut.

use crate::fault::Result;
use crate::serve::Gateway;
use drover_bus::api::Output;
use drover_bus::output::{LARGEST_CHUNK, Lines, Position, Window, cut_note};
use drover_bus::text::{last_chars, whole_chars};
use drover_bus::{Error, TaskId};

pub struct Reading {
    pub text: String,
    /// The offset at which to go on.
    pub end: u64,
    /// Whether output that had been written when the reading began lies past it.
    pub has_more: bool,
    /// Given when the position was in lines.
    pub lines: Option<Lines>,
    /// How many newlines were read.
    pub newlines: u64,
    /// Whether something inside the part read is no longer kept.
    pub cut: bool,
    /// Whether output comes before the part read.
    pub starts_late: bool,
    /// The last answer, with the task and the log's length.
    pub latest: Output,
}

impl Gateway {
    /// Reads up to `max_bytes` or `max_lines`. A reading by lines stops before a cut, past which lines are numbered anew.
    pub async fn read_text(
        &self,
        id: TaskId,
        from: Position,
        max_bytes: u64,
        max_lines: Option<u64>,
    ) -> Result<Reading> {
        let mut latest = self.output(id, None, Window { from, max_bytes: max_bytes.min(LARGEST_CHUNK) }).await?;
        let (lines, total) = (latest.chunk.lines, latest.chunk.total);
        let starts_late = latest.chunk.offset > latest.chunk.dropped;
        let (mut bytes, mut taken, mut newlines, mut cut) = (Vec::new(), 0, 0, false);
        let mut end;
        loop {
            if let Some(reason) = latest.unreachable.as_ref().filter(|_| !latest.ended) {
                return Err(Error::conflict(format!("the output of task {id} cannot be read now: {reason}")).into());
            }
            let chunk = &latest.chunk;
            end = chunk.offset - chunk.dropped;
            if chunk.dropped > 0 {
                if lines.is_some() && taken > 0 {
                    break;
                }
                let why = latest.unreachable.as_ref().map_or_default(|reason| format!(" ({reason})"));
                let opening = if bytes.last().is_none_or(|byte| *byte == b'\n') { "" } else { "\n" };
                bytes.extend(format!("{opening}{}{why}\n", cut_note(chunk.dropped)).as_bytes());
                cut = true;
            }
            let mut data = chunk.data.0.as_slice();
            for at in memchr::memchr_iter(b'\n', data) {
                newlines += 1;
                if Some(newlines) == max_lines {
                    data = &data[..=at];
                    break;
                }
            }
            bytes.extend(data);
            taken += data.len() as u64;
            end = chunk.offset + data.len() as u64;
            if data.is_empty() || end >= total || taken >= max_bytes || Some(newlines) == max_lines {
                break;
            }
            let window = Window { from: Position::Offset(end), max_bytes: (max_bytes - taken).min(total - end) };
            latest = self.output(id, Some(latest.attempt), window).await?;
        }
        // Judged before a last character is held back: one that is unfinished is nothing to come back for.
        let has_more = end < total;
        if !latest.ended || end < latest.chunk.total {
            let whole = whole_chars(&bytes);
            end -= (bytes.len() - whole) as u64;
            bytes.truncate(whole);
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Reading { text, end, has_more, lines, newlines, cut, starts_late, latest })
    }

    /// The last `chars` characters.
    pub async fn read_end(&self, id: TaskId, chars: usize) -> Result<Reading> {
        // A character has at most four bytes, so one that the start cuts in two falls outside.
        let bytes = 4 * (chars as u64 + 1);
        let mut reading = self.read_text(id, Position::LastBytes(bytes), bytes, None).await?;
        let kept = last_chars(&reading.text, chars);
        reading.starts_late |= kept.len() < reading.text.len();
        reading.text = kept.to_owned();
        Ok(reading)
    }
}
