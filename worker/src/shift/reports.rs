//! Telling the gateway. A report is kept, and sent again, until the gateway says that it is committed.

use super::Shift;
use super::keepers::JournalFile;
use crate::clock::Moment;
use crate::directory::can_enter;
use crate::wire::ToKeeper;
use drover_bus::fleet::{Happened, Live, Report, Ticket, Update};
use drover_bus::{Envelope, TaskId};
use std::time::Duration;
use tokio::time::Instant;

/// While tasks are waiting, reports gather this long, so that one commit serves many.
const GATHER: Duration = Duration::from_millis(5);
const SEND_AGAIN: Duration = Duration::from_secs(1);
const MOST_PER_UPDATE: usize = 256;
/// A report with more of a step's output than this is large. Those go one at a time, or they would outgrow a message.
const LARGE_OUTPUT: usize = 64 << 10;
/// A large report is given this much longer for each byte before it is sent again.
const TIME_PER_BYTE: Duration = Duration::from_micros(1);
/// A missing directory is looked for this long. After that the gateway may offer its tasks again.
const LONGEST_LACK: Duration = Duration::from_secs(600);

struct Kept {
    ticket: Ticket,
    at: Moment,
    what: Happened,
    journal: Option<JournalFile>,
    /// The latest updates that carried it. An acknowledgement of any will do.
    updates: Vec<u64>,
    is_sent: bool,
}

impl Kept {
    fn large_output(&self) -> Option<usize> {
        let Happened::Ended(outcome) = &self.what else { return None };
        Some(outcome.stdout.as_ref()?.0.len()).filter(|bytes| *bytes > LARGE_OUTPUT)
    }
}

#[derive(Default)]
pub struct Reports {
    kept: Vec<Kept>,
    forgotten: Vec<TaskId>,
    last_update: u64,
    unsent_since: Option<Instant>,
    unacknowledged_since: Option<Instant>,
    is_urgent: bool,
    wants_missing: bool,
}

impl Reports {
    pub fn add(&mut self, ticket: Ticket, at: Moment, what: Happened, journal: Option<JournalFile>) {
        // An end tells of its start too.
        self.kept.retain(|kept| kept.ticket != ticket || !matches!(kept.what, Happened::Started { .. }));
        self.kept.push(Kept { ticket, at, what, journal, updates: Vec::new(), is_sent: false });
        self.unsent_since.get_or_insert_with(Instant::now);
    }

    pub fn forgot(&mut self, task: TaskId) {
        self.forgotten.push(task);
        self.hurry();
    }

    /// Sends an update at once, with or without reports.
    pub fn hurry(&mut self) {
        self.is_urgent = true;
    }

    pub fn ask_for_missing(&mut self) {
        self.wants_missing = true;
    }

    pub fn send_all_again(&mut self) {
        self.kept.iter_mut().for_each(|kept| kept.is_sent = false);
        self.unacknowledged_since = None;
        self.is_urgent |= !self.kept.is_empty();
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    fn large_on_its_way(&self) -> Option<usize> {
        self.kept.iter().filter(|kept| kept.is_sent).find_map(Kept::large_output)
    }

    fn send_again_at(&self) -> Option<Instant> {
        Some(self.unacknowledged_since? + SEND_AGAIN + TIME_PER_BYTE * self.large_on_its_way().unwrap_or(0) as u32)
    }

    pub fn next_timer(&self) -> Option<Instant> {
        let timers = [self.unsent_since.map(|since| since + GATHER), self.send_again_at()];
        timers.into_iter().flatten().min()
    }
}

impl Shift<'_> {
    pub(super) fn send_reports(&mut self) {
        let reports = &mut self.reports;
        if reports.send_again_at().is_some_and(|at| at <= Instant::now()) {
            reports.send_all_again();
        }
        let has_gathered = |since: Instant| self.waiting.is_empty() || since.elapsed() >= GATHER;
        if std::mem::take(&mut reports.wants_missing) {
            self.send_heartbeat();
        } else if reports.is_urgent || reports.unsent_since.is_some_and(has_gathered) {
            self.send_update(None);
        }
    }

