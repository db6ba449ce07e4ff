//! A private copy of a ledger, which takes its place only once it is whole and on disk.

use crate::fault::Result;
use drover_bus::{Context, Error};
use rusqlite::Connection;
use std::fs::File;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

const PREFIX: &str = ".drover-";
const SUFFIX: &str = ".draft";

/// Removed if it is dropped.
pub struct Draft {
    pub db: Connection,
    path: TempPath,
    /// Its directory, with a shared lock that says a draft there is in use. SQLite's own locks are on the file.
    _in_use: File,
}

impl Draft {
    /// One state of `source`, which may be written meanwhile. Nothing of deleted rows is copied.
    pub fn of(source: &Connection, directory: &Path) -> Result<Self> {
        remove_abandoned_drafts(directory);
        let writing = || format!("write in {}", directory.display());
        let in_use = File::open(directory).doing(writing)?;
        // Where the lock cannot be had, nobody gets the one that removing takes either.
        in_use.try_lock_shared().ok();
        let file = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(directory);
        // The library's own message names the temporary file.
        let path = file.map_err(|cause| cause.kind()).doing(writing)?.into_temp_path();
        // A path need not be UTF-8, and SQLite passes its bytes on.
        source.execute("VACUUM INTO CAST(? AS TEXT)", [path.as_os_str().as_encoded_bytes()]).map_err(|cause| {
            match cause.sqlite_error_code() {
                Some(rusqlite::ErrorCode::DiskFull | rusqlite::ErrorCode::SystemIoFailure) => {
                    let place = directory.display();
                    Error::storage(format!("cannot copy the ledger into {place}: {cause}; check its free space")).into()
                }
                _ => crate::fault::Fault::from(cause),
            }
        })?;
        let db = Connection::open(&path)?;
        // A draft that fails is thrown away, and one that does not is synced as a whole.
        db.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        Ok(Self { db, path, _in_use: in_use })
    }

    /// For a caller that needs to own a connection to it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `destination` must be in the draft's directory.
    pub fn put_at(self, destination: &Path) -> Result<()> {
        let Self { db, path, _in_use } = self;
        drop(db);
        let put = || {
            File::open(&path)?.sync_all()?;
            path.persist(destination)?;
            sync_directory(directory_of(destination))
        };
        Ok(put().doing(|| format!("write {}", destination.display()))?)
    }
}

/// Removes what a backup or a restore that was killed has left, with SQLite's journals of it.
/// While any draft in `directory` is in use, this is left for the next time.
pub fn remove_abandoned_drafts(directory: &Path) {
    let is_draft = |name: &str| {
        let name = ["-journal", "-wal", "-shm"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
        name.starts_with(PREFIX) && name.ends_with(SUFFIX)
    };
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let drafts: Vec<_> = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_draft)).collect();
    if !drafts.is_empty()
        && let Ok(lock) = File::open(directory)
        && lock.try_lock().is_ok()
    {
        for path in drafts.iter().map(std::fs::DirEntry::path) {
            std::fs::remove_file(&path)
                .unwrap_or_else(|cause| tracing::warn!("cannot remove {}: {cause}", path.display()));
        }
    }
}

pub fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub fn sync_directory(directory: &Path) -> std::io::Result<()> {
    File::open(directory)?.sync_all()
}

/// Copies a ledger whose file is gone while `db` still has it open, and returns the path of the copy.
pub fn save_open_ledger(db: &Connection, directory: &Path) -> Result<PathBuf> {
    let path = directory.join(jiff::Timestamp::now().strftime("recovered-%Y%m%dT%H%M%SZ.sqlite").to_string());
    Draft::of(db, directory)?.put_at(&path).map(|()| path)
}
