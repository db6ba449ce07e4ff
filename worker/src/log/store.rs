//! The finished logs of one worker, and the room that they take.

use super::{flips_path, later_segments, read, remove_segment};
use drover_bus::TaskId;
use drover_bus::output::{Tail, Window};
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// An attached reader that has been silent for this long is taken to be gone.
const READER_GRACE: Duration = Duration::from_secs(300);

/// Whether it is of the current ledger, its task, and its path: the order in which logs give way.
type Key = (bool, TaskId, PathBuf);

#[derive(Default)]
pub struct Store {
    logs: BTreeMap<Key, u64>,
    bytes: u64,
    readers: HashMap<PathBuf, Reader>,
}

struct Reader {
    heard: Instant,
    served: Arc<AtomicU64>,
}

impl Reader {
    fn is_there(&self) -> bool {
        self.heard.elapsed() < READER_GRACE
    }

    /// The last part can come from the ledger.
    fn needs(&self, log: &Path) -> bool {
        let enough = self.served.load(Ordering::Relaxed) + Tail::LIMIT as u64;
        let look = || read(log, Window { max_bytes: 0, ..Window::default() });
        self.is_there() && look().is_ok_and(|(chunk, _)| chunk.total > enough)
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn size(log: &Path) -> u64 {
    let files = entries(&later_segments(log)).chain([log.to_owned(), flips_path(log)]);
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn remove(log: &Path) {
    remove_segment(log);
    let _ = fs::remove_dir_all(later_segments(log));
}

impl Store {
    /// `current` is the directory of the current ledger's logs, and `is_live` tells those still being written.
    pub fn scan(all: &Path, current: &Path, is_live: impl Fn(&Path) -> bool) -> Self {
        let mut store = Self::default();
        for ledger in entries(all) {
            for file in entries(&ledger) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let mut parts = name.split('.');
                let (Some(Ok(task)), Some(attempt)) = (parts.next().map(str::parse), parts.next()) else { continue };
                let log = ledger.join(format!("{task}.{attempt}"));
                if !is_live(&log) {
                    store.insert((ledger == current, task, log));
                }
            }
        }
        store
    }

    fn insert(&mut self, key: Key) {
        let size = size(&key.2);
        self.bytes = self.bytes + size - self.logs.insert(key, size).unwrap_or(0);
    }

    pub fn add(&mut self, task: TaskId, log: PathBuf) {
        self.insert((true, task, log));
    }

    /// Notes that an attached reader wants all of this log. Returns where to record how far it has been served.
    pub fn keep_for_reader(&mut self, log: PathBuf) -> Arc<AtomicU64> {
        if self.readers.len() == self.readers.capacity() {
            self.readers.retain(|_, reader| reader.is_there());
        }
        let heard = Instant::now();
        let reader = self.readers.entry(log).or_insert_with(|| Reader { heard, served: Arc::default() });
        reader.heard = heard;
        reader.served.clone()
    }

    /// Removes one attempt's log, or with `None` all of the task's.
    pub fn forget(&mut self, task: TaskId, only: Option<&Path>) {
        let range = (true, task, PathBuf::new())..(true, TaskId(task.0.saturating_add(1)), PathBuf::new());
        for ((_, _, log), size) in self.logs.extract_if(range, |key, _| only.is_none_or(|only| only == key.2)) {
            remove(&log);
            self.readers.remove(&log);
            self.bytes -= size;
        }
    }

    /// Removes the oldest logs until the rest fit, sparing what an attached reader needs. Their tails stay in the ledger.
    pub fn shrink_to(&mut self, bytes: u64) {
        let is_needed = |log: &Path| self.readers.get(log).is_some_and(|reader| reader.needs(log));
        let mut removable = self.logs.extract_if(.., |(_, _, log), _| !is_needed(log));
        while self.bytes > bytes
            && let Some(((_, _, log), size)) = removable.next()
        {
            remove(&log);
            self.bytes -= size;
        }
    }
}
