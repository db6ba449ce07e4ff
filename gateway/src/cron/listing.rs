//! Reading jobs. Reading never moves a schedule.

use super::history::{duration, runs_of};
use super::secrets::conceal;
use super::store::{ACTIVE_RUNS, StoredJob};
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::Sql;
use crate::offline::Stored;
use drover_bus::Timestamp;
use drover_bus::api::{CronStatus, GetCronStatus, JobPage, ListJobs, ShowJob};
use drover_bus::config::Config;
use drover_bus::cron::{Job, JobState, RunStatus};
use drover_bus::task::{Status, Task};
use rusqlite::Connection;

const JOBS_PER_PAGE: usize = 500;

pub fn running_jobs(db: &Connection) -> Result<u64> {
    db.count(&format!("SELECT count(DISTINCT source_id) FROM {ACTIVE_RUNS} AND status = 'running'"), [])
}

pub fn describe(db: &Connection, job: StoredJob) -> Result<Job> {
    let get_earliest = |column: &str, status: Status| {
        let sql = format!("SELECT min({column}) FROM {ACTIVE_RUNS} AND source_id = ? AND status = ?");
        db.value(&sql, (&job.spec.id, status.as_str())).map(|time| time.map(Timestamp))
    };
    let last = runs_of(db, "stage IS NULL", (&job.spec.id, 1))?.pop();
    let began = |task: &Task| task.started_at.unwrap_or(task.created_at);
    // Worked out here, since the reader's time zone may not be the gateway's.
    let timetable = job.spec.schedule.compile(&job.spec.id).ok();
    let slots = std::iter::successors(job.next_at, |slot| timetable.as_ref()?.next_after(slot.0).map(Timestamp));
    let state = JobState {
        next_run_at_ms: job.next_at,
        later_runs_at_ms: slots.skip(1).take(2).collect(),
        running_at_ms: get_earliest("started_at", Status::Running)?,
        queued_at_ms: get_earliest("created_at", Status::Queued)?,
        disabled_by: job.disabled_by,
        last_run_at_ms: last.as_ref().map(began),
        last_run_status: last.as_ref().map(RunStatus::from),
        last_duration_ms: last.as_ref().and_then(duration),
        last_error: last.and_then(|task| task.facts.ending.error),
        consecutive_errors: job.failures,
        last_failure_alert_at_ms: job.alerted_at,
    };
    Ok(Job::new(job.spec, job.created_at, job.updated_at, state))
}

impl Stored for ShowJob {
    fn read(self, db: &Connection, _: &Config) -> Result<Job> {
        describe(db, StoredJob::resolve_in(db, &self.job, self.session.as_deref())?)
    }
}

impl Stored for ListJobs {
    fn read(self, db: &Connection, _: &Config) -> Result<JobPage> {
        let owned = if self.session.is_some() { "spec ->> 'sessionKey' = ?3" } else { "?3 IS NULL" };
        let jobs = StoredJob::select(
            db,
            &format!("id > ? AND (enabled OR ?) AND {owned} ORDER BY id LIMIT {JOBS_PER_PAGE}"),
            (self.after, self.all, self.session),
        )?;
        Ok(JobPage {
            more: jobs.len() == JOBS_PER_PAGE,
            jobs: jobs.into_iter().map(|job| describe(db, job)).collect::<Result<_>>()?,
        })
    }
}

impl Stored for GetCronStatus {
    fn read(self, db: &Connection, _: &Config) -> Result<CronStatus> {
        let path = db.path().unwrap_or_default().to_owned();
        Ok(CronStatus {
            enabled: false,
            storage: "sqlite".into(),
            store_path: path.clone(),
            sqlite_path: path,
            jobs: db.count("SELECT count(*) FROM cron_jobs", [])?,
            enabled_jobs: db.count("SELECT count(*) FROM cron_jobs WHERE enabled", [])?,
            running: running_jobs(db)?,
            next_wake_at_ms: db
                .value("SELECT min(next_at) FROM cron_jobs WHERE next_at IS NOT NULL", [])?
                .map(Timestamp),
        })
    }
}

impl Serve for GetCronStatus {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<CronStatus> {
        Ok(CronStatus { enabled: true, ..call.scan(|db, config| self.read(db, config)).await? })
    }
}

impl Serve for ShowJob {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<Job> {
        self.session = call.confined_to()?.or(self.session);
        let mut job = call.read(|db| self.read(db, &call.config))?;
        conceal(&mut job.spec);
        Ok(job)
    }
}

impl Serve for ListJobs {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<JobPage> {
        self.session = call.confined_to()?.or(self.session);
        let mut page = call.scan(|db, config| self.read(db, config)).await?;
        page.jobs.iter_mut().for_each(|job| conceal(&mut job.spec));
        page.more |= call.cut_to_fit(&mut page.jobs);
        Ok(page)
    }
}
