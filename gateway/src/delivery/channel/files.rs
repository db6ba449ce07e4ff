//! Sorts a notice's files into those that a channel can carry and those that its text must name.

use bytes::Bytes;
use reqwest::multipart::Part;

use super::Attachment;

pub const MIB: usize = 1024 * 1024;

pub struct Limits {
    pub count: usize,
    pub each_bytes: usize,
    pub total_bytes: usize,
}

pub struct Upload<'a> {
    pub path: &'a str,
    pub content: &'a Bytes,
}

#[derive(Clone)]
pub struct LeftOut {
    pub path: String,
    pub reason: String,
}

pub fn sort<'a>(files: &'a [Attachment], limits: &Limits) -> (Vec<Upload<'a>>, Vec<LeftOut>) {
    let (mut uploads, mut left_out) = (Vec::new(), Vec::new());
    let mut room = limits.total_bytes;
    for Attachment { path, content } in files {
        match content {
            Err(why) => left_out.push(LeftOut::new(path, why)),
            Ok(content) if content.len() > limits.each_bytes.min(room) => {
                left_out.push(LeftOut::new(path, "too large"));
            }
            Ok(_) if uploads.len() == limits.count => left_out.push(LeftOut::new(path, "too many files")),
            Ok(content) => {
                room -= content.len();
                uploads.push(Upload { path, content });
            }
        }
    }
    (uploads, left_out)
}

/// The last part of a path, without what would break a multipart header.
pub fn name(path: &str) -> String {
    let last = path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("file");
    last.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_")
}

impl Upload<'_> {
    pub fn part(&self) -> Part {
        Part::stream_with_length(self.content.clone(), self.content.len() as u64).file_name(name(self.path))
    }
}

impl LeftOut {
    pub fn new(path: &str, reason: &str) -> Self {
        Self { path: path.to_owned(), reason: reason.to_owned() }
    }
}
