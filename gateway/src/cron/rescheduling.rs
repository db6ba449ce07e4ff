//! What a change of a job means for whether it is enabled, and for its next slot. No slot is repeated or dropped.

use super::store::StoredJob;
use crate::core::Core;
use crate::fault::Result;
use drover_bus::cron::{DisabledBy, JobSpec, RunStatus};
use drover_bus::schedule::{Schedule, parse_instant};
use drover_bus::{Error, Span, Timestamp};

#[derive(Clone, Copy, PartialEq)]
pub enum JobChange {
    /// `cron add`, which says what the job is and knows nothing of its state.
    Declaration,
    /// A change to a job that the caller has read.
    Edit,
}

pub fn resolve_disabled_by(spec: &JobSpec, old: Option<&StoredJob>, change: JobChange) -> Option<DisabledBy> {
    let is_rescheduled = old.is_some_and(|old| old.spec.schedule != spec.schedule);
    match (change, old.and_then(|old| old.disabled_by)) {
        (JobChange::Edit, _) if spec.enabled => None,
        (JobChange::Edit, _) if spec.override_enabled => Some(DisabledBy::Operator),
        (JobChange::Edit, Some(DisabledBy::Schedule)) if is_rescheduled => None,
        (JobChange::Edit, previous) => previous.or(Some(DisabledBy::Operator)),
        (JobChange::Declaration, _) if spec.enabled && spec.override_enabled => None,
        (JobChange::Declaration, previous @ Some(DisabledBy::Operator)) => previous,
        (JobChange::Declaration, previous @ Some(DisabledBy::Schedule)) if !is_rescheduled => previous,
        (JobChange::Declaration, _) => (!spec.enabled).then_some(DisabledBy::Declaration),
    }
}

fn get_stagger_delay(spec: &JobSpec) -> Span {
    spec.schedule.compile(&spec.id).map_or_default(|timetable| timetable.get_stagger_delay())
}

fn differs_only_in_stagger(old: &Schedule, new: &Schedule) -> bool {
    match (old, new) {
        (Schedule::Cron { expr, tz, .. }, Schedule::Cron { expr: new_expr, tz: new_tz, .. }) => {
            (expr, tz) == (new_expr, new_tz)
        }
        _ => false,
    }
}

impl Core {
    /// Sets the next slot of `job`, which replaces `old`. It is in the past if a shorter stagger has moved it there.
    pub(super) fn reschedule_job(&self, job: &mut StoredJob, old: Option<&StoredJob>) -> Result<()> {
        let spec = &job.spec;
        let has_same_schedule = old.is_some_and(|old| old.spec.schedule == spec.schedule);
        if has_same_schedule && old.is_some_and(|old| old.spec.enabled == spec.enabled) {
            return Ok(());
        }
        // Disabling must work even if the stored schedule has become invalid.
        let timetable = (spec.enabled || !has_same_schedule).then(|| spec.schedule.compile(&spec.id));
        let timetable = timetable.transpose().map_err(Error::invalid)?;
        if let Some(old) = old {
            if let Some(next_at) =
                old.next_at.filter(|_| spec.enabled && differs_only_in_stagger(&old.spec.schedule, &spec.schedule))
            {
                job.next_at = Some(next_at - get_stagger_delay(&old.spec) + get_stagger_delay(spec));
                return Ok(());
            }
            let reason = if spec.enabled { "its job's schedule was changed" } else { "its job was disabled" };
            job.last_slot = self.skip_pending_slots(old, reason)?;
        }
        // Slots that passed while the job was disabled, or under another schedule, are not its slots.
        let first = match (&spec.schedule, timetable) {
            (_, None) => None,
            (Schedule::At { .. }, Some(timetable)) if has_same_schedule => {
                let message = "its time has passed; give it another with `cron edit --at`, or use `cron run`";
                Some(timetable.next_after(self.now.0).ok_or_else(|| Error::conflict(message))?)
            }
            (Schedule::At { at }, _) => Some(parse_instant(at, None, self.now.0).map_err(Error::invalid)?),
            (_, Some(timetable)) => {
                let handled_through = job.last_slot.map(|slot| slot.min(self.now) + timetable.get_stagger_delay());
                timetable.next_after(handled_through.unwrap_or_default().max(self.now).0)
            }
        };
        job.next_at = first.filter(|_| spec.enabled).map(Timestamp);
        Ok(())
    }

    /// Records as skipped the slots whose time has come, and that only wait for the job's stagger. Returns its last slot.
    pub(super) fn skip_pending_slots(&self, job: &StoredJob, reason: &str) -> Result<Option<Timestamp>> {
        let (Some(first), Ok(timetable)) = (job.next_at, job.spec.schedule.compile(&job.spec.id)) else {
            return Ok(job.last_slot);
        };
        let delay = timetable.get_stagger_delay();
        if first > self.now + delay {
            return Ok(job.last_slot);
        }
        let last = timetable.last_until(first.0, (self.now + delay).0).map_or(first, Timestamp);
        self.record_gap(job, (first, last), RunStatus::Skipped, reason)?;
        Ok(Some(last - delay))
    }
}
