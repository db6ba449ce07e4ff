//! An agent's session: one turn at a time, what it remembers between turns, and when it is closed.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::delivery::Entry;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::End;
use crate::tasks::surroundings::Interner;
use drover_bus::agent::{SessionMode, Verdict};
use drover_bus::api::{Done, MarkResumable, Memory, Options, Recall};
use drover_bus::session::{canonical, check_name};
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::text::{last_chars, shorten};
use drover_bus::{Error, OsText, TaskId, Timestamp, WorkerId};
use rusqlite::{Connection, params};

const RECAP_CHARS: usize = 32_000;
const CLOSED_AT_ONCE: usize = 1000;

/// `?1` is a session. Its rows are that session and all that were spawned below it.
const FAMILY: &str = "WITH RECURSIVE family (key) AS (
    VALUES (?1) UNION SELECT s.key FROM agent_sessions s JOIN family ON requester = family.key)";

pub struct AgentSession {
    pub key: String,
    pub agent: String,
    pub mode: SessionMode,
    pub runtime: Runtime,
    pub requester: String,
    pub workdir: Option<String>,
    pub worker_id: Option<WorkerId>,
    pub loadable: Option<String>,
    pub resumable: bool,
    pub recap: String,
}

impl AgentSession {
    pub fn find(db: &Connection, key: &str) -> Result<Option<Self>> {
        let sql = "SELECT agent, mode, runtime, requester, workdir, worker_id, loadable, resumable, recap
            FROM agent_sessions WHERE key = ?";
        db.first(sql, [key], |row| {
            Ok(Self {
                key: key.to_owned(),
                agent: row.get(0)?,
                mode: row.parsed(1)?,
                runtime: row.parsed(2)?,
                requester: row.get(3)?,
                workdir: row.get(4)?,
                worker_id: row.maybe_parsed(5)?,
                loadable: row.get(6)?,
                resumable: row.get(7)?,
                recap: row.get(8)?,
            })
        })
    }

    pub fn of(db: &Connection, task: &Task) -> Result<Option<Self>> {
        Self::find(db, session_of(task).unwrap_or_default())
    }

    /// A conversation stays in its directory, wherever its next message is typed, unless that names another.
    pub fn workdir_for(&self, interner: &Interner, options: &Options) -> Result<Option<OsText>, Error> {
        match options.workdir.is_some() || options.scratch == Some(true) {
            true => interner.workdir(options, None),
            false => Ok(self.workdir.as_ref().map(Into::into)),
        }
    }
}

/// The session that an agent run speaks in. `None` for any other task.
pub fn session_of(task: &Task) -> Option<&str> {
    task.about.agent_run.as_ref()?.heartbeat_of.as_deref().or(task.child_session_key.as_deref())
}

/// The active tasks of a session and of all that were spawned below it.
pub fn active_below(db: &Connection, key: &str) -> Result<Vec<TaskId>> {
    let sql = format!(
        "{FAMILY} SELECT id FROM family CROSS JOIN tasks ON session_key = key WHERE session_key != '' AND ended_at IS NULL
         UNION SELECT id FROM family CROSS JOIN tasks ON child_session_key = key WHERE ended_at IS NULL
         UNION SELECT task_id FROM family CROSS JOIN heartbeats ON session_key = key WHERE task_id IS NOT NULL"
    );
    db.task_ids(&sql, [key])
}

impl Core {
    /// `None` if the session is to be begun. `lineage` is the calling task's.
    pub(super) fn session_to_continue(
        &self,
        key: &str,
        mode: SessionMode,
        lineage: &[Task],
    ) -> Result<Option<AgentSession>> {
        let own = lineage.iter().find_map(session_of);
        if lineage.iter().any(|task| session_of(task) == Some(key)) {
            return Err(
                Error::conflict(format!("this runs inside session {key}, which takes one turn at a time")).into()
            );
        }
        match AgentSession::find(&self.db, key)? {
            Some(open) if own.is_some_and(|own| own != open.requester) => {
                Err(Error::forbidden("an agent may send messages only to sessions that it spawned").into())
            }
            Some(open) if open.mode == SessionMode::Session => Ok(Some(open)),
            Some(_) => Err(Error::conflict(format!("session {key} is for one run; spawn with --mode session")).into()),
            None if mode == SessionMode::Session && own.is_none() => Ok(None),
            None => {
                Err(Error::not_found(format!("no agent session {key:?} is open; see `drover session list`")).into())
            }
        }
    }

