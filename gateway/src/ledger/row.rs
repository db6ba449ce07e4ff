//! A row of `tasks`: the public record, and what only the gateway needs.

use super::{Columns, Sql};
use crate::fault::Result;
use drover_bus::fleet::Ticket;
use drover_bus::launch::{Launch, Pool};
use drover_bus::task::{ScopeKind, Task};
use drover_bus::{Error, TaskId, Timestamp, WorkerId, to_json};
use rusqlite::{Connection, params};

drover_bus::words! {
    Stage as "stage" {
        /// On tasks that must succeed first.
        Blocked = "blocked",
        Delayed = "delayed",
        Approval = "approval",
        Ready = "ready",
        /// Assigned to a worker, started or not.
        Held = "held",
        /// It runs elsewhere, and its owner reports.
        Tracked = "tracked",
    }
}

macro_rules! columns {
    () => {
        "id, status, stage, attempt, worker_id, ticket, due_at, notify, delivery, started_at, ended_at, last_event_at,
         cleanup_after, dismissed_at, facts, seq, run_id, runtime, task, queue, session_key, child_session_key, agent_id,
         parent_id, source_id, unique_key, created_at, about, pool, surroundings"
    };
}

/// What `Row::read` expects.
pub const COLUMNS: &str = columns!();

#[derive(Clone, Debug)]
pub struct Row {
    pub task: Task,
    pub stage: Option<Stage>,
    pub ticket: Option<i64>,
    pub due_at: Option<Timestamp>,
    pub seq: i64,
    pub pool: Pool,
    pub surroundings: Option<i64>,
}

fn millis(time: Option<Timestamp>) -> Option<i64> {
    time.map(|time| time.0)
}

impl Row {
    /// How many columns `read` takes.
    pub const WIDTH: usize = 30;

    pub fn id(&self) -> TaskId {
        self.task.task_id
    }

    /// The order of the queue. Deeper tasks go first, or parents that wait would fill every slot they lend.
    pub fn rank(&self) -> i64 {
        i64::from(self.task.about.priority) * 256 + i64::from(self.task.about.depth)
    }

    /// Whether a worker, a flow or an outside owner has it, so that it no longer merely waits.
    pub fn is_assigned(&self) -> bool {
        matches!(self.stage, Some(Stage::Held | Stage::Tracked))
    }

    pub fn was_assigned(&self, worker: &WorkerId, ticket: Ticket) -> bool {
        self.ticket == Some(ticket.seq) && self.task.worker_id.as_ref() == Some(worker)
    }

    pub fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let session: String = row.get(20)?;
        let task = Task {
            task_id: TaskId(row.get(0)?),
            status: row.parsed(1)?,
            attempt: row.get(3)?,
            worker_id: row.maybe_parsed(4)?,
            notify_policy: row.parsed(7)?,
            delivery_status: row.parsed(8)?,
            started_at: row.time(9)?,
            ended_at: row.time(10)?,
            last_event_at: Timestamp(row.get(11)?),
            cleanup_after: row.time(12)?,
            dismissed_at: row.time(13)?,
            facts: row.json(14)?,
            run_id: row.get(16)?,
            runtime: row.parsed(17)?,
            task: row.get(18)?,
            queue: row.get(19)?,
            scope_kind: if session.is_empty() { ScopeKind::System } else { ScopeKind::Session },
            owner_key: session.clone(),
            requester_session_key: session,
            child_session_key: row.get(21)?,
            agent_id: row.get(22)?,
            parent_task_id: row.get::<_, Option<i64>>(23)?.map(TaskId),
            source_id: row.get(24)?,
            unique_key: row.get(25)?,
            created_at: Timestamp(row.get(26)?),
            about: row.json(27)?,
            waiting_for: None,
        };
        Ok(Self {
            task,
            stage: row.maybe_parsed(2)?,
            ticket: row.get(5)?,
            due_at: row.time(6)?,
            seq: row.get(15)?,
            pool: row.parsed(28)?,
            surroundings: row.get(29)?,
        })
    }

    pub fn find(db: &Connection, id: TaskId) -> Result<Option<Self>> {
        db.first(concat!("SELECT ", columns!(), " FROM tasks WHERE id = ?"), [id.0], Self::read)
    }

    pub fn load(db: &Connection, id: TaskId) -> Result<Self> {
        Self::find(db, id)?.ok_or_else(|| Error::not_found(format!("there is no task {id}")).into())
    }

    /// `None` for work that no worker runs.
    pub fn load_launch(&self, db: &Connection) -> Result<Option<Launch>> {
        Ok(db.first("SELECT launch FROM tasks WHERE id = ?", [self.id().0], |row| row.json(0))?.flatten())
    }

    pub fn insert(&self, db: &Connection, launch: Option<&str>) -> Result<()> {
        let task = &self.task;
        let sql = "INSERT INTO tasks (id, status, stage, attempt, due_at, notify, delivery, last_event_at, facts, seq,
            run_id, runtime, task, queue, session_key, child_session_key, agent_id, parent_id, source_id, unique_key,
            created_at, about, pool, surroundings, rank, launch)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            task.task_id.0,
            task.status.as_str(),
            self.stage.map(Stage::as_str),
            task.attempt,
            millis(self.due_at),
            task.notify_policy.as_str(),
            task.delivery_status.as_str(),
            task.last_event_at.0,
            to_json(&task.facts),
            self.seq,
            task.run_id,
            task.runtime.as_str(),
            task.task,
            task.queue,
            task.requester_session_key,
            task.child_session_key,
            task.agent_id,
            task.parent_task_id.map(|parent| parent.0),
            task.source_id,
            task.unique_key,
            task.created_at.0,
            to_json(&task.about),
            self.pool.as_str(),
            self.surroundings,
            self.rank(),
            launch,
        ];
        db.run(sql, values).map(drop)
    }

    /// With the rows that are only its own. The caller sees to its counts, its surroundings and its log.
    pub fn delete(&self, db: &Connection) -> Result<()> {
        let statements = [
            "DELETE FROM tasks WHERE id = ?",
            "DELETE FROM tails WHERE task_id = ?",
            "DELETE FROM process_sessions WHERE task_id = ?",
            "DELETE FROM flow_tasks WHERE task_id = ?",
            "DELETE FROM task_retries WHERE task_id = ?",
            "DELETE FROM unawaited_failures WHERE task_id = ?",
            "DELETE FROM streamed_stdin WHERE task_id = ?",
        ];
        statements.into_iter().try_for_each(|sql| db.run(sql, [self.id().0]).map(drop))
    }

    pub fn update(&self, db: &Connection) -> Result<()> {
        let task = &self.task;
        let sql = "UPDATE tasks SET status = ?, stage = ?, attempt = ?, worker_id = ?, ticket = ?, due_at = ?, notify = ?,
            delivery = ?, started_at = ?, ended_at = ?, last_event_at = ?, cleanup_after = ?, dismissed_at = ?, facts = ?,
            seq = ? WHERE id = ?";
        let values = params![
            task.status.as_str(),
            self.stage.map(Stage::as_str),
            task.attempt,
            task.worker_id.as_ref().map(WorkerId::as_str),
            self.ticket,
            millis(self.due_at),
            task.notify_policy.as_str(),
            task.delivery_status.as_str(),
            millis(task.started_at),
            millis(task.ended_at),
            task.last_event_at.0,
            millis(task.cleanup_after),
            millis(task.dismissed_at),
            to_json(&task.facts),
            self.seq,
            task.task_id.0,
        ];
        db.run(sql, values).map(drop)
    }
}
