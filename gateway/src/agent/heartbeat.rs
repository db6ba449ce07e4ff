//! Heartbeat turns: a session's agent is given its inbox, on an interval and when something arrives.
//!
//! A turn runs as a task that is never announced or counted, and whose row goes when it ends.
//! Its notices are acknowledged only once it has succeeded.

use super::sessions::AgentSession;
use super::{Plan, answer_of};
use crate::core::Core;
use crate::delivery::{Entry, Kind, wording};
use crate::effects::Effect;
use crate::fault::{Fault, Result};
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::surroundings::{self, Interner};
use drover_bus::agent::{AgentRun, QUEUE, SessionMode, is_silent};
use drover_bus::api::{Caller, LastHeartbeat, Options};
use drover_bus::config::HeartbeatConfig;
use drover_bus::launch::Pool;
use drover_bus::retry::Pauses;
use drover_bus::session::{Route, in_full};
use drover_bus::task::{Runtime, Status};
use drover_bus::text::shorten;
use drover_bus::{Span, Timestamp, fresh_id, to_json};

pub const ALL_WELL: &str = "HEARTBEAT_OK";
/// Selects the ids of the turns that are active.
pub const HEARTBEAT_TURNS: &str = "SELECT task_id FROM heartbeats WHERE task_id IS NOT NULL";
/// Wakes that come this close together share a turn.
const MERGE: Span = Span(250);
const WHILE_BUSY: Span = Span::seconds(1);
const OUT_OF_HOURS: Span = Span::minutes(1);
const MOST_EVENT_BYTES: usize = 128 * 1024;
/// What is meant for a person stays in the inbox, and brings no turn.
const EVENTS: &str = "state = 'inbox' AND session_key = ? AND kind != 'personal' ORDER BY id LIMIT 100";

/// What is left to pass on of a reply.
fn alert_in(reply: &str, ack_max_chars: usize) -> Option<&str> {
    let reply = reply.trim();
    let rest = reply.strip_prefix(ALL_WELL).or_else(|| reply.strip_suffix(ALL_WELL)).map(str::trim);
    match rest {
        Some(rest) => Some(rest).filter(|rest| rest.chars().count() > ack_max_chars),
        None => Some(reply).filter(|reply| !reply.is_empty() && !is_silent(reply)),
    }
}

impl Core {
    /// Brings forward the turn of each session that this transaction woke, unless its turns are failing.
    pub fn on_wakes(&mut self) -> Result<()> {
        if self.config.heartbeats.is_empty() {
            return Ok(());
        }
        let (sql, mut woken) = (
            "UPDATE heartbeats SET due_at = min(coalesce(due_at, ?1), ?1) WHERE session_key = ?2 AND failures = 0
             AND EXISTS (SELECT 1 FROM notices WHERE id = ?3 AND kind != 'personal')",
            0,
        );
        for effect in &self.effects {
            if let Effect::Wake(wake) = effect {
                woken += self.db.run(sql, ((self.now + MERGE).0, &wake.session_key, wake.notice.notice_id.0))?;
            }
        }
        self.wake_at((woken > 0).then(|| self.now + MERGE));
        Ok(())
    }

    pub fn on_heartbeats_due(&mut self) -> Result<()> {
        for (session, settings) in &self.config.clone().heartbeats {
            let session = in_full(session);
            let sql = "SELECT due_at FROM heartbeats WHERE session_key = ?";
            let due = match self.db.first(sql, [session], |row| row.time(0))? {
                Some(due) => due,
                None if Entry::select(&self.db, EVENTS, [session])?.is_empty() => None,
                None => Some(self.now),
            };
            // The interval may have been set or shortened since.
            let mut due = due.into_iter().chain(settings.every.map(|every| self.now + every)).min();
            if due.is_some_and(|due| due <= self.now) {
                if settings.active_hours.as_ref().is_some_and(|hours| !hours.hold(self.now)) {
                    due = Some(self.now + OUT_OF_HOURS);
                } else if !self.active_turns(session)?.is_empty() || self.roster.available().next().is_none() {
                    due = Some(self.now + WHILE_BUSY);
                } else {
                    self.schedule_heartbeat(session, settings.every.map(|every| self.now + every))?;
                    self.begin_heartbeat(session, settings)?;
                    continue;
                }
            }
            self.schedule_heartbeat(session, due)?;
        }
        Ok(())
    }

    fn schedule_heartbeat(&mut self, session: &str, due: Option<Timestamp>) -> Result<()> {
        let sql = "INSERT INTO heartbeats (session_key, due_at) VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET due_at = ?2 WHERE due_at IS NOT ?2";
        self.wake_at(due);
        self.db.run(sql, (session, due.map(|due| due.0))).map(drop)
    }

