//! Waiting for tasks to end. A waiter sleeps on one active task at a time, so a batch costs it no memory.

use super::{deadlock, lookup, unawaited};
use crate::agent::HEARTBEAT_TURNS;
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::{COLUMNS, Columns, Row, Sql};
use crate::offline::Stored;
use crate::queue::Queues;
use crate::serve::Gateway;
use drover_bus::api::{IdRanges, Wait, Waited};
use drover_bus::config::Config;
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{Error, TaskId};
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::fmt::Display;
use tokio::time::Instant;

const MOST_RECORDS: usize = 100;
/// A lost report is sent again well within this.
const START_REPORT_TIME: std::time::Duration = std::time::Duration::from_millis(2500);

/// `('a'), ('b')`. Statuses and runtimes are spelled out so that the index on them can be searched by id.
fn spelled_out<T: Display>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| format!("('{word}')")).collect::<Vec<_>>().join(", ")
}

impl Gateway {
    /// The task once `reached` holds, or as it is at the deadline.
    pub async fn task_when(&self, id: TaskId, deadline: Instant, reached: impl Fn(&Task) -> bool) -> Result<Task> {
        let mut watch = self.task_watchers.watch(id);
        loop {
            let task = self.read(|db| Row::load(db, id))?.task;
            if reached(&task) || !watch.changed_before(deadline).await {
                return Ok(task);
            }
        }
    }

    /// A task's first call can outrun the report of its start. Holding it back keeps cause before effect.
    pub async fn await_start_report(&self, caller: TaskId) -> Result<()> {
        let sql = "SELECT status = 'queued' AND stage = 'held' FROM tasks WHERE id = ?";
        let (mut watch, deadline) = (self.task_watchers.watch(caller), Instant::now() + START_REPORT_TIME);
        while self.read(|db| db.value(sql, [caller.0]))? == Some(true) {
            if !watch.changed_before(deadline).await {
                return Err(Error::unavailable(format!("the start of task {caller} has not been reported")).into());
            }
        }
        Ok(())
    }
}

impl Stored for Wait {
    fn read(self, db: &Connection, config: &Config) -> Result<Waited> {
        let descendants = self.descendants;
        tally_selection(db, resolve_selection(db, config, self, None)?, descendants)
    }
}

impl Serve for Wait {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Waited> {
        let (from_task, descendants) = (call.from_task, self.descendants);
        let ids = call.scan(move |db, config| resolve_selection(db, config, self, from_task)).await?;
        'ranges: for &(first, last) in ids.0.iter().rev() {
            while let Some(id) = call.read(|db| newest_active(db, first, last))? {
                let mut watch = call.task_watchers.watch(id);
                while call.read(|db| db.value("SELECT stage IS NOT NULL FROM tasks WHERE id = ?", [id.0]))?
                    == Some(true)
                {
                    if !watch.changed_before(call.deadline).await {
                        break 'ranges;
                    }
                }
            }
        }
        let mut waited = call.scan(move |db, _| tally_selection(db, ids, descendants)).await?;
        waited.tasks = call.all_explained(waited.tasks).await?;
        Ok(waited)
    }
}

fn resolve_selection(db: &Connection, config: &Config, request: Wait, from_task: Option<TaskId>) -> Result<IdRanges> {
    let mut ids = request.task_ids;
    let lineage = from_task.map(|task| lookup::lineage(db, task)).transpose()?.unwrap_or_default();
    for name in &request.lookups {
        let newest = lookup::resolve(db, name)?;
        let mut selected = vec![newest];
        if lookup::find_exact(db, name)?.is_none() {
            selected.extend(lookup::active_in_session(db, name)?);
            selected.extend(unawaited::list_session_failures(db, name)?);
            // A task that waits for its own session means the other tasks of it.
            selected.retain(|id| !lineage.contains(id));
        }
        if selected.is_empty() {
            selected.push(newest);
        }
        selected.into_iter().for_each(|id| ids.push(id));
    }
    if request.all {
        let heartbeats = db.task_ids(HEARTBEAT_TURNS, [])?;
        let active = lookup::all_active(db)?.into_iter().filter(|id| !heartbeats.contains(id));
        for id in active.chain(unawaited::list_failures(db)?) {
            // Inside a task, "all" is all that it started.
            if from_task.map_or(Ok(true), |own| lookup::descends_from(db, id, own).map(|is| is && id != own))? {
                ids.push(id);
            }
        }
    }
    let ids = ids.merged();
    if let Some(caller) = from_task {
        deadlock::ensure_wait_can_end(db, &Queues::load(db, config)?, caller, &ids)?;
    }
    Ok(ids)
}

