//! Cancelling. A task that nobody holds ends at once. For any other the cancel is a stored intent,
//! repeated until the owner confirms it.

use super::{End, Work, lookup};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use drover_bus::api::{Cancel, CancelAll, Cancelled, StopSession, Stopped};
use drover_bus::session::check_key;
use drover_bus::task::{Status, Task};
use drover_bus::{TaskId, to_json};

/// Keeps each commit short, so that cancelling a backlog holds up no other request.
const MOST_PER_COMMIT: usize = 1000;

fn stopped(ids: Vec<TaskId>) -> Stopped {
    Stopped { task_ids: ids.into_iter().collect() }
}

/// The error of a task that ends as cancelled.
pub fn why_cancelled(task: &Task) -> String {
    task.facts.cancel_reason.as_deref().unwrap_or("Cancelled by operator.").to_owned()
}

impl Core {
    /// Also cancels the tasks that it is waiting for from inside, and theirs: those of a nested `run`.
    /// Tasks that it submitted and walked away from go on, unless it is an agent run.
    pub fn cancel(&mut self, id: TaskId) -> Result<()> {
        self.cancel_because(id, None)
    }

    pub fn cancel_because(&mut self, id: TaskId, reason: Option<&str>) -> Result<()> {
        let Some(mut row) = Row::find(&self.db, id)? else { return Ok(()) };
        let is_new = row.task.facts.cancel_requested_at.is_none();
        if !is_new || (row.task.status.is_final() && row.task.status != Status::Lost) {
            return Ok(());
        }
        row.task.facts.cancel_requested_at = Some(self.now);
        row.task.facts.cancel_reason = reason.map(str::to_owned);
        if row.is_assigned() || row.stage.is_none() {
            self.order_cancel(&row);
            self.agenda.note_cron_run(&row);
            // Its flow has taken its end already, and may be about to try again.
            if row.task.status == Status::Lost {
                self.agenda.note_end(&row);
            }
            self.amend(&mut row)?;
        } else {
            let end = End::because(Status::Cancelled, self.now, why_cancelled(&row.task));
            self.finish(&mut row, end)?;
        }
        if row.get_work() == Work::AgentTurn { self.stop_descendants(id) } else { self.cancel_attached_children(id) }
    }

    /// A nested `run` that is killed cannot cancel its own task.
    pub fn cancel_attached_children(&mut self, parent: TaskId) -> Result<()> {
        let sql = "SELECT id FROM tasks WHERE parent_id = ? AND stage IS NOT NULL AND launch ->> 'attached'";
        self.db
            .task_ids(sql, [parent.0])?
            .into_iter()
            .try_for_each(|child| self.cancel_because(child, Some("the task that was running it has stopped")))
    }

    /// Newest first, so that a dependant is cancelled before its dependency's end can fail it.
    fn cancel_each(&mut self, ids: &[TaskId]) -> Result<()> {
        ids.iter().rev().try_for_each(|id| self.cancel(*id))
    }

    fn stop_session(&mut self, key: &str) -> Result<Stopped> {
        let sql = "WITH RECURSIVE family (id) AS (
                SELECT value FROM json_each(?)
                UNION SELECT tasks.id FROM tasks JOIN family ON parent_id = family.id)
            SELECT id FROM family JOIN tasks USING (id) WHERE stage IS NOT NULL ORDER BY id";
        let roots: Vec<i64> = crate::agent::active_below(&self.db, key)?.iter().map(|id| id.0).collect();
        let active = self.db.task_ids(sql, [to_json(&roots)])?;
        self.close_family(key)?;
        self.cancel_each(&active).map(|()| stopped(active))
    }
}

impl Serve for Cancel {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Cancelled> {
        let id = call.check_own(call.read(|db| lookup::resolve_one_active(db, &self.lookup))?)?;
        call.writer.call(move |core| core.cancel(id)).await?;
        let task =
            call.task_when(id, call.deadline, |task| task.status.is_final()).await.map_err(Fault::after_commit)?;
        let (cancelled, reason) = match task.status {
            Status::Cancelled => (true, None),
            Status::Queued | Status::Running => (true, Some("its owner has not yet confirmed the cancel".into())),
            Status::Lost => (true, Some("it stays lost, and will be stopped if its owner comes back".into())),
            ended => (false, Some(format!("it had already ended: {ended}"))),
        };
        Ok(Cancelled { found: true, cancelled, reason, task })
    }
}

impl Serve for CancelAll {
    async fn serve(self, call: &Call) -> Result<Stopped> {
        let mut all = call.writer.call(|core| lookup::all_active(&core.db)).await?;
        for step in all.rchunks_exact(MOST_PER_COMMIT) {
            let step = step.to_vec();
            call.writer.call(move |core| core.cancel_each(&step)).await?;
        }
        // The rest is found in the commit that cancels it, since a flow may have begun its next step meanwhile.
        let cancel_the_rest = |core: &mut Core| {
            let rest = lookup::all_active(&core.db)?;
            core.cancel_each(&rest).map(|()| rest)
        };
        all.extend(call.writer.call(cancel_the_rest).await?);
        all.sort();
        all.dedup();
        Ok(stopped(all))
    }
}

impl Serve for StopSession {
    async fn serve(self, call: &Call) -> Result<Stopped> {
        check_key(&self.session)?;
        call.writer.call(move |core| core.stop_session(lookup::resolve_session_key(&core.db, &self.session)?)).await
    }
}
