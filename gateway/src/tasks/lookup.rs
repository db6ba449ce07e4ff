//! From what a user typed to a task: a task id, then a run id, then an id from before an import, then a session key.

use crate::fault::Result;
use crate::import::{Name, find_former};
use crate::ledger::Sql;
use drover_bus::session::in_full;
use drover_bus::text::shorten;
use drover_bus::{Error, TaskId};
use rusqlite::Connection;

/// A session key gives its newest task.
pub fn resolve(db: &Connection, name: &str) -> Result<TaskId> {
    if let Some(id) = find_exact(db, name)? {
        return Ok(id);
    }
    let newest = "SELECT max(id) FROM (
        SELECT max(id) AS id FROM tasks WHERE session_key = ?1 AND session_key != ''
        UNION ALL SELECT max(id) FROM tasks WHERE child_session_key = ?1)";
    let missing = || Error::not_found(format!("no task has the id, run id or session key {:?}", shorten(name, 200)));
    Ok(TaskId(db.value(newest, [resolve_session_key(db, name)?])?.ok_or_else(missing)?))
}

/// For a cancel: a session key must name one active task, or none.
pub fn resolve_one_active(db: &Connection, name: &str) -> Result<TaskId> {
    if let Some(id) = find_exact(db, name)? {
        return Ok(id);
    }
    match active_in_session(db, name)?.as_slice() {
        [] => resolve(db, name),
        [only] => Ok(*only),
        several => {
            let ids = several.iter().take(10).map(TaskId::to_string).collect::<Vec<_>>().join(", ");
            let count = several.len();
            let message = format!("session {name:?} has {count} active tasks ({ids}); name one, or use `session stop`");
            Err(Error::conflict(message).into())
        }
    }
}

/// `None` if `name` can only be a session key.
pub fn find_exact(db: &Connection, name: &str) -> Result<Option<TaskId>> {
    let existing = |id: Option<i64>| Ok(db.value("SELECT id FROM tasks WHERE id = ?", [id])?.map(TaskId));
    if let Some(id) = existing(name.trim().parse::<TaskId>().ok().map(|id| id.0))? {
        return Ok(Some(id));
    }
    if name.trim() != name {
        return by_run_id(db, name)?.map_or_else(|| find_exact(db, name.trim()), |id| Ok(Some(id)));
    }
    by_run_id(db, name)?.map_or_else(|| existing(find_former(db, Name::Task, name)?), |id| Ok(Some(id)))
}

pub fn by_run_id(db: &Connection, run_id: &str) -> Result<Option<TaskId>> {
    Ok(db.value("SELECT id FROM tasks WHERE run_id = ?", [run_id])?.map(TaskId))
}

pub fn active_in_session(db: &Connection, key: &str) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE session_key = ?1 AND session_key != '' AND ended_at IS NULL
        UNION SELECT id FROM tasks WHERE child_session_key = ?1 AND ended_at IS NULL";
    db.task_ids(sql, [resolve_session_key(db, key)?])
}

/// White space around a key is dropped, unless a stored session has it.
pub fn resolve_session_key<'a>(db: &Connection, key: &'a str) -> Result<&'a str> {
    let is_stored = key.trim() != key && db.count("SELECT 1 FROM sessions WHERE key = ?", [key])? > 0;
    Ok(in_full(if is_stored { key } else { key.trim() }))
}

pub fn all_active(db: &Connection) -> Result<Vec<TaskId>> {
    let mut ids = db.task_ids("SELECT id FROM tasks WHERE status IN ('queued', 'running')", [])?;
    ids.sort();
    Ok(ids)
}

/// The task, its parent, and so on.
pub fn lineage(db: &Connection, task: TaskId) -> Result<Vec<TaskId>> {
    let sql = "WITH RECURSIVE line (id) AS (
        VALUES (?) UNION SELECT parent_id FROM tasks JOIN line USING (id) WHERE parent_id IS NOT NULL)
        SELECT id FROM line";
    db.task_ids(sql, [task.0])
}

pub fn descends_from(db: &Connection, task: TaskId, ancestor: TaskId) -> Result<bool> {
    Ok(lineage(db, task)?.contains(&ancestor))
}
