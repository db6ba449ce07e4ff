//! Learning from journals what became of commands: when the worker starts, and when a keeper goes.

use super::keepers::{JournalFile, KeeperId};
use super::{Attempt, Shift};
use crate::clock::{Moment, booted_at};
use crate::journal::{self, Trace};
use crate::log;
use drover_bus::fleet::{Held, Outcome};
use drover_bus::launch::Pool;
use drover_bus::link::with_short_path;
use drover_bus::task::{Ending, Status};
use drover_bus::{Context, Result};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::time::Duration;

const OTHER_LEDGER_RETENTION: Duration = Duration::from_hours(30 * 24);

pub fn lost(why: &str) -> Box<Outcome> {
    Box::new(Outcome::without_run(Status::Lost, Ending::error(why)))
}

impl Shift<'_> {
    /// Adopts the keepers that are still at work, and accounts for every task that the gateway thinks is here.
    pub(super) fn recover(&mut self, held: &[Held]) -> Result<()> {
        let directory = self.worker.directory.keepers();
        let reading = || format!("read the keepers' journals in {}", directory.display());
        let entries = std::fs::read_dir(&directory).and_then(Iterator::collect::<Result<Vec<_>, _>>).doing(reading)?;
        let pools: HashMap<_, _> = held.iter().map(|held| (held.ticket, held.pool)).collect();
        let mut traced = HashSet::new();
        for files in entries.iter().map(|entry| entry.path().with_extension("")).collect::<BTreeSet<_>>() {
            // Connect first: a keeper that ends in between has then written its result before it is read.
            let keeper = match with_short_path(&journal::socket_path(&files), |path| UnixStream::connect(path)) {
                Err(cause) if matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => None,
                connected => Some(connected.doing(reading)?),
            };
            let contents = journal::read(&files).doing(reading)?;
            let file = JournalFile::new(files);
            let Some(origin) = contents.origin.filter(|origin| origin.epoch == self.epoch) else {
                // That ledger's gateway may return, and would take a missing journal for proof that nothing started.
                if contents.traces.is_empty() || journal::get_age(file.files()) > OTHER_LEDGER_RETENTION {
                    file.release();
                }
                continue;
            };
            let same_boot = origin.boot == self.worker.boot;
            let correction = if same_boot { 0 } else { origin.booted_at - booted_at() };
            let mut running = Vec::new();
            for (ticket, trace) in contents.traces {
                let pool = pools.get(&ticket).copied().unwrap_or(Pool::Queue);
                match trace {
                    Trace::Returned => continue,
                    Trace::Ended(at, outcome) => {
                        self.on_ended(ticket, Moment(at.0 + correction), outcome, Some(file.clone()))
                    }
                    Trace::Begun(_) if !same_boot => {
                        self.on_ended(
                            ticket,
                            Moment::now(),
                            lost("its host restarted while it ran"),
                            Some(file.clone()),
                        );
                    }
                    Trace::Begun(_) if keeper.is_some() => running.push((ticket, pool)),
                    Trace::Begun(process) => self.bury(ticket, pool, process, file.clone()),
                }
                traced.insert(ticket);
            }
            match keeper.filter(|_| !running.is_empty()) {
                Some(stream) => {
                    let id = self
                        .keepers
                        .attach(stream, file, running.iter().map(|(ticket, _)| *ticket).collect())
                        .doing(reading)?;
                    self.attempts
                        .extend(running.into_iter().map(|(ticket, pool)| (ticket, Attempt::new(id, pool, None))));
                }
                None => file.release(),
            }
        }
        for Held { ticket, markers_intact, .. } in held.iter().filter(|held| !traced.contains(&held.ticket)) {
            match markers_intact {
                true => self.hand_back(*ticket),
                false => self.on_ended(*ticket, Moment::now(), lost("its worker came back with no trace of it"), None),
            }
        }
        let live: HashSet<_> = self.attempts.keys().map(|ticket| self.log_of(*ticket)).collect();
        self.store = log::Store::scan(&self.worker.directory.all_logs(), &self.logs, |log| live.contains(log));
        self.bound_logs();
        Ok(())
    }

    /// It may have retired in good order, or been killed at any point.
    pub(super) fn on_keeper_gone(&mut self, id: KeeperId) {
        let Some(keeper) = self.keepers.remove(id) else { return };
        let mut contents = (!keeper.tickets.is_empty()).then(|| journal::read(keeper.journal.files()).ok()).flatten();
        for ticket in keeper.tickets {
            let attempt = self.attempts.get(&ticket);
            let (pool, has_started) =
                attempt.map_or((Pool::Queue, true), |attempt| (attempt.pool, attempt.job.is_none()));
            match contents.as_mut().map(|contents| contents.traces.remove(&ticket)) {
                Some(Some(Trace::Ended(at, outcome))) => {
                    self.on_ended(ticket, at, outcome, Some(keeper.journal.clone()))
                }
                Some(Some(Trace::Begun(process))) => self.bury(ticket, pool, process, keeper.journal.clone()),
                Some(Some(Trace::Returned)) => self.on_unstarted(ticket),
                Some(None) if !has_started => {
                    if !keeper.has_run {
                        self.slots.rest();
                    }
                    self.on_unstarted(ticket);
                }
                Some(None) | None => self.bury(ticket, pool, None, keeper.journal.clone()),
            }
        }
        keeper.journal.release();
    }
}
