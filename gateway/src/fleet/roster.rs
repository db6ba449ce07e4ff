//! The workers that the ledger knows, and what was last heard from each.

use super::orders::Pending;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use crate::queue::is_built_in_queue;
use drover_bus::api::{self, Drain, ListWorkers, RemoveWorker, Removed, Workers};
use drover_bus::fleet::{Assignment, Held, Hello, Profile, Ticket, Welcome};
use drover_bus::launch::{PerPool, Pool};
use drover_bus::{Error, TaskId, Timestamp, WorkerId, to_json};
use rusqlite::{Connection, params};
use std::collections::{BTreeMap, HashSet};

/// After this many of the gateway's beats without a word, a worker is given nothing new.
const OFFLINE_AFTER_BEATS: u32 = 3;

/// The worker's newest word.
#[derive(Default)]
pub struct Heard {
    pub number: u64,
    pub at: Timestamp,
    pub silent_beats: u32,
    pub accepted: i64,
    pub credit: PerPool,
    pub lending: Vec<TaskId>,
    pub lacks: HashSet<i64>,
    pub leaving: bool,
}

pub struct Worker {
    pub id: WorkerId,
    pub generation: i64,
    pub home: String,
    pub profile: Profile,
    pub draining: bool,
    pub last_ticket: i64,
    /// As stored, which is refreshed rarely.
    pub seen_at: Timestamp,
    pub heard: Option<Heard>,
    /// Its active assignments, by sequence number.
    pub held: BTreeMap<i64, (Ticket, Pool)>,
    pub pending: Pending,
}

impl Worker {
    pub fn is_online(&self) -> bool {
        self.heard.as_ref().is_some_and(|heard| !heard.leaving && heard.silent_beats < OFFLINE_AFTER_BEATS)
    }

    fn names_queue(&self, queue: &str) -> bool {
        self.profile.queues.iter().any(|named| named == queue)
    }

    pub fn lacks(&self, surroundings: i64) -> bool {
        self.heard.as_ref().is_some_and(|heard| heard.lacks.contains(&surroundings))
    }

    pub fn lacked(&self) -> impl Iterator<Item = i64> {
        self.heard.iter().flat_map(|heard| &heard.lacks).copied()
    }

    pub fn load(&self) -> usize {
        self.held.len()
    }

    /// What it asked for, less what is already on its way.
    pub fn credit(&self, pool: Pool) -> u32 {
        let Some(heard) = self.heard.as_ref().filter(|heard| heard.credit[pool] > 0) else { return 0 };
        let on_its_way = self.held.range(heard.accepted + 1..).filter(|(_, (_, sent))| *sent == pool).count();
        heard.credit[pool].saturating_sub(on_its_way as u32)
    }

    /// Gives the assignment this worker's next sequence number.
    pub fn assign(&mut self, assignment: &mut Assignment) {
        self.last_ticket += 1;
        assignment.ticket.seq = self.last_ticket;
        self.held.insert(self.last_ticket, (assignment.ticket, assignment.pool));
    }

    fn describe(&self) -> api::Worker {
        api::Worker {
            id: self.id.clone(),
            profile: self.profile.clone(),
            online: self.is_online(),
            draining: self.draining,
            load: self.load(),
            last_heartbeat_at: Some(self.heard.as_ref().map_or(self.seen_at, |heard| heard.at)),
        }
    }

    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.parsed(0)?,
            generation: row.get(1)?,
            home: row.get(2)?,
            profile: row.json(3)?,
            draining: row.get(4)?,
            last_ticket: row.get(5)?,
            seen_at: Timestamp(row.get(6)?),
            heard: None,
            held: BTreeMap::new(),
            pending: Pending::default(),
        })
    }
}

const WORKER_COLUMNS: &str = "id, generation, home, profile, draining, last_ticket, seen_at";

#[derive(Default)]
pub struct Roster(pub(super) BTreeMap<WorkerId, Worker>);

