//! Dealing with the slots that are due. A schedule only ever moves forward, so a clock that is set
//! back repeats nothing, and one that jumps ahead looks like an outage.

use super::slots;
use super::store::StoredJob;
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use crate::tasks::lookup;
use drover_bus::Timestamp;
use drover_bus::cron::{DisabledBy, Missed, Overlap, RunStatus};

const MOST_JOBS_PER_COMMIT: i64 = 200;
/// How many runs may wait behind an active one.
pub const LONGEST_LINE: usize = 10;

/// Why slots that are not on time are due only now.
#[derive(Clone, Copy, PartialEq)]
pub enum Lateness {
    Outage,
    /// An edit has moved them into the past. Nothing was down, so the policy for missed slots does not apply.
    ShorterStagger,
}

impl Core {
    /// One commit processes a bounded number of jobs, so a change of a job must first see to its due slots.
    pub(super) fn process_job_if_due(&mut self, id: &str) -> Result<()> {
        let due = StoredJob::select(&self.db, "id = ? AND next_at <= ?", (id, self.now.0))?.pop();
        due.map_or(Ok(()), |job| self.process_due_job(job, Lateness::Outage))
    }

    pub fn on_jobs_due(&mut self) -> Result<()> {
        for job in
            StoredJob::select(&self.db, "next_at <= ? ORDER BY next_at LIMIT ?", [self.now.0, MOST_JOBS_PER_COMMIT])?
        {
            self.process_due_job(job, Lateness::Outage)?;
        }
        let next = self.db.value("SELECT min(next_at) FROM cron_jobs WHERE next_at IS NOT NULL", [])?;
        self.wake_at(next.map(Timestamp));
        Ok(())
    }

    /// Runs the `@reboot` jobs, at the gateway's first start in each boot of its host.
    pub fn on_boot(&mut self, boot: &str) -> Result<()> {
        if self.db.run("UPDATE ledger SET boot = ?1 WHERE boot IS NOT ?1", [boot])? > 0 {
            for job in
                StoredJob::select(&self.db, "enabled AND next_at IS NULL AND spec ->> '$.schedule.kind' = 'boot'", [])?
            {
                self.take_slot(&job, self.now, Overlap::Allow)?;
            }
        }
        Ok(())
    }

    pub(super) fn process_due_job(&mut self, mut job: StoredJob, lateness: Lateness) -> Result<()> {
        let first = job.next_at.unwrap_or(self.now);
        let (missed, gap_status, gap_reason) = match lateness {
            Lateness::Outage => {
                (job.spec.missed, RunStatus::Missed, "drover was down, its host asleep, or its clock set ahead")
            }
            Lateness::ShorterStagger => (Missed::Once, RunStatus::Skipped, "its job's stagger was shortened"),
        };
        let mut plan = match job.spec.schedule.compile(&job.spec.id) {
            Ok(timetable) => {
                let last = timetable.last_until(first.0, self.now.0).map_or(first, Timestamp);
                job.last_slot = Some(last - timetable.get_stagger_delay());
                slots::plan(missed, job.spec.missed_cap, &timetable, first, self.now)
            }
            Err(problem) => {
                self.record_gap(&job, (first, first), RunStatus::Missed, &format!("{problem}; the job was disabled"))?;
                slots::Plan::default()
            }
        };
        job.next_at = plan.next;
        if plan.next.is_none() {
            job.set_disabled_by(Some(DisabledBy::Schedule));
            job.updated_at = self.now;
        }
        job.save(&self.db)?;

        // A run that has yet to start makes up for missed slots as well as a second one would.
        let newest = job.active_runs(&self.db)?.pop().map(|id| Row::load(&self.db, id)).transpose()?;
        if missed == Missed::Once && plan.next.is_some() && newest.is_some_and(|run| !run.is_assigned()) {
            plan.missed.extend(plan.caught_up.drain(..).map(|slot| (slot, slot)));
        }
        // No later run will show that this job is alive.
        if plan.next.is_none() && plan.on_time.is_none() && plan.caught_up.is_empty() {
            self.tell_of_last_miss(&job.spec)?;
        }
        for stretch in plan.missed {
            self.record_gap(&job, stretch, gap_status, gap_reason)?;
        }
        // After an outage it is not known whether the last run is alive, so late runs wait for its end.
        let after_outage = if job.spec.overlap == Overlap::Allow && job.spec.missed == Missed::Once {
            Overlap::Allow
        } else {
            Overlap::Queue
        };
        // No later slot makes up for a job's last one, so that waits for an active run and is not skipped.
        let must_wait = !plan.caught_up.is_empty() || (plan.next.is_none() && job.spec.overlap == Overlap::Skip);
        for slot in plan.caught_up {
            self.take_slot(&job, slot, after_outage)?;
        }
        plan.on_time
            .map_or(Ok(()), |slot| self.take_slot(&job, slot, if must_wait { after_outage } else { job.spec.overlap }))
    }

