//! Runs whose work is an agent's turn. One that has spawned others is delivered when the last of those has ended.

use super::store::StoredJob;
use crate::agent::{Plan, answer_of, descendants};
use crate::core::Core;
use crate::delivery::{Entry, wording};
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::tasks::lookup;
use drover_bus::TaskId;
use drover_bus::agent::{AgentRun, SessionMode, is_silent};
use drover_bus::cron::AgentPayload;
use drover_bus::session::in_full;
use drover_bus::task::{DeliveryStatus, Status, Task};
use drover_bus::text::shorten;

impl Core {
    pub(super) fn run_turn(
        &mut self,
        job: &StoredJob,
        mut row: Row,
        turn: &AgentPayload,
        predecessors: Vec<TaskId>,
    ) -> Result<()> {
        let spec = &job.spec;
        let agent = spec.named_agent().map(str::to_owned).or_else(|| self.agent_for(spec.session()));
        let (session_key, mode) = match spec.is_isolated() {
            true => (spec.session_of_run(agent.as_deref(), row.id()), SessionMode::Run),
            false => (in_full(spec.session()).to_owned(), SessionMode::Session),
        };
        (row.task.about.workdir, row.surroundings) = (turn.cwd.clone(), job.surroundings);
        let (message, timeout, run) = (turn.message.clone(), turn.timeout(), AgentRun { mode, ..AgentRun::default() });
        self.admit_turn(
            &mut row,
            Plan {
                agent,
                message,
                session_key,
                run,
                timeout,
                elevated: false,
                after: Vec::new(),
                predecessors,
                delay: None,
            },
        )
    }

    fn spawned_by(&self, run: &Task) -> Result<Vec<Task>> {
        let tasks = descendants(&self.db, run.task_id)?.into_iter().map(|row| row.task);
        Ok(tasks.filter(|task| task.about.agent_run.is_some()).collect())
    }

    pub(super) fn has_active_spawns(&self, run: &Task) -> Result<bool> {
        Ok(run.about.agent_run.is_some() && self.spawned_by(run)?.iter().any(|task| !task.status.is_final()))
    }

    /// The cron run above this task whose delivery waits for it.
    pub fn awaiting_run(&self, task: &Task) -> Result<Option<Row>> {
        let Some(parent) = task.parent_task_id else { return Ok(None) };
        let first = lookup::lineage(&self.db, parent)?.pop().map(|id| Row::find(&self.db, id)).transpose()?.flatten();
        Ok(first.filter(|run| run.task.facts.agent.awaits_descendants))
    }

    /// What a run said while others still worked for it was not its last word, so theirs is delivered in its place,
    /// if they have any.
    pub fn deliver_for_awaiting_run(&mut self, ended: &Task) -> Result<()> {
        let Some(mut run) = self.awaiting_run(ended)? else { return Ok(()) };
        let mut later = self.spawned_by(&run.task)?;
        if later.iter().any(|task| !task.status.is_final()) {
            return Ok(());
        }
        later.retain(|task| task.facts.agent.delivered_with_run);
        let mut parts = Vec::new();
        for task in &later {
            let is_interim =
                later.iter().any(|other| other.parent_task_id == Some(task.task_id) && other.ended_at > task.ended_at);
            match answer_of(&self.db, task.task_id)?.filter(|_| task.status == Status::Succeeded) {
                Some(answer) if is_interim || is_silent(&answer) || answer.trim().is_empty() => {}
                Some(answer) => parts.push(shorten(answer.trim(), wording::LONGEST_RESULT) + &wording::denials(task)),
                None => parts.push(wording::end(task)),
            }
        }
        if parts.is_empty() {
            parts.extend(
                answer_of(&self.db, run.id())?
                    .filter(|own| !is_silent(own) && !own.is_empty())
                    .map(|own| shorten(&own, wording::LONGEST_RESULT)),
            );
        }
        run.task.facts.agent.awaits_descendants = false;
        run.task.delivery_status = DeliveryStatus::NotApplicable;
        for mut entry in Entry::select(&self.db, "task_id = ? AND state = 'held'", [run.id().0])? {
            if parts.is_empty() {
                self.db.run("DELETE FROM notices WHERE id = ?", [entry.id()])?;
                continue;
            }
            entry.notice.text = parts.join("\n\n");
            self.db.run("UPDATE notices SET text = ? WHERE id = ?", (&entry.notice.text, entry.id()))?;
            self.set_off(&entry)?;
            run.task.delivery_status = entry.first_status();
        }
        self.amend(&mut run)
    }
}
