//! A task's output on disk: segments of plain bytes, of which the first and the last few are kept.
//!
//! The first segment is `<task>.<attempt>`, and later ones are `<task>.<attempt>.more/<offset>-<line>`.
//! A segment that holds any stderr has a `.flips` file beside it: the places where the stream changes,
//! as little-endian 32-bit numbers.

mod reader;
mod store;
mod writer;

pub use reader::read;
pub use store::Store;
pub use writer::Writer;

use drover_bus::output::Segment;
use std::fs;
use std::path::{Path, PathBuf};

fn later_segments(log: &Path) -> PathBuf {
    log.with_added_extension("more")
}

fn segment_path(log: &Path, segment: Segment) -> PathBuf {
    match segment.offset {
        0 => log.to_owned(),
        offset => later_segments(log).join(format!("{offset}-{}", segment.line)),
    }
}

fn flips_path(segment: &Path) -> PathBuf {
    segment.with_added_extension("flips")
}

/// The bytes go first, so that a reader never has them without their flips.
fn remove_segment(segment: &Path) {
    let _ = fs::remove_file(segment);
    let _ = fs::remove_file(flips_path(segment));
}

#[cfg(test)]
mod tests {
    use super::*;
    use drover_bus::Span;
    use drover_bus::output::{Position, Stream, Window};

    /// Numbered lines, every third on stderr, in writes that straddle the segments.
    fn written(log: &Path, cap: u64) -> Vec<(Stream, u8)> {
        let mut writer = Writer::new(log.to_owned(), cap, None::<Span>);
        let mut all = Vec::new();
        for number in 0..5000 {
            let (stream, line) = (if number % 3 == 0 { Stream::Stderr } else { Stream::Stdout }, format!("{number}\n"));
            writer.append(stream, line.as_bytes());
            all.extend(line.bytes().map(|byte| (stream, byte)));
        }
        all
    }

    #[test]
    fn every_byte_is_read_back_on_its_stream_or_counted_as_dropped() {
        for cap in [8 << 10, 1 << 20] {
            let directory = tempfile::tempdir().unwrap();
            let log = directory.path().join("1.1");
            let all = written(&log, cap);
            let (mut offset, mut dropped) = (0, 0);
            while offset < all.len() as u64 {
                let chunk = read(&log, Window { from: Position::Offset(offset), max_bytes: 333 }).unwrap().0;
                let got: Vec<_> =
                    chunk.pieces().flat_map(|(stream, bytes)| bytes.iter().map(move |b| (stream, *b))).collect();
                assert_eq!(got, all[chunk.offset as usize..chunk.end() as usize]);
                assert_eq!(chunk.offset, offset + chunk.dropped);
                (offset, dropped) = (chunk.end(), dropped + chunk.dropped);
            }
            assert_eq!(dropped > 0, cap < all.len() as u64);
            assert!(all.len() as u64 - dropped <= cap);
        }
    }

    #[test]
    fn lines_keep_their_numbers_across_a_cut() {
        let directory = tempfile::tempdir().unwrap();
        let log = directory.path().join("1.1");
        written(&log, 8 << 10);
        for (from, line) in [(Position::Line(0), 0), (Position::Line(17), 17), (Position::LastLines(10), 4990)] {
            let chunk = read(&log, Window::at(from)).unwrap().0;
            assert!(chunk.data.0.starts_with(format!("{line}\n").as_bytes()));
            assert_eq!(chunk.lines.map(|lines| (lines.first, lines.total)), Some((line, 5000)));
        }
        let in_the_cut = read(&log, Window::at(Position::Line(2500))).unwrap().0;
        assert!(in_the_cut.dropped > 0 && in_the_cut.lines.unwrap().first > 2500);
    }
}
