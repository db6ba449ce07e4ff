//! The gateway's state machine. It is synchronous, is handed the time, and returns effects to be
//! carried out after the commit.
//!
//! The ledger holds everything durable, the queue included. Memory holds only what can be rebuilt
//! from it, and what is heard from workers, so a failed commit is undone by reading it again.

use crate::backup::Recovery;
use crate::effects::Effect;
use crate::fault::{Fault, Result};
use crate::fleet::{Leases, Roster};
use crate::flow::Agenda;
use crate::ledger::{Columns, Sql};
use crate::queue::{Lanes, Queues};
use crate::tasks::Counts;
use drover_bus::config::Config;
use drover_bus::{Epoch, TaskId, Timestamp};
use rusqlite::Connection;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Core {
    pub db: Connection,
    pub config: Arc<Config>,
    pub epoch: Epoch,
    pub now: Timestamp,
    pub numbers: Numbers,
    committed: Numbers,
    pub counts: Counts,
    pub roster: Roster,
    pub leases: Leases,
    pub lanes: Lanes,
    pub queues: Queues,
    pub agenda: Agenda,
    pub recovery: Recovery,
    /// Tasks whose end a poll is waiting for, and until when.
    pub polled: HashMap<TaskId, Timestamp>,
    /// No timer is due before this.
    pub next_due: Option<Timestamp>,
    pub effects: Vec<Effect>,
    /// Memory may be ahead of the ledger.
    stale: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Numbers {
    pub last_task: TaskId,
    pub seq: i64,
}

impl Core {
    pub fn open(db: Connection, config: Arc<Config>) -> Result<Self> {
        let mut core = Self {
            epoch: db.query_row("SELECT epoch FROM ledger", [], |row| row.parsed(0))?,
            db,
            config,
            now: Timestamp::default(),
            numbers: Numbers::default(),
            committed: Numbers::default(),
            counts: Counts::default(),
            roster: Roster::default(),
            leases: Leases::default(),
            lanes: Lanes::default(),
            queues: Queues::default(),
            agenda: Agenda::default(),
            recovery: Recovery::default(),
            polled: HashMap::new(),
            next_due: None,
            effects: Vec::new(),
            stale: true,
        };
        core.reload()?;
        Ok(core)
    }

    fn reload(&mut self) -> Result<()> {
        let read = |row: &rusqlite::Row| Ok(Numbers { last_task: TaskId(row.get(0)?), seq: row.get(1)? });
        self.numbers = self.db.query_row("SELECT last_task_id, seq FROM ledger", [], read)?;
        self.committed = self.numbers;
        self.counts = Counts::default();
        self.effects.clear();
        self.agenda = Agenda::default();
        self.queues = Queues::load(&self.db, &self.config)?;
        self.recovery = Recovery::load(&self.db)?;
        self.lanes = Lanes::load(&self.db)?;
        self.roster.reload(&self.db)?;
        self.reload_leases()?;
        self.next_due = Some(Timestamp::default());
        self.stale = false;
        Ok(())
    }

    /// Runs `decide` as one transaction, and returns what is now to be done. On an error nothing has happened.
    pub fn transact(&mut self, now: Timestamp, decide: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Effect>> {
        if self.stale {
            self.reload()?;
        }
        self.now = now;
        let outcome = self.decide_and_commit(decide);
        if outcome.is_err() {
            self.stale = true;
            if !self.db.is_autocommit() {
                self.db.run("ROLLBACK", [])?;
            }
        }
        outcome.map(|()| std::mem::take(&mut self.effects))
    }

    fn decide_and_commit(&mut self, decide: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.db.run("BEGIN IMMEDIATE", [])?;
        if self.next_due.is_some_and(|due| due <= self.now) {
            self.next_due = None;
            self.on_tasks_due()?;
            self.on_notices_due()?;
            self.on_steps_due()?;
            self.on_jobs_due()?;
            self.on_heartbeats_due()?;
        }
        decide(self)?;
        self.advance_flows()?;
        self.on_wakes()?;
        self.dispatch()?;
        self.issue_orders()?;
        self.counts.flush(&self.db, self.now)?;
        if self.numbers != self.committed {
            self.db.run("UPDATE ledger SET last_task_id = ?, seq = ?", [self.numbers.last_task.0, self.numbers.seq])?;
        }
        self.db.run("COMMIT", []).map_err(Fault::during_commit)?;
        self.committed = self.numbers;
        Ok(())
    }

    /// Undoes `decide` if it refuses halfway. It may add tasks, and must change no task that exists.
    pub fn all_or_nothing<T>(&mut self, decide: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = (self.numbers, self.counts.clone(), self.effects.len());
        self.db.run("SAVEPOINT request", [])?;
        let outcome = decide(self);
        if let Err(Fault::Ledger(_)) = outcome {
            return outcome;
        }
        if outcome.is_err() {
            self.db.run("ROLLBACK TO request", [])?;
            (self.numbers, self.counts) = (before.0, before.1);
            self.effects.truncate(before.2);
        }
        self.db.run("RELEASE request", [])?;
        outcome
    }

    pub fn wake_at(&mut self, due: Option<Timestamp>) {
        self.next_due = self.next_due.into_iter().chain(due).min();
    }
}
