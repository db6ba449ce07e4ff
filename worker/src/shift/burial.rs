//! Ending the processes of an attempt whose keeper died.

use super::intake::EPOCH_VARIABLE;
use super::keepers::{JournalFile, KeeperId};
use super::recovery::lost;
use super::{Attempt, Event, Shift};
use crate::clock::Moment;
use crate::keeper::ending::{KILL_GRACE, TERM_GRACE};
use crate::keeper::launch::attempt_variables;
use crate::tree;
use drover_bus::fleet::{Outcome, Ticket};
use drover_bus::home::TASK_SOCKET_VARIABLE;
use drover_bus::launch::Pool;
use rustix::process::Signal;
use std::time::{Duration, Instant};

/// No keeper has this id, so nothing is sent for an attempt that is being buried.
const NO_KEEPER: KeeperId = 0;

impl Shift<'_> {
    /// Ends what is left of an attempt whose keeper died, and only then reports it.
    pub(super) fn bury(&mut self, ticket: Ticket, pool: Pool, first: Option<(u32, Moment)>, journal: JournalFile) {
        self.attempts.insert(ticket, Attempt::new(NO_KEEPER, pool, None));
        let door = [TASK_SOCKET_VARIABLE.as_bytes(), b"=", self.worker.directory.door().as_os_str().as_encoded_bytes()]
            .concat();
        let marks: Vec<_> = attempt_variables(ticket)
            .iter()
            .chain([&(EPOCH_VARIABLE, self.epoch.to_string())])
            .map(|(name, value)| format!("{name}={value}").into())
            .chain([door])
            .collect();
        let events = self.events.clone();
        let burial = move || {
            let ran_ms = first.map(|(_, at)| at.age());
            let left = if end_orphans(first, &marks) {
                "its processes were ended"
            } else {
                "some of its processes may be left"
            };
            let outcome = lost(&format!("its keeper was killed, so its result is gone; {left}"));
            let outcome = Outcome { ran_ms, pid: first.map(|(pid, _)| pid), ..*outcome };
            let _ = events.send(Event::Buried(ticket, Box::new(outcome), journal));
        };
        // The very task that is to be ended may have used up the limit on threads.
        if let Err(cause) = std::thread::Builder::new().spawn(burial.clone()) {
            tracing::warn!("the worker pauses to end task {}: {cause}", ticket.task);
            burial();
        }
    }
}

/// Returns whether none is left.
fn end_orphans(first: Option<(u32, Moment)>, marks: &[Vec<u8>]) -> bool {
    let (mut known, mut termed_at, mut killed_at) = (Vec::from_iter(first), None::<Instant>, None::<Instant>);
    loop {
        let left = tree::orphans(&known, marks);
        if left.as_ref().is_some_and(Vec::is_empty) || killed_at.is_some_and(|at| at.elapsed() > KILL_GRACE) {
            return left.is_some_and(|left| left.is_empty());
        }
        let signals: &[Signal] = match termed_at {
            None => &[Signal::TERM, Signal::CONT],
            Some(at) if at.elapsed() < TERM_GRACE => &[],
            Some(_) => &[Signal::KILL],
        };
        termed_at.get_or_insert_with(Instant::now);
        killed_at = killed_at.or((signals == [Signal::KILL]).then(Instant::now));
        if let Some(left) = left {
            left.iter().for_each(|process| signals.iter().for_each(|signal| process.signal(*signal)));
            known = left.iter().map(|process| (process.pid, process.started)).collect();
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