impl Roster {
    /// What was heard stays true when a commit fails.
    pub fn reload(&mut self, db: &Connection) -> Result<()> {
        let stored = db.all(&format!("SELECT {WORKER_COLUMNS} FROM workers"), [], Worker::read)?;
        let mut before = std::mem::take(&mut self.0);
        for mut worker in stored {
            let same_start = before.remove(&worker.id).filter(|old| old.generation == worker.generation);
            worker.heard = same_start.and_then(|old| old.heard);
            self.0.insert(worker.id.clone(), worker);
        }
        Ok(())
    }

    pub fn get(&self, id: &WorkerId) -> Option<&Worker> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &WorkerId) -> Option<&mut Worker> {
        self.0.get_mut(id)
    }

    /// Those that may be given new work.
    pub fn available(&self) -> impl Iterator<Item = &Worker> {
        self.0.values().filter(|worker| worker.is_online() && !worker.draining)
    }

    /// The registered workers that reserve `queue`, by naming it.
    pub fn list_reserving(&self, queue: &str) -> impl Iterator<Item = &Worker> {
        self.0.values().filter(move |worker| worker.names_queue(queue) && !is_built_in_queue(queue))
    }

    /// The registered workers for `queue`, online or not.
    pub fn list_eligible(&self, queue: &str) -> impl Iterator<Item = &Worker> {
        let is_reserved = self.list_reserving(queue).next().is_some();
        self.0
            .values()
            .filter(move |worker| worker.names_queue(queue) || (worker.profile.queues.is_empty() && !is_reserved))
    }

    /// Those of them that may be given new work.
    pub fn list_serving(&self, queue: &str) -> impl Iterator<Item = &Worker> {
        self.list_eligible(queue).filter(|worker| worker.is_online() && !worker.draining)
    }

    /// Until their next heartbeat, the workers of other state directories are not offered these surroundings.
    pub fn restrict_to_home(&mut self, surroundings: i64, home: &str) {
        for heard in self.0.values_mut().filter(|worker| worker.home != home).filter_map(|worker| worker.heard.as_mut())
        {
            heard.lacks.insert(surroundings);
        }
    }

    /// Lets every worker be offered these surroundings again.
    pub fn clear_restriction(&mut self, surroundings: i64) {
        for heard in self.0.values_mut().filter_map(|worker| worker.heard.as_mut()) {
            heard.lacks.remove(&surroundings);
        }
    }

    pub fn has_online_worker_in(&self, home: &str) -> bool {
        self.0.values().any(|worker| worker.home == home && worker.is_online())
    }

    pub fn lending(&self) -> impl Iterator<Item = TaskId> {
        self.0.values().filter_map(|worker| worker.heard.as_ref()).flat_map(|heard| &heard.lending).copied()
    }

    /// Whether the caller sees the same files as every worker does.
    pub fn all_live_in(&self, home: Option<&str>) -> bool {
        home.is_some() && self.0.values().all(|worker| Some(worker.home.as_str()) == home)
    }

    pub fn describe(&self) -> Vec<api::Worker> {
        self.0.values().map(Worker::describe).collect()
    }
}

