//! Reading flows: one with its steps, a page of them, and waiting for one to come to rest.

use super::lookup::{Handle, MIRRORED};
use super::steps::{self, ROOT, StepRow};
use super::values::{Role, Values, as_items, catch_too_large, last_result};
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::{COLUMNS, Columns, Row, Sql};
use crate::offline::Stored;
use crate::tasks::find_latest_retry;
use crate::tasks::listing::page_size;
use drover_bus::api::{Flows, Gates, ListFlows, ListGates, ReadStep, ShowFlow, StepOutput, Summary};
use drover_bus::config::Config;
use drover_bus::flow::{Flow, FlowStatus, FlowView, Gate};
use drover_bus::session::in_full;
use drover_bus::task::Status;
use drover_bus::{Blob, Error, TaskId, to_json};
use rusqlite::Connection;

const TASKS_SHOWN: i64 = 1000;
const TASKS_LISTED: i64 = 20;
const LARGEST_OUTPUT: usize = 32 << 20;
const DEFAULT_PAGE: usize = 50;
const LARGEST_PAGE: usize = 100;

pub fn open_gates(db: &Connection, flow: i64, most: i64) -> Result<Vec<Gate>> {
    let sql = "SELECT gate FROM flow_gates INDEXED BY flow_gates_open WHERE flow = ? AND gate IS NOT NULL LIMIT ?";
    db.all(sql, [flow, most], |row| row.json(0))
}

fn outline(db: &Connection, handle: Handle, most_tasks: i64) -> Result<FlowView> {
    let flow = handle.flow(db)?;
    let (tasks, counts, gates) = match handle {
        Handle::Mirror(id) => {
            let task = Row::load(db, find_latest_retry(db, id)?)?.task;
            (vec![task.clone()], vec![(task.runtime, task.status, 1)], Vec::new())
        }
        Handle::Stored(key) => {
            let newest = format!(
                "SELECT {COLUMNS} FROM tasks
                 WHERE id IN (SELECT task_id FROM flow_tasks WHERE flow = ? ORDER BY task_id DESC LIMIT ?) ORDER BY id"
            );
            let counting = "SELECT runtime, status, count(*) FROM flow_tasks CROSS JOIN tasks ON id = task_id
                WHERE flow = ? GROUP BY runtime, status";
            (
                db.all(&newest, [key, most_tasks], |row| Ok(Row::read(row)?.task))?,
                db.all(counting, [key], |row| Ok((row.parsed(0)?, row.parsed(1)?, row.unsigned(2)?)))?,
                open_gates(db, key, most_tasks.min(100))?,
            )
        }
    };
    Ok(FlowView {
        flow,
        tasks,
        task_summary: Summary::of(counts),
        steps: Vec::new(),
        gates,
        output: None,
        created: None,
    })
}

fn whole(db: &Connection, handle: Handle) -> Result<FlowView> {
    let mut view = outline(db, handle, TASKS_SHOWN)?;
    if let (Handle::Stored(key), true) = (handle, view.flow.is_from_file()) {
        view.steps = steps::describe(db, key)?;
        if view.flow.status == FlowStatus::Succeeded {
            let output = catch_too_large(last_result(db, key, ROOT, u32::MAX))?.ok().map(as_items);
            view.output = output.filter(|output| to_json(output).len() <= LARGEST_OUTPUT);
        }
    }
    Ok(view)
}

impl Call {
    /// The flow once `reached` holds, or as it is at the deadline.
    pub async fn flow_when(&self, handle: Handle, reached: fn(&Flow) -> bool) -> Result<FlowView> {
        let mut watch = self.flow_watchers.watch(self.read(|db| handle.flow(db))?.flow_id);
        while !reached(&self.read(|db| handle.flow(db))?) && watch.changed_before(self.deadline).await {}
        let mut view = self.scan(move |db, _| whole(db, handle)).await?;
        view.tasks = self.all_explained(view.tasks).await?;
        Ok(view)
    }
}

impl Stored for ShowFlow {
    fn read(self, db: &Connection, _: &Config) -> Result<FlowView> {
        whole(db, Handle::resolve(db, &self.lookup)?)
    }
}

impl Serve for ShowFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<FlowView> {
        call.flow_when(call.own_flow(&self.lookup)?, Flow::is_at_rest).await
    }
}

