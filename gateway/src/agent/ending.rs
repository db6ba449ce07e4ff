//! The end of a turn: its answer, its resumption if it was cut off, and what must stop with it.

use super::permission::pending_permission;
use super::sessions::AgentSession;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::tasks::{End, surroundings};
use drover_bus::agent::{LONGEST_ANSWER, SessionMode, Verdict};
use drover_bus::api::{Answer, Consume, Done, GetAnswer};
use drover_bus::launch::Pool;
use drover_bus::task::{Ending, Status, Task};
use drover_bus::text::{short_line, shorten};
use drover_bus::{Error, Span, TaskId};
use rusqlite::Connection;

const MOST_RESUMES: u32 = 2;

/// The whole answer of an agent run that succeeded.
pub fn answer_of(db: &Connection, task: TaskId) -> Result<Option<String>> {
    db.value("SELECT text FROM answers WHERE task_id = ?", [task.0])
}

/// All that the task started, and all that those did, oldest first.
pub fn descendants(db: &Connection, task: TaskId) -> Result<Vec<Row>> {
    let sql = "WITH RECURSIVE family (id) AS (
            SELECT id FROM tasks WHERE parent_id = ? UNION SELECT tasks.id FROM tasks JOIN family ON parent_id = family.id)
        SELECT id FROM family ORDER BY id";
    db.task_ids(sql, [task.0])?.into_iter().map(|id| Row::load(db, id)).collect()
}

impl Core {
    /// `status` is the keeper's, which a cancel or a timeout may have made another than the verdict's.
    pub fn take_verdict(&mut self, row: &mut Row, status: Status, verdict: Verdict, ending: &mut Ending) -> Result<()> {
        self.remember_turn(&row.task, &verdict)?;
        let facts = &mut row.task.facts;
        (facts.agent.stop_reason, facts.agent.usage) = (verdict.stop_reason, verdict.usage);
        facts.agent.denied.extend(verdict.denied);
        facts.progress_summary = verdict.progress.or(facts.progress_summary.take());
        if status == Status::Succeeded {
            let summary = short_line(&verdict.answer, 1000);
            ending.terminal_summary = Some(summary).filter(|summary| !summary.is_empty());
            let answer = shorten(&verdict.answer, LONGEST_ANSWER);
            self.db.run("INSERT OR REPLACE INTO answers VALUES (?, ?)", (row.id().0, answer))?;
        }
        Ok(())
    }

    /// For a run whose worker says that it was cut off. Mere silence never comes here, since the run may be going on.
    pub fn resume_or_end(&mut self, row: &mut Row, mut end: End) -> Result<()> {
        let task = &row.task;
        let is_wanted = task.facts.cancel_requested_at.is_none() && !task.is_heartbeat();
        let Some(session) = AgentSession::of(&self.db, task)?.filter(|session| session.resumable && is_wanted) else {
            return self.end_attempt(row, end);
        };
        if task.facts.agent.resumes >= MOST_RESUMES {
            self.db.run("UPDATE agent_sessions SET resumable = 0, loadable = NULL WHERE key = ?", [&session.key])?;
            let why = end.ending.error.unwrap_or_default();
            end.ending.error = Some(format!("given up after {MOST_RESUMES} tries to resume it: {why}"));
            return self.end_attempt(row, end);
        }
        // Only the host that ran it has the agent's files.
        let home = task.worker_id.as_ref().and_then(|id| self.roster.get(id)).map(|worker| &*worker.home);
        let pinned = surroundings::for_turn(&self.db, row.surroundings, &session.agent, home)?;
        self.replace_surroundings(row, pinned)?;
        row.task.facts.agent.resumes += 1;
        self.begin_next_attempt(row, end, Span::ZERO)
    }

    /// Runs once a turn's final status is stored.
    pub fn after_turn(&mut self, row: &Row) -> Result<()> {
        let (task, key) = (&row.task, super::session_of(&row.task));
        // One that never ran may have stood in line behind a turn that is running.
        let has_run = task.started_at.is_some() || task.attempt > 1;
        let sql = "UPDATE agent_sessions SET resumable = resumable AND NOT ?, used_at = ? WHERE key = ?";
        self.db.run(sql, (has_run, self.now.0, key))?;
        let is_over = task.about.agent_run.as_ref().is_some_and(|run| run.mode == SessionMode::Run);
        if matches!(task.status, Status::Cancelled | Status::TimedOut) {
            key.filter(|_| is_over).map(|key| self.close_family(key)).transpose()?;
            self.stop_descendants(row.id())?;
        } else if is_over {
            // Browsers, servers and the like, which nobody could reach any more.
            let sql = "SELECT id FROM tasks WHERE parent_id = ? AND stage IS NOT NULL AND pool = ?";
            for helper in self.db.task_ids(sql, (row.id().0, Pool::Exec.as_str()))? {
                self.cancel_because(helper, Some("the agent run that started it has ended"))?;
            }
        }
        self.deliver_for_awaiting_run(task)
    }

    pub fn stop_descendants(&mut self, task: TaskId) -> Result<()> {
        let active = descendants(&self.db, task)?.into_iter().rev().filter(|row| row.stage.is_some());
        let reason = format!("task {task}, which started it, was stopped");
        active.into_iter().try_for_each(|row| self.cancel_because(row.id(), Some(&reason)))
    }
}

impl Serve for GetAnswer {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Answer> {
        let id = call.own(&self.lookup)?;
        if call.from_task == Some(id) && self.hold_ms > Span::ZERO {
            return Err(Error::conflict(format!("task {id} cannot end while this waits for it from inside")).into());
        }
        let is_news = |task: &Task| {
            let is_new = |asked: &drover_bus::agent::Permission| Some(&asked.request_id) != self.known_request.as_ref();
            task.status.is_final() || pending_permission(task).is_some_and(is_new)
        };
        let task = call.explained(call.task_when(id, call.deadline, is_news).await?).await?;
        let answer = call.read(|db| answer_of(db, id))?.filter(|_| task.status == Status::Succeeded);
        Ok(Answer { task, answer })
    }
}

impl Serve for Consume {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Done> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.consume_notice(id).map(|()| Done {})).await
    }
}
