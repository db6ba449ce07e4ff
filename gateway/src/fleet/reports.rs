//! What a worker's update does to the ledger. Any update may be a repeat, or late.

use super::roster::Heard;
use crate::core::Core;
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{Row, Sql, Stage};
use crate::queue::assignment_of;
use crate::tasks::cancel::why_cancelled;
use crate::tasks::{End, Owner, surroundings, tails};
use drover_bus::fleet::{Happened, Live, Orders, Outcome, Reason, Report, Ticket, Update};
use drover_bus::launch::Surroundings;
use drover_bus::task::{Attempt, Status};
use drover_bus::{Span, TaskId, Timestamp, WorkerId};

const SEEN_AT_PRECISION: Span = Span::minutes(60);
const LOGS_FORGOTTEN_AT_ONCE: i64 = 5000;

impl Core {
    pub fn on_update(&mut self, id: &WorkerId, update: Update) -> Result<()> {
        let is_current =
            |worker: &&mut super::Worker| worker.generation == update.generation && update.epoch == self.epoch;
        let Some(worker) = self.roster.get_mut(id).filter(is_current) else {
            let orders = Orders { generation: update.generation, stranger: true, ..Orders::default() };
            self.effects.push(Effect::Order(id.clone(), Box::new(orders)));
            return Ok(());
        };
        if !update.reports.is_empty() {
            worker.orders().acknowledged.push(update.number);
        }
        let heard = worker.heard.get_or_insert_default();
        let is_newest = update.number > heard.number;
        if is_newest {
            let lacks = if update.live.is_some() {
                update.lacks.into_iter().collect()
            } else {
                std::mem::take(&mut heard.lacks)
            };
            let Update { number, accepted, credit, lending, leaving, .. } = update;
            *heard = Heard { number, at: self.now, silent_beats: 0, accepted, credit, lending, lacks, leaving };
        }
        let unaccepted: Vec<_> = worker.held.range(update.accepted + 1..).map(|(_, (ticket, _))| *ticket).collect();

        for report in update.reports {
            self.on_report(id, report)?;
        }
        for task in update.forgotten {
            self.db.run("DELETE FROM leftover_logs WHERE worker_id = ? AND task_id = ?", (id.as_str(), task.0))?;
        }
        if update.leaving {
            let what = Happened::Returned(Reason::Unstarted);
            for ticket in unaccepted {
                self.on_report(id, Report { ticket, age_ms: Span::ZERO, what: what.clone() })?;
            }
        } else if let Some(live) = update.live.filter(|_| is_newest) {
            self.send_again(id, update.accepted, &unaccepted)?;
            self.on_heartbeat(id, live)?;
        }
        Ok(())
    }

    /// One that was cancelled on its way is sent too, with its cancel: only the worker can say that it never started.
    fn send_again(&mut self, id: &WorkerId, accepted: i64, unaccepted: &[Ticket]) -> Result<()> {
        let Some(worker) = self.roster.get_mut(id).filter(|worker| worker.last_ticket > accepted) else {
            return Ok(());
        };
        worker.begin_orders(accepted);
        for ticket in unaccepted {
            let Some(cancelled) = self.leases.renew(id, *ticket).map(|holding| holding.cancelled) else { continue };
            if let Some(assignment) = assignment_of(&self.db, ticket.task)? {
                worker.order_assignment(&self.db, assignment)?;
                worker.orders().cancels.extend(cancelled.then_some(*ticket));
            }
        }
        worker.orders().through = worker.last_ticket;
        Ok(())
    }

