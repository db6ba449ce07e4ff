//! One step's way from pending to its end, and what that end sets off in its group.

use super::agenda::Work;
use super::run::Run;
use super::scope::{Datum, Scope};
use super::steps::{Halt, ROOT, StepRow, UNDER, join, split};
use super::values::{Role, Values, last_result};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use drover_bus::Span;
use drover_bus::flow::StepStatus;
use drover_bus::flow::plan::{Action, Backoff, OnError, Retry};
use drover_bus::text::shorten;

fn delay_after(retry: &Retry, attempt: u32) -> Span {
    let delay = match retry.backoff {
        Backoff::Fixed => retry.delay.0,
        Backoff::Exponential => (retry.delay.0 << attempt.saturating_sub(1).min(31)).min(retry.longest_delay.0),
    };
    let spread = if retry.jitter { delay / 10 } else { 0 };
    Span(delay - spread + uuid::Uuid::new_v4().as_u64_pair().1 % (2 * spread + 1))
}

impl Core {
    pub(super) fn save_step(&mut self, step: &StepRow) -> Result<()> {
        self.wake_at(step.due_at);
        self.agenda.note_move(step.flow, None);
        step.update(&self.db)
    }

    fn delay_step(&mut self, step: &mut StepRow, delay: Span) -> Result<()> {
        (step.status, step.due_at) = (StepStatus::Delayed, Some(self.now + delay));
        self.save_step(step)
    }

    /// For a step whose needs are over.
    pub(super) fn start_step(&mut self, run: &Run, step: &mut StepRow) -> Result<()> {
        if step.path == ROOT {
            return self.attempt_step(run, step);
        }
        let mut group = StepRow::load(&self.db, step.flow, split(&step.path).0)?;
        if group.facts.halt.is_some() || group.facts.stopping || group.facts.winding_down {
            return self.leave_group(&mut group);
        }
        if let Action::ForEach(each) = &run.plan.nodes[group.node].action
            && each.pause > Span::ZERO
            && step.position > 0
            && step.position.is_multiple_of(each.batch_size)
        {
            return self.delay_step(step, each.pause);
        }
        match &run.plan.nodes[step.node].when {
            Some(when) if !Scope::of(self, run, step)?.holds(when)? => self.end_step(run, step, StepStatus::Skipped),
            _ => self.attempt_step(run, step),
        }
    }

    pub(super) fn attempt_step(&mut self, run: &Run, step: &mut StepRow) -> Result<()> {
        let node = &run.plan.nodes[step.node];
        (step.status, step.facts.attempt, step.facts.error) = (StepStatus::Running, step.facts.attempt + 1, None);
        step.facts.started_at.get_or_insert(self.now);
        self.agenda.note_move(step.flow, Some(step.path.as_str()).filter(|path| *path != ROOT));
        match &node.action {
            _ if step.facts.has_result => self.complete_step(run, step),
            Action::Command(_) | Action::Agent(_) => self.launch_step(run, step),
            Action::Pass => {
                let values = Values::of(&self.db, step);
                match Scope::of(self, run, step)?.value(node.stdin.as_ref())? {
                    Datum::Json(json) if !json.is_string() && !json.is_null() => values.put_json(Role::Json, &json)?,
                    text => values.put(Role::Stdout, &text.into_bytes())?,
                }
                self.complete_step(run, step)
            }
            Action::Input(question) => {
                // Only an explicit `stdin` fails for a result that was too large to store.
                let subject = match &node.stdin {
                    None => last_result(&self.db, step.flow, split(&step.path).0, step.position),
                    stdin => Ok(Scope::of(self, run, step)?.value(stdin.as_ref())?.into_json()),
                };
                Values::of(&self.db, step).put_or_omit(Role::Subject, subject.map(Option::unwrap_or_default))?;
                self.ask_for_input(run, step, question)
            }
            _ => self.open_group(run, step),
        }
    }

    /// For a step whose result is stored. Its approval comes after its work, so that the person sees the result.
    pub(super) fn complete_step(&mut self, run: &Run, step: &mut StepRow) -> Result<()> {
        step.facts.has_result = true;
        match &run.plan.nodes[step.node].approval {
            None => self.end_step(run, step, StepStatus::Succeeded),
            Some(_) if step.facts.stopping || step.facts.winding_down => {
                self.end_step(run, step, StepStatus::Cancelled)
            }
            Some(approval) => self.ask_for_approval(run, step, approval),
        }
    }

