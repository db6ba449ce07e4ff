//! What the end of a step's task means for the step.

use super::run::Run;
use super::steps::{Halt, ROOT, StepRow};
use super::values::{Role, Values};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Row;
use crate::tasks::cancel::why_cancelled;
use crate::tasks::tails;
use drover_bus::flow::StepStatus;
use drover_bus::flow::plan::Action;
use drover_bus::task::Status;
use drover_bus::text::{last_chars, one_line};
use drover_bus::{Error, TaskId};

fn cancelled(task: TaskId, why: &str) -> String {
    format!("task {task} was cancelled: {why}")
}

impl Core {
    pub(super) fn take_result(&mut self, run: &Run, step: &mut StepRow, id: TaskId) -> Result<()> {
        let (node, task) = (&run.plan.nodes[step.node], Row::load(&self.db, id)?.task);
        // A task that is asked to stop may still end as lost, failed or timed out.
        let is_cancelled = task.status == Status::Cancelled || task.facts.cancel_requested_at.is_some();
        let why_stopped = || cancelled(id, &why_cancelled(&task));
        if task.status == Status::Succeeded {
            let unheard = || Error::invalid("its worker did not send its output; upgrade that worker");
            let stdout = match &node.action {
                Action::Agent(agent) => match self.answer_for(agent, id)? {
                    Ok(answer) => answer.into_bytes(),
                    Err(_) if is_cancelled && !step.facts.stopping => {
                        return self.give_way(run, step, why_stopped());
                    }
                    Err(why) => return self.fail_step(run, step, why, true),
                },
                _ => self.agenda.outputs.remove(&id).ok_or_else(unheard)?.0,
            };
            if !stdout.is_empty() {
                Values::of(&self.db, step).put(Role::Stdout, &stdout)?;
            }
            // It ended before the cancel reached it. Its result stands, and nothing more may start.
            if is_cancelled && !step.facts.stopping {
                self.halt_run(run, step, &why_stopped())?;
                step.facts.stopping = true;
            }
            return self.complete_step(run, step);
        }
        if step.facts.stopping {
            return self.end_step(run, step, StepStatus::Cancelled);
        }
        let tail = tails::load(&self.db, id, task.attempt)?.filter(|_| task.facts.ending.exit_code.is_some());
        let said = String::from_utf8_lossy(&tail.unwrap_or_default().data.0).trim_end().lines().last().map(one_line);
        let said = said.map_or_default(|line| format!(": {}", last_chars(&line, 200)));
        let error = task.facts.ending.error.clone().unwrap_or_default();
        let (error, may_retry) = match task.status {
            Status::Cancelled => return self.give_way(run, step, cancelled(id, &error)),
            _ if is_cancelled => return self.give_way(run, step, why_stopped()),
            Status::Lost => (format!("task {id} was lost: {error}"), node.retry.lost),
            _ => (format!("{error}{said}"), true),
        };
        self.fail_step(run, step, error, may_retry)
    }

    /// Whether a lost task was cancelled after its step had taken the loss, in a flow that is still going.
    pub(super) fn is_cancelled_late(&self, step: &StepRow, id: TaskId) -> Result<bool> {
        if !matches!(step.status, StepStatus::Delayed | StepStatus::Failed) || step.facts.stopping {
            return Ok(false);
        }
        let (root, task) = (StepRow::load(&self.db, step.flow, ROOT)?, Row::load(&self.db, id)?.task);
        Ok(task.facts.cancel_requested_at.is_some() && root.status == StepStatus::Running && !root.facts.stopping)
    }

    pub(super) fn take_late_cancel(&mut self, run: &Run, step: &mut StepRow, id: TaskId) -> Result<()> {
        if step.status == StepStatus::Failed {
            let why = why_cancelled(&Row::load(&self.db, id)?.task);
            return self.halt_run(run, step, &cancelled(id, &why));
        }
        // Stopping the flow ends a delayed step, which would then leave its group twice.
        (step.status, step.due_at) = (StepStatus::Running, None);
        self.save_step(step)?;
        self.take_result(run, step, id)
    }

    /// Whoever cancels a step's task wants the work to stop, so no `retry` or `on_error` may start more of it.
    fn give_way(&mut self, run: &Run, step: &mut StepRow, error: String) -> Result<()> {
        self.halt_run(run, step, &error)?;
        step.facts.stopping = true;
        self.fail_step(run, step, error, false)
    }

    fn halt_run(&mut self, run: &Run, step: &StepRow, error: &str) -> Result<()> {
        let mut root = StepRow::load(&self.db, run.key, ROOT)?;
        root.facts.halt = Some(Halt::Failed(format!("step `{}` failed: {error}", step.path)));
        self.save_step(&root)?;
        self.stop_members(run, ROOT)
    }
}
