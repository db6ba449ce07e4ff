//! Removing a job. Its history stays for one retention, and a declaration with its key continues that history.

use super::store::StoredJob;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use crate::tasks::surroundings;
use drover_bus::Timestamp;
use drover_bus::api::{RemoveJob, Removed};
use drover_bus::cron::JobSpec;
use rusqlite::{Connection, params};

const REMOVED: &str = "its job was removed";
const PRUNE_BATCH_SIZE: i64 = 1000;

pub fn find_removed_job_id(db: &Connection, name: &str) -> Result<Option<String>> {
    db.value("SELECT id FROM removed_cron_jobs WHERE ?1 IN (id, name) ORDER BY id != ?1, removed_at DESC", [name])
}

/// Deletes the record of the removed job that `spec` declares again, and returns its id and its last slot.
pub fn take_removed_job(db: &Connection, spec: &JobSpec) -> Result<Option<(String, Option<Timestamp>)>> {
    let sql = "DELETE FROM removed_cron_jobs WHERE id = (SELECT id FROM removed_cron_jobs
        WHERE id = ? OR (declaration_key = ? AND session_key IS ?)) RETURNING id, last_slot";
    db.first(sql, (&spec.id, &spec.declaration_key, &spec.session_key), |row| Ok((row.get(0)?, row.time(1)?)))
}

impl Core {
    /// Returns whether there was such a job.
    fn remove_job(&mut self, id: &str) -> Result<bool> {
        self.process_job_if_due(id)?;
        let Some(mut job) = StoredJob::find(&self.db, id)? else { return Ok(false) };
        job.last_slot = self.skip_pending_slots(&job, REMOVED)?;
        self.delete_job(&job)?;
        self.stop_runs(&job, REMOVED, |_| true).map(|()| true)
    }

    pub(super) fn delete_job(&mut self, job: &StoredJob) -> Result<()> {
        let (spec, last_slot) = (&job.spec, job.last_slot.map(|slot| slot.0));
        self.db.run("DELETE FROM cron_jobs WHERE id = ?", [&spec.id])?;
        self.db.run(
            "UPDATE removed_cron_jobs SET declaration_key = NULL WHERE declaration_key = ?",
            [&spec.declaration_key],
        )?;
        self.db.run(
            "INSERT OR REPLACE INTO removed_cron_jobs VALUES (?, ?, ?, ?, ?, ?)",
            params![spec.id, spec.name, spec.declaration_key, spec.session_key, last_slot, self.now.0],
        )?;
        surroundings::count_uses(&self.db, job.surroundings, -1)
    }

    pub fn prune_removed_jobs(&self) -> Result<()> {
        let sql = "DELETE FROM removed_cron_jobs
            WHERE id IN (SELECT id FROM removed_cron_jobs WHERE removed_at <= ? LIMIT ?) RETURNING id";
        let cutoff = self.now - self.config.tasks.retention;
        for id in self.db.all(sql, [cutoff.0, PRUNE_BATCH_SIZE], |row| row.get::<_, String>(0))? {
            self.db.run("DELETE FROM cron_gaps WHERE job_id = ?1 AND ?1 NOT IN (SELECT id FROM cron_jobs)", [id])?;
        }
        Ok(())
    }
}

impl Serve for RemoveJob {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Removed> {
        let id = call.own_job(&self.id)?;
        Ok(Removed { ok: true, removed: call.writer.call(move |core| core.remove_job(&id)).await? })
    }
}