    pub(super) fn fail_step(&mut self, run: &Run, step: &mut StepRow, error: String, may_retry: bool) -> Result<()> {
        let node = &run.plan.nodes[step.node];
        step.facts.error = Some(shorten(&error, 1000));
        let has_attempts_left = may_retry && step.facts.attempt < node.retry.attempts;
        // A group may have failed only because a member of it was cut short.
        let is_group = matches!(node.action, Action::ForEach(_)) || run.plan.body(node).is_some();
        let is_cut_short = step.facts.stopping || (step.facts.winding_down && (has_attempts_left || is_group));
        if is_cut_short || !has_attempts_left {
            step.facts.tolerated = node.on_error != OnError::Stop && !is_cut_short;
            return self.end_step(run, step, StepStatus::Failed);
        }
        // A group's next attempt runs all of its members again, and one that was lost may be running somewhere still.
        let members =
            StepRow::select(&self.db, &format!("{UNDER} AND status != 'succeeded'"), (step.flow, &step.path))?;
        for task in members.iter().filter_map(|member| member.facts.task_id) {
            self.cancel_because(task, Some("its step was started again"))?;
        }
        for table in ["flow_steps", "flow_values"] {
            self.db.run(&format!("DELETE FROM {table} WHERE {UNDER}"), (step.flow, &step.path))?;
        }
        self.agenda.resolved.clear();
        step.facts.halt = None;
        self.delay_step(step, delay_after(&node.retry, step.facts.attempt))
    }

    pub(super) fn end_step(&mut self, run: &Run, step: &mut StepRow, status: StepStatus) -> Result<()> {
        if step.status == StepStatus::Waiting {
            self.close_gate(step)?;
        }
        (step.status, step.due_at, step.facts.ended_at) = (status, None, Some(self.now));
        self.save_step(step)?;
        if step.path == ROOT {
            return self.end_run(step);
        }
        let mut group = StepRow::load(&self.db, step.flow, split(&step.path).0)?;
        let is_race = matches!(run.plan.nodes[group.node].action, Action::Parallel { first_wins: true, .. });
        let was_going = group.facts.halt.is_none() && !group.facts.stopping;
        let halt = match (status, run.plan.nodes[step.node].on_error) {
            (StepStatus::Failed, _) if !step.facts.tolerated => Some(Halt::Failed(blame(step))),
            (StepStatus::Failed, OnError::SkipRest) => Some(Halt::SkipRest),
            (StepStatus::Succeeded, _) if is_race => Some(Halt::Won(step.path.clone())),
            _ => None,
        };
        // A failure counts even in a group that was only skipping the rest.
        let overrules = group.facts.halt == Some(Halt::SkipRest) && matches!(halt, Some(Halt::Failed(_)));
        let is_new_failure = matches!(halt, Some(Halt::Failed(_))) && (was_going || overrules);
        match halt {
            Some(halt) if was_going || overrules => group.facts.halt = Some(halt),
            None if was_going => self.free_dependants(run, step, &mut group)?,
            _ => {}
        }
        self.leave_group(&mut group)?;
        if is_race && was_going && group.facts.halt.is_some() {
            self.stop_members(run, &group.path)?;
        }
        if is_new_failure && !group.facts.winding_down { self.spread_failure(run, group) } else { Ok(()) }
    }

    fn free_dependants(&mut self, run: &Run, step: &StepRow, group: &mut StepRow) -> Result<()> {
        let nodes = &run.plan.nodes;
        let ids: Vec<_> = match &nodes[group.node].action {
            Action::ForEach(each) => vec![(step.position + each.concurrency).to_string()],
            _ => nodes[step.node].dependants.iter().map(|dependant| nodes[*dependant].id.clone()).collect(),
        };
        for id in ids {
            let dependant = StepRow::find(&self.db, step.flow, &join(&group.path, &id))?;
            let Some(mut dependant) = dependant.filter(|dependant| dependant.unmet > 0) else { continue };
            dependant.unmet -= 1;
            dependant.update(&self.db)?;
            if dependant.unmet == 0 {
                group.facts.open += 1;
                self.agenda.add(&dependant, Work::Start);
            }
        }
        Ok(())
    }

    fn leave_group(&mut self, group: &mut StepRow) -> Result<()> {
        group.facts.open = group.facts.open.saturating_sub(1);
        if group.facts.open == 0 {
            self.agenda.add(group, Work::Close);
        }
        self.save_step(group)
    }

    /// Stops all that is under way in a group, at any depth. The group closes when the last task has ended.
    pub(super) fn stop_members(&mut self, run: &Run, group: &str) -> Result<()> {
        let mut members = StepRow::under_way(&self.db, run.key, group)?;
        for member in &mut members {
            member.facts.stopping = true;
            self.save_step(member)?;
        }
        for mut member in members {
            match (member.status, member.facts.task_id) {
                (StepStatus::Running, Some(task)) => self.cancel_because(task, Some("its flow no longer needs it"))?,
                (StepStatus::Running, None) => {}
                _ => self.end_step(run, &mut member, StepStatus::Cancelled)?,
            }
        }
        Ok(())
    }
}

/// Names the innermost step that failed.
fn blame(step: &StepRow) -> String {
    match &step.facts.halt {
        Some(Halt::Failed(inner)) => inner.clone(),
        _ => format!("step `{}` failed: {}", step.path, step.facts.error.as_deref().unwrap_or_default()),
    }
}
