//! What flows have yet to do in this transaction. Work is queued and never called, so nothing recurses,
//! and whatever goes wrong in one flow's advance ends that flow alone.

use super::run::Run;
use super::scope::Resolved;
use super::steps::{Halt, StepRow};
use super::store::StoredFlow;
use super::view::open_gates;
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use drover_bus::flow::{FlowStatus, StepStatus};
use drover_bus::{Blob, TaskId};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

pub enum Work {
    Start,
    /// No member of the group is under way.
    Close,
    Due,
    TaskEnded(TaskId),
}

#[derive(Default)]
pub struct Agenda {
    ended: VecDeque<TaskId>,
    /// Tasks that may be cron runs with a flow to start, stop or report.
    pub(super) cron_runs: VecDeque<TaskId>,
    pub(super) work: VecDeque<(i64, String, Work)>,
    /// The flows that have moved, each with the step that it last started.
    moved: BTreeMap<i64, Option<String>>,
    pub(super) outputs: HashMap<TaskId, Blob>,
    pub(super) resolved: Resolved,
    /// Live workflows, each compiled once.
    pub(super) runs: HashMap<i64, Arc<Run>>,
    /// The tasks that are made now are steps of a workflow.
    pub is_advancing: bool,
}

impl Agenda {
    pub fn note_end(&mut self, row: &Row) {
        self.ended.extend(row.task.about.parent_flow_id.as_ref().map(|_| row.id()));
    }

    /// For a task that has become ready, or was cancelled.
    pub fn note_cron_run(&mut self, row: &Row) {
        self.cron_runs.extend(super::scheduled::is_scheduled(row).then(|| row.id()));
    }

    /// Keeps a step's stdout until its end is taken up, later in this transaction.
    pub fn note_output(&mut self, task: TaskId, stdout: Option<Blob>) {
        self.outputs.extend(stdout.map(|stdout| (task, stdout)));
    }

    pub(super) fn add(&mut self, step: &StepRow, work: Work) {
        self.work.push_back((step.flow, step.path.clone(), work));
    }

    pub(super) fn note_move(&mut self, flow: i64, started: Option<&str>) {
        let current = self.moved.entry(flow).or_default();
        *current = started.map(str::to_owned).or(current.take());
    }
}

/// What is wrong with one flow. A failure of the ledger itself is passed on.
fn why_unusable(fault: Fault) -> Result<String> {
    match fault {
        Fault::Refused(refusal) => Ok(refusal.message),
        Fault::Ledger(cause @ rusqlite::Error::FromSqlConversionFailure(..)) => Ok(cause.to_string()),
        fault => Err(fault),
    }
}

impl Core {
    pub fn advance_flows(&mut self) -> Result<()> {
        self.agenda.is_advancing = true;
        loop {
            if let Some(task) = self.agenda.ended.pop_front() {
                let sql = "UPDATE flow_tasks SET active = 0 WHERE task_id = ? RETURNING flow, step";
                match self.db.first(sql, [task.0], |row| Ok((row.get(0)?, row.get(1)?)))? {
                    Some((flow, Some(path))) => self.agenda.work.push_back((flow, path, Work::TaskEnded(task))),
                    Some((flow, None)) => self.contain(flow, |core| core.conclude_cancel(flow))?,
                    None => {}
                }
            } else if let Some((flow, path, work)) = self.agenda.work.pop_front() {
                self.contain(flow, |core| core.carry_on(flow, &path, work))?;
            } else if let Some((flow, started)) = self.agenda.moved.pop_first() {
                self.contain(flow, |core| core.review(flow, started))?;
            } else if let Some(task) = self.agenda.cron_runs.pop_front() {
                match self.align_cron_run(task) {
                    Err(Fault::Refused(refusal)) => tracing::warn!("cron run {task}: {refusal}"),
                    outcome => outcome?,
                }
            } else {
                self.agenda.outputs.clear();
                self.agenda.resolved.clear();
                self.agenda.is_advancing = false;
                return Ok(());
            }
        }
    }

