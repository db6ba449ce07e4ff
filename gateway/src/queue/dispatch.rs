//! Giving ready tasks to workers that have asked for them, in the commit that made either possible.

use super::lanes::Place;
use crate::core::Core;
use crate::fault::Result;
use crate::fleet::Worker;
use crate::ledger::{Columns, Sql};
use crate::tasks::{lookup, surroundings};
use drover_bus::fleet::{Assignment, Ticket};
use drover_bus::launch::Pool;
use drover_bus::{TaskId, WorkerId};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

/// The lane whose turn it is.
struct Turn {
    queue: String,
    pool: Pool,
    surroundings: i64,
    selection: Selection,
}

enum Selection {
    /// At most `capacity` tasks from the front of the lane, up to where another lane's turn begins.
    Front { capacity: usize, until: Option<Place> },
    /// The task that a lock's holder lends the queue to.
    Borrower(TaskId),
}

/// Orders the workers that could take a task: the least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bid {
    /// The caller's own worker has its environment, so it is preferred while it has a free slot.
    lacks_environment: bool,
    load: usize,
    worker: WorkerId,
    credit: u32,
}

impl Bid {
    fn of(worker: &Worker, pool: Pool, credit: u32, home: Option<&str>) -> Self {
        let load = worker.load() * 1024 / worker.profile.slots.max(1) as usize;
        let is_at_home = Some(worker.home.as_str()) == home && (load < 1024 || pool != Pool::Queue);
        Self { lacks_environment: !is_at_home, load, worker: worker.id.clone(), credit }
    }
}

impl Core {
    pub fn dispatch(&mut self) -> Result<()> {
        while let Some(turn) = self.next_turn() {
            self.serve_lane(&turn)?;
        }
        for (queue, holder) in self.list_lent_locks()? {
            if let Some(turn) = self.find_borrower(queue, holder)? {
                self.serve_lane(&turn)?;
            }
        }
        Ok(())
    }

    /// Each lock whose holders all wait inside drover, with the innermost of them.
    fn list_lent_locks(&self) -> Result<Vec<(String, TaskId)>> {
        let mut lenders = BTreeMap::<&str, BTreeSet<TaskId>>::new();
        for (task, queue) in self.roster.lending().filter_map(|task| Some((task, self.leases.get_queue(task)?))) {
            let setting = self.queues.get(queue);
            if setting.is_lock() && !setting.paused {
                lenders.entry(queue).or_default().insert(task);
            }
        }
        let mut locks = Vec::new();
        for (queue, holders) in
            lenders.into_iter().filter(|(queue, holders)| holders.len() == self.leases.held_in(queue))
        {
            let Some(&innermost) = holders.last() else { continue };
            let lineage = lookup::lineage(&self.db, innermost)?;
            if holders.iter().all(|holder| lineage.contains(holder)) {
                locks.push((queue.to_owned(), innermost));
            }
        }
        Ok(locks)
    }

    fn find_borrower(&self, queue: String, holder: TaskId) -> Result<Option<Turn>> {
        let sql = "SELECT id, pool, surroundings FROM tasks INDEXED BY tasks_ready_children
            WHERE queue = ? AND id > ? AND parent_id IS NOT NULL AND stage = 'ready' ORDER BY rank DESC, id";
        let read = |row: &rusqlite::Row| Ok((TaskId(row.get(0)?), row.parsed(1)?, row.get(2)?));
        for (task, pool, surroundings) in self.db.all(sql, (&queue, holder.0), read)? {
            if self.takers(&queue, pool).any(|(worker, _)| !worker.lacks(surroundings))
                && lookup::descends_from(&self.db, task, holder)?
            {
                return Ok(Some(Turn { queue, pool, surroundings, selection: Selection::Borrower(task) }));
            }
        }
        Ok(None)
    }

    fn takers(&self, queue: &str, pool: Pool) -> impl Iterator<Item = (&Worker, u32)> {
        self.roster
            .list_serving(queue)
            .map(move |worker| (worker, worker.credit(pool)))
            .filter(|(_, credit)| *credit > 0)
    }

    fn next_turn(&self) -> Option<Turn> {
        let mut heads = Vec::new();
        for (queue, pool, group) in self.lanes.groups() {
            let room = self.room_in(queue);
            if room == 0 || self.takers(queue, pool).next().is_none() {
                continue;
            }
            let has_taker = |lane: &(Place, i64)| self.takers(queue, pool).any(|(worker, _)| !worker.lacks(lane.1));
            heads.extend(group.in_order().filter(has_taker).take(2).map(|lane| (lane, queue, pool, room)));
        }
        heads.sort_unstable();
        let &((_, surroundings), queue, pool, capacity) = heads.first()?;
        let selection = Selection::Front { capacity, until: heads.get(1).map(|next| next.0.0) };
        Some(Turn { queue: queue.to_owned(), pool, surroundings, selection })
    }

