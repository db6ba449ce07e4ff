//! Which changes make a notice, and where each one starts out.

use super::wording;
use crate::core::Core;
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::tails;
use drover_bus::event::Wake;
use drover_bus::launch::Pool;
use drover_bus::session::{Notice, Route, canonical, is_group};
use drover_bus::task::{DeliveryStatus, NotifyPolicy, Status, Task};
use drover_bus::{NoticeId, PROTOCOL, Span, TaskId, Timestamp, to_json};
use rusqlite::{Connection, params};
use std::path::{Path, PathBuf};

/// How long a notice is held back for a poll that is about to return the same result.
const POLL_ALLOWANCE: Span = Span::seconds(5);

drover_bus::words! {
    Kind as "notice kind" {
        End = "end",
        Change = "change",
        /// Result files that the requester did not pass on.
        Files = "files",
        /// Not about a task.
        Event = "event",
        /// For a person, and so never given to a heartbeat turn: a request for approval, or such a turn's reply.
        Personal = "personal",
    }
}

impl Kind {
    /// The `kind` that webhooks and commands receive.
    pub fn get_public_name(self) -> &'static str {
        match self {
            Self::End => "result",
            Self::Change => "update",
            Self::Files => "files",
            Self::Event => "event",
            Self::Personal => "message",
        }
    }
}

/// A row of `notices`.
pub struct Entry {
    pub notice: Notice,
    pub session: String,
    pub kind: Kind,
    /// Where a direct send goes.
    pub route: Option<Route>,
    pub failures: u32,
    /// Of the task, when the notice was created.
    pub task_status: Option<Status>,
}