    pub(super) fn send_heartbeat(&mut self) {
        self.keepers.tidy();
        self.lacks.retain(|_, (path, since)| since.elapsed() < LONGEST_LACK && !can_enter(path));
        for (ticket, attempt) in self.attempts.iter_mut().filter(|(_, attempt)| attempt.started.is_some()) {
            // Asked once, and again only after it has answered, so a quiet command costs nothing.
            let length = *attempt.length.borrow();
            if attempt.watched_from.replace(length) != Some(length) {
                self.keepers.tell(attempt.keeper, &ToKeeper::NotifyPast(*ticket, length));
            }
        }
        let running = self
            .attempts
            .iter()
            .map(|(ticket, attempt)| Live { ticket: *ticket, quiet_ms: attempt.last_output.map(Moment::age) });
        let others =
            self.waiting.iter().map(|ready| ready.job.ticket).chain(self.reports.kept.iter().map(|kept| kept.ticket));
        let live = running.chain(others.map(|ticket| Live { ticket, quiet_ms: None })).collect();
        self.send_update(Some(live));
    }

    fn send_update(&mut self, mut live: Option<Vec<Live>>) {
        (self.reports.is_urgent, self.reports.unsent_since) = (false, None);
        loop {
            self.reports.last_update += 1;
            let number = self.reports.last_update;
            let (mut reports, mut has_large) = (Vec::new(), self.reports.large_on_its_way().is_some());
            let may_go = |kept: &&mut Kept| {
                !kept.is_sent && (kept.large_output().is_none() || !std::mem::replace(&mut has_large, true))
            };
            for kept in self.reports.kept.iter_mut().filter(may_go).take(MOST_PER_UPDATE) {
                kept.is_sent = true;
                kept.updates.insert(0, number);
                kept.updates.truncate(64);
                reports.push(Report { ticket: kept.ticket, age_ms: kept.at.age(), what: kept.what.clone() });
            }
            if !reports.is_empty() {
                self.reports.unacknowledged_since.get_or_insert_with(Instant::now);
            }
            let (verb, is_last) =
                (if live.is_some() { "heartbeat" } else { "lifecycle" }, reports.len() < MOST_PER_UPDATE);
            let update = Update {
                epoch: self.epoch.clone(),
                generation: self.generation,
                number,
                accepted: self.accepted,
                credit: self.credit(),
                lending: self.slots.lenders(),
                leaving: self.leaving.is_some(),
                reports,
                forgotten: std::mem::take(&mut self.reports.forgotten),
                lacks: self.lacks.keys().copied().filter(|_| live.is_some()).collect(),
                live: live.take(),
            };
            self.link.publish(self.worker.subjects.worker(&self.id, verb), Envelope::encode(&update, None));
            if is_last {
                return;
            }
        }
    }

    pub(super) fn on_acknowledged(&mut self, update: u64) {
        let reports = &mut self.reports;
        let committed: Vec<_> = reports.kept.extract_if(.., |kept| kept.updates.contains(&update)).collect();
        reports.is_urgent |= committed.iter().any(|kept| kept.large_output().is_some());
        // If an older report was passed over, its update was lost, and its timer keeps running.
        if reports.kept.iter().all(|kept| kept.updates.first().is_none_or(|latest| *latest > update)) {
            reports.unacknowledged_since = reports.kept.iter().any(|kept| kept.is_sent).then(Instant::now);
        }
        for Kept { ticket, what, journal, .. } in committed {
            // The ledger now holds all of a short log.
            if let Happened::Ended(outcome) = what
                && outcome.tail.is_some_and(|tail| tail.offset == 0)
            {
                self.store.forget(ticket.task, Some(&self.log_of(ticket)));
            }
            journal.into_iter().for_each(JournalFile::release);
        }
    }
}