    fn take_slot(&mut self, job: &StoredJob, slot: Timestamp, overlap: Overlap) -> Result<()> {
        let run_id = format!("cron:{}:{}", job.spec.id, slot.0);
        // A slot comes again after the clock was set back, or when a removed job is declared again.
        let was_passed_over = "SELECT 1 FROM cron_gaps WHERE job_id = ? AND last_slot = ?";
        if lookup::by_run_id(&self.db, &run_id)?.is_some()
            || self.db.count(was_passed_over, (&job.spec.id, slot.0))? > 0
        {
            return Ok(());
        }
        if self.recovery.passes_over(slot) {
            return self.skip_slot(job, slot, "cron was paused by a restore (`drover resume`)");
        }
        let room = LONGEST_LINE + if job.spec.missed == Missed::All { slots::MOST_CAUGHT_UP as usize } else { 0 };
        match self.run_job(job, run_id, Some(slot), overlap, room) {
            Err(Fault::Refused(refusal)) => self.skip_slot(job, slot, &refusal.message),
            outcome => outcome.map(drop),
        }
    }

    fn skip_slot(&mut self, job: &StoredJob, slot: Timestamp, reason: &str) -> Result<()> {
        if !job.spec.enabled {
            self.tell_of_last_miss(&job.spec)?;
        }
        self.record_gap(job, (slot, slot), RunStatus::Skipped, reason)
    }
}

#[cfg(test)]
mod tests {
    use crate::core::Core;
    use crate::ledger::{self, Sql};
    use drover_bus::cron::{JobSpec, Payload};
    use drover_bus::schedule::Schedule;
    use drover_bus::{Timestamp, config::Config};

    const HOUR: i64 = 3_600_000;

    fn with_job(schedule: Schedule) -> Core {
        let mut core = Core::open(ledger::in_memory().unwrap(), Config::default().into()).unwrap();
        let spec = JobSpec::new(schedule, Payload::SystemEvent { text: "tick".into() });
        core.transact(Timestamp(1), |core| core.on_boot("first").and_then(|()| core.add_job(spec).map(drop))).unwrap();
        core
    }

    fn hours(core: &Core, sql: &str) -> Vec<i64> {
        core.db.all(sql, [], |row| Ok(row.get::<_, i64>(0)? / HOUR)).unwrap()
    }

    #[test]
    fn a_clock_that_jumps_either_way_repeats_nothing_and_loses_no_slot() {
        let mut core = with_job(Schedule::from_expr("0 * * * *", Some("UTC"), None));
        for hour in [1.0, 2.0, 0.5, 1.0, 2.0, 3.0, 7.5, 4.0, 7.0, 8.0] {
            core.transact(Timestamp((hour * HOUR as f64) as i64), |_| Ok(())).unwrap();
        }
        assert_eq!(hours(&core, "SELECT about ->> 'scheduledAt' FROM tasks"), [1, 2, 3, 7, 8]);
        assert_eq!(hours(&core, "SELECT last_slot FROM cron_gaps"), [4, 5, 6]);
    }

    #[test]
    fn a_one_shot_job_that_is_missed_and_not_caught_up_says_so() {
        let mut core = with_job(Schedule::At { at: "1970-01-01T01:00:00Z".into() });
        core.db.run("UPDATE cron_jobs SET spec = json_set(spec, '$.missed', 'skip')", []).unwrap();
        core.transact(Timestamp(2 * HOUR), |_| Ok(())).unwrap();
        let told: Option<String> = core.db.value("SELECT text FROM notices WHERE state = 'inbox'", []).unwrap();
        assert!(told.unwrap().contains("missed its slot"));
        assert_eq!(
            (hours(&core, "SELECT last_slot FROM cron_gaps"), hours(&core, "SELECT id FROM tasks")),
            (vec![1], vec![])
        );
    }

    #[test]
    fn a_missed_slot_is_caught_up_behind_a_flow_that_is_running() {
        let mut core = with_job(Schedule::from_expr("0 * * * *", Some("UTC"), None));
        let flow = r#"{"kind":"flow","files":[{"path":"a.yaml","text":"steps: [{id: ask, approval: true}]"}]}"#;
        core.db.run("UPDATE cron_jobs SET spec = json_set(spec, '$.payload', json(?))", [flow]).unwrap();
        for time in [HOUR, 2 * HOUR + HOUR / 2] {
            core.transact(Timestamp(time), |_| Ok(())).unwrap();
        }
        assert_eq!(
            hours(&core, "SELECT about ->> 'scheduledAt' FROM tasks WHERE stage IS NOT NULL ORDER BY id"),
            [1, 2]
        );
    }

    #[test]
    fn a_reboot_job_runs_once_in_each_later_boot() {
        let mut core = with_job(Schedule::Boot);
        for (hour, boot) in (1..).zip(["first", "second", "second", "third"]) {
            core.transact(Timestamp(hour * HOUR), |core| core.on_boot(boot)).unwrap();
        }
        assert_eq!(hours(&core, "SELECT created_at FROM tasks"), [2, 4]);
    }
}