impl Core {
    pub fn on_hello(&mut self, id: WorkerId, hello: Hello) -> Result<Welcome> {
        // Two copies of a directory that start together count the same generation.
        let is_another =
            "SELECT generation > ?2 OR (generation = ?2 AND (boot != ?3 OR profile != ?4)) FROM workers WHERE id = ?1";
        let claim = (id.as_str(), hello.generation, &hello.boot, to_json(&hello.profile));
        if self.db.value(is_another, claim)? == Some(true) {
            return Err(Error::conflict(format!("another start of worker {id} has taken its place")).into());
        }
        let sql = format!(
            "INSERT INTO workers VALUES (?1, 0, ?2, ?3, 0, ?4, 0, ?5, ?6) ON CONFLICT DO UPDATE SET
                generation = ?2, earlier_boots_until = iif(boot = ?3, earlier_boots_until, last_ticket), boot = ?3,
                home = ?4, seen_at = ?5, profile = ?6
             RETURNING {WORKER_COLUMNS}, earlier_boots_until"
        );
        let Hello { generation, boot, home, profile } = hello;
        let values = params![id.as_str(), generation, boot, home, self.now.0, to_json(&profile)];
        let (mut worker, earlier_boots_until): (Worker, i64) =
            self.db.query_row(&sql, values, |row| Ok((Worker::read(row)?, row.get(7)?)))?;
        if let Some(old) = self.roster.0.remove(&id) {
            worker.held = old.held;
            if old.generation == generation {
                (worker.heard, worker.pending) = (old.heard, old.pending);
            }
        }
        let mut held = Vec::new();
        for &(ticket, pool) in worker.held.values() {
            let unstarted = self.db.value("SELECT status = 'queued' FROM tasks WHERE id = ?", [ticket.task.0])?;
            held.push(Held {
                ticket,
                pool,
                markers_intact: unstarted == Some(true) && ticket.seq > earlier_boots_until,
            });
        }
        let (tasks, through) = (&self.config.tasks, worker.last_ticket);
        self.roster.0.insert(id, worker);
        Ok(Welcome {
            epoch: self.epoch.clone(),
            through,
            held,
            heartbeat_ms: tasks.heartbeat(),
            lost_grace_ms: tasks.lost_grace,
        })
    }

    /// Workers that hold nothing and have been away for longer than any record is kept. The last one to reserve a
    /// queue stays, or that queue's work would go to other workers.
    pub fn forget_absent_workers(&mut self) -> Result<()> {
        let cutoff = self.now - self.config.tasks.retention.max(drover_bus::Span::minutes(24 * 60));
        let is_absent = |worker: &&Worker| !worker.is_online() && worker.held.is_empty() && worker.seen_at < cutoff;
        let absent: Vec<_> = self
            .roster
            .0
            .values()
            .filter(is_absent)
            .map(|worker| (worker.id.clone(), worker.profile.queues.clone()))
            .collect();
        for (id, queues) in absent {
            if queues.iter().all(|queue| self.roster.list_reserving(queue).count() != 1) {
                self.delete_worker(&id)?;
            }
        }
        Ok(())
    }

    fn delete_worker(&mut self, id: &WorkerId) -> Result<()> {
        self.roster.0.remove(id);
        self.db.run("DELETE FROM workers WHERE id = ?", [id.as_str()])?;
        self.db.run("DELETE FROM leftover_logs WHERE worker_id = ?", [id.as_str()]).map(drop)
    }

    fn remove_worker(&mut self, id: &WorkerId) -> Result<Removed> {
        let problem = match self.roster.get(id) {
            None => return Ok(Removed { ok: true, removed: false }),
            Some(worker) if worker.is_online() => "is online; stop it first",
            Some(worker) if !worker.held.is_empty() => "still has tasks; wait until they have ended or are lost",
            Some(_) => return self.delete_worker(id).map(|()| Removed { ok: true, removed: true }),
        };
        Err(Error::conflict(format!("worker {id} {problem}")).into())
    }
}

impl Serve for RemoveWorker {
    async fn serve(self, call: &Call) -> Result<Removed> {
        call.writer.call(move |core| core.remove_worker(&self.worker)).await
    }
}

impl Serve for ListWorkers {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Workers> {
        call.writer.call(|core| Ok(Workers { workers: core.roster.describe() })).await
    }
}

impl Serve for Drain {
    async fn serve(self, call: &Call) -> Result<api::Worker> {
        let change = move |core: &mut Core| {
            let unknown = || Error::not_found(format!("there is no worker {}; see `drover workers list`", self.worker));
            let worker = core.roster.get_mut(&self.worker).ok_or_else(unknown)?;
            worker.draining = self.draining;
            core.db.run("UPDATE workers SET draining = ? WHERE id = ?", (self.draining, self.worker.as_str()))?;
            Ok(worker.describe())
        };
        call.writer.call(change).await
    }
}
