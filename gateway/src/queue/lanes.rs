//! Ready tasks stay in the ledger. Memory knows only the head of each lane: the tasks that share a
//! queue, a pool and their surroundings, and so can run in the same places.

use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::TaskId;
use drover_bus::launch::Pool;
use rusqlite::Connection;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A place in line: the highest rank first, and then the oldest.
pub type Place = (Reverse<i64>, TaskId);

/// The lanes of one queue and pool, by their surroundings.
#[derive(Default)]
pub struct Group {
    heads: HashMap<i64, Place>,
    order: BTreeSet<(Place, i64)>,
}

impl Group {
    pub fn in_order(&self) -> impl Iterator<Item = (Place, i64)> {
        self.order.iter().copied()
    }

    fn set(&mut self, surroundings: i64, head: Option<Place>) {
        if let Some(old) = self.heads.remove(&surroundings) {
            self.order.remove(&(old, surroundings));
        }
        if let Some(head) = head {
            self.heads.insert(surroundings, head);
            self.order.insert((head, surroundings));
        }
    }
}

/// A head may be earlier than the true one, after a cancel or a refused batch. Dispatch corrects it when it reads the lane.
#[derive(Default)]
pub struct Lanes(BTreeMap<(String, Pool), Group>);

impl Lanes {
    pub fn load(db: &Connection) -> Result<Self> {
        let mut lanes = Self::default();
        let sql = "SELECT queue, pool, surroundings, max(rank), min(id) FROM tasks INDEXED BY tasks_ready
            WHERE stage = 'ready' GROUP BY surroundings, queue, pool";
        db.all(sql, [], |row| {
            let head = (Reverse(row.get(3)?), TaskId(row.get(4)?));
            lanes.add(row.text(0)?.unwrap_or_default(), row.parsed(1)?, row.get(2)?, head);
            Ok(())
        })?;
        Ok(lanes)
    }

    pub fn add(&mut self, queue: &str, pool: Pool, surroundings: i64, place: Place) {
        let group = self.0.entry((queue.to_owned(), pool)).or_default();
        if group.heads.get(&surroundings).is_none_or(|head| place < *head) {
            group.set(surroundings, Some(place));
        }
    }

    pub fn set_head(&mut self, queue: &str, pool: Pool, surroundings: i64, head: Option<Place>) {
        let key = (queue.to_owned(), pool);
        let Some(group) = self.0.get_mut(&key) else { return };
        group.set(surroundings, head);
        if group.heads.is_empty() {
            self.0.remove(&key);
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = (&str, Pool, &Group)> {
        self.0.iter().map(|((queue, pool), group)| (queue.as_str(), *pool, group))
    }
}
