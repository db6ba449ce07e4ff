//! A task's output: one run of bytes, addressed by offset, in which each stretch is stdout or stderr.

mod read;
mod tail;

pub use read::{Log, Segment, read};
pub use tail::Tail;

use crate::{Blob, Span, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// As base64 this still fits one NATS message of the default size.
pub const LARGEST_CHUNK: u64 = 512 * 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stream {
    #[default]
    Stdout,
    Stderr,
}

impl Stream {
    /// The stream in force after so many changes.
    fn after(flips: usize) -> Self {
        if flips.is_multiple_of(2) { Self::Stdout } else { Self::Stderr }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Position {
    Offset(u64),
    /// Counted from 0.
    Line(u64),
    LastBytes(u64),
    LastLines(u64),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Window {
    pub from: Position,
    pub max_bytes: u64,
}

impl Window {
    pub fn at(from: Position) -> Self {
        Self { from, max_bytes: LARGEST_CHUNK }
    }
}

impl Default for Window {
    fn default() -> Self {
        Self::at(Position::Offset(0))
    }
}

/// Part of a log. It may be shorter than asked for even when more follows: read on from `end()`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Chunk {
    pub offset: u64,
    /// Bytes just before `offset` that were asked for, but are no longer kept.
    pub dropped: u64,
    pub data: Blob,
    /// The places in `data` where the stream changes. It starts as stdout.
    #[serde(skip_serializing_if = "is_default")]
    pub flips: Vec<u32>,
    /// All that the task has written so far, kept or not.
    pub total: u64,
    /// Given when the position was in lines.
    pub lines: Option<Lines>,
    /// Since the last output, or since the start. Given while the command runs.
    pub idle_ms: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub stdin_writable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    /// The line that holds the chunk's first byte.
    pub first: u64,
    pub total: u64,
}

impl Chunk {
    pub fn end(&self) -> u64 {
        self.offset + self.data.0.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.data.0.is_empty() && self.dropped == 0
    }

    pub fn pieces(&self) -> impl Iterator<Item = (Stream, &[u8])> {
        let ends = self.flips.iter().map(|flip| *flip as usize).chain([self.data.0.len()]);
        let pieces = ends.enumerate().scan(0, |start, (index, end)| {
            Some((Stream::after(index), self.data.0.get(std::mem::replace(start, end)..end)?))
        });
        pieces.filter(|(_, bytes)| !bytes.is_empty())
    }
}

/// How a cut is stated wherever output is shown.
pub fn cut_note(dropped: u64) -> String {
    format!("[drover: {dropped} bytes of output dropped here]")
}

/// What a task's terminal shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Screen {
    pub text: String,
    /// Escape codes that draw the same on another terminal.
    pub drawing: Blob,
    /// How much of the log the screen reflects.
    pub offset: u64,
}