fn newest_active(db: &Connection, first: TaskId, last: TaskId) -> Result<Option<TaskId>> {
    let statuses = spelled_out(Status::ALL.iter().filter(|status| !status.is_final()));
    let runtimes = spelled_out(Runtime::ALL);
    let sql = format!(
        "SELECT max((SELECT max(id) FROM tasks INDEXED BY tasks_by_status
            WHERE status = s.column1 AND runtime = r.column1 AND id BETWEEN ? AND ?))
         FROM (VALUES {statuses}) s, (VALUES {runtimes}) r"
    );
    Ok(db.value(&sql, [first.0, last.0])?.map(TaskId))
}

fn tally_selection(db: &Connection, task_ids: IdRanges, includes_descendants: bool) -> Result<Waited> {
    let waited = tally(db, task_ids)?;
    if !includes_descendants || waited.active > 0 {
        return Ok(waited);
    }
    let mut extended_ids = waited.task_ids.clone();
    let candidates = lookup::all_active(db)?.into_iter().chain(unawaited::list_failures(db)?);
    for id in candidates.filter(|id| !waited.task_ids.contains(*id)) {
        if lookup::lineage(db, id)?.into_iter().any(|ancestor| waited.task_ids.contains(ancestor)) {
            extended_ids.push(id);
        }
    }
    let has_grown = extended_ids.count_ids() > waited.task_ids.count_ids();
    if has_grown { tally(db, extended_ids.merged()) } else { Ok(waited) }
}

fn tally(db: &Connection, task_ids: IdRanges) -> Result<Waited> {
    let (statuses, runtimes) = (spelled_out(Status::ALL), spelled_out(Runtime::ALL));
    let counting = format!(
        "SELECT status, count(*) FROM tasks INDEXED BY tasks_by_status
         WHERE status IN ({statuses}) AND runtime IN ({runtimes}) AND id BETWEEN ? AND ? GROUP BY status"
    );
    let mut by_status = BTreeMap::<Status, u64>::new();
    for (first, last) in &task_ids.0 {
        for (status, count) in db.all(&counting, [first.0, last.0], |row| Ok((row.parsed(0)?, row.unsigned(1)?)))? {
            *by_status.entry(status).or_default() += count;
        }
    }
    let total = by_status.values().sum();
    let active = by_status.iter().filter(|(status, _)| !status.is_final()).map(|(_, count)| count).sum();
    let reading = format!(
        "SELECT {COLUMNS} FROM tasks INDEXED BY tasks_by_status WHERE status = ? AND runtime IN ({runtimes}) AND id BETWEEN ? AND ? LIMIT ?"
    );
    let mut tasks = Vec::new();
    for status in by_status.keys().rev().filter(|_| active == 0 || total == 1) {
        for (first, last) in &task_ids.0 {
            let room = (MOST_RECORDS - tasks.len()) as i64;
            tasks.extend(db.all(&reading, (status.as_str(), first.0, last.0, room), |row| Ok(Row::read(row)?.task))?);
        }
    }
    tasks.sort_by_key(|task| (task.status == Status::Succeeded, task.task_id));
    Ok(Waited { missing: task_ids.count_ids().saturating_sub(total), task_ids, total, active, by_status, tasks })
}
