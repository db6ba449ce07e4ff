//! Following each attempt from its keeper's first word to its end.

use super::Shift;
use super::intake::Ready;
use super::keepers::{JournalFile, KeeperId};
use crate::clock::Moment;
use crate::keeper::LONGEST_WAIT;
use crate::wire::{Entry, FromKeeper, ToKeeper};
use drover_bus::fleet::{Happened, Outcome, Ticket};
use drover_bus::launch::Pool;
use tokio::sync::watch;

/// An attempt that has been given to a keeper.
pub struct Attempt {
    pub keeper: KeeperId,
    pub pool: Pool,
    /// Kept until it is known to have started, in case its keeper retires first.
    pub job: Option<Ready>,
    pub cancelled: bool,
    pub started: Option<Moment>,
    pub last_output: Option<Moment>,
    pub stdin_open: bool,
    pub stored: u64,
    /// The log's length when the keeper last said that it had grown.
    pub length: watch::Sender<u64>,
    /// The length past which a heartbeat last asked to hear of growth.
    pub watched_from: Option<u64>,
}

impl Attempt {
    pub fn new(keeper: KeeperId, pool: Pool, job: Option<Ready>) -> Self {
        let (started, last_output, length, watched_from) = Default::default();
        Self {
            keeper,
            pool,
            job,
            cancelled: false,
            started,
            last_output,
            stdin_open: false,
            stored: 0,
            length,
            watched_from,
        }
    }
}

impl Shift<'_> {
    pub(super) fn on_keeper_message(&mut self, keeper: KeeperId, message: FromKeeper) {
        match message {
            FromKeeper::Entry(Entry::Started { ticket, pid, at }) => {
                if let Some(attempt) = self.attempts.get_mut(&ticket) {
                    (attempt.started, attempt.job) = (Some(at), None);
                    self.reports.add(ticket, at, Happened::Started { pid }, None);
                }
            }
            FromKeeper::Entry(Entry::Ended { ticket, at, outcome }) => {
                if let Some(journal) = self.keepers.relieve(keeper, ticket) {
                    self.on_ended(ticket, at, outcome, Some(journal));
                }
            }
            FromKeeper::Entry(Entry::Returned(ticket)) => {
                if self.keepers.relieve(keeper, ticket).is_some() {
                    self.on_unstarted(ticket);
                }
                // One that declines a job with nothing else to do may be retiring, and would decline the next too.
                if self.keepers.get(keeper).is_some_and(|keeper| keeper.tickets.is_empty()) {
                    self.on_keeper_gone(keeper);
                }
            }
            FromKeeper::Entry(Entry::Keeper(_) | Entry::Starting(_)) => {}
            FromKeeper::Grew(ticket, length) => {
                if let Some(attempt) = self.attempts.get_mut(&ticket) {
                    attempt.last_output = Some(Moment::now());
                    attempt.length.send_replace(length);
                }
            }
            FromKeeper::Stored(ticket, stored) => {
                self.attempts.entry(ticket).and_modify(|attempt| attempt.stored = stored);
                self.bound_logs();
            }
            FromKeeper::Stdin(ticket, open) => {
                self.attempts.entry(ticket).and_modify(|attempt| attempt.stdin_open = open);
            }
            FromKeeper::Answer(question, answer) => self.keepers.answered(keeper, question, answer),
        }
    }

    /// A keeper has not started the job and never will. Another may, unless that is no longer wanted.
    pub(super) fn on_unstarted(&mut self, ticket: Ticket) {
        let is_wanted = self.leaving.is_none() && !self.slots.is_lending();
        match self.attempts.remove(&ticket).and_then(|attempt| attempt.job.filter(|_| is_wanted && !attempt.cancelled))
        {
            Some(ready) if ready.since.elapsed() < LONGEST_WAIT => self.waiting.push_front(ready),
            _ => self.hand_back(ticket),
        }
    }

    pub(super) fn on_ended(&mut self, ticket: Ticket, at: Moment, outcome: Box<Outcome>, journal: Option<JournalFile>) {
        if self.attempts.remove(&ticket).is_some_and(|attempt| attempt.pool == Pool::Queue) {
            self.slots.count_finished();
        }
        if outcome.ending.output_bytes > 0 || outcome.status == drover_bus::task::Status::Lost {
            self.store.add(ticket.task, self.log_of(ticket));
            self.bound_logs();
        }
        self.reports.add(ticket, at, Happened::Ended(outcome), journal);
    }

    /// Finished logs give way first, oldest first. If running tasks alone are over the limit, they share it equally.
    pub(super) fn bound_logs(&mut self) {
        let config = &self.worker.settings.config.worker;
        let running: u64 = self.attempts.values().map(|attempt| attempt.stored).sum();
        self.store.shrink_to(config.max_total_log_bytes.saturating_sub(running));
        if running > config.max_total_log_bytes {
            let writers = || self.attempts.values().filter(|attempt| attempt.stored > 0);
            let share = (config.max_total_log_bytes / writers().count() as u64).clamp(1024, config.max_log_bytes);
            writers()
                .filter(|attempt| attempt.stored > share)
                .for_each(|attempt| self.keepers.tell(attempt.keeper, &ToKeeper::Cap(share)));
        }
    }
}