    fn on_heartbeat(&mut self, id: &WorkerId, live: Vec<Live>) -> Result<()> {
        let mut cancels = Vec::new();
        let precision = Span(self.config.tasks.stale_running.0 / 30);
        for Live { ticket, quiet_ms } in live {
            let must_stop = match self.leases.renew(id, ticket) {
                Some(holding) => holding.cancelled,
                // Lost work goes on unless it was cancelled or superseded.
                None => Row::find(&self.db, ticket.task)?
                    .is_some_and(|row| !row.was_assigned(id, ticket) || row.task.facts.cancel_requested_at.is_some()),
            };
            cancels.extend(must_stop.then_some(ticket));
            // Output is a sign of life for the audit. It is stored coarsely, since each store is a sync.
            if let Some(quiet) =
                quiet_ms.filter(|quiet| *quiet <= Span(precision.0 + 3 * self.config.tasks.heartbeat().0))
            {
                let sql =
                    "UPDATE tasks SET last_event_at = ?1 WHERE id = ?2 AND status = 'running' AND last_event_at <= ?3";
                let output_at = self.now - quiet;
                self.db.run(sql, [output_at.0, ticket.task.0, (output_at - precision).0])?;
            }
        }
        let Some(worker) = self.roster.get_mut(id) else { return Ok(()) };
        if !cancels.is_empty() {
            worker.orders().cancels.extend(cancels);
        }
        if self.now.since(worker.seen_at) > SEEN_AT_PRECISION {
            worker.seen_at = self.now;
            self.db.run("UPDATE workers SET seen_at = ? WHERE id = ?", (self.now.0, id.as_str()))?;
        }
        self.order_forgetting(id)
    }

    pub fn order_forgetting(&mut self, id: &WorkerId) -> Result<()> {
        let sql = "SELECT task_id FROM leftover_logs WHERE worker_id = ? LIMIT ?";
        let forget = self.db.task_ids(sql, (id.as_str(), LOGS_FORGOTTEN_AT_ONCE))?;
        if let Some(worker) = self.roster.get_mut(id).filter(|_| !forget.is_empty()) {
            worker.orders().forget = forget;
        }
        Ok(())
    }

