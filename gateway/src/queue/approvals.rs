//! Commands that a worker's policy leaves to a person. While one waits it holds no slot.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{COLUMNS, Columns, Row, Sql, Stage};
use crate::tasks::listing::LONGEST_PAGE;
use crate::tasks::{End, surroundings};
use drover_bus::api::{Approval, Approvals, Decide, ListApprovals};
use drover_bus::config::Config;
use drover_bus::launch::Launch;
use drover_bus::task::{Ending, Status, Task};
use drover_bus::{Error, Span, TaskId};
use rusqlite::Connection;

const DENIED: &str = "the operator denied it";

impl Core {
    pub fn await_approval(&mut self, row: &mut Row, expires: Span) -> Result<()> {
        (row.stage, row.due_at) = (Some(Stage::Approval), Some(self.now + expires));
        (row.task.worker_id, row.ticket) = (None, None);
        self.wake_at(row.due_at);
        self.notify_approval(row)?;
        self.amend(row)
    }

    pub fn refuse_approval(&mut self, row: &mut Row, why: &str) -> Result<()> {
        let ending = Ending { exit_code: Some(126), ..Ending::error(format!("not run: {why}")) };
        self.finish(row, End { status: Status::Failed, at: self.now, ending })
    }

    fn decide(&mut self, id: TaskId, request: Option<&str>, allow: bool) -> Result<()> {
        let mut row = Row::load(&self.db, id)?;
        if row.task.facts.agent.permission.is_some() {
            return self.decide_permission(&mut row, request, allow);
        }
        let facts = &row.task.facts;
        let was_denied = facts.ending.error.as_ref().is_some_and(|error| error.ends_with(DENIED));
        match (row.stage, allow) {
            (Some(Stage::Approval), true) => {
                row.task.facts.approved_at = Some(self.now);
                self.enqueue(&mut row, None);
                self.amend(&mut row)
            }
            (Some(Stage::Approval), false) => self.refuse_approval(&mut row, DENIED),
            // `request` names an agent's request, which an earlier approval of the task did not answer.
            (_, true) if facts.approved_at.is_some() && request.is_none() => Ok(()),
            (_, false) if was_denied => Ok(()),
            _ => Err(Error::conflict(format!("task {id} is {}, and waits for no approval", row.task.status)).into()),
        }
    }
}

impl Serve for Decide {
    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.decide(id, self.request_id.as_deref(), self.allow)).await?;
        call.task(id).await.map_err(Fault::after_commit)
    }
}

impl Serve for ListApprovals {
    async fn serve(self, call: &Call) -> Result<Approvals> {
        let after = self.after.unwrap_or_default();
        let read = move |db: &Connection, _: &Config| {
            let sql = format!(
                "SELECT {COLUMNS}, launch FROM tasks INDEXED BY tasks_due
                 WHERE due_at IS NOT NULL AND stage IN ('approval', 'held') AND id > ? ORDER BY id LIMIT {LONGEST_PAGE}"
            );
            let waiting = db.all(&sql, [after.0], |row| Ok((Row::read(row)?, row.json::<Launch>(Row::WIDTH)?)))?;
            let describe = |(row, launch): (Row, Launch)| {
                Ok(Approval {
                    approval_id: row.id(),
                    command: match (crate::agent::pending_permission(&row.task), launch.turn) {
                        (Some(asked), _) => asked.action.clone(),
                        (None, Some(turn)) => format!("the agent {}: {}", turn.agent, turn.message),
                        (None, None) => launch.command.display(),
                    },
                    elevated: launch.elevated,
                    env: surroundings::named_variables(db, row.surroundings)?,
                    expires_at: row.due_at.unwrap_or_default(),
                    task: row.task,
                })
            };
            waiting.into_iter().map(describe).collect::<Result<Vec<_>>>()
        };
        let mut approvals = call.scan(read).await?;
        let more = call.cut_to_fit(&mut approvals) || approvals.len() == LONGEST_PAGE;
        Ok(Approvals { approvals, more })
    }
}
