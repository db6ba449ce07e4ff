//! Liveness. Each assigned or tracked task has a lease, in memory, which its owner's heartbeats renew.
//!
//! Silence is not read off a clock. It grows only by `on_listened`, with time in which the gateway
//! is known to have been able to hear.

use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::fleet::Ticket;
use drover_bus::{Span, TaskId, WorkerId};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

pub struct Holding {
    pub worker: WorkerId,
    pub ticket: Ticket,
    queue: String,
    pub cancelled: bool,
}

struct Lease {
    /// `None` for tracked work.
    holding: Option<Holding>,
    /// `None` if it was renewed since the gateway last counted.
    silence: Option<Span>,
}

#[derive(Default)]
pub struct Leases {
    by_task: HashMap<TaskId, Lease>,
    held_by_queue: HashMap<String, usize>,
}

impl Leases {
    pub fn grant_tracked(&mut self, task: TaskId) {
        self.by_task.insert(task, Lease { holding: None, silence: None });
    }

    pub fn renew_tracked(&mut self, task: TaskId) {
        if let Some(lease) = self.by_task.get_mut(&task).filter(|lease| lease.holding.is_none()) {
            lease.silence = None;
        }
    }

    /// Renews the lease if this is its current ticket.
    pub fn renew(&mut self, worker: &WorkerId, ticket: Ticket) -> Option<&Holding> {
        let lease = self.by_task.get_mut(&ticket.task)?;
        let holding = lease.holding.as_ref().filter(|holding| holding.ticket == ticket && holding.worker == *worker)?;
        lease.silence = None;
        Some(holding)
    }

    pub fn mark_cancelled(&mut self, task: TaskId) {
        if let Some(holding) = self.by_task.get_mut(&task).and_then(|lease| lease.holding.as_mut()) {
            holding.cancelled = true;
        }
    }

    pub fn held_in(&self, queue: &str) -> usize {
        self.held_by_queue.get(queue).copied().unwrap_or(0)
    }

    /// `None` unless a worker has the task.
    pub fn get_queue(&self, task: TaskId) -> Option<&str> {
        Some(&self.by_task.get(&task)?.holding.as_ref()?.queue)
    }

    pub fn silence(&self, task: TaskId) -> Span {
        self.by_task.get(&task).and_then(|lease| lease.silence).unwrap_or_default()
    }

    pub fn expired(&self, grace: Span) -> Vec<TaskId> {
        let silent = self.by_task.iter().filter(|(_, lease)| lease.silence >= Some(grace));
        let mut tasks: Vec<_> = silent.map(|(task, _)| *task).collect();
        tasks.sort();
        tasks
    }
}

impl Core {
    pub fn grant(&mut self, worker: WorkerId, ticket: Ticket, queue: &str, cancelled: bool) {
        *self.leases.held_by_queue.entry(queue.to_owned()).or_default() += 1;
        let holding = Holding { worker, ticket, queue: queue.to_owned(), cancelled };
        self.leases.by_task.insert(ticket.task, Lease { holding: Some(holding), silence: None });
    }

    pub fn release(&mut self, task: TaskId) {
        let Some(holding) = self.leases.by_task.remove(&task).and_then(|lease| lease.holding) else { return };
        if let Some(worker) = self.roster.get_mut(&holding.worker) {
            worker.held.remove(&holding.ticket.seq);
        }
        if let Entry::Occupied(held) = self.leases.held_by_queue.entry(holding.queue).and_modify(|held| *held -= 1)
            && *held.get() == 0
        {
            held.remove();
        }
    }

    /// Every owner starts with a full grace. A tracked cron run is a flow's, whose owner is the gateway itself.
    pub fn reload_leases(&mut self) -> Result<()> {
        self.leases = Leases::default();
        let sql =
            "SELECT id, attempt, coalesce(ticket, 0), worker_id, queue, pool, facts ->> 'cancelRequestedAt' IS NOT NULL
            FROM tasks WHERE status IN ('queued', 'running') AND (stage = 'held' OR (stage = 'tracked' AND pool != 'cron'))";
        let owned = self.db.all(sql, [], |row| {
            let ticket = Ticket { task: TaskId(row.get(0)?), attempt: row.get(1)?, seq: row.get(2)? };
            Ok((ticket, row.maybe_parsed::<WorkerId>(3)?, row.get::<_, String>(4)?, row.parsed(5)?, row.get(6)?))
        })?;
        for (ticket, worker, queue, pool, cancelled) in owned {
            let Some(id) = worker else {
                self.leases.grant_tracked(ticket.task);
                continue;
            };
            if let Some(worker) = self.roster.get_mut(&id) {
                worker.held.insert(ticket.seq, (ticket, pool));
            }
            self.grant(id, ticket, &queue, cancelled);
        }
        Ok(())
    }

    /// The gateway could hear for the whole of the last `span`.
    pub fn on_listened(&mut self, span: Span) {
        for lease in self.leases.by_task.values_mut() {
            // A renewal fell somewhere inside the span, so none of the span counts against it.
            lease.silence = Some(lease.silence.map_or(Span::ZERO, |silence| Span(silence.0 + span.0)));
        }
        for heard in self.roster.0.values_mut().filter_map(|worker| worker.heard.as_mut()) {
            heard.silent_beats += 1;
        }
        self.polled.retain(|_, until| *until > self.now);
    }
}