impl Stored for ReadStep {
    fn read(self, db: &Connection, _: &Config) -> Result<StepOutput> {
        let Handle::Stored(key) = Handle::resolve(db, &self.lookup)? else {
            return Err(Error::not_found("a mirrored flow has no steps").into());
        };
        let step = StepRow::named(db, key, &self.step)?;
        let values = Values::of(db, &step);
        match values.get(Role::Response)? {
            Some(response) => Ok(StepOutput { stdout: Blob(response) }),
            None if step.facts.has_result => Ok(StepOutput { stdout: Blob(values.stdout()?) }),
            None => {
                let log = step.facts.task_id.map_or_default(|task| format!("; see `drover tasks logs {task}`"));
                Err(Error::conflict(format!("step `{}` is {}, and has no result{log}", step.path, step.status)).into())
            }
        }
    }
}

impl Serve for ReadStep {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<StepOutput> {
        call.own_flow(&self.lookup)?;
        call.scan(|db, config| self.read(db, config)).await
    }
}

/// Up to `most` of each kind, newest first, as their creation time and their key or task id.
fn candidates(db: &Connection, request: &ListFlows, before: [i64; 2], most: usize) -> Result<[Vec<(i64, i64)>; 2]> {
    let (owner, most) = (request.session.as_deref().map(in_full), most as i64);
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
    let filters = match (owner, request.status) {
        (Some(_), _) => "owner_key = ?1 AND owner_key != '' AND status = coalesce(?2, status) AND",
        (None, Some(_)) => "status = ?2 AND",
        (None, None) => "",
    };
    let sql = format!("SELECT created_at, key FROM flows WHERE {filters} key < ?3 ORDER BY key DESC LIMIT ?4");
    let stored = db.all(&sql, (owner, request.status.map(FlowStatus::as_str), before[0], most), read)?;

    let mut mirrored = Vec::new();
    let sql = format!(
        "SELECT created_at, id FROM tasks INDEXED BY tasks_by_status WHERE status = ? AND runtime = ? AND id < ?
         AND +{MIRRORED} AND session_key = coalesce(?, session_key) ORDER BY id DESC LIMIT ?"
    );
    for status in Status::ALL.iter().filter(|status| request.status.is_none_or(|wanted| wanted == (**status).into())) {
        for runtime in ["acp", "subagent"] {
            mirrored.extend(db.all(&sql, (status.as_str(), runtime, before[1], owner, most), read)?);
        }
    }
    mirrored.sort_by_key(|(_, id)| std::cmp::Reverse(*id));
    Ok([stored, mirrored])
}

impl Stored for ListFlows {
    fn read(self, db: &Connection, _: &Config) -> Result<Flows> {
        let parse =
            |cursor: &str| cursor.split_once(':').and_then(|(key, id)| Some([key.parse().ok()?, id.parse().ok()?]));
        let before = self.cursor.as_deref().map_or(Some([i64::MAX; 2]), parse);
        let mut before = before.ok_or_else(|| Error::invalid("the cursor is not one that `flow.list` gave"))?;
        let limit = page_size(self.limit.unwrap_or(DEFAULT_PAGE), LARGEST_PAGE)?;
        let [mut stored, mut mirrored] =
            candidates(db, &self, before, limit + 1)?.map(|kind| kind.into_iter().peekable());
        let mut flows = Vec::new();
        while flows.len() < limit {
            let newest_mirror = mirrored.peek().map(|(created_at, _)| *created_at);
            let handle = if let Some((_, key)) = stored.next_if(|(created_at, _)| Some(*created_at) >= newest_mirror) {
                before[0] = key;
                Handle::Stored(key)
            } else if let Some((_, id)) = mirrored.next() {
                before[1] = id;
                Handle::Mirror(TaskId(id))
            } else {
                break;
            };
            flows.push(outline(db, handle, TASKS_LISTED)?);
        }
        let next_cursor = stored.chain(mirrored).next().map(|_| format!("{}:{}", before[0], before[1]));
        Ok(Flows { count: flows.len(), status: self.status, flows, next_cursor })
    }
}

impl Serve for ListFlows {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<Flows> {
        self.session = call.confined_to()?.or(self.session);
        call.scan(|db, config| self.read(db, config)).await
    }
}

impl Serve for ListGates {
    async fn serve(self, call: &Call) -> Result<Gates> {
        let sql = "SELECT gate FROM flow_gates INDEXED BY flow_gates_open WHERE gate IS NOT NULL LIMIT 500";
        call.scan(move |db, _| Ok(Gates { gates: db.all(sql, [], |row| row.json(0))? })).await
    }
}
