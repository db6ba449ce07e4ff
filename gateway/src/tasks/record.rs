//! Writing a change to a task, with all that must commit together with it: its event, its counts, its
//! notice and its dependants.

use super::lifecycle::{self, Event};
use super::{Owner, Work};
use crate::core::Core;
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{Row, Stage};
use crate::metrics::Measure;
use drover_bus::event::TaskEvent;
use drover_bus::task::{Attempt, Ending, Status};
use drover_bus::{PROTOCOL, Timestamp, to_json};

/// How and when an attempt ended.
pub struct End {
    pub status: Status,
    pub at: Timestamp,
    pub ending: Ending,
}

impl End {
    pub fn because(status: Status, at: Timestamp, error: impl Into<String>) -> Self {
        Self { status, at, ending: Ending::error(error) }
    }
}

impl Core {
    /// Publishes the record as it stands, under its status or else under `change`.
    pub fn announce(&mut self, row: &mut Row, change: Option<&'static str>) {
        if row.task.is_heartbeat() {
            return self.effects.push(Effect::Stir(row.id()));
        }
        self.numbers.seq += 1;
        row.seq = self.numbers.seq;
        let event = to_json(&TaskEvent { v: PROTOCOL, seq: row.seq, task: &row.task });
        if change.is_none() {
            self.effects.extend(Measure::of(&row.task).map(Effect::Measure));
        }
        let change = change.unwrap_or(row.task.status.as_str());
        self.effects.push(Effect::Announce { task: row.id(), change, event });
        self.announce_mirror(row);
    }

    /// Stores and announces a change that leaves the status as it is.
    pub fn amend(&mut self, row: &mut Row) -> Result<()> {
        self.announce(row, Some("progress"));
        row.update(&self.db)
    }

    /// False if the lifecycle refuses.
    pub(super) fn advance(&mut self, row: &mut Row, event: Event) -> bool {
        let Ok(status) = lifecycle::next(row.task.status, event) else { return false };
        if row.task.is_heartbeat() {
            row.task.status = status;
            return true;
        }
        self.counts.leave(&row.task);
        row.task.status = status;
        self.counts.enter(&row.task);
        true
    }

    /// Returns whether the task was still queued. The caller stores the row.
    pub fn start(&mut self, row: &mut Row, at: Timestamp, pid: Option<u32>) -> Result<bool> {
        if !self.advance(row, Event::Started) {
            return Ok(false);
        }
        let task = &mut row.task;
        let at = at.max(task.facts.attempts.last().map_or(task.created_at, |earlier| earlier.ended_at));
        (task.started_at, task.last_event_at, task.facts.pid) = (Some(at), at, pid);
        self.notify_change(row, "started", None)?;
        self.announce(row, None);
        Ok(true)
    }

    /// Gives the task its final status, and ends or frees the tasks that waited for it.
    pub fn finish(&mut self, row: &mut Row, end: End) -> Result<()> {
        if self.finish_alone(row, end)? {
            self.settle_dependants(row.id(), row.task.status)?;
        }
        Ok(())
    }

    /// Returns whether the status changed.
    pub fn finish_alone(&mut self, row: &mut Row, end: End) -> Result<bool> {
        if !self.advance(row, Event::Ended(end.status)) {
            return Ok(false);
        }
        self.release(row.id());
        if row.stage == Some(Stage::Blocked) {
            self.forget_dependencies(row.id())?;
        }
        (row.stage, row.due_at) = (None, None);
        let task = &mut row.task;
        let at = end.at.max(task.started_at.unwrap_or(task.created_at));
        (task.ended_at, task.last_event_at, task.facts.ending) = (Some(at), at, end.ending);
        // What was dismissed while it ran says nothing of how it ended.
        task.dismissed_at = None;
        // From now and not from the end, or a result that arrives after a long outage could be pruned unseen.
        task.cleanup_after = Some(at.max(self.now - self.config.tasks.lost_grace) + self.config.tasks.retention);
        task.facts.agent.permission.take_if(|asked| asked.allowed.is_none());
        match row.get_owner() {
            Owner::Heartbeat => return self.end_heartbeat(row).map(|()| true),
            Owner::CronRun { .. } => self.on_cron_run_ended(row)?,
            Owner::FlowStep { .. } => self.notify_end(row)?,
            Owner::Caller | Owner::ManagedFlow { .. } => {
                self.record_unawaited_failure(row)?;
                self.notify_end(row)?;
            }
        }
        self.announce(row, None);
        row.update(&self.db)?;
        if row.get_work() == Work::AgentTurn {
            self.after_turn(row)?;
        }
        self.agenda.note_end(row);
        Ok(true)
    }

    /// Keeps a result that came too late to count beside the record.
    pub fn keep_late_result(&mut self, row: &mut Row, end: End) -> Result<()> {
        row.task.facts.late_result = Some(Box::new(attempt_of(row, end)));
        self.amend(row)
    }
}

pub(super) fn attempt_of(row: &Row, end: End) -> Attempt {
    let task = &row.task;
    Attempt {
        attempt: task.attempt,
        status: end.status,
        worker_id: task.worker_id.clone(),
        started_at: task.started_at,
        ended_at: end.at.max(task.started_at.unwrap_or(task.created_at)),
        ending: end.ending,
        late_result: None,
    }
}