    fn serve_lane(&mut self, turn: &Turn) -> Result<()> {
        // The lanes are loaded again once an operator has chosen an environment.
        if self.recovery.lacks_environment(&self.db, Some(turn.surroundings))? {
            self.lanes.set_head(&turn.queue, turn.pool, turn.surroundings, None);
            return Ok(());
        }
        if let Some(pinned_home) = surroundings::get_pinned_home(&self.db, turn.surroundings)? {
            self.roster.restrict_to_home(turn.surroundings, &pinned_home);
        }
        let home = surroundings::home_of(&self.db, turn.surroundings)?;
        let takers = self.takers(&turn.queue, turn.pool).filter(|(worker, _)| !worker.lacks(turn.surroundings));
        let bid = |(worker, credit)| Reverse(Bid::of(worker, turn.pool, credit, home.as_deref()));
        let mut bids: BinaryHeap<_> = takers.map(bid).collect();
        let assignments = match turn.selection {
            Selection::Borrower(task) => Vec::from_iter(assignment_of(&self.db, task)?),
            Selection::Front { capacity, until } => {
                let count = bids.iter().map(|bid| bid.0.credit as usize).sum::<usize>().min(capacity);
                let (assignments, head) = self.front_of_lane(turn, count, until)?;
                self.lanes.set_head(&turn.queue, turn.pool, turn.surroundings, head);
                assignments
            }
        };
        for mut assignment in assignments {
            let Some(Reverse(Bid { worker: id, credit, .. })) = bids.pop() else { break };
            let Some(worker) = self.roster.get_mut(&id) else { continue };
            worker.assign(&mut assignment);
            let ticket = assignment.ticket;
            worker.order_assignment(&self.db, assignment)?;
            if credit > 1 {
                bids.push(Reverse(Bid::of(worker, turn.pool, credit - 1, home.as_deref())));
            }
            let sql = "UPDATE tasks SET stage = 'held', worker_id = ?, ticket = ? WHERE id = ?";
            self.db.run(sql, (id.as_str(), ticket.seq, ticket.task.0))?;
            self.grant(id, ticket, &turn.queue, false);
        }
        Ok(())
    }

    /// Up to `count` assignments that have no sequence number yet, and the head that they leave.
    fn front_of_lane(
        &self,
        turn: &Turn,
        count: usize,
        until: Option<Place>,
    ) -> Result<(Vec<Assignment>, Option<Place>)> {
        let sql = format!(
            "SELECT {ASSIGNMENT_COLUMNS}, rank FROM tasks INDEXED BY tasks_ready
             WHERE stage = 'ready' AND surroundings = ? AND queue = ? AND pool = ? ORDER BY rank DESC, id"
        );
        let mut statement = self.db.prepare_cached(&sql)?;
        let mut rows = statement.query((turn.surroundings, &turn.queue, turn.pool.as_str()))?;
        let mut assignments = Vec::new();
        while let Some(row) = rows.next()? {
            let place = (Reverse(row.get(7)?), TaskId(row.get(0)?));
            if assignments.len() == count || until.is_some_and(|until| place > until) {
                return Ok((assignments, Some(place)));
            }
            assignments.push(read_assignment(row)?);
        }
        Ok((assignments, None))
    }
}

const ASSIGNMENT_COLUMNS: &str = "id, attempt, coalesce(ticket, 0), pool, surroundings, launch,
    facts != '{}' AND facts ->> 'approvedAt' IS NOT NULL";

fn read_assignment(row: &rusqlite::Row) -> rusqlite::Result<Assignment> {
    Ok(Assignment {
        ticket: Ticket { task: TaskId(row.get(0)?), attempt: row.get(1)?, seq: row.get(2)? },
        pool: row.parsed(3)?,
        surroundings: row.get(4)?,
        launch: row.json(5)?,
        approved: row.get(6)?,
    })
}

/// A held task's assignment, to be sent again.
pub fn assignment_of(db: &rusqlite::Connection, task: TaskId) -> Result<Option<Assignment>> {
    db.first(&format!("SELECT {ASSIGNMENT_COLUMNS} FROM tasks WHERE id = ?"), [task.0], read_assignment)
}
