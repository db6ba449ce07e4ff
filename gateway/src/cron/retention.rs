//! What a job's history keeps past the retention: its last 20 runs, and its last 20 entries for slots that did not run.

use super::store::StoredJob;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use drover_bus::Timestamp;
use drover_bus::cron::RunStatus;

/// Picks the last of as many rows as are kept.
macro_rules! last_kept {
    () => {
        "LIMIT 1 OFFSET 19"
    };
}

/// Whether the task `t` is one of its job's last 20 runs, which outlast the retention.
pub const KEPT_RUN: &str = concat!(
    "(t.pool = 'cron' AND EXISTS (SELECT 1 FROM cron_jobs WHERE id = t.source_id)
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE pool = 'cron' AND source_id = t.source_id AND id > t.id ",
    last_kept!(),
    "))"
);

impl Core {
    /// Records slots that did not run. Like runs, the last 20 entries outlast the retention.
    pub(super) fn record_gap(
        &self,
        job: &StoredJob,
        (first, last): (Timestamp, Timestamp),
        status: RunStatus,
        reason: &str,
    ) -> Result<()> {
        let id = &job.spec.id;
        self.db.run(
            "INSERT OR IGNORE INTO cron_gaps VALUES (?, ?, ?, ?, ?)",
            (id, last.0, first.0, status.as_str(), reason),
        )?;
        let sql = concat!(
            "DELETE FROM cron_gaps WHERE job_id = ?1 AND last_slot < min(?2,
            (SELECT last_slot FROM cron_gaps WHERE job_id = ?1 ORDER BY last_slot DESC ",
            last_kept!(),
            "))"
        );
        self.db.run(sql, (id, (self.now - self.config.tasks.retention).0)).map(drop)
    }
}
