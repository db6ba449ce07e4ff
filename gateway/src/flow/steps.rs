//! A row of `flow_steps`: one run of one step, named by its path.

use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::flow::{Step, StepKind, StepStatus};
use drover_bus::task::Status;
use drover_bus::{Error, TaskId, Timestamp, is_default, to_json};
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The path of the row that stands for the whole workflow.
pub const ROOT: &str = "";
/// The rows under the path `?2` of flow `?1`. `0` is the character after `/`.
pub const UNDER: &str = "flow = ?1 AND path > iif(?2 = '', '', ?2 || '/') AND path < iif(?2 = '', x'', ?2 || '0')";

pub struct StepRow {
    pub flow: i64,
    pub path: String,
    pub status: StepStatus,
    pub unmet: u32,
    pub due_at: Option<Timestamp>,
    pub facts: Facts,
    pub position: u32,
    pub node: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub attempt: u32,
    pub task_id: Option<TaskId>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// Its work is done and its result stored, though its gate may be unanswered.
    #[serde(skip_serializing_if = "is_default")]
    pub has_result: bool,
    /// It failed, and its `on_error` lets the flow go on.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerated: bool,
    /// It is to end as soon as it can, and start nothing more.
    #[serde(skip_serializing_if = "is_default")]
    pub stopping: bool,
    /// A group around it is failing. What runs may finish, and nothing more starts.
    #[serde(skip_serializing_if = "is_default")]
    pub winding_down: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub approved: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub initiated_by: Option<String>,
    /// Of a group: how many members are under way.
    #[serde(skip_serializing_if = "is_default")]
    pub open: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub halt: Option<Halt>,
    /// Of the root: how many rows the flow has made.
    #[serde(skip_serializing_if = "is_default")]
    pub rows: usize,
}

/// Why a group starts no more members.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Halt {
    /// With a message that names the member.
    Failed(String),
    TimedOut,
    SkipRest,
    /// The path of the first branch to succeed.
    Won(String),
}

pub fn join(group: &str, id: &str) -> String {
    if group == ROOT { id.to_owned() } else { format!("{group}/{id}") }
}

/// The group of a path, and its last part.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((ROOT, path))
}

