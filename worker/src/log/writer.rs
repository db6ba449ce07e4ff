//! The keeper's side of a log: appending, and dropping the middle to stay under the cap.

use super::{flips_path, later_segments, remove_segment, segment_path};
use drover_bus::Span;
use drover_bus::output::{Segment, Stream, Tail};
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Small enough to count its lines in a moment.
const USUAL_SEGMENT: u64 = 2 << 20;
/// How long output is dropped after a failed write before the disk is tried again.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);

struct Kept {
    segment: Segment,
    end: u64,
    on_disk: u64,
}

struct Open {
    path: PathBuf,
    data: File,
    flips: Option<File>,
    stream: Stream,
}

/// A reader that must get every byte, for as long as it is heard from.
struct Attached {
    consumed: u64,
    heard: Instant,
    grace: Duration,
}

pub struct Writer {
    log: PathBuf,
    cap: u64,
    end: Segment,
    kept: VecDeque<Kept>,
    stored: u64,
    open: Option<Open>,
    failed_at: Option<Instant>,
    attached: Option<Attached>,
    tail: Tail,
}

fn create(path: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(true).mode(0o600).open(path)
}

impl Writer {
    /// Nothing is created until the first byte. `reader_grace` is given if a reader is attached.
    pub fn new(log: PathBuf, cap: u64, reader_grace: Option<Span>) -> Self {
        let attached =
            reader_grace.map(|grace| Attached { consumed: 0, heard: Instant::now(), grace: grace.duration() });
        let (end, kept, tail) = Default::default();
        Self { log, cap, end, kept, stored: 0, open: None, failed_at: None, attached, tail }
    }

    pub fn length(&self) -> u64 {
        self.end.offset
    }

    pub fn stored(&self) -> u64 {
        self.stored
    }

    fn segment_size(&self) -> u64 {
        (self.cap / 16).clamp(64, USUAL_SEGMENT.max(self.cap / 512).min(1 << 30))
    }

    /// What the disk refuses is dropped, and readers are told so like any other cut.
    pub fn append(&mut self, stream: Stream, mut bytes: &[u8]) {
        self.tail.push(stream, bytes);
        while !bytes.is_empty() {
            let used = self.kept.back().filter(|_| self.open.is_some()).map_or(0, |current| current.on_disk);
            let room = self.segment_size().saturating_sub(used).max(1);
            let (piece, rest) = bytes.split_at(bytes.len().min(room as usize));
            let is_resting = self.failed_at.is_some_and(|failed| failed.elapsed() < REST_AFTER_FAILURE);
            if !is_resting && self.write(stream, piece).is_err() {
                (self.open, self.failed_at) = (None, Some(Instant::now()));
            }
            self.end.offset += piece.len() as u64;
            self.end.line += memchr::memchr_iter(b'\n', piece).count() as u64;
            if piece.len() as u64 == room {
                self.open = None;
            }
            self.drop_excess();
            bytes = rest;
        }
    }

    fn write(&mut self, stream: Stream, piece: &[u8]) -> io::Result<()> {
        let open = match &mut self.open {
            Some(open) => open,
            closed => {
                if self.end.offset > 0 {
                    fs::create_dir_all(later_segments(&self.log))?;
                }
                let path = segment_path(&self.log, self.end);
                let data = create(&path)?;
                self.kept.push_back(Kept { segment: self.end, end: self.end.offset, on_disk: 0 });
                closed.insert(Open { path, data, flips: None, stream: Stream::Stdout })
            }
        };
        let Some(current) = self.kept.back_mut() else { return Ok(()) };
        let mut on_disk = piece.len() as u64;
        if open.stream != stream {
            let flips = match &mut open.flips {
                Some(flips) => flips,
                none => none.insert(create(&flips_path(&open.path))?),
            };
            flips.write_all(&((current.end - current.segment.offset) as u32).to_le_bytes())?;
            open.stream = stream;
            on_disk += 4;
        }
        current.end += piece.len() as u64;
        current.on_disk += on_disk;
        self.stored += on_disk;
        open.data.write_all(piece)
    }

    /// Keeps the first quarter of the cap, and gives the rest to the newest output.
    fn drop_excess(&mut self) {
        while self.stored > self.cap && self.kept.len() > 1 {
            let after_head = self.kept.partition_point(|kept| kept.end <= self.cap / 4);
            let victim = after_head.min(self.kept.len() - 2);
            if self.attached.as_ref().is_some_and(|reader| reader.consumed < self.kept[victim].end) {
                return;
            }
            let Some(dropped) = self.kept.remove(victim) else { return };
            remove_segment(&segment_path(&self.log, dropped.segment));
            self.stored -= dropped.on_disk;
        }
    }

    pub fn set_cap(&mut self, cap: u64) {
        self.cap = cap;
        self.drop_excess();
    }

    pub fn consumed(&mut self, offset: u64) {
        if let Some(reader) = &mut self.attached {
            (reader.consumed, reader.heard) = (reader.consumed.max(offset), Instant::now());
        }
        self.drop_excess();
    }

    /// While the log is full of what the attached reader has yet to read: when that reader will be given up on.
    pub fn full_until(&mut self) -> Option<Instant> {
        let reader =
            self.attached.as_ref().filter(|reader| self.stored > self.cap && reader.consumed < self.end.offset)?;
        let until = reader.heard + reader.grace;
        if Instant::now() < until {
            return Some(until);
        }
        self.attached = None;
        self.drop_excess();
        None
    }

    pub fn into_tail(self) -> Tail {
        self.tail.close(self.end)
    }
}
