//! Gathering what a transaction has for each worker into as few messages as will do.

use super::Worker;
use crate::core::Core;
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::tasks::surroundings;
use drover_bus::fleet::{Assignment, Orders, Ticket};
use rusqlite::Connection;

/// Past this size further assignments go in another message.
const MESSAGE_BYTES: usize = 512 * 1024;

#[derive(Default)]
pub struct Pending {
    messages: Vec<Orders>,
    bytes: usize,
    /// Whether a sequence number was given out.
    assigned: bool,
}

impl Worker {
    pub fn orders(&mut self) -> &mut Orders {
        if self.pending.messages.is_empty() {
            self.begin_orders(self.last_ticket);
        }
        let last = self.pending.messages.len() - 1;
        &mut self.pending.messages[last]
    }

    /// Starts a message that carries the assignments after `after`.
    pub fn begin_orders(&mut self, after: i64) {
        self.pending.bytes = 0;
        self.pending.messages.push(Orders { generation: self.generation, after, through: after, ..Orders::default() });
    }

    /// Assignments must be added in order, and with none left out that still stands.
    pub fn order_assignment(&mut self, db: &Connection, assignment: Assignment) -> Result<()> {
        let seq = assignment.ticket.seq;
        match self.pending.messages.last().map(|orders| orders.through) {
            None => self.begin_orders(seq - 1),
            Some(through) if self.pending.bytes > MESSAGE_BYTES => self.begin_orders(through),
            Some(_) => {}
        }
        if self.orders().surroundings.iter().all(|(id, _)| *id != assignment.surroundings) {
            let surroundings = surroundings::for_worker(db, assignment.surroundings, &self.home)?;
            self.pending.bytes += surroundings.get().len();
            self.orders().surroundings.push((assignment.surroundings, surroundings));
        }
        self.pending.bytes += assignment.launch.get().len();
        self.pending.assigned |= seq == self.last_ticket;
        let orders = self.orders();
        orders.through = seq;
        orders.assignments.push(assignment);
        Ok(())
    }
}

impl Core {
    /// Tells the task's worker, if it has one. Each of its heartbeats brings the order again.
    pub fn order_cancel(&mut self, row: &Row) {
        self.leases.mark_cancelled(row.id());
        if let (Some(worker), Some(seq)) =
            (row.task.worker_id.as_ref().and_then(|id| self.roster.get_mut(id)), row.ticket)
        {
            worker.orders().cancels.push(Ticket { seq, task: row.id(), attempt: row.task.attempt });
        }
    }

    pub fn issue_orders(&mut self) -> Result<()> {
        for worker in self.roster.0.values_mut().filter(|worker| !worker.pending.messages.is_empty()) {
            let Pending { messages, assigned, .. } = std::mem::take(&mut worker.pending);
            if assigned {
                self.db
                    .run("UPDATE workers SET last_ticket = ? WHERE id = ?", (worker.last_ticket, worker.id.as_str()))?;
            }
            self.effects.extend(messages.into_iter().map(|orders| Effect::Order(worker.id.clone(), Box::new(orders))));
        }
        Ok(())
    }
}
