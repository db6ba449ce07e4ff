//! How far a failure reaches. Within that reach running tasks finish, nothing starts, and no gate stays open.

use super::run::Run;
use super::steps::{Halt, ROOT, StepRow, has_failed_as, split};
use crate::core::Core;
use crate::fault::Result;
use drover_bus::flow::StepStatus;
use drover_bus::flow::plan::{Action, OnError};
use drover_bus::task::Status;

impl Core {
    /// Whether a group that has failed has an attempt left that it may use.
    pub(super) fn may_retry_group(&self, run: &Run, group: &StepRow) -> Result<bool> {
        let retry = &run.plan.nodes[group.node].retry;
        Ok(group.facts.attempt < retry.attempts
            && (retry.lost || !has_failed_as(&self.db, run.key, &group.path, Status::Lost)?))
    }

    /// For a group in which a member has just failed. Winds down the outermost group that must fail with it.
    pub(super) fn spread_failure(&mut self, run: &Run, mut doomed: StepRow) -> Result<()> {
        let nodes = &run.plan.nodes;
        while doomed.path != ROOT
            && nodes[doomed.node].on_error == OnError::Stop
            && !self.may_retry_group(run, &doomed)?
        {
            let mut outer = StepRow::load(&self.db, run.key, split(&doomed.path).0)?;
            // Another branch may still win a race.
            let is_race = matches!(nodes[outer.node].action, Action::Parallel { first_wins: true, .. });
            if is_race || !matches!(outer.facts.halt, None | Some(Halt::SkipRest)) {
                break;
            }
            outer.facts.halt = doomed.facts.halt;
            self.save_step(&outer)?;
            doomed = outer;
        }
        let mut members = StepRow::under_way(&self.db, run.key, &doomed.path)?;
        for member in &mut members {
            member.facts.winding_down = true;
            self.save_step(member)?;
        }
        members.retain(|member| member.status != StepStatus::Running);
        members.iter_mut().try_for_each(|member| self.end_step(run, member, StepStatus::Cancelled))
    }
}
