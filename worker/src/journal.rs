//! A keeper's journal: the markers and results by which a later worker learns what became of each command.
//! It is not synced. What a power cut takes from it is reported as lost, never run again.

use crate::clock::Moment;
use crate::wire::{Entry, Origin};
use drover_bus::fleet::{Outcome, Ticket};
use drover_bus::to_json;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub fn journal_path(files: &Path) -> PathBuf {
    files.with_extension("journal")
}

pub fn socket_path(files: &Path) -> PathBuf {
    files.with_extension("sock")
}

pub struct Writer {
    file: File,
    /// The first line, until it has been written.
    origin: Option<Origin>,
    pub length: usize,
}

impl Writer {
    pub fn create(files: &Path, origin: Origin) -> io::Result<Self> {
        let file = File::options().create_new(true).append(true).mode(0o600).open(journal_path(files))?;
        Ok(Self { file, origin: Some(origin), length: 0 })
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let opening = self.origin.clone().map_or_default(|origin| format!("\n{}", to_json(&Entry::Keeper(origin))));
        // The newline comes first, so that a line torn by a full disk spoils no other.
        let text = format!("{opening}\n{}", to_json(entry));
        self.file.write_all(text.as_bytes())?;
        (self.origin, self.length) = (None, self.length + text.len());
        Ok(())
    }
}

/// How far a command is known to have come.
pub enum Trace {
    /// It may have run. If it did, this is its process.
    Begun(Option<(u32, Moment)>),
    Ended(Moment, Box<Outcome>),
    Returned,
}

#[derive(Default)]
pub struct Contents {
    pub origin: Option<Origin>,
    pub traces: BTreeMap<Ticket, Trace>,
}

/// A journal that does not exist is empty. Any other failure must not be taken for that.
pub fn read(files: &Path) -> io::Result<Contents> {
    let mut contents = Contents::default();
    let bytes = match fs::read(journal_path(files)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(contents),
        bytes => bytes?,
    };
    for entry in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
        let (ticket, trace) = match entry {
            Entry::Keeper(origin) => {
                contents.origin = Some(origin);
                continue;
            }
            Entry::Starting(ticket) => (ticket, Trace::Begun(None)),
            Entry::Started { ticket, pid, at } => (ticket, Trace::Begun(Some((pid, at)))),
            Entry::Ended { ticket, at, outcome } => (ticket, Trace::Ended(at, outcome)),
            Entry::Returned(ticket) => (ticket, Trace::Returned),
        };
        contents.traces.insert(ticket, trace);
    }
    Ok(contents)
}

/// Since its last entry. Zero if that is unknown.
pub fn get_age(files: &Path) -> std::time::Duration {
    let modified = journal_path(files).metadata().and_then(|metadata| metadata.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

pub fn remove(files: &Path) {
    let _ = fs::remove_file(socket_path(files));
    let _ = fs::remove_file(journal_path(files));
}
