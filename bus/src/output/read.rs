//! Finding a window in a log that may have lost some of its segments. The worker's files and the
//! ledger's tail are both read through here.

use super::{Chunk, LARGEST_CHUNK, Lines, Position, Stream, Window};
use crate::Blob;
use std::io;
use std::ops::Range;

/// Where a kept stretch of the log begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub offset: u64,
    /// How many newlines come before it.
    pub line: u64,
}

pub trait Log {
    /// In order.
    fn segments(&self) -> &[Segment];
    fn length(&self, segment: Segment) -> io::Result<u64>;
    fn bytes(&self, segment: Segment, range: Range<u64>) -> io::Result<Vec<u8>>;
    /// The places in the segment where the stream changes. It starts as stdout.
    fn flips(&self, segment: Segment) -> io::Result<Vec<u32>>;
}

pub fn read(log: &impl Log, window: Window) -> io::Result<Chunk> {
    let by_line = matches!(window.from, Position::Line(_) | Position::LastLines(_));
    let Some(&last) = log.segments().last() else {
        return Ok(Chunk { lines: by_line.then(Lines::default), ..Chunk::default() });
    };
    let total = last.offset + log.length(last)?;
    let mut lines = None;
    let wanted = match window.from {
        Position::Offset(offset) => offset.min(total),
        Position::LastBytes(count) => total.saturating_sub(count),
        Position::Line(number) | Position::LastLines(number) => {
            let bytes = log.bytes(last, 0..total - last.offset)?;
            let unfinished = bytes.last().is_some_and(|byte| *byte != b'\n');
            let total_lines = last.line + memchr::memchr_iter(b'\n', &bytes).count() as u64 + u64::from(unfinished);
            let from_end = matches!(window.from, Position::LastLines(_));
            let first = if from_end { total_lines.saturating_sub(number) } else { number.min(total_lines) };
            lines = Some(Lines { first, total: total_lines });
            start_of_line(log, first)?.min(total)
        }
    };

    let mut index = log.segments().partition_point(|segment| segment.offset <= wanted).saturating_sub(1);
    let mut segment = log.segments()[index];
    let mut end = (segment.offset + log.length(segment)?).min(total);
    while wanted >= end && segment != last {
        index += 1;
        segment = log.segments()[index];
        end = (segment.offset + log.length(segment)?).min(total);
    }
    let offset = wanted.max(segment.offset);
    let range = offset - segment.offset..end.min(offset + window.max_bytes.min(LARGEST_CHUNK)) - segment.offset;
    let data = log.bytes(segment, range.clone())?;
    Ok(Chunk {
        offset,
        dropped: offset - wanted,
        flips: flips_within(&log.flips(segment)?, range),
        data: Blob(data),
        total,
        lines: lines.map(|lines| Lines { first: lines.first.max(segment.line), ..lines }),
        ..Chunk::default()
    })
}

/// If the line's start is not kept, the end of what is kept before it.
fn start_of_line(log: &impl Log, line: u64) -> io::Result<u64> {
    let Some(&segment) = log.segments().iter().rfind(|segment| segment.line < line) else { return Ok(0) };
    let bytes = log.bytes(segment, 0..log.length(segment)?)?;
    let newline = memchr::memchr_iter(b'\n', &bytes).nth((line - segment.line - 1) as usize);
    Ok(segment.offset + newline.map_or(bytes.len(), |at| at + 1) as u64)
}

pub(super) fn flips_within(flips: &[u32], range: Range<u64>) -> Vec<u32> {
    let before = flips.partition_point(|flip| u64::from(*flip) <= range.start);
    let inside = flips[before..].iter().take_while(|flip| u64::from(**flip) < range.end);
    let opening = (Stream::after(before) == Stream::Stderr).then_some(0);
    opening.into_iter().chain(inside.map(|flip| flip - range.start as u32)).collect()
}
