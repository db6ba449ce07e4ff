//! Whether the ledger's path still leads to the files that the gateway has open. SQLite goes on committing to a
//! file that was unlinked or moved, and the next start would not find those commits.

use crate::fault::Result;
use drover_bus::{Error, ErrorCode, locked};
use rusqlite::Connection;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

type FileId = Option<(u64, u64)>;

fn get_file_id(path: &Path) -> FileId {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub struct LedgerIdentity {
    /// The ledger and its WAL.
    files: [(PathBuf, FileId); 2],
    directory_id: FileId,
    error: IdentityError,
}

/// Set while the files are missing, so that they are copied once and readers report the same cause.
#[derive(Clone, Default)]
pub struct IdentityError(Arc<Mutex<Option<Error>>>);

impl IdentityError {
    /// What an open connection still reads is frozen, and would pass for the current state.
    pub fn ensure_unset(&self) -> Result<()> {
        locked(&self.0).clone().map_or(Ok(()), |error| Err(error.into()))
    }
}

impl LedgerIdentity {
    /// For a ledger that is open, and so has its WAL.
    pub fn new(path: &Path) -> Self {
        let files = [path.to_owned(), path.with_extension("sqlite-wal")].map(|path| {
            let id = get_file_id(&path);
            (path, id)
        });
        Self { files, directory_id: path.parent().and_then(get_file_id), error: IdentityError::default() }
    }

    pub fn share_error(&self) -> IdentityError {
        self.error.clone()
    }

    fn is_intact(&self) -> bool {
        self.files.iter().all(|(path, id)| get_file_id(path) == *id)
    }

    pub fn check_before_transaction(&mut self, db: &Connection) -> Result<()> {
        if self.is_intact() {
            *locked(&self.error.0) = None;
            return Ok(());
        }
        self.error.ensure_unset()?;
        let path = &self.files[0].0;
        let error = {
            // If the whole directory has gone, the user meant that.
            let directory = path.parent().filter(|directory| get_file_id(directory) == self.directory_id);
            let hint = match directory.map(|directory| crate::backup::save_open_ledger(db, directory)) {
                Some(Ok(copy)) => format!(
                    "What it held is saved: run `drover down` and `drover restore {}`, or `drover restart` to go on without it",
                    copy.display()
                ),
                Some(Err(fault)) => format!("What it held could not be saved: {}", fault.without_way_out()),
                None => "Its state directory is gone too".into(),
            };
            Error::storage(format!(
                "the ledger {} was deleted, moved or replaced, so nothing is recorded. {hint}",
                path.display()
            ))
        };
        *locked(&self.error.0) = Some(error.clone());
        Err(error.into())
    }

    pub fn check_after_commit(&self) -> Result<()> {
        let message =
            "the ledger was deleted, moved or replaced during the commit, so it is unknown whether it was recorded";
        Ok(self.is_intact().ok_or_else(|| Error::new(ErrorCode::Timeout, message))?)
    }
}
