//! Submitted tasks that did not succeed, and whose result no wait has reported yet.

use super::{Work, lookup};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use drover_bus::TaskId;
use drover_bus::api::{AcknowledgeResults, Done, IdRanges};
use drover_bus::launch::Pool;
use drover_bus::task::Status;
use rusqlite::Connection;

/// A dismissed failure has been seen, and a retried one is answered for by its retry.
const OPEN_FAILURES: &str = "SELECT id FROM unawaited_failures CROSS JOIN tasks ON id = task_id
    WHERE dismissed_at IS NULL AND facts ->> 'retriedBy' IS NULL";

pub fn list_failures(db: &Connection) -> Result<Vec<TaskId>> {
    db.task_ids(OPEN_FAILURES, [])
}

pub fn list_session_failures(db: &Connection, session: &str) -> Result<Vec<TaskId>> {
    db.task_ids(
        &format!("{OPEN_FAILURES} AND ?1 IN (session_key, child_session_key)"),
        [lookup::resolve_session_key(db, session)?],
    )
}

fn acknowledge_failures(db: &Connection, task_ids: &IdRanges) -> Result<Done> {
    for (first, last) in &task_ids.0 {
        db.run("DELETE FROM unawaited_failures WHERE task_id BETWEEN ? AND ?", [first.0, last.0])?;
    }
    Ok(Done {})
}

impl Core {
    /// `run`, `exec` and `track` report their own results, so their tasks are left out.
    pub(super) fn record_unawaited_failure(&self, row: &Row) -> Result<()> {
        if row.task.status != Status::Succeeded && row.pool == Pool::Queue && row.get_work() != Work::Tracked {
            let sql =
                "INSERT INTO unawaited_failures SELECT id FROM tasks WHERE id = ? AND launch ->> 'attached' IS NULL";
            self.db.run(sql, [row.id().0])?;
        }
        Ok(())
    }
}

impl Serve for AcknowledgeResults {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Done> {
        let mut task_ids = self.task_ids;
        // A task may wait for any task, but must not hide the failures of others from the operator.
        if call.from_task.is_some() {
            let failures = call.scan(|db, _| list_failures(db)).await?.into_iter();
            task_ids = failures.filter(|id| task_ids.contains(*id) && call.check_own(*id).is_ok()).collect();
        }
        call.writer.call(move |core| acknowledge_failures(&core.db, &task_ids)).await
    }
}
