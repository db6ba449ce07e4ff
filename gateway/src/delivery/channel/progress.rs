//! Remembers how far a notice of several requests got, so that its next attempt repeats nothing that arrived.
//! This is memory only: after a restart the notice is sent whole again.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use super::files::LeftOut;

/// The outbox does not say when it gives a notice up, so the oldest entries make room.
const CAPACITY: usize = 256;

#[derive(Clone, Default)]
pub struct Progress {
    /// The chat in which the text was posted.
    pub posted_in: Option<String>,
    /// Paths of the files that were delivered.
    pub delivered: Vec<String>,
    pub refused: Vec<LeftOut>,
}

#[derive(Default)]
pub struct Unfinished(Mutex<VecDeque<(String, Progress)>>);

/// One notice's entry.
pub struct Bookmark<'a> {
    unfinished: &'a Unfinished,
    key: String,
}

impl Unfinished {
    pub fn bookmark(&self, key: String) -> Bookmark<'_> {
        Bookmark { unfinished: self, key }
    }
}

impl Progress {
    pub fn has_settled(&self, path: &str) -> bool {
        self.delivered.iter().any(|done| done == path) || self.refused.iter().any(|file| file.path == path)
    }
}

impl Bookmark<'_> {
    pub fn load(&self) -> Progress {
        self.entries().iter().find(|(key, _)| *key == self.key).map_or_default(|(_, found)| found.clone())
    }

    pub fn save(&self, progress: &Progress) {
        self.clear();
        let mut entries = self.entries();
        entries.push_front((self.key.clone(), progress.clone()));
        entries.truncate(CAPACITY);
    }

    pub fn clear(&self) {
        self.entries().retain(|(key, _)| *key != self.key);
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<(String, Progress)>> {
        drover_bus::locked(&self.unfinished.0)
    }
}