    fn begin_heartbeat(&mut self, session: &str, settings: &HeartbeatConfig) -> Result<()> {
        let (mut message, mut given) = (String::new(), Vec::new());
        for entry in Entry::select(&self.db, EVENTS, [session])? {
            if message.len() > MOST_EVENT_BYTES {
                break;
            }
            let time = entry.notice.created_at.to_jiff().unwrap_or_default();
            let files: String = entry.notice.files.iter().map(|file| format!("\n  file: {file}")).collect();
            // Indented, so that no line of a task's output can pass for an event of its own.
            message += &format!("System: [{time:.0}] {}{files}\n", entry.notice.text.replace('\n', "\n  "));
            given.push(entry.id());
        }
        let open = AgentSession::find(&self.db, session)?;
        let agent = settings.agent.clone().or(open.as_ref().map(|open| open.agent.clone()));
        let workdir = settings.workdir.as_ref().map(|path| path.to_string_lossy().into_owned());
        let mut row =
            self.draft(Runtime::Cli, Pool::Exec, &Options { queue: Some(QUEUE.into()), ..Options::default() }, None)?;
        (row.task.task_id, row.task.run_id) = (self.next_task_id(), fresh_id());
        row.task.about.workdir = workdir.or(open.and_then(|open| open.workdir));
        let mut interner = Interner::new(Caller::default());
        row.surroundings =
            Some(interner.intern(&self.db, row.task.about.workdir.as_ref().map(Into::into), &Default::default())?);
        let sql = "UPDATE heartbeats SET task_id = ?, notices = ? WHERE session_key = ?";
        self.db.run(sql, (row.id().0, to_json(&given), session))?;
        let plan = Plan {
            agent: agent.or_else(|| self.agent_for(session)),
            message: format!("{message}\n{}", settings.prompt).trim_start().to_owned(),
            session_key: session.to_owned(),
            run: AgentRun { mode: SessionMode::Session, depth: 0, heartbeat_of: Some(session.to_owned()) },
            timeout: Some(settings.timeout),
            elevated: false,
            after: Vec::new(),
            predecessors: Vec::new(),
            delay: None,
        };
        self.admit_turn(&mut row, plan)?;
        interner.finish(&self.db)
    }

    /// Takes the place of a task's notice and of its stored end.
    pub fn end_heartbeat(&mut self, row: &Row) -> Result<()> {
        let (task, session) = (&row.task, super::session_of(&row.task).unwrap_or_default());
        let settings = self.config.heartbeat_of(session).cloned().unwrap_or_default();
        let sql = "SELECT notices, failures, due_at FROM heartbeats WHERE session_key = ?";
        let stored = self.db.first(sql, [session], |row| Ok((row.json(0)?, row.get(1)?, row.time(2)?)))?;
        let (given, mut failures, mut due): (Vec<i64>, u32, _) = stored.unwrap_or_default();
        let text = if task.status == Status::Succeeded {
            for id in &given {
                if let Some(entry) = Entry::select(&self.db, "id = ? AND state = 'inbox'", [id])?.pop() {
                    self.take_from_inbox(&entry, &[])?;
                }
            }
            if !Entry::select(&self.db, EVENTS, [session])?.is_empty() && !given.is_empty() {
                due = Some(self.now + MERGE);
            }
            failures = 0;
            let reply = answer_of(&self.db, row.id())?.unwrap_or_default();
            let alert = alert_in(&reply, settings.ack_max_chars).map(|alert| shorten(alert, wording::LONGEST_RESULT));
            alert
                .clone()
                .map(|alert| self.post(&mut Entry::new(session, Kind::Personal, alert, None), None))
                .transpose()?;
            alert
        } else {
            failures += 1;
            let pause = Pauses::new(Span::seconds(30).duration(), Span::minutes(60).duration()).after(failures);
            due = Some(self.now + Span::from(pause));
            let error = task.facts.ending.error.clone();
            tracing::warn!("a heartbeat turn of {session} {}: {}", task.status, error.as_deref().unwrap_or_default());
            error
        };
        let last = to_json(&LastHeartbeat { at: self.now, status: task.status, text });
        let sql = "UPDATE heartbeats SET task_id = NULL, notices = '[]', failures = ?, last = ? WHERE session_key = ?";
        self.db.run(sql, (failures, last, session))?;
        self.schedule_heartbeat(session, due)?;
        self.touch_session(session, None)?;

        if matches!(task.status, Status::Cancelled | Status::TimedOut) {
            self.stop_descendants(row.id())?;
        }
        self.db.run("UPDATE tasks SET parent_id = NULL WHERE parent_id = ?", [row.id().0])?;
        row.delete(&self.db)?;
        task.worker_id.iter().try_for_each(|worker| self.leave_log(worker, row.id()))?;
        self.effects.push(Effect::Stir(row.id()));
        surroundings::count_uses(&self.db, row.surroundings, -1)
    }

    /// Where the person behind a session with a heartbeat is reached, if not in its inbox.
    pub fn heartbeat_route(&self, session: &str) -> Result<Option<Route>> {
        let Some(HeartbeatConfig { channel, to, .. }) = self.config.heartbeat_of(session).cloned() else {
            return Ok(None);
        };
        match self.origin_of(session, &Options { channel, to, ..Options::default() }) {
            Err(Fault::Refused(_)) => Ok(None),
            route => route,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::alert_in;

    #[test]
    fn the_token_counts_only_at_either_end_of_a_short_reply() {
        for quiet in ["HEARTBEAT_OK", " HEARTBEAT_OK\nall fine", "Checked. HEARTBEAT_OK\n", "NO_REPLY", ""] {
            assert_eq!(alert_in(quiet, 10), None);
        }
        assert_eq!(alert_in("HEARTBEAT_OK but the disk is full", 10), Some("but the disk is full"));
        assert_eq!(alert_in("not HEARTBEAT_OK!", 10), Some("not HEARTBEAT_OK!"));
    }
}
