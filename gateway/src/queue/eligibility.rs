//! What keeps a queued task from being ready: a delay, or tasks that must succeed first.

use crate::agent::pending_permission;
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Columns, Row, Sql, Stage};
use crate::tasks::{End, lookup};
use drover_bus::task::Status;
use drover_bus::{Error, TaskId, Timestamp};
use std::cmp::Reverse;

const MOST_DEPENDENCIES: usize = 10_000;
const MOST_TIMERS_PER_COMMIT: i64 = 2000;

drover_bus::words! {
    DependencyKind as "dependency kind" {
        Success = "success",
        /// Only the order matters, as for a cron job's runs or a session's turns.
        End = "end",
    }
}

impl Core {
    /// Makes a task ready, now or at `not_before`, with no worker. The caller stores the row.
    pub fn enqueue(&mut self, row: &mut Row, not_before: Option<Timestamp>) {
        (row.task.worker_id, row.ticket) = (None, None);
        row.task.last_event_at = self.now;
        row.due_at = not_before.filter(|due| *due > self.now);
        self.wake_at(row.due_at);
        row.stage = Some(if row.due_at.is_some() { Stage::Delayed } else { Stage::Ready });
        self.agenda.note_cron_run(row);
        if let (None, Some(surroundings)) = (row.due_at, row.surroundings) {
            self.lanes.add(&row.task.queue, row.pool, surroundings, (Reverse(row.rank()), row.id()));
        }
    }

    /// Gives a new task its first stage. It starts once the lookups `after` have succeeded and `predecessors` have
    /// ended in any way. Returns its end, if one of `after` has already failed.
    pub fn set_initial_state(
        &mut self,
        row: &mut Row,
        after: &[String],
        mut predecessors: Vec<TaskId>,
        not_before: Option<Timestamp>,
    ) -> Result<Option<End>> {
        if after.len() > MOST_DEPENDENCIES {
            return Err(Error::too_large(format!("a task waits for at most {MOST_DEPENDENCIES} others")).into());
        }
        let (mut active, mut failed) = (Vec::new(), None);
        for name in after {
            let needed = lookup::resolve(&self.db, name).map_err(|fault| match fault {
                Fault::Refused(refusal) => Error::not_found(format!("unknown dependency: {refusal}")).into(),
                fault => fault,
            })?;
            row.task.about.after.push(needed);
            match Row::load(&self.db, needed)?.task.status {
                Status::Succeeded => {}
                Status::Queued | Status::Running => active.push((needed, DependencyKind::Success)),
                status => failed = Some(self.failed_need(needed, status)),
            }
        }
        predecessors.extend(self.list_unique_key_holders(&row.task, true)?);
        active.extend(predecessors.into_iter().map(|id| (id, DependencyKind::End)));
        // A task that is in both lists keeps the first, stricter kind.
        for (needed, kind) in &active {
            self.db
                .run("INSERT OR IGNORE INTO dependencies VALUES (?, ?, ?)", (needed.0, row.id().0, kind.as_str()))?;
        }
        if active.is_empty() && failed.is_none() {
            self.enqueue(row, not_before);
        } else {
            (row.stage, row.due_at) = (Some(Stage::Blocked), not_before);
            self.wake_at(not_before);
        }
        Ok(failed)
    }

    fn failed_need(&self, needed: TaskId, status: Status) -> End {
        End::because(
            Status::Failed,
            self.now,
            format!("never started: its dependency, task {needed}, ended as {status}"),
        )
    }

    /// A chain of any length is settled without recursion.
    pub fn settle_dependants(&mut self, ended: TaskId, status: Status) -> Result<()> {
        let mut pending = vec![(ended, status)];
        while let Some((needed, status)) = pending.pop() {
            for dependant in self.db.task_ids("SELECT task_id FROM dependencies WHERE needed_id = ?", [needed.0])? {
                let sql = "DELETE FROM dependencies WHERE needed_id = ? AND task_id = ? RETURNING kind";
                let Some(kind) = self.db.first(sql, [needed.0, dependant.0], |row| row.parsed(0))? else { continue };
                let mut row = Row::load(&self.db, dependant)?;
                if status != Status::Succeeded && DependencyKind::Success == kind {
                    self.finish_alone(&mut row, self.failed_need(needed, status))?;
                    pending.push((dependant, Status::Failed));
                } else if self.still_needed(dependant, 1)?.is_empty() {
                    let not_before = row.due_at;
                    self.enqueue(&mut row, not_before);
                    row.update(&self.db)?;
                }
            }
        }
        Ok(())
    }

    pub fn still_needed(&self, task: TaskId, limit: i64) -> Result<Vec<(TaskId, DependencyKind)>> {
        let sql = "SELECT needed_id, kind FROM dependencies WHERE task_id = ? LIMIT ?";
        self.db.all(sql, [task.0, limit], |row| Ok((TaskId(row.get(0)?), row.parsed(1)?)))
    }

    pub fn forget_dependencies(&self, task: TaskId) -> Result<()> {
        self.db.run("DELETE FROM dependencies WHERE task_id = ?", [task.0]).map(drop)
    }

    pub fn on_tasks_due(&mut self) -> Result<()> {
        let due = "SELECT id FROM tasks WHERE due_at <= ? ORDER BY due_at LIMIT ?";
        for id in self.db.task_ids(due, [self.now.0, MOST_TIMERS_PER_COMMIT])? {
            let mut row = Row::load(&self.db, id)?;
            row.due_at = None;
            match row.stage {
                Some(Stage::Approval) => self.refuse_approval(&mut row, "nobody approved it in time")?,
                Some(Stage::Delayed) => self.enqueue(&mut row, None),
                _ if pending_permission(&row.task).is_some() => self.decide_permission(&mut row, None, false)?,
                _ => {}
            }
            row.update(&self.db)?;
        }
        let next = self.db.value("SELECT min(due_at) FROM tasks WHERE due_at IS NOT NULL", [])?;
        self.wake_at(next.map(Timestamp));
        Ok(())
    }
}
