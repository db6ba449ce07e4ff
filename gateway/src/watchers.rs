//! Lets a request sleep until something changes. Watch first, then read, and no change is missed.

use drover_bus::locked;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

pub struct Watchers<K>(Mutex<HashMap<K, watch::Sender<()>>>);

impl<K: Hash + Eq + Clone> Watchers<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn watch(&self, key: K) -> Watch<'_, K> {
        let changes = locked(&self.0).entry(key.clone()).or_default().subscribe();
        Watch { watchers: self, key, changes }
    }

    pub fn notify(&self, key: &K) {
        if let Some(watchers) = locked(&self.0).get(key) {
            watchers.send_replace(());
        }
    }
}

pub struct Watch<'a, K: Hash + Eq> {
    watchers: &'a Watchers<K>,
    key: K,
    changes: watch::Receiver<()>,
}

impl<K: Hash + Eq> Watch<'_, K> {
    pub async fn changed(&mut self) {
        let _ = self.changes.changed().await;
    }

    pub fn has_changed(&mut self) -> bool {
        self.changes.borrow_and_update().has_changed()
    }

    /// False if the deadline came first.
    pub async fn changed_before(&mut self, deadline: Instant) -> bool {
        Instant::now() < deadline && tokio::time::timeout_at(deadline, self.changed()).await.is_ok()
    }
}

impl<K: Hash + Eq> Drop for Watch<'_, K> {
    fn drop(&mut self) {
        let mut all = locked(&self.watchers.0);
        if all.get(&self.key).is_some_and(|watchers| watchers.receiver_count() == 1) {
            all.remove(&self.key);
        }
    }
}
