//! Which flow a name means, and whether the caller may act on it.

use super::store::StoredFlow;
use crate::api::Call;
use crate::fault::Result;
use crate::import::{Name, find_former};
use crate::ledger::{Row, Sql};
use crate::tasks::{find_latest_retry, lookup};
use drover_bus::flow::Flow;
use drover_bus::session::in_full;
use drover_bus::text::shorten;
use drover_bus::{Error, TaskId};
use rusqlite::Connection;

/// What a lookup names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handle {
    Stored(i64),
    Mirror(TaskId),
}

/// The tasks that `Flow::mirroring` gives a flow.
pub const MIRRORED: &str = "runtime IN ('acp', 'subagent') AND session_key != '' AND about ->> 'parentFlowId' IS NULL
    AND facts ->> 'retriedBy' IS NULL";

impl Handle {
    /// A flow id, then a run id, then an owner's newest flow.
    pub fn resolve(db: &Connection, name: &str) -> Result<Self> {
        if let Some(key) = db.value("SELECT key FROM flows WHERE id = ?1 OR run_id = ?1 ORDER BY id != ?1", [name])? {
            return Ok(Self::Stored(key));
        }
        let task = name.strip_prefix('t').and_then(|id| id.parse::<TaskId>().ok());
        let task = task.or(find_former(db, Name::Mirror, name)?.map(TaskId)).or(lookup::by_run_id(db, name)?);
        let latest = task.map(|id| find_latest_retry(db, id)).transpose()?.map(|id| id.0);
        if let Some(id) = db.value(&format!("SELECT id FROM tasks WHERE id = ? AND {MIRRORED}"), [latest])? {
            return Ok(Self::Mirror(TaskId(id)));
        }
        let newest = |sql: &str, handle: fn(i64) -> Self| {
            db.first(sql, [in_full(name)], |row| Ok((row.get::<_, i64>(0)?, handle(row.get(1)?))))
        };
        let stored = "SELECT created_at, key FROM flows WHERE owner_key = ? AND owner_key != '' ORDER BY key DESC";
        let mirrored = format!(
            "SELECT created_at, id FROM tasks INDEXED BY tasks_by_session
             WHERE session_key = ? AND {MIRRORED} ORDER BY id DESC"
        );
        let both = newest(&mirrored, |id| Self::Mirror(TaskId(id)))?.into_iter().chain(newest(stored, Self::Stored)?);
        both.max_by_key(|(created_at, _)| *created_at).map(|(_, handle)| handle).ok_or_else(|| not_found(name).into())
    }

    pub fn flow(self, db: &Connection) -> Result<Flow> {
        match self {
            Self::Stored(key) => Ok(StoredFlow::load(db, key)?.flow),
            Self::Mirror(id) => {
                let row = Row::load(db, find_latest_retry(db, id)?)?;
                Flow::mirroring(&row.task, row.seq).ok_or_else(|| not_found(&format!("t{id}")).into())
            }
        }
    }
}

pub fn not_found(name: &str) -> Error {
    Error::not_found(format!("no flow has the id, run id or owner {:?}", shorten(name, 200)))
}

impl Call {
    /// Finds a flow that the caller may act on: any for an operator, and for a task those that it started.
    pub fn own_flow(&self, name: &str) -> Result<Handle> {
        let own_session = self.confined_to().ok().flatten();
        self.read(|db| {
            let handle = Handle::resolve(db, name)?;
            let starter = match (self.from_task, handle) {
                (None, _) => return Ok(handle),
                _ if own_session == Some(handle.flow(db)?.owner_key) => return Ok(handle),
                (_, Handle::Mirror(task)) => Some(task),
                (_, Handle::Stored(_)) => handle.flow(db)?.parent_task_id,
            };
            check_starter(db, starter, self.from_task).map(|()| handle)
        })
    }
}

pub fn check_starter(db: &Connection, starter: Option<TaskId>, caller: Option<TaskId>) -> Result<()> {
    let Some(caller) = caller else { return Ok(()) };
    if starter.map_or(Ok(false), |starter| lookup::descends_from(db, starter, caller))? {
        return Ok(());
    }
    Err(Error::forbidden(format!("this runs inside task {caller}, which may act only on flows that it started")).into())
}