impl StepRow {
    /// `condition` follows WHERE.
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT flow, path, status, unmet, due_at, facts, position, node FROM flow_steps WHERE {condition}"
        );
        db.all(&sql, params, |row| {
            Ok(Self {
                flow: row.get(0)?,
                path: row.get(1)?,
                status: row.parsed(2)?,
                unmet: row.get(3)?,
                due_at: row.time(4)?,
                facts: row.json(5)?,
                position: row.get(6)?,
                node: row.unsigned(7)? as usize,
            })
        })
    }

    pub fn find(db: &Connection, flow: i64, path: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "flow = ? AND path = ?", (flow, path))?.pop())
    }

    pub fn load(db: &Connection, flow: i64, path: &str) -> Result<Self> {
        Self::find(db, flow, path)?.ok_or_else(|| Error::not_found(format!("the flow has no step {path:?}")).into())
    }

    pub fn members(db: &Connection, flow: i64, group: &str) -> Result<Vec<Self>> {
        Self::select(db, "flow = ? AND parent = ? ORDER BY position", (flow, group))
    }

    /// At any depth.
    pub fn under_way(db: &Connection, flow: i64, group: &str) -> Result<Vec<Self>> {
        Self::select(db, &format!("{UNDER} AND status IN ('running', 'delayed', 'waiting')"), (flow, group))
    }

    /// The step at a path, or else the only one that has this id.
    pub fn named(db: &Connection, flow: i64, name: &str) -> Result<Self> {
        if let Some(step) = Self::find(db, flow, name)? {
            return Ok(step);
        }
        let mut steps =
            Self::select(db, "flow = ?1 AND substr(path, -length(?2)) = ?2 LIMIT 4", (flow, format!("/{name}")))?;
        let paths = steps.iter().map(|step| step.path.as_str()).collect::<Vec<_>>().join(", ");
        match steps.len() {
            0 => Self::load(db, flow, name),
            1 => Ok(steps.remove(0)),
            _ => {
                Err(Error::invalid(format!("several steps have the id {name:?}; give a path, such as {paths}")).into())
            }
        }
    }

    /// A pending step. `needs` are paths.
    pub fn insert(
        db: &Connection,
        flow: i64,
        path: &str,
        (position, node): (usize, usize),
        kind: StepKind,
        needs: &[String],
    ) -> Result<()> {
        let parent = (path != ROOT).then(|| split(path).0);
        let values = params![flow, path, parent, position as i64, node as i64, kind.as_str(), to_json(&needs)];
        db.run("INSERT INTO flow_steps VALUES (?, ?, 'pending', 0, NULL, '{}', ?, ?, ?, ?, ?)", values).map(drop)
    }

    pub fn update(&self, db: &Connection) -> Result<()> {
        let sql = "UPDATE flow_steps SET status = ?, unmet = ?, due_at = ?, facts = ? WHERE flow = ? AND path = ?";
        let due_at = self.due_at.map(|due| due.0);
        db.run(sql, (self.status.as_str(), self.unmet, due_at, to_json(&self.facts), self.flow, &self.path)).map(drop)
    }

    pub fn id(&self) -> &str {
        split(&self.path).1
    }

    /// Back to pending. What is kept lets it skip finished work, and stop a task that was lost.
    pub fn reset(&mut self) {
        let Facts { task_id, has_result, rows, .. } = self.facts;
        (self.status, self.due_at) = (StepStatus::Pending, None);
        self.facts = Facts { task_id, has_result, rows, ..Facts::default() };
    }
}

/// Whether a step under `group` failed because its task ended so. A task that was asked to stop also counts as
/// cancelled, even where its loss had been tolerated.
pub fn has_failed_as(db: &Connection, flow: i64, group: &str, status: Status) -> Result<bool> {
    let sql = format!(
        "SELECT 1 FROM flow_steps s WHERE {UNDER} AND status = 'failed'
         AND (?3 = 'cancelled' OR facts ->> 'tolerated' IS NULL)
         AND (SELECT t.status = ?3 OR (?3 = 'cancelled' AND t.facts ->> 'cancelRequestedAt' NOT NULL)
              FROM tasks t WHERE t.id = CAST(s.facts ->> 'taskId' AS INTEGER))"
    );
    Ok(db.value::<bool>(&sql, (flow, group, status.as_str()))?.is_some())
}

/// Every step of a flow, each group followed by its members.
pub fn describe(db: &Connection, flow: i64) -> Result<Vec<Step>> {
    let sql = "SELECT path, parent, kind, needs, status, facts FROM flow_steps INDEXED BY flow_steps_by_parent
        WHERE flow = ? AND parent IS NOT NULL ORDER BY parent, position";
    let rows = db.all(sql, [flow], |row| {
        let Facts { attempt, task_id, started_at, ended_at, error, approved_by, .. } = row.json(5)?;
        let parent = row.text(1)?.filter(|parent| *parent != ROOT).map(str::to_owned);
        let (id, kind, needs, status) = (row.get(0)?, row.parsed(2)?, row.json(3)?, row.parsed(4)?);
        Ok(Step { id, parent, kind, needs, status, attempt, task_id, started_at, ended_at, error, approved_by })
    })?;
    let mut members = HashMap::<String, Vec<Step>>::new();
    rows.into_iter()
        .rev()
        .for_each(|step| members.entry(step.parent.clone().unwrap_or_default()).or_default().push(step));
    let (mut steps, mut next) = (Vec::new(), members.remove(ROOT).unwrap_or_default());
    while let Some(step) = next.pop() {
        next.extend(members.remove(&step.id).unwrap_or_default());
        steps.push(step);
    }
    Ok(steps)
}