    /// A flow that cannot be made sense of is lost. Only a failure of the ledger itself voids the transaction.
    pub(super) fn contain(&mut self, flow: i64, act: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Err(fault) = act(self) else { return Ok(()) };
        let why = why_unusable(fault)?;
        self.agenda.work.retain(|(other, ..)| *other != flow);
        self.agenda.runs.remove(&flow);
        let stop = "UPDATE flow_steps SET status = 'cancelled', due_at = NULL
            WHERE flow = ? AND status IN ('running', 'delayed', 'waiting')";
        self.db.run(stop, [flow])?;
        self.db.run("UPDATE flow_gates SET gate = NULL WHERE flow = ?", [flow])?;
        let mut stored = match StoredFlow::load(&self.db, flow) {
            Ok(stored) if stored.flow.status.is_final() => return Ok(()),
            Ok(stored) => stored,
            Err(fault) => return why_unusable(fault).map(drop),
        };
        for task in stored.active_tasks(&self.db)? {
            self.cancel_because(task, Some("its flow was lost"))?;
        }
        (stored.flow.progress.error, stored.flow.progress.wait_json) = (Some(format!("it cannot go on: {why}")), None);
        self.save_flow(&mut stored, FlowStatus::Lost)
    }

    fn carry_on(&mut self, flow: i64, path: &str, work: Work) -> Result<()> {
        let Some(mut step) = StepRow::find(&self.db, flow, path)? else { return Ok(()) };
        let is_still_wanted = match work {
            Work::Start => step.status == StepStatus::Pending,
            Work::Close => step.status == StepStatus::Running && step.facts.open == 0,
            Work::Due => step.due_at.take().is_some_and(|due| due <= self.now),
            Work::TaskEnded(task) => {
                let is_its_task = step.facts.task_id == Some(task);
                is_its_task && (step.status == StepStatus::Running || self.is_cancelled_late(&step, task)?)
            }
        };
        if !is_still_wanted {
            return Ok(());
        }
        let run = self.run_of(flow)?;
        let outcome = match (work, step.status) {
            (Work::Start, _) => self.start_step(&run, &mut step),
            (Work::Close, _) => self.close_group(&run, &mut step),
            (Work::TaskEnded(task), StepStatus::Running) => self.take_result(&run, &mut step, task),
            (Work::TaskEnded(task), _) => self.take_late_cancel(&run, &mut step, task),
            (Work::Due, StepStatus::Delayed) => self.attempt_step(&run, &mut step),
            (Work::Due, StepStatus::Waiting) => self.expire_gate(&run, &mut step),
            (Work::Due, _) => {
                // A group that was only skipping the rest would otherwise succeed.
                if matches!(step.facts.halt, None | Some(Halt::SkipRest)) {
                    step.facts.halt = Some(Halt::TimedOut);
                }
                self.save_step(&step)?;
                self.stop_members(&run, &step.path)
            }
        };
        match outcome {
            // The same input would be refused again, so there is no retry.
            Err(Fault::Refused(refusal)) => self.fail_step(&run, &mut step, refusal.message, false),
            outcome => outcome,
        }
    }

    /// Brings the flow's record into line with its steps. It is waiting once only a person can move it.
    fn review(&mut self, key: i64, started: Option<String>) -> Result<()> {
        let mut stored = StoredFlow::load(&self.db, key)?;
        if stored.flow.status.is_final() {
            return Ok(());
        }
        let gate = open_gates(&self.db, key, 1)?.pop();
        let delayed = "SELECT 1 FROM flow_steps INDEXED BY flow_steps_delayed WHERE flow = ? AND status = 'delayed'";
        let is_waiting =
            gate.is_some() && !stored.has_active_task(&self.db)? && self.db.value::<bool>(delayed, [key])?.is_none();
        let progress = &mut stored.flow.progress;
        let asking = gate.as_ref().filter(|_| is_waiting).map(|gate| gate.step.clone());
        progress.current_step = asking.or(started).or(progress.current_step.take());
        progress.wait_json = gate.and_then(|gate| serde_json::to_value(gate).ok());
        self.save_flow(&mut stored, if is_waiting { FlowStatus::Waiting } else { FlowStatus::Running })
    }
}