    pub fn active_turns(&self, key: &str) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE child_session_key = ?1 AND ended_at IS NULL AND about ->> 'agentRun' IS NOT NULL
            UNION SELECT task_id FROM heartbeats WHERE session_key = ?1 AND task_id IS NOT NULL";
        self.db.task_ids(sql, [key])
    }

    /// Puts a new turn in line behind its session's others. One that `can_run` opens the session.
    pub fn place_turn(
        &mut self,
        row: &mut Row,
        agent: &str,
        after: &[String],
        mut predecessors: Vec<TaskId>,
        not_before: Option<Timestamp>,
        can_run: bool,
    ) -> Result<Option<End>> {
        let (task, key) = (&row.task, session_of(&row.task).unwrap_or_default());
        predecessors.extend(self.active_turns(key)?.into_iter().filter(|id| *id != task.task_id));
        if let Some(run) = task.about.agent_run.as_ref().filter(|_| can_run) {
            // Another agent cannot load this one's session.
            let sql = "INSERT INTO agent_sessions (key, agent, mode, runtime, requester, workdir, used_at)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                ON CONFLICT DO UPDATE SET loadable = iif(agent = ?2, loadable, NULL), agent = ?2, workdir = ?6, used_at = ?7";
            let runtime = if task.runtime == Runtime::Acp { Runtime::Acp } else { Runtime::Subagent };
            let requester = Some(task.requester_session_key.as_str()).filter(|requester| *requester != key);
            let (mode, workdir) = (run.mode.as_str(), &task.about.workdir);
            self.db.run(
                sql,
                params![key, agent, mode, runtime.as_str(), requester.unwrap_or_default(), workdir, self.now.0],
            )?;
            self.touch_session(key, None)?;
        }
        self.set_initial_state(row, after, predecessors, not_before)
    }

    pub(super) fn remember_turn(&self, task: &Task, verdict: &Verdict) -> Result<()> {
        let Some(session) = AgentSession::of(&self.db, task)? else { return Ok(()) };
        let mut recap = session.recap;
        let is_idle_beat = task.is_heartbeat() && verdict.answer.trim() == super::heartbeat::ALL_WELL;
        if session.mode == SessionMode::Session && verdict.status == Status::Succeeded && !is_idle_beat {
            let sql = "SELECT launch ->> '$.turn.message' FROM tasks WHERE id = ?";
            let message: String = self.db.value(sql, [task.task_id.0])?.unwrap_or_default();
            let [message, answer] = [&message, &verdict.answer].map(|text| shorten(text, RECAP_CHARS / 4));
            recap = last_chars(&format!("{recap}User: {message}\n\nYou: {answer}\n\n"), RECAP_CHARS).to_owned();
        }
        let sql = "UPDATE agent_sessions SET loadable = coalesce(?, loadable), worker_id = ?, recap = ? WHERE key = ?";
        self.db
            .run(sql, (&verdict.loadable, task.worker_id.as_ref().map(WorkerId::as_str), recap, session.key))
            .map(drop)
    }

    /// A stopped session's flows are cancelled and its conversation is forgotten, as are those below it.
    pub fn close_family(&mut self, key: &str) -> Result<()> {
        let family: Vec<String> = self.db.all(&format!("{FAMILY} SELECT key FROM family"), [key], |row| row.get(0))?;
        family.iter().try_for_each(|session| self.cancel_flows_of(session))?;
        let sql = format!("{FAMILY} DELETE FROM agent_sessions WHERE key IN family AND mode = 'session'");
        self.db.run(&sql, [key]).map(drop)
    }

    /// Closes one-shot sessions that have no work left, and stale persistent ones that nothing is bound to.
    pub fn close_agent_sessions(&mut self) -> Result<()> {
        let settings = &self.config;
        let (settled, stale) = (self.now - settings.tasks.sweep_interval, self.now - settings.subagents.session_ttl);
        let sql = format!(
            "SELECT key, requester, mode FROM agent_sessions
             WHERE (mode = 'run' AND used_at <= ?) OR (mode = 'session' AND used_at <= ?) LIMIT {CLOSED_AT_ONCE}"
        );
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, row.parsed(2)?));
        let unused: Vec<(String, String, SessionMode)> = self.db.all(&sql, [settled.0, stale.0], read)?;
        for (key, requester, mode) in unused {
            if !active_below(&self.db, &key)?.is_empty() || (mode == SessionMode::Session && self.is_bound(&key)?) {
                self.db.run("UPDATE agent_sessions SET used_at = ? WHERE key = ?", (self.now.0, &key))?;
                continue;
            }
            self.db.run("DELETE FROM agent_sessions WHERE key = ?", [&key])?;
            self.db.run("UPDATE agent_sessions SET requester = ? WHERE requester = ?", [&requester, &key])?;
            if mode == SessionMode::Run || !requester.is_empty() {
                self.hand_up_inbox(&key, canonical(&requester))?;
            }
        }
        Ok(())
    }

    /// Nobody will read a closed session's inbox again, so its notices and its jobs pass to its requester.
    fn hand_up_inbox(&mut self, closed: &str, requester: &str) -> Result<()> {
        for mut entry in Entry::select(&self.db, "state = 'inbox' AND session_key = ? ORDER BY id", [closed])? {
            entry.session = requester.to_owned();
            self.db.run("UPDATE notices SET session_key = ? WHERE id = ?", (requester, entry.id()))?;
            self.put_in_inbox(&entry, None)?;
        }
        let sql = "UPDATE cron_jobs SET spec = json_set(spec, '$.sessionKey', ?2,
                '$.sessionTarget', iif(spec ->> 'sessionTarget' = 'isolated', 'isolated', 'main'))
            WHERE spec ->> 'sessionKey' = ?1";
        self.db.run(sql, [closed, requester])?;
        self.db.run("DELETE FROM sessions WHERE key = ?", [closed]).map(drop)
    }

    /// To a heartbeat, a chat or a cron job.
    fn is_bound(&self, key: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE key = ?1 AND last_route IS NOT NULL)
            OR EXISTS (SELECT 1 FROM cron_jobs WHERE spec ->> 'sessionTarget' = 'session:' || ?1
                OR (spec ->> 'sessionTarget' = 'main' AND coalesce(spec ->> 'sessionKey', ?2) = ?1))";
        Ok(self.config.heartbeat_of(key).is_some()
            || self.db.value(sql, [key, drover_bus::session::MAIN])? == Some(true))
    }
}

impl Serve for Recall {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Memory> {
        let task = call.turn()?;
        let Some(session) = call.read(|db| AgentSession::of(db, &task))? else { return Ok(Memory::default()) };
        let was_cut_off = task.facts.attempts.last().is_some_and(|last| last.status == Status::Lost);
        let resuming = was_cut_off && session.resumable;
        let loadable = session.loadable.filter(|_| resuming || session.mode == SessionMode::Session);
        Ok(Memory { loadable, recap: session.recap, resuming })
    }
}

impl Serve for MarkResumable {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Done> {
        check_name("agent's session id", &self.loadable, 4096)?;
        let key = session_of(&call.turn()?).map(str::to_owned);
        let sql = "UPDATE agent_sessions SET loadable = ?, resumable = 1 WHERE key = ?";
        call.writer.call(move |core| core.db.run(sql, (self.loadable, key)).map(|_| Done {})).await
    }
}
