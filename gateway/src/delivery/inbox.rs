//! A session's durable inbox. Reading takes nothing out; acknowledging does.

use super::notices::{Entry, Kind, located};
use super::wording;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::tasks::lookup::resolve_session_key;
use drover_bus::Error;
use drover_bus::api::{Acknowledge, Acknowledged, Inbox, ReadInbox, WakeSession};
use drover_bus::session::{Notice, canonical, check_key};

const PAGE: usize = 500;
const LONGEST_TEXT: usize = 64 * 1024;

impl Core {
    /// Sends the result files that the requester did not deliver to the task's origin, once.
    pub(super) fn forward_files(&mut self, entry: &Entry, delivered: &[String]) -> Result<()> {
        let sql = "UPDATE notices SET due_at = NULL WHERE id = ? AND due_at IS NOT NULL";
        let Some(task) = entry.notice.task_id.filter(|_| !entry.notice.files.is_empty()) else { return Ok(()) };
        if self.db.run(sql, [entry.id()])? == 0 {
            return Ok(());
        }
        let task = Row::load(&self.db, task)?.task;
        let mut files = Entry::about(&task, Kind::Files, wording::change(&task, "files", None));
        let delivered: Vec<_> = delivered.iter().map(|file| located(&task, file)).collect();
        files.notice.files = entry.notice.files.iter().filter(|file| !delivered.contains(file)).cloned().collect();
        files.route = task.about.requester_origin;
        if files.route.is_none() || files.notice.files.is_empty() {
            return Ok(());
        }
        self.post(&mut files, None)
    }

    /// A misspelt path would have its file sent a second time.
    fn check_delivered(&self, entries: &[Entry], delivered: &[String]) -> Result<()> {
        let mut unknown: Vec<_> = delivered.iter().collect();
        for notice in entries.iter().map(|entry| &entry.notice).filter(|notice| !notice.files.is_empty()) {
            let Some(id) = notice.task_id else { continue };
            let task = Row::load(&self.db, id)?.task;
            unknown.retain(|file| !notice.files.contains(&located(&task, file)));
        }
        let Some(file) = unknown.first() else { return Ok(()) };
        Err(Error::invalid(format!("these notices name no result file {file:?}; `drover session inbox` lists theirs"))
            .into())
    }

    fn acknowledge(&mut self, request: Acknowledge) -> Result<Acknowledged> {
        let session = canonical(resolve_session_key(&self.db, &request.session)?);
        let mut entries = Vec::new();
        let issued = self.db.value("SELECT seq FROM sqlite_sequence WHERE name = 'notices'", [])?.unwrap_or(0);
        for &id in &request.notice_ids {
            let entry = Entry::select(&self.db, "id = ? AND state = 'inbox'", [id.0])?.pop();
            // One that is gone may have been acknowledged by an earlier copy of this request.
            if id.0 > issued || entry.as_ref().is_some_and(|entry| entry.session != session) {
                return Err(Error::not_found(format!("the inbox of {session:?} has no notice {id}")).into());
            }
            entries.extend(entry);
        }
        if entries.len() == request.notice_ids.len() {
            self.check_delivered(&entries, &request.delivered)?;
        }
        let acknowledged = entries.iter().map(|entry| self.take_from_inbox(entry, &request.delivered));
        Ok(Acknowledged { acknowledged: acknowledged.sum::<Result<_>>()? })
    }

    /// Acknowledges one notice. Gives 1, or 0 if it was gone.
    pub fn take_from_inbox(&mut self, entry: &Entry, delivered: &[String]) -> Result<usize> {
        self.forward_files(entry, delivered)?;
        self.db.run("DELETE FROM notices WHERE id = ?", [entry.id()])
    }

    pub fn wake_session(&mut self, request: WakeSession) -> Result<Notice> {
        check_key(&request.session)?;
        if request.text.trim().is_empty() || request.text.len() > LONGEST_TEXT {
            return Err(Error::invalid("the text of a wake must be between 1 byte and 64 KiB long").into());
        }
        let session = resolve_session_key(&self.db, &request.session)?;
        let same = (&request.request_id, canonical(session));
        if let Some(earlier) = Entry::select(&self.db, "request_id = ? AND session_key = ?", same)?.pop() {
            return Ok(earlier.notice);
        }
        let mut entry = Entry::new(session, Kind::Event, request.text, None);
        self.post(&mut entry, request.request_id.as_deref())?;
        Ok(entry.notice)
    }
}

impl Serve for ReadInbox {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Inbox> {
        check_key(&self.session)?;
        call.check_session(&self.session)?;
        let session = canonical(call.read(|db| resolve_session_key(db, &self.session))?);
        let mut watch = call.inbox_watchers.watch(session.to_owned());
        let condition = format!("state = 'inbox' AND session_key = ? AND id > ? ORDER BY id LIMIT {}", PAGE + 1);
        loop {
            let entries = call.read(|db| Entry::select(db, &condition, (session, self.after.unwrap_or_default().0)))?;
            if !entries.is_empty() || !watch.changed_before(call.deadline).await {
                let more = entries.len() > PAGE;
                return Ok(Inbox { notices: entries.into_iter().take(PAGE).map(|entry| entry.notice).collect(), more });
            }
        }
    }
}

impl Serve for Acknowledge {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Acknowledged> {
        check_key(&self.session)?;
        call.check_session(&self.session)?;
        call.writer.call(|core| core.acknowledge(self)).await
    }
}

impl Serve for WakeSession {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Notice> {
        if call.turn().is_ok() {
            call.check_session(&self.session)?;
        }
        call.writer.call(|core| core.wake_session(self)).await
    }
}
