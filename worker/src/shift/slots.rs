//! Slots and credit: starting what waits, and how much more to ask for.

use super::keepers::Keepers;
use super::{Attempt, Shift};
use crate::clock::Moment;
use crate::keeper::LONGEST_WAIT;
use crate::start::Worker;
use crate::wire::ToKeeper;
use drover_bus::TaskId;
use drover_bus::fleet::{Happened, Reason, Ticket};
use drover_bus::launch::{PerPool, Pool};
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::time::Instant;

/// The worker asks ahead for as many tasks as it finished in this time, so it expects to start them well before it must hand them back.
const RECENTLY: Duration = Duration::from_millis(50);
const MOST_AHEAD: usize = 64;
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct Slots {
    limits: PerPool,
    finished: VecDeque<Instant>,
    /// Tasks that wait inside drover, with how many requests each has open.
    lending: HashMap<TaskId, u32>,
    /// Keepers cannot be started, so no work is asked for until then.
    resting_until: Option<Instant>,
}

impl Slots {
    pub fn new(worker: &Worker) -> Self {
        let (mut limits, config) = (PerPool::default(), &worker.settings.config.worker);
        (limits[Pool::Queue], limits[Pool::Exec], limits[Pool::Cron]) =
            (worker.profile.slots, config.exec_slots, config.cron_slots);
        Self { limits, finished: VecDeque::new(), lending: HashMap::new(), resting_until: None }
    }

    pub fn lenders(&self) -> Vec<TaskId> {
        self.lending.keys().copied().collect()
    }

    pub fn is_lending(&self) -> bool {
        !self.lending.is_empty()
    }

    pub fn count_finished(&mut self) {
        if self.finished.len() == MOST_AHEAD {
            self.finished.pop_front();
        }
        self.finished.push_back(Instant::now());
    }

    pub fn rest(&mut self) {
        self.resting_until = Some(Instant::now() + REST_AFTER_FAILURE);
    }

    fn is_resting(&self) -> bool {
        self.resting_until.is_some_and(|until| Instant::now() < until)
    }

    fn ahead(&self) -> u32 {
        let recent = self.finished.iter().rev().take_while(|at| at.elapsed() < RECENTLY);
        if self.is_lending() { 0 } else { recent.count() as u32 }
    }
}

impl Shift<'_> {
    /// The slots in use, and the tasks that keepers hold to run next.
    fn in_use(&self) -> (PerPool, u32) {
        let (mut used, mut next) = (PerPool::default(), 0);
        for (_, keeper) in self.keepers.iter() {
            let running = keeper.tickets.first().filter(|ticket| !self.slots.lending.contains_key(&ticket.task));
            if let Some(attempt) = running.and_then(|ticket| self.attempts.get(ticket)) {
                used[attempt.pool] += 1;
            }
            next += keeper.tickets.len().saturating_sub(1) as u32;
        }
        (used, next)
    }

    pub(super) fn credit(&self) -> PerPool {
        let mut credit = PerPool::default();
        if self.leaving.is_some() || self.slots.is_resting() {
            return credit;
        }
        let (mut taken, next) = self.in_use();
        taken[Pool::Queue] += next;
        self.waiting.iter().for_each(|ready| taken[ready.pool] += 1);
        for pool in Pool::ALL.iter().copied() {
            let ahead = if pool == Pool::Queue { self.slots.ahead() } else { 0 };
            credit[pool] = self.slots.limits[pool].saturating_add(ahead).saturating_sub(taken[pool]);
        }
        credit
    }

    pub(super) fn fill_slots(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (mut used, _) = self.in_use();
        let is_busy = self.slots.ahead() >= 2 * self.slots.limits[Pool::Queue].min(MOST_AHEAD as u32 / 2);
        let is_quick = |keeper: &super::keepers::Keeper| {
            Keepers::can_hold_next(keeper)
                && keeper.since.elapsed() < RECENTLY / 5
                && self.attempts.get(&keeper.tickets[0]).is_some_and(|attempt| attempt.pool == Pool::Queue)
        };
        // In a run of short tasks a keeper that already holds its next one never stands idle.
        let mut quick: Vec<_> =
            self.keepers.iter().filter(|(_, keeper)| is_busy && is_quick(keeper)).map(|(id, _)| id).collect();
        if used[Pool::Queue] > self.slots.limits[Pool::Queue] {
            quick.clear();
        }

        for _ in 0..self.waiting.len() {
            let Some(ready) = self.waiting.pop_front() else { break };
            let keeper = if used[ready.pool] < self.slots.limits[ready.pool] && !self.slots.is_resting() {
                used[ready.pool] += 1;
                self.keepers
                    .idle_or_new()
                    .inspect_err(|cause| tracing::error!("cannot start a keeper: {cause}"))
                    .inspect_err(|_| self.slots.rest())
                    .ok()
            } else {
                quick.pop_if(|_| ready.pool == Pool::Queue)
            };
            match keeper {
                Some(keeper) => {
                    self.keepers.give(keeper, &ready);
                    self.attempts.insert(ready.job.ticket, Attempt::new(keeper, ready.pool, Some(ready)));
                }
                None if ready.since.elapsed() >= LONGEST_WAIT => self.hand_back(ready.job.ticket),
                None => self.waiting.push_back(ready),
            }
        }
    }

    pub(super) fn hand_back(&mut self, ticket: Ticket) {
        // The gateway will not count this worker among those that have files of the task.
        crate::scratch::remove_unused(&self.worker.directory.scratch(&self.epoch, ticket.task), ticket.attempt);
        self.reports.add(ticket, Moment::now(), Happened::Returned(Reason::Unstarted), None);
    }

    pub(super) fn hand_back_all(&mut self) {
        for ready in std::mem::take(&mut self.waiting) {
            self.hand_back(ready.job.ticket);
        }
        self.keepers
            .iter()
            .filter(|(_, keeper)| keeper.tickets.len() > 1)
            .for_each(|(_, keeper)| keeper.line.tell(&ToKeeper::Recall));
    }

    pub(super) fn on_lending(&mut self, task: TaskId, lending: bool) {
        let requests = self.slots.lending.entry(task).or_default();
        *requests = if lending { *requests + 1 } else { requests.saturating_sub(1) };
        match (*requests, lending) {
            // The lent slot is meant for the child, which would otherwise wait behind what was asked for ahead.
            (1, true) => self.hand_back_all(),
            (0, _) => drop(self.slots.lending.remove(&task)),
            _ => return,
        }
        self.reports.hurry();
    }
}
