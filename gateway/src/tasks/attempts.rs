//! Whether a task gets another attempt, and what that attempt runs with.

use super::lifecycle::Event;
use super::record::attempt_of;
use super::{End, stdin, surroundings};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use drover_bus::Span;
use drover_bus::retry::Pauses;
use drover_bus::task::Status;

const FIRST_RETRY_DELAY: Span = Span::seconds(1);
const MAX_RETRY_DELAY: Span = Span::minutes(5);

impl Core {
    /// Ends the current attempt: the task is queued again if the user asked for that, and is final otherwise.
    pub fn end_attempt(&mut self, row: &mut Row, mut end: End) -> Result<()> {
        let task = &row.task;
        if !task.about.allows_retry(task.attempt, end.status) || task.facts.cancel_requested_at.is_some() {
            return self.finish(row, end);
        }
        if let Some(reason) = self.find_retry_blocker(row)? {
            let error = end.ending.error.unwrap_or_else(|| end.status.to_string());
            end.ending.error = Some(format!("{error}; not retried, because {reason}"));
            return self.finish(row, end);
        }
        let first_delay = task.about.retry_delay_ms.unwrap_or(FIRST_RETRY_DELAY).duration();
        let delay = Span::from(Pauses::new(first_delay, MAX_RETRY_DELAY.duration()).after(task.attempt));
        self.begin_next_attempt(row, end, delay)
    }

    fn find_retry_blocker(&self, row: &Row) -> Result<Option<String>> {
        if row.is_cron_run() {
            return self.get_cron_stop_reason(row.id());
        }
        Ok(stdin::has_unrepeatable_input(&self.db, row.id())?.then(|| stdin::NOT_KEPT.to_owned()))
    }

    pub fn begin_next_attempt(&mut self, row: &mut Row, end: End, delay: Span) -> Result<()> {
        if !self.advance(row, Event::Retried) {
            return Ok(());
        }
        self.release(row.id());
        let pinned = self.pin_environment(row.surroundings, row, end.status)?;
        self.replace_surroundings(row, pinned)?;
        let detail = format!("Attempt {} {}.", row.task.attempt, end.status);
        let attempt = attempt_of(row, end);
        let task = &mut row.task;
        task.facts.attempts.push(attempt);
        task.attempt += 1;
        (task.started_at, task.facts.pid, task.facts.progress_summary) = (None, None, None);
        task.facts.agent.permission = None;
        self.enqueue(row, Some(self.now + delay));
        self.notify_change(row, "will be retried", Some(&detail))?;
        self.announce(row, None);
        row.update(&self.db)
    }

    /// The surroundings `id` for work that repeats `previous`, which ended as `status`: with the caller's environment
    /// if and only if `previous` had it. Their use is not yet counted.
    pub fn pin_environment(&self, id: Option<i64>, previous: &Row, status: Status) -> Result<Option<i64>> {
        let may_have_run = previous.task.started_at.is_some() || status == Status::Lost;
        let (Some(id), Some(worker_id), true) = (id, &previous.task.worker_id, may_have_run) else { return Ok(id) };
        let Some(home) = surroundings::home_of(&self.db, id)? else { return Ok(Some(id)) };
        if self.roster.get(worker_id).is_some_and(|worker| worker.home != home) {
            return surroundings::derive_without_caller_env(&self.db, id).map(Some);
        }
        surroundings::derive(&self.db, Some(id), |shared| {
            shared.pinned_to = Some(home);
            Ok(())
        })
    }

    pub fn replace_surroundings(&self, row: &mut Row, id: Option<i64>) -> Result<()> {
        if id == row.surroundings {
            return Ok(());
        }
        surroundings::count_uses(&self.db, id, 1)?;
        self.db.run("UPDATE tasks SET surroundings = ? WHERE id = ?", (id, row.id().0))?;
        surroundings::count_uses(&self.db, std::mem::replace(&mut row.surroundings, id), -1)
    }
}
