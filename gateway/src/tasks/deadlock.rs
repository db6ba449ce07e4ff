//! Rejecting a wait from inside a task that could never end.

use super::lookup;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::queue::Queues;
use drover_bus::api::IdRanges;
use drover_bus::{Error, TaskId};
use rusqlite::Connection;

/// The caller, and each ancestor that is inside a nested `run` of the next.
const BLOCKED_TASKS: &str = "WITH RECURSIVE blocked (id) AS (VALUES (?)
    UNION SELECT parent_id FROM tasks JOIN blocked USING (id) WHERE parent_id NOT NULL AND launch ->> 'attached')
    SELECT id FROM blocked";

const DEPENDANTS: &str = "WITH RECURSIVE dependants (id) AS (SELECT task_id FROM dependencies WHERE needed_id = ?
    UNION SELECT task_id FROM dependencies JOIN dependants ON needed_id = id) SELECT id FROM dependants";

pub fn ensure_wait_can_end(db: &Connection, queues: &Queues, caller: TaskId, awaited: &IdRanges) -> Result<()> {
    let reject = |message: String| Err(Error::conflict(message).into());
    if let Some(id) = lookup::lineage(db, caller)?.into_iter().find(|id| awaited.contains(*id)) {
        return reject(format!("task {id} cannot end while this waits for it from inside"));
    }
    for blocked in db.task_ids(BLOCKED_TASKS, [caller.0])? {
        if db.task_ids(DEPENDANTS, [blocked.0])?.into_iter().any(|id| awaited.contains(id)) {
            return reject(format!(
                "this is a cycle: task {blocked} would wait for work that starts only after its end"
            ));
        }
        let holder = Row::find(db, blocked)?.filter(|row| row.is_assigned() && queues.get(&row.task.queue).is_lock());
        let Some(queue) = holder.map(|row| row.task.queue) else { continue };
        let sql = "SELECT id FROM tasks WHERE id BETWEEN ? AND ? AND queue = ? AND stage != 'held'";
        for (first, last) in &awaited.0 {
            for id in db.task_ids(sql, (first.0, last.0, &queue))? {
                if !lookup::descends_from(db, id, blocked)? {
                    return reject(format!(
                        "this is a cycle: task {id} cannot start while task {blocked} holds queue {queue}, whose limit is 1"
                    ));
                }
            }
        }
    }
    Ok(())
}
