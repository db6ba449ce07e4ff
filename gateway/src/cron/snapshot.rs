//! The job of each active run as it was when the run was created, so that no edit or removal changes that run.

use super::store::StoredJob;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::surroundings;
use drover_bus::cron::{JobSpec, Payload};
use drover_bus::{TaskId, to_json};

pub struct JobSnapshot {
    pub spec: JobSpec,
    /// Of a flow, whose run has none of its own.
    pub surroundings: Option<i64>,
}

impl Core {
    pub(super) fn snapshot_job(&self, job: &StoredJob, run: TaskId) -> Result<()> {
        let surroundings = job.surroundings.filter(|_| matches!(job.spec.payload, Payload::Flow(_)));
        if surroundings.is_some() {
            surroundings::count_uses(&self.db, surroundings, 1)?;
        }
        self.db
            .run("INSERT INTO cron_run_snapshots VALUES (?, ?, NULL, ?)", (run.0, surroundings, to_json(&job.spec)))
            .map(drop)
    }

    /// A copy of a removed job's run has none.
    pub fn snapshot_job_for_copy(&self, job_id: &str, copy: TaskId) -> Result<()> {
        StoredJob::find(&self.db, job_id)?.map_or(Ok(()), |job| self.snapshot_job(&job, copy))
    }

    pub(super) fn find_job_snapshot(&self, run: TaskId) -> Result<Option<JobSnapshot>> {
        let sql = "SELECT spec, surroundings FROM cron_run_snapshots WHERE task_id = ?";
        self.db.first(sql, [run.0], |row| Ok(JobSnapshot { spec: row.json(0)?, surroundings: row.get(1)? }))
    }

    /// Deletes the snapshot of a run that has ended, and returns its job.
    pub(super) fn take_job_snapshot(&self, run: TaskId) -> Result<Option<JobSpec>> {
        let Some(JobSnapshot { spec, surroundings }) = self.find_job_snapshot(run)? else { return Ok(None) };
        self.db.run("DELETE FROM cron_run_snapshots WHERE task_id = ?", [run.0])?;
        if surroundings.is_some() {
            surroundings::count_uses(&self.db, surroundings, -1)?;
        }
        Ok(Some(spec))
    }

    /// Why the run may start no further attempt.
    pub fn get_cron_stop_reason(&self, run: TaskId) -> Result<Option<String>> {
        self.db.value("SELECT stop_reason FROM cron_run_snapshots WHERE task_id = ?", [run.0])
    }

    /// Cancels each selected run that is waiting, and lets each other finish only its current attempt.
    pub(super) fn stop_runs(&mut self, job: &StoredJob, reason: &str, is_selected: fn(&Row) -> bool) -> Result<()> {
        for id in job.active_runs(&self.db)?.into_iter().rev() {
            let Some(run) = Row::find(&self.db, id)?.filter(is_selected) else { continue };
            if run.is_assigned() {
                self.db.run("UPDATE cron_run_snapshots SET stop_reason = ? WHERE task_id = ?", (reason, id.0))?;
            } else {
                self.cancel_because(id, Some(reason))?;
            }
        }
        Ok(())
    }

    pub(super) fn allow_retries(&self, job: &StoredJob) -> Result<()> {
        for id in job.active_runs(&self.db)? {
            self.db.run("UPDATE cron_run_snapshots SET stop_reason = NULL WHERE task_id = ?", [id.0])?;
        }
        Ok(())
    }
}
