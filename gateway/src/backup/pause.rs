//! What a restore leaves in force: the pause of queues and cron, and the mark on tasks that lack their environment.

use super::LEFT_OUT;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::queue::{Lanes, Queues};
use crate::tasks::surroundings::Interner;
use drover_bus::api::{Caller, RestorePause, Resume, Resumed};
use drover_bus::{Error, Timestamp, to_json};
use rusqlite::Connection;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Recovery {
    /// Cron passes over every slot up to this one: it may have run before the restore, or fell in the pause.
    cron_paused_through: Option<Timestamp>,
    /// The time of the backup, for as long as the pause lasts.
    pub paused_since: Option<Timestamp>,
    /// Spares every other ledger a look-up for each new task.
    lacks_environments: bool,
}

pub fn is_backup(db: &Connection) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM recovery WHERE restored_at IS NULL", [])? > 0)
}

pub fn paused_since(db: &Connection) -> Result<Option<Timestamp>> {
    Ok(db
        .value("SELECT backed_up_at FROM recovery WHERE restored_at NOT NULL AND resumed_at IS NULL", [])?
        .map(Timestamp))
}

impl Recovery {
    pub fn load(db: &Connection) -> Result<Self> {
        if is_backup(db)? {
            let path = db.path().unwrap_or_default();
            return Err(Error::storage(format!(
                "{path} is a backup that was copied into place, or a ledger whose copy has served since, and would repeat work; run `drover restore {path}`"
            ))
            .into());
        }
        let through = db.value("SELECT coalesce(cron_resumed_at, ?) FROM recovery", [i64::MAX])?;
        let left_out = db.count("SELECT 1 FROM surroundings WHERE environment = ?", [LEFT_OUT])?;
        Ok(Self {
            cron_paused_through: through.map(Timestamp),
            paused_since: paused_since(db)?,
            lacks_environments: left_out > 0,
        })
    }

    pub fn passes_over(&self, slot: Timestamp) -> bool {
        Some(slot) <= self.cron_paused_through
    }

    /// Whether a backup left out the caller's environment of these surroundings, and no operator has chosen another.
    pub fn lacks_environment(&self, db: &Connection, surroundings: Option<i64>) -> Result<bool> {
        let sql = "SELECT 1 FROM surroundings WHERE id = ? AND environment = ?";
        Ok(self.lacks_environments && db.count(sql, (surroundings, LEFT_OUT))? > 0)
    }

    /// A retry, or a flow's next step, takes its surroundings from before the restore too.
    pub fn mark(&self, db: &Connection, row: &mut Row) -> Result<()> {
        row.task.about.caller_env_lost |= self.lacks_environment(db, row.surroundings)?;
        Ok(())
    }
}

fn count_tasks_without_environment(db: &Connection) -> Result<u64> {
    let sql = "SELECT count(*) FROM tasks
        WHERE status = 'queued' AND surroundings IN (SELECT id FROM surroundings WHERE environment = ?)";
    db.count(sql, [LEFT_OUT])
}

pub fn restore_pause(db: &Connection) -> Result<Option<RestorePause>> {
    let sql = "SELECT restored_at, backed_up_at, cron_resumed_at IS NULL FROM recovery
        WHERE restored_at NOT NULL AND resumed_at IS NULL";
    let pause = db.first(sql, [], |row| Ok((Timestamp(row.get(0)?), Timestamp(row.get(1)?), row.get(2)?)))?;
    let Some((restored_at, backed_up_at, cron_paused)) = pause else { return Ok(None) };
    Ok(Some(RestorePause {
        restored_at,
        backed_up_at,
        cron_paused,
        caller_env_lost: count_tasks_without_environment(db)?,
    }))
}

impl Core {
    /// A copy of this ledger has served in its place, so this one is no more current than a backup is.
    pub fn mark_superseded(&mut self) -> Result<()> {
        self.db.run("DELETE FROM recovery", [])?;
        self.db.run("INSERT INTO recovery (backed_up_at) VALUES (?)", [self.now.0]).map(drop)
    }

    pub fn resume_cron(&mut self) -> Result<()> {
        self.db.run("UPDATE recovery SET cron_resumed_at = ? WHERE cron_resumed_at IS NULL", [self.now.0])?;
        self.recovery = Recovery::load(&self.db)?;
        Ok(())
    }

    fn resume(&mut self, Resume { caller, minimal_env }: Resume) -> Result<Resumed> {
        let ended = restore_pause(&self.db)?;
        let env_replaced = match (caller, minimal_env) {
            (Some(_), true) => return Err(Error::invalid("give `caller` or `minimalEnv`, not both").into()),
            (None, false) => 0,
            (caller, _) => self.replace_lost_environments(caller)?,
        };
        self.resume_deadlines()?;
        self.db.run("UPDATE recovery SET resumed_at = ? WHERE resumed_at IS NULL", [self.now.0])?;
        self.queues = Queues::load(&self.db, &self.config)?;
        self.resume_cron()?;
        Ok(Resumed { ended, env_replaced, env_missing: count_tasks_without_environment(&self.db)? })
    }

    /// Replaces the environments that a backup left out, and those of retries whose host has no worker online. Without
    /// a `caller` the tasks get a worker's minimal one. Returns how many queued tasks that concerns.
    fn replace_lost_environments(&mut self, caller: Option<Caller>) -> Result<u64> {
        if caller.as_ref().is_some_and(|caller| caller.home.is_none() || caller.env.is_none()) {
            return Err(Error::invalid("an environment can come only from a state directory that has a worker").into());
        }
        let mut interner = Interner::new(caller.unwrap_or_default());
        let source = interner.intern(&self.db, None, &BTreeMap::new())?;
        let pinned_sql = "SELECT id, shared ->> 'pinnedTo' FROM surroundings
            WHERE shared ->> 'pinnedTo' NOT NULL AND shared ->> 'agent' IS NULL";
        let mut lost: Vec<i64> =
            self.db.all("SELECT id FROM surroundings WHERE environment = ?", [LEFT_OUT], |row| row.get(0))?;
        let pinned: Vec<(i64, String)> = self.db.all(pinned_sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        lost.extend(pinned.into_iter().filter(|(_, home)| !self.roster.has_online_worker_in(home)).map(|(id, _)| id));
        lost.iter().for_each(|id| self.roster.clear_restriction(*id));
        let lost = to_json(&lost);
        // A caller's environment reaches only the workers of its own state directory, so the work is bound to those.
        let sql = "UPDATE surroundings SET digest = randomblob(32), environment = new.environment,
                shared = json_patch(shared, json_object('pinnedTo', new.home))
            FROM (SELECT environment, home FROM surroundings s LEFT JOIN environments e ON e.id = environment WHERE s.id = ?) new
            WHERE id IN (SELECT value FROM json_each(?))";
        self.db.run(sql, (source, &lost))?;
        interner.finish(&self.db)?;
        self.db.run("DELETE FROM environments WHERE id NOT IN (SELECT environment FROM surroundings WHERE environment NOT NULL)", [])?;
        self.lanes = Lanes::load(&self.db)?;
        self.db.count(
            "SELECT count(*) FROM tasks WHERE status = 'queued' AND surroundings IN (SELECT value FROM json_each(?))",
            [lost],
        )
    }
}

impl Serve for Resume {
    async fn serve(self, call: &Call) -> Result<Resumed> {
        call.writer.call(|core| core.resume(self)).await
    }
}
