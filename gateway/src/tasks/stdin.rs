//! Which tasks get their stdin from a client. The ledger keeps no copy, so another attempt needs that client.

use crate::fault::Result;
use crate::ledger::Sql;
use crate::serve::Gateway;
use drover_bus::{Error, TaskId};
use rusqlite::Connection;

pub const NOT_KEPT: &str = "its stdin came from its caller, and drover keeps no copy of that";

/// For a stdin that is a pipe or a file, whether or not any of it arrives before the command ends.
pub fn record_piped_input(db: &Connection, task: TaskId) -> Result<()> {
    db.run("INSERT OR IGNORE INTO streamed_stdin (task_id) VALUES (?)", [task.0]).map(drop)
}

pub fn has_streamed_input(db: &Connection, task: TaskId) -> Result<bool> {
    Ok(db.count("SELECT 1 FROM streamed_stdin WHERE task_id = ?", [task.0])? > 0)
}

/// Whether a client that does not send its input again has written to the task.
pub fn has_unrepeatable_input(db: &Connection, task: TaskId) -> Result<bool> {
    Ok(db.count("SELECT has_other_writer FROM streamed_stdin WHERE task_id = ?", [task.0])? > 0)
}

fn get_replaying_writer(db: &Connection, task: TaskId) -> Result<Option<String>> {
    db.value("SELECT replaying_writer FROM streamed_stdin WHERE task_id = ?", [task.0])
}

impl Gateway {
    /// Commits that the task has input, before any of it is passed on. A task has at most one `replaying_writer`.
    pub(super) async fn record_writer(&self, task: TaskId, replaying_writer: Option<&str>) -> Result<()> {
        let is_recorded = |db: &Connection| match replaying_writer {
            Some(_) => Ok(get_replaying_writer(db, task)?.as_deref() == replaying_writer),
            None => has_unrepeatable_input(db, task),
        };
        if self.read(is_recorded)? {
            return Ok(());
        }
        // The worker rejects input for any other task, which so keeps its retries.
        let sql = "INSERT INTO streamed_stdin SELECT id, ?2, ?2 IS NULL FROM tasks WHERE id = ?1 AND (launch -> 'pty' NOT NULL
                OR (launch ->> 'stdin' AND coalesce(launch -> 'input', launch -> 'inputBytes', launch -> 'turn') IS NULL))
            ON CONFLICT DO UPDATE SET replaying_writer = coalesce(replaying_writer, ?2),
                has_other_writer = has_other_writer OR ?2 IS NULL";
        let writer = replaying_writer.map(str::to_owned);
        self.writer
            .call(move |core| {
                core.db.run(sql, (task.0, &writer))?;
                match get_replaying_writer(&core.db, task)?.zip(writer) {
                    Some((first, writer)) if first != writer => {
                        Err(Error::conflict(format!("task {task} already gets its stdin from another caller")).into())
                    }
                    _ => Ok(()),
                }
            })
            .await
    }
}
