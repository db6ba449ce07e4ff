//! Reading a log while its keeper may be adding and dropping segments.

use super::{flips_path, later_segments, segment_path};
use drover_bus::output::{self, Chunk, Log, Segment, Window};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

const MOST_TRIES: usize = 200;

/// An open segment stays whole even if it is dropped meanwhile.
struct Opened {
    data: File,
    flips: Option<File>,
    metadata: fs::Metadata,
}

struct Files<'a> {
    log: &'a Path,
    segments: Vec<Segment>,
    opened: RefCell<BTreeMap<Segment, Option<Rc<Opened>>>>,
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a> Files<'a> {
    fn list(log: &'a Path) -> io::Result<Self> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (offset, line) = name.to_str()?.split_once('-')?;
            Some(Segment { offset: offset.parse().ok()?, line: line.parse().ok()? })
        };
        let later = if_present(fs::read_dir(later_segments(log)))?.into_iter().flatten().flatten().filter_map(parse);
        let mut segments: Vec<_> = later.collect();
        segments.extend(log.try_exists()?.then(Segment::default));
        segments.sort();
        Ok(Self { log, segments, opened: RefCell::default() })
    }

    /// `None` if it has been dropped since the listing.
    fn open(&self, segment: Segment) -> io::Result<Option<Rc<Opened>>> {
        if let Some(opened) = self.opened.borrow().get(&segment) {
            return Ok(opened.clone());
        }
        let path = segment_path(self.log, segment);
        let mut opened = None;
        if let Some(data) = if_present(File::open(&path))? {
            // Flips are written before their bytes, so those opened after the length is taken cover it.
            let metadata = data.metadata()?;
            let flips = if_present(File::open(flips_path(&path)))?;
            if flips.is_some() || data.metadata()?.nlink() > 0 {
                opened = Some(Rc::new(Opened { data, flips, metadata }));
            }
        }
        self.opened.borrow_mut().insert(segment, opened.clone());
        Ok(opened)
    }
}

impl Log for Files<'_> {
    fn segments(&self) -> &[Segment] {
        &self.segments
    }

    fn length(&self, segment: Segment) -> io::Result<u64> {
        Ok(self.open(segment)?.map_or(0, |opened| opened.metadata.len()))
    }

    fn bytes(&self, segment: Segment, range: Range<u64>) -> io::Result<Vec<u8>> {
        let Some(opened) = self.open(segment)? else { return Ok(Vec::new()) };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        opened.data.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }

    fn flips(&self, segment: Segment) -> io::Result<Vec<u32>> {
        let mut bytes = Vec::new();
        if let Some(mut flips) = self.open(segment)?.as_ref().and_then(|opened| opened.flips.as_ref()) {
            flips.read_to_end(&mut bytes)?;
        }
        Ok(bytes.as_chunks().0.iter().map(|flip| u32::from_le_bytes(*flip)).collect())
    }
}

/// Also gives the time of the last output. A log that does not exist is empty.
pub fn read(log: &Path, window: Window) -> io::Result<(Chunk, Option<SystemTime>)> {
    let mut saw_cut = false;
    for _ in 0..MOST_TRIES {
        let files = Files::list(log)?;
        let last = files.segments.last().map(|last| files.open(*last)).transpose()?;
        if let Some(None) = last {
            continue;
        }
        let chunk = output::read(&files, window)?;
        // A listing can miss a file made while it ran, but not twice.
        if chunk.dropped == 0 || std::mem::replace(&mut saw_cut, true) {
            return Ok((chunk, last.flatten().and_then(|last| last.metadata.modified().ok())));
        }
    }
    Err(io::Error::other("the log turns over faster than it can be read"))
}