impl Entry {
    /// `condition` follows WHERE.
    pub fn select(db: &Connection, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Self>> {
        let columns = "id, task_id, text, files, created_at, session_key, kind, route, failures, task_status";
        db.all(&format!("SELECT {columns} FROM notices WHERE {condition}"), params, |row| {
            let notice = Notice {
                notice_id: NoticeId(row.get(0)?),
                task_id: row.get::<_, Option<i64>>(1)?.map(TaskId),
                text: row.get(2)?,
                files: row.json(3)?,
                created_at: Timestamp(row.get(4)?),
            };
            Ok(Self {
                notice,
                session: row.get(5)?,
                kind: row.parsed(6)?,
                route: row.json(7)?,
                failures: row.get(8)?,
                task_status: row.maybe_parsed(9)?,
            })
        })
    }

    pub fn new(session: &str, kind: Kind, text: String, route: Option<Route>) -> Self {
        let notice =
            Notice { notice_id: NoticeId(0), task_id: None, text, files: Vec::new(), created_at: Timestamp(0) };
        Self { notice, session: canonical(session).to_owned(), kind, route, failures: 0, task_status: None }
    }

    /// Goes to the task's origin if it has one and is not a group's, and to the requester's inbox otherwise.
    pub fn about(task: &Task, kind: Kind, text: String) -> Self {
        let is_direct = task.notify_policy != NotifyPolicy::Silent && !is_group(&task.requester_session_key);
        let route = task.about.requester_origin.clone().filter(|_| is_direct);
        let mut entry = Self::new(&task.requester_session_key, kind, text, route);
        entry.set_task(task);
        entry
    }

    pub fn set_task(&mut self, task: &Task) {
        (self.notice.task_id, self.task_status) = (Some(task.task_id), Some(task.status));
    }

    pub fn id(&self) -> i64 {
        self.notice.notice_id.0
    }

    /// A poll gives its caller no files, and tells a queued task's channel nothing.
    fn yields_to_poll(&self, pool: Pool) -> bool {
        self.notice.files.is_empty() && (pool == Pool::Exec || self.route.is_none())
    }

    pub fn first_status(&self) -> DeliveryStatus {
        if self.route.is_some() { DeliveryStatus::Pending } else { DeliveryStatus::SessionQueued }
    }
}

/// A result file's one spelling, which a requester in another directory can open.
pub fn located(task: &Task, file: &str) -> String {
    let path = Path::new(task.about.workdir.as_deref().unwrap_or_default()).join(file);
    path.components().collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Sets an active task's delivery status to what its policy promises.
pub fn expect_delivery(task: &mut Task) {
    let is_heard = task.notify_policy != NotifyPolicy::Silent || task.about.wake;
    task.delivery_status = if is_heard { DeliveryStatus::Pending } else { DeliveryStatus::NotApplicable };
}

impl Core {
    pub fn notify_change(&mut self, row: &Row, what: &str, detail: Option<&str>) -> Result<()> {
        if row.task.notify_policy != NotifyPolicy::StateChanges {
            return Ok(());
        }
        self.post(&mut Entry::about(&row.task, Kind::Change, wording::change(&row.task, what, detail)), None)
    }

    /// Nobody would learn of it otherwise, so only `silent` keeps this back.
    pub fn notify_approval(&mut self, row: &Row) -> Result<()> {
        if row.task.notify_policy == NotifyPolicy::Silent {
            return Ok(());
        }
        let detail = format!("Answer with `drover approvals allow {0}` or `deny {0}`.", row.id());
        self.post(
            &mut Entry::about(&row.task, Kind::Personal, wording::change(&row.task, "needs approval", Some(&detail))),
            None,
        )
    }

    /// Sets the row's delivery status. The caller stores it.
    pub fn notify_end(&mut self, row: &mut Row) -> Result<()> {
        let in_background = row.pool != Pool::Exec || self.end_process(row.id())?;
        let task = &mut row.task;
        let text = match row.pool {
            _ if task.delivery_status == DeliveryStatus::NotApplicable || !in_background => None,
            Pool::Exec => self.exec_notice(task)?,
            _ if task.about.agent_run.is_some() => self.agent_notice(task)?,
            Pool::Queue | Pool::Cron => Some(wording::end(task)),
        };
        let Some(text) = text else {
            task.delivery_status = DeliveryStatus::NotApplicable;
            return Ok(());
        };
        let mut entry = Entry::about(task, Kind::End, text);
        for file in task.facts.result_files.iter().map(|file| located(task, file)) {
            if !entry.notice.files.contains(&file) {
                entry.notice.files.push(file);
            }
        }
        if task.about.wake && entry.route.is_some() {
            // The channel gets the files directly, so the requester has none to pass on.
            let mut wake = Entry::about(task, Kind::Change, entry.notice.text.clone());
            wake.route = None;
            self.post(&mut wake, None)?;
        }
        if self.polled.remove(&task.task_id).is_some_and(|until| until > self.now) && entry.yields_to_poll(row.pool) {
            self.store_notice(&mut entry, None, Some(self.now + POLL_ALLOWANCE))
        } else {
            task.delivery_status = entry.first_status();
            self.post(&mut entry, None)
        }
    }

    fn agent_notice(&self, task: &mut Task) -> Result<Option<String>> {
        // A parent that is still at work may be waiting for this very notice.
        let has_reader = !self.active_turns(&task.requester_session_key)?.is_empty();
        task.facts.agent.delivered_with_run = !has_reader && self.awaiting_run(task)?.is_some();
        let answer = crate::agent::answer_of(&self.db, task.task_id)?.filter(|_| task.status == Status::Succeeded);
        let is_silent =
            answer.as_deref().is_some_and(drover_bus::agent::is_silent) && task.facts.agent.denied.is_empty();
        Ok((!is_silent && !task.facts.agent.delivered_with_run).then(|| wording::agent_end(task, answer.as_deref())))
    }

    fn exec_notice(&self, task: &Task) -> Result<Option<String>> {
        let is_quiet = task.facts.ending.output_bytes == 0 && !task.about.wake;
        let is_expected = match task.status {
            Status::Succeeded => !self.config.exec.notify_on_exit_empty_success,
            status => status == Status::Cancelled,
        };
        if is_quiet && is_expected {
            return Ok(None);
        }
        let tail = tails::load(&self.db, task.task_id, task.attempt)?.unwrap_or_default();
        Ok(Some(wording::exec_end(task, &tail.data.0)))
    }

    /// Stores a new notice, and sets it on its way.
    pub fn post(&mut self, entry: &mut Entry, request_id: Option<&str>) -> Result<()> {
        if entry.kind == Kind::Personal && entry.route.is_none() {
            entry.route = self.heartbeat_route(&entry.session)?;
        }
        self.store_notice(entry, request_id, None)?;
        self.set_off(entry)
    }

    /// It is held until `held_until`, or else until it is set off.
    pub fn store_notice(
        &mut self,
        entry: &mut Entry,
        request_id: Option<&str>,
        held_until: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "INSERT INTO notices (task_id, session_key, kind, state, route, due_at, request_id, created_at, files, text,
            task_status) VALUES (?, ?, ?, 'held', ?, ?, ?, ?, ?, ?, ?)";
        let notice = &mut entry.notice;
        let values = params![
            notice.task_id.map(|id| id.0),
            entry.session,
            entry.kind.as_str(),
            entry.route.as_ref().map(to_json),
            held_until.map(|until| until.0),
            request_id,
            self.now.0,
            to_json(&notice.files),
            notice.text,
            entry.task_status.map(Status::as_str),
        ];
        self.db.run(sql, values)?;
        (notice.notice_id, notice.created_at) = (NoticeId(self.db.last_insert_rowid()), self.now);
        self.wake_at(held_until);
        Ok(())
    }

    pub fn set_off(&mut self, entry: &Entry) -> Result<()> {
        let Some(route) = &entry.route else {
            let files_due = (!entry.notice.files.is_empty()).then(|| self.now + self.config.delivery.files_grace);
            return self.put_in_inbox(entry, files_due);
        };
        self.db.run(
            "UPDATE notices SET state = 'sending', due_at = ?, failures = 0 WHERE id = ?",
            [self.now.0, entry.id()],
        )?;
        self.effects.push(Effect::Send(Box::new(route.clone())));
        Ok(())
    }

    pub fn put_in_inbox(&mut self, entry: &Entry, files_due: Option<Timestamp>) -> Result<()> {
        let sql = "UPDATE notices SET state = 'inbox', due_at = ? WHERE id = ?";
        self.db.run(sql, (files_due.map(|due| due.0), entry.id()))?;
        self.wake_at(files_due);
        self.touch_session(&entry.session, None)?;
        let wake = Wake { v: PROTOCOL, session_key: entry.session.clone(), notice: entry.notice.clone() };
        self.effects.push(Effect::Wake(Box::new(wake)));
        Ok(())
    }

    /// Delivery never changes a task's result, only this. Notices of mere changes leave it alone.
    pub fn record_delivery(&mut self, entry: &Entry, status: DeliveryStatus, error: Option<String>) -> Result<()> {
        let task = entry.notice.task_id.filter(|_| matches!(entry.kind, Kind::End | Kind::Files));
        // Files are sent on only when the final notice is in an inbox, and that is what the status tells of.
        let status = if (entry.kind, status) == (Kind::Files, DeliveryStatus::Delivered) {
            DeliveryStatus::SessionQueued
        } else {
            status
        };
        let Some(mut row) = task.map(|id| Row::find(&self.db, id)).transpose()?.flatten() else { return Ok(()) };
        (row.task.delivery_status, row.task.facts.delivery_error) = (status, error);
        if status == DeliveryStatus::Failed {
            row.task.dismissed_at = None;
        }
        self.amend(&mut row)
    }

    /// A poll or an exec has returned the task's result, so its notice would say nothing new.
    pub fn consume_notice(&mut self, task: TaskId) -> Result<()> {
        let Some(Row { pool, .. }) = Row::find(&self.db, task)? else { return Ok(()) };
        let entries = Entry::select(&self.db, "task_id = ? AND kind = 'end'", [task.0])?;
        for entry in entries.into_iter().filter(|entry| entry.yields_to_poll(pool)) {
            self.db.run("DELETE FROM notices WHERE id = ?", [entry.id()])?;
            self.record_delivery(&entry, DeliveryStatus::Delivered, None)?;
        }
        Ok(())
    }

    pub fn on_notices_due(&mut self) -> Result<()> {
        const TIMED: &str = "state != 'sending' AND due_at IS NOT NULL";
        for entry in Entry::select(&self.db, &format!("{TIMED} AND due_at <= ? AND state = 'held'"), [self.now.0])? {
            self.set_off(&entry)?;
            self.record_delivery(&entry, entry.first_status(), None)?;
        }
        for entry in Entry::select(&self.db, &format!("{TIMED} AND due_at <= ? AND state = 'inbox'"), [self.now.0])? {
            self.forward_files(&entry, &[])?;
        }
        let next = self.db.value(&format!("SELECT min(due_at) FROM notices WHERE {TIMED}"), [])?;
        self.wake_at(next.map(Timestamp));
        Ok(())
    }
}