    /// Notes that a worker has files of a deleted task to remove, unless that worker has been forgotten.
    pub fn leave_log(&self, worker: &WorkerId, task: TaskId) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO leftover_logs SELECT id, ? FROM workers WHERE id = ?";
        self.db.run(sql, (task.0, worker.as_str())).map(drop)
    }

    fn on_report(&mut self, worker: &WorkerId, Report { ticket, age_ms, what }: Report) -> Result<()> {
        let Some(mut row) = Row::find(&self.db, ticket.task)? else { return Ok(()) };
        let at = self.now - age_ms;
        let is_current = row.stage == Some(Stage::Held) && row.was_assigned(worker, ticket);
        match what {
            Happened::Ended(outcome) if is_current => self.on_ended(&mut row, at, *outcome),
            Happened::Ended(outcome) => self.on_late_result(&mut row, worker, ticket, at, *outcome),
            Happened::Started { pid } if is_current && self.start(&mut row, at, Some(pid))? => row.update(&self.db),
            Happened::Returned(reason) if is_current && row.task.status == Status::Queued => {
                self.on_returned(&mut row, worker, reason)
            }
            Happened::Started { .. } | Happened::Returned(_) => Ok(()),
        }
    }

    fn on_ended(&mut self, row: &mut Row, reported_at: Timestamp, outcome: Outcome) -> Result<()> {
        let Outcome { status, ran_ms, pid, stdout, mut ending, verdict, tail } = outcome;
        let mut at = reported_at;
        self.agenda.note_output(row.id(), stdout);
        if let Some(ran) = ran_ms {
            // A report can only be later than it claims, so of two estimates the earlier is the better.
            at = row.task.started_at.map_or(at, |started| at.min(started + ran));
            self.start(row, at - ran, pid)?;
            let earliest = row.task.facts.attempts.last().map_or(row.task.created_at, |earlier| earlier.ended_at);
            row.task.started_at = Some((at - ran).max(earliest));
        }
        if status == Status::Cancelled {
            ending.error.get_or_insert_with(|| why_cancelled(&row.task));
        }
        if let Some(tail) = tail {
            tails::store(&self.db, row.id(), row.task.attempt, &tail)?;
        }
        if status != Status::Succeeded {
            self.cancel_attached_children(row.id())?;
        }
        if let Some(verdict) = verdict {
            self.take_verdict(row, status, *verdict, &mut ending)?;
        }
        match row.task.about.agent_run {
            Some(_) if status == Status::Lost => self.resume_or_end(row, End { status, at, ending }),
            _ => self.end_attempt(row, End { status, at, ending }),
        }
    }

    /// The result of an attempt that was already called lost.
    fn on_late_result(
        &mut self,
        row: &mut Row,
        worker: &WorkerId,
        ticket: Ticket,
        at: Timestamp,
        outcome: Outcome,
    ) -> Result<()> {
        let is_latest = row.task.status == Status::Lost && row.was_assigned(worker, ticket);
        let facts = &mut row.task.facts;
        let is_that = |earlier: &&mut Attempt| {
            (earlier.attempt, earlier.status, earlier.worker_id.as_ref())
                == (ticket.attempt, Status::Lost, Some(worker))
        };
        let slot = match facts.attempts.iter_mut().find(is_that) {
            Some(earlier) => &mut earlier.late_result,
            None if is_latest => &mut facts.late_result,
            None => return Ok(()),
        };
        if slot.is_some() || outcome.status == Status::Lost {
            return Ok(());
        }
        *slot = Some(Box::new(Attempt {
            attempt: ticket.attempt,
            status: outcome.status,
            worker_id: Some(worker.clone()),
            started_at: outcome.ran_ms.map(|ran| at - ran),
            ended_at: at,
            ending: outcome.ending,
            late_result: None,
        }));
        if let Some(tail) = outcome.tail {
            tails::store(&self.db, ticket.task, ticket.attempt, &tail)?;
        }
        let output =
            outcome.verdict.map(|verdict| verdict.answer.into_bytes()).or(outcome.stdout.map(|stdout| stdout.0));
        if let Some(output) = output.filter(|_| is_latest && outcome.status == Status::Succeeded) {
            self.store_late_step_result(row, output)?;
        }
        self.amend(row)
    }

    fn on_returned(&mut self, row: &mut Row, worker: &WorkerId, reason: Reason) -> Result<()> {
        if row.task.facts.cancel_requested_at.is_some() {
            return self.finish(row, End::because(Status::Cancelled, self.now, why_cancelled(&row.task)));
        }
        self.release(row.id());
        let heard = self.roster.get_mut(worker).and_then(|worker| worker.heard.as_mut());
        match (reason, heard) {
            (Reason::NeedsApproval { expires_ms }, _) => return self.await_approval(row, expires_ms),
            (Reason::NoDirectory, Some(heard)) => heard.lacks.extend(row.surroundings),
            (Reason::NoDirectory | Reason::Unstarted, _) => {}
        }
        let agent = row.task.about.agent_run.as_ref().and(row.task.agent_id.as_deref());
        if let Some(why) = agent.and_then(|agent| self.lack_of_agent(Some(agent))) {
            return self.finish(row, End::because(Status::Failed, self.now, why));
        }
        if self.give_up_on_directory(row)? {
            let directory = row.task.about.workdir.as_deref().unwrap_or_default();
            let error = format!("no worker has the directory {directory}, or may enter it");
            return self.end_attempt(row, End::because(Status::Failed, self.now, error));
        }
        // It has been eligible all along, which the audit must go on seeing.
        let eligible_since = row.task.last_event_at;
        self.enqueue(row, None);
        row.task.last_event_at = eligible_since;
        row.update(&self.db)
    }

    /// Whether every worker that could run the task lacks its directory, and no other is worth waiting for.
    fn give_up_on_directory(&mut self, row: &Row) -> Result<bool> {
        let Some(lane) = row.surroundings else { return Ok(false) };
        let serving = || self.roster.list_serving(&row.task.queue);
        if serving().next().is_none() || !serving().all(|worker| worker.lacks(lane)) {
            return Ok(false);
        }
        let home = surroundings::home_of(&self.db, lane)?;
        let Surroundings { pinned_to, only_at_home, .. } = surroundings::load_shared(&self.db, Some(lane))?;
        let was_asked = |home: &String| serving().any(|worker| worker.home == *home);
        let is_registered = |home: &String| self.roster.0.values().any(|worker| worker.home == *home);
        let gives_up = pinned_to.as_ref().is_none_or(was_asked)
            && match row.get_owner() {
                Owner::Caller => self.roster.all_live_in(home.as_deref()),
                // Nobody watches this work, so a wait would stop its job or its flow unseen.
                _ => home.is_none_or(|home| was_asked(&home) || !(only_at_home || is_registered(&home))),
            };
        if gives_up {
            self.roster.clear_restriction(lane);
        }
        Ok(gives_up)
    }
}
