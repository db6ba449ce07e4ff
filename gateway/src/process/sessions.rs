//! What a process session adds to its task: whether it is listed, and how far it has been polled.

use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::task::Task;
use drover_bus::{Span, TaskId, Timestamp};
use rusqlite::Connection;

const LISTED: &str = "process_sessions s INDEXED BY process_sessions_listed CROSS JOIN tasks t ON t.id = task_id
    WHERE listed_from IS NOT NULL AND NOT cleared";

/// Newest first.
pub fn listed(db: &Connection, now: Timestamp) -> Result<Vec<TaskId>> {
    let sql = format!(
        "SELECT task_id FROM {LISTED} AND listed_from <= ?1 AND coalesce(ended_at + keep_ms > ?1, 1) ORDER BY task_id DESC"
    );
    db.task_ids(&sql, [now.0])
}

/// A task that never was a session can still be read as one.
pub fn is_gone(db: &Connection, task: &Task, now: Timestamp) -> Result<bool> {
    let sql =
        "SELECT cleared OR (listed_from IS NOT NULL AND ? + keep_ms <= ?) FROM process_sessions WHERE task_id = ?";
    Ok(db.value(sql, (task.ended_at.map(|ended| ended.0), now.0, task.task_id.0))?.unwrap_or(false))
}

pub fn yields_at(db: &Connection, task: TaskId) -> Result<Option<Timestamp>> {
    Ok(db.value("SELECT listed_from FROM process_sessions WHERE task_id = ?", [task.0])?.map(Timestamp))
}

/// Where a poll starts: after the last one, or where that began if this is a repeat of it.
pub fn poll_start(db: &Connection, task: &Task, poll_id: Option<&str>) -> Result<u64> {
    let sql = "SELECT iif(poll_id = ?, polled_from, polled_to) FROM process_sessions WHERE task_id = ? AND attempt = ?";
    Ok(db.first(sql, (poll_id, task.task_id.0, task.attempt), |row| row.unsigned(0))?.unwrap_or(0))
}

impl Core {
    /// `from` is `None` for an exec that never yields.
    pub fn list_process(&self, task: TaskId, from: Option<Timestamp>, keep: Span) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO process_sessions (task_id, listed_from, keep_ms) VALUES (?, ?, ?)";
        self.db.run(sql, (task.0, from.map(|from| from.0), keep.min(Span::LONGEST).0 as i64)).map(drop)
    }

    /// Returns whether the exec had gone to the background. If not, its caller gets the result, and it leaves no session.
    pub fn end_process(&self, task: TaskId) -> Result<bool> {
        let in_background = yields_at(&self.db, task)?.is_some_and(|yields| yields <= self.now);
        if !in_background {
            self.clear_process(task)?;
        }
        Ok(in_background)
    }

    pub fn clear_process(&self, task: TaskId) -> Result<()> {
        self.list_process(task, None, Span::ZERO)?;
        self.db.run("UPDATE process_sessions SET cleared = 1 WHERE task_id = ?", [task.0]).map(drop)
    }

    /// Returns false if another poll has taken that output meanwhile.
    pub fn record_poll(&self, task: &Task, poll_id: Option<&str>, read: std::ops::Range<u64>) -> Result<bool> {
        if poll_start(&self.db, task, poll_id)? != read.start {
            return Ok(false);
        }
        self.list_process(task.task_id, None, Span::ZERO)?;
        let sql =
            "UPDATE process_sessions SET poll_id = ?, polled_from = ?, polled_to = ?, attempt = ? WHERE task_id = ?";
        self.db.run(sql, (poll_id, read.start as i64, read.end as i64, task.attempt, task.task_id.0)).map(|_| true)
    }

    /// Keeps the index of listed sessions to those that are.
    pub fn expire_processes(&self) -> Result<()> {
        let expired = format!("SELECT task_id FROM {LISTED} AND ended_at + keep_ms <= ?");
        self.db.task_ids(&expired, [self.now.0])?.into_iter().try_for_each(|task| self.clear_process(task))
    }
}
