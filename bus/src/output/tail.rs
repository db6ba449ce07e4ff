//! The end of a log, which goes into the ledger with the result and so outlives the worker.

use super::read::flips_within;
use super::{Log, Segment, Stream};
use crate::{Blob, is_default};
use serde::{Deserialize, Serialize};
use std::io;
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tail {
    #[serde(skip_serializing_if = "is_default")]
    pub offset: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub line: u64,
    pub data: Blob,
    #[serde(skip_serializing_if = "is_default")]
    pub flips: Vec<u32>,
    /// The last screen of a terminal, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
}

impl Tail {
    pub const LIMIT: usize = 16 * 1024;

    /// Adds output, keeping up to twice the limit so that small writes do not each move it all.
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if bytes.len() >= Self::LIMIT {
            self.data.0.clear();
            self.flips.clear();
        }
        if Stream::after(self.flips.len()) != stream {
            self.flips.push(self.data.0.len() as u32);
        }
        self.data.0.extend(&bytes[bytes.len().saturating_sub(Self::LIMIT)..]);
        if self.data.0.len() > 2 * Self::LIMIT {
            self.trim();
        }
    }

    /// Cuts to the limit, and places the tail in a log that ends at `end`.
    pub fn close(mut self, end: Segment) -> Self {
        self.trim();
        self.offset = end.offset - self.data.0.len() as u64;
        self.line = end.line - memchr::memchr_iter(b'\n', &self.data.0).count() as u64;
        self
    }

    fn trim(&mut self) {
        let length = self.data.0.len();
        let start = length.saturating_sub(Self::LIMIT);
        self.flips = flips_within(&self.flips, start as u64..length as u64);
        self.data.0.drain(..start);
    }

    pub fn as_log(&self) -> impl Log {
        TailLog { tail: self, segment: [Segment { offset: self.offset, line: self.line }] }
    }
}

struct TailLog<'a> {
    tail: &'a Tail,
    segment: [Segment; 1],
}

impl Log for TailLog<'_> {
    fn segments(&self) -> &[Segment] {
        &self.segment
    }

    fn length(&self, _: Segment) -> io::Result<u64> {
        Ok(self.tail.data.0.len() as u64)
    }

    fn bytes(&self, _: Segment, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self.tail.data.0[range.start as usize..range.end as usize].to_vec())
    }

    fn flips(&self, _: Segment) -> io::Result<Vec<u32>> {
        Ok(self.tail.flips.clone())
    }
}
