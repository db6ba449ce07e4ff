//! Storing another system's records. Nothing here starts work, sends a notice or publishes an event.

mod flows;
mod names;
mod tasks;

pub use names::{Name, find_former, has_imports};

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger;
use crate::offline::Stored;
use drover_bus::api::{ImportRecords, ImportReport, RecordKind};
use drover_bus::config::Config;
use drover_bus::session::check_name;
use drover_bus::{Error, Timestamp};
use rusqlite::Connection;

/// The end of the year 9999.
const LATEST_TIME: i64 = 253_402_300_799_999;

/// Checks what all records have: ids, names and times.
fn check_record<'a>(
    id: &str,
    names: impl IntoIterator<Item = Option<&'a String>>,
    times: impl IntoIterator<Item = Option<Timestamp>>,
) -> Result<(), Error> {
    check_name("id", id, 240)?;
    let mut names = names.into_iter().flatten().filter(|name| !name.is_empty());
    names.try_for_each(|name| check_name("key", name, 1000))?;
    match times.into_iter().flatten().find(|time| !(0..=LATEST_TIME).contains(&time.0)) {
        Some(time) => Err(Error::invalid(format!("{} is not a time", time.0))),
        None => Ok(()),
    }
}

/// A record that is refused is named in the report, and the others go on. Returns whether it was stored.
fn unless_refused(stored: Result<()>, report: &mut ImportReport, kind: RecordKind, id: &str) -> Result<bool> {
    match stored {
        Err(Fault::Refused(refusal)) => {
            report.leave_out(kind, id, format!("all of it, since {refusal}"));
            Ok(false)
        }
        stored => stored.map(|()| true),
    }
}

impl Core {
    /// `ledger` says what was imported before, if that is not this core's own.
    fn import(&mut self, records: ImportRecords, ledger: Option<&Connection>) -> Result<ImportReport> {
        let ImportRecords { tasks, flows, jobs, dry_run, caller } = records;
        let mut report = ImportReport { dry_run, ..ImportReport::default() };
        let is_known = |core: &Self, kind, id: &str| {
            let known = |db| find_former(db, kind, id).map(|id| id.is_some());
            Ok::<_, Fault>(known(&core.db)? || ledger.map_or(Ok(false), known)?)
        };

        for job in jobs {
            let id = job.spec.id.clone();
            if is_known(self, Name::Job, &id)? {
                report.jobs.known += 1;
                self.update_former_job(&job)?;
                if job.spec.enabled {
                    self.enable_former_job(&id, ledger, &mut report)?;
                }
                continue;
            }
            let stored = check_record(&id, [], [job.created_at, job.updated_at, job.alerted_at])
                .map_err(Fault::from)
                .and_then(|()| self.add_former_job(job, caller.clone(), ledger, &mut report));
            if unless_refused(stored, &mut report, RecordKind::Job, &id)? {
                self.remember(Name::Job, &id, 0)?;
                report.jobs.added += 1;
            }
        }

        let mut added = Vec::new();
        for flow in &flows {
            if is_known(self, Name::Flow, &flow.id)? || is_known(self, Name::Mirror, &flow.id)? {
                report.flows.known += 1;
            } else if unless_refused(self.add_former_flow(flow, &mut report), &mut report, RecordKind::Flow, &flow.id)?
            {
                added.push(flow);
            }
        }
        for task in tasks {
            let id = task.id.clone();
            if is_known(self, Name::Task, &id)? {
                report.tasks.known += 1;
            } else if unless_refused(self.add_former_task(task, &mut report), &mut report, RecordKind::Task, &id)? {
                report.tasks.added += 1;
            }
        }
        for flow in added {
            let linked = self.link_former_flow(flow, ledger);
            report.flows.added += u64::from(unless_refused(linked, &mut report, RecordKind::Flow, &flow.id)?);
        }
        Ok(report)
    }
}

/// A dry run, into a ledger that is thrown away.
impl Stored for ImportRecords {
    fn read(self, db: &Connection, config: &Config) -> Result<ImportReport> {
        let mut scratch = Core::open(ledger::in_memory()?, config.clone().into())?;
        scratch.now = Timestamp::now();
        scratch.import(Self { dry_run: true, ..self }, Some(db))
    }
}

impl Serve for ImportRecords {
    async fn serve(self, call: &Call) -> Result<ImportReport> {
        if self.dry_run {
            return call.scan(|db, config| self.read(db, config)).await;
        }
        call.writer.call(|core| core.all_or_nothing(|core| core.import(self, None))).await
    }
}
