//! Jobs that come from another system. Unlike a new job, one may name a channel that is not configured yet.

use super::spec::{check, complete, whereabouts};
use super::store::StoredJob;
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::tasks::surroundings::Interner;
use drover_bus::api::{Caller, FormerJob, ImportReport, RecordKind};
use drover_bus::cron::{DisabledBy, RunStatus};
use drover_bus::schedule::Schedule;
use drover_bus::{Error, Timestamp};
use rusqlite::Connection;

impl Core {
    /// A refusal leaves nothing behind. In a dry run, `ledger` is the real one.
    pub fn add_former_job(
        &mut self,
        former: FormerJob,
        caller: Option<Caller>,
        ledger: Option<&Connection>,
        report: &mut ImportReport,
    ) -> Result<()> {
        let FormerJob { mut spec, created_at, updated_at, failures, alerted_at, skipped } = former;
        let created_at = created_at.unwrap_or(self.now);
        complete(&mut spec, created_at);
        check(&spec)?;
        spec.schedule.compile(&spec.id).map_err(Error::invalid)?;
        for db in [Some(&self.db), ledger].into_iter().flatten() {
            if let Some(rival) = StoredJob::declared_as(db, &spec)?.first() {
                return Err(Error::conflict(format!("job {} has its id or its declaration key", rival.spec.id)).into());
            }
        }
        let wanted = std::mem::replace(&mut spec.enabled, false);
        spec.caller = None;
        let surroundings = self.all_or_nothing(|core| {
            let mut interner = Interner::new(caller.unwrap_or_default());
            let surroundings =
                whereabouts(&spec).map(|place| core.job_surroundings(place, &mut interner)).transpose()?;
            interner.count_use(surroundings);
            interner.finish(&core.db).map(|()| surroundings)
        })?;
        match self.check_routes(&spec) {
            Err(Fault::Refused(problem)) => {
                let advice = "`drover cron edit JOB --channel NAME` sets a job's channel";
                report.warn(
                    RecordKind::Job,
                    &spec.id,
                    format!("its notices can go only to the inbox: {problem} ({advice})"),
                );
            }
            checked => checked?,
        }
        let updated_at = updated_at.unwrap_or(created_at);
        let job = StoredJob { surroundings, updated_at, failures, alerted_at, ..StoredJob::new(spec, created_at) };
        self.record_skipped(&job, &skipped)?;
        if wanted { self.turn_on(job, report) } else { job.save(&self.db) }
    }

    /// Adds to the history of a job that was imported before, unless it has been removed since.
    pub fn update_former_job(&self, former: &FormerJob) -> Result<()> {
        StoredJob::find(&self.db, &former.spec.id)?.map_or(Ok(()), |job| self.record_skipped(&job, &former.skipped))
    }

    fn record_skipped(&self, job: &StoredJob, slots: &[(Timestamp, String)]) -> Result<()> {
        slots.iter().try_for_each(|(slot, reason)| self.record_gap(job, (*slot, *slot), RunStatus::Skipped, reason))
    }

    pub fn enable_former_job(
        &mut self,
        id: &str,
        ledger: Option<&Connection>,
        report: &mut ImportReport,
    ) -> Result<()> {
        match StoredJob::find(ledger.unwrap_or(&self.db), id)?.filter(|job| !job.spec.enabled) {
            Some(job) => self.turn_on(job, report),
            None => Ok(()),
        }
    }

    /// From its next slot, since those that have passed were the other system's.
    fn turn_on(&mut self, mut job: StoredJob, report: &mut ImportReport) -> Result<()> {
        let timetable = job.spec.schedule.compile(&job.spec.id).ok();
        job.next_at = timetable.and_then(|timetable| timetable.next_after(self.now.0)).map(Timestamp);
        job.set_disabled_by(
            (job.next_at.is_none() && job.spec.schedule != Schedule::Boot).then_some(DisabledBy::Schedule),
        );
        if job.spec.enabled {
            report.enabled += 1;
        } else {
            report.warn(RecordKind::Job, &job.spec.id, "its time has passed, so it stays disabled");
        }
        self.wake_at(job.next_at);
        job.save(&self.db)
    }
}
