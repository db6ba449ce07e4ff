//! Sending notices to channels. Each target has a sender of its own, so a slow one delays no other.

use super::channel::{Attachment, Courier, Outgoing, SendFailure};
use super::notices::Entry;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::serve::Gateway;
use bytes::Bytes;
use drover_bus::api::Redeliver;
use drover_bus::config::ChannelConfig;
use drover_bus::fleet::FetchFile;
use drover_bus::retry::Pauses;
use drover_bus::session::Route;
use drover_bus::task::{DeliveryStatus, Task};
use drover_bus::{Error, ErrorCode, Span, TaskId, Timestamp, locked, to_json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

const LONGEST_PAUSE: Span = Span::minutes(5);
/// Being told to slow down is no failure, until a notice has waited this long.
const RATE_LIMIT_PATIENCE: Span = Span::minutes(60);
/// For all the files of one attempt.
const FETCH_TIME: Span = Span::seconds(60);
const MOST_FETCHED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Outbox {
    courier: Courier,
    /// The running senders, and how to tell each of a new notice.
    senders: Mutex<HashMap<Route, watch::Sender<()>>>,
}

impl Gateway {
    pub fn resume_sending(self: &Arc<Self>) -> Result<()> {
        let sql = "SELECT DISTINCT route FROM notices WHERE state = 'sending'";
        self.read(|db| db.all(sql, [], |row| row.json(0)))?.into_iter().for_each(|route| self.send_notices(route));
        Ok(())
    }

    pub fn send_notices(self: &Arc<Self>, route: Route) {
        let mut senders = locked(&self.outbox.senders);
        let sender = senders.entry(route.clone()).or_insert_with(|| {
            let (sender, news) = watch::channel(());
            tokio::spawn(self.clone().keep_sending(route, news));
            sender
        });
        sender.send_replace(());
    }

    async fn keep_sending(self: Arc<Self>, route: Route, mut news: watch::Receiver<()>) {
        loop {
            news.mark_unchanged();
            match self.send_next(&route, &mut news).await {
                Ok(true) => {}
                Ok(false) => {
                    let mut senders = locked(&self.outbox.senders);
                    if !news.has_changed().unwrap_or(false) {
                        senders.remove(&route);
                        return;
                    }
                }
                // The notice stays due. Sending it again at once would flood the channel while the disk is full.
                Err(fault) => {
                    // Not the target, which may be a secret URL.
                    tracing::warn!("notices to the channel {:?} are held up: {}", route.channel, Error::from(fault));
                    tokio::time::sleep(Duration::from_secs(30)).await;
                }
            }
        }
    }

    /// False when the route has nothing left.
    async fn send_next(&self, route: &Route, news: &mut watch::Receiver<()>) -> Result<bool> {
        // A task's notices to one target keep their order.
        let sql = "SELECT id, due_at FROM notices n WHERE state = 'sending' AND route = ? AND NOT EXISTS (
                SELECT 1 FROM notices WHERE task_id = n.task_id AND id < n.id AND +route = n.route AND +state = 'sending')
            ORDER BY due_at, id LIMIT 1";
        let next =
            self.read(|db| db.first(sql, [to_json(route)], |row| Ok((row.get::<_, i64>(0)?, Timestamp(row.get(1)?)))))?;
        let Some((id, due)) = next else { return Ok(false) };
        let wait = due.since(Timestamp::now());
        if wait > Span::ZERO {
            let _ = tokio::time::timeout(wait.min(Span::minutes(1)).duration(), news.changed()).await;
            return Ok(true);
        }
        let Some(entry) = self.read(|db| Entry::select(db, "id = ?", [id]))?.pop() else { return Ok(true) };
        let outcome = self.send(route, &entry).await?;
        let slow_down = outcome.as_ref().err().and_then(|failure| failure.retry_after);
        self.writer.call(move |core| core.on_sent(id, outcome)).await?;
        if let Some(pause) = slow_down {
            tokio::time::sleep(pause).await;
        }
        Ok(true)
    }

    async fn send(&self, route: &Route, entry: &Entry) -> Result<Result<(), SendFailure>> {
        let adhoc = super::adhoc::channel_of(route, &self.config);
        let Some(channel) = adhoc.as_ref().or(self.config.channels.get(&route.channel)) else {
            let message = format!("the channel {:?} is no longer in config.toml", route.channel);
            return Ok(Err(SendFailure::permanent(message)));
        };
        let task = entry.notice.task_id.map(|id| self.read(|db| Row::load(db, id))).transpose()?.map(|row| row.task);
        // A command is given only the paths.
        let source = task.as_ref().filter(|_| !matches!(channel, ChannelConfig::Command(_)));
        let files = self.attachments(source, &entry.notice.files).await;
        let outgoing = Outgoing {
            id: format!("{}-{}", self.info.epoch, entry.notice.notice_id),
            text: entry.notice.text.clone(),
            kind: entry.kind.get_public_name(),
            status: entry.task_status,
            to: route.to.clone().filter(|_| adhoc.is_none()),
            thread_id: route.thread_id.clone(),
            task: task.and_then(|task| serde_json::value::to_raw_value(&task).ok()),
            files,
        };
        Ok(self.outbox.courier.send(channel, &outgoing).await)
    }

    /// A file that cannot be had is named in the notice instead. Without a `task` none is fetched.
    async fn attachments(&self, task: Option<&Task>, paths: &[String]) -> Vec<Attachment> {
        let deadline = Instant::now() + FETCH_TIME.duration();
        let (mut source, mut files, mut held) = (task.ok_or_else(|| "not fetched".to_owned()), Vec::new(), 0);
        for path in paths {
            let content = match source.clone() {
                Ok(_) if held >= MOST_FETCHED_BYTES => Err("the notice's other files are too large".into()),
                Ok(task) => self.fetch(task, path, deadline).await.map_err(|cause| {
                    // Each of the rest would wait in vain as well.
                    if cause.code == ErrorCode::Unavailable {
                        source = Err(cause.message.clone());
                    }
                    cause.message
                }),
                Err(why) => Err(why),
            };
            held += content.as_ref().map_or(0, Bytes::len);
            files.push(Attachment { path: path.clone(), content });
        }
        files
    }

    async fn fetch(&self, task: &Task, path: &str, deadline: Instant) -> Result<Bytes, Error> {
        let request = FetchFile { workdir: task.about.workdir.clone(), path: path.to_owned() };
        let reply = timeout_at(deadline, self.ask_worker(task, task.attempt, request, FETCH_TIME)).await;
        Ok(reply.map_err(|_| Error::unavailable(format!("its worker did not send it within {FETCH_TIME}")))??.0.into())
    }
}

impl Core {
    fn on_sent(&mut self, id: i64, outcome: Result<(), SendFailure>) -> Result<()> {
        let Some(entry) = Entry::select(&self.db, "id = ? AND state = 'sending'", [id])?.pop() else { return Ok(()) };
        let Err(failure) = outcome else {
            self.db.run("DELETE FROM notices WHERE id = ?", [id])?;
            return self.record_delivery(&entry, DeliveryStatus::Delivered, None);
        };
        let is_excused = failure.retry_after.is_some() && self.now.since(entry.notice.created_at) < RATE_LIMIT_PATIENCE;
        let failures = entry.failures + u32::from(!is_excused);
        let settings = &self.config.delivery;
        if failure.permanent || failures >= settings.attempts.get() {
            tracing::warn!("notice {id} goes to the inbox of {}: {}", entry.session, failure.message);
            self.put_in_inbox(&entry, None)?;
            return self.record_delivery(&entry, DeliveryStatus::Failed, Some(failure.message));
        }
        let backed_off = Pauses::new(settings.retry_delay.duration(), LONGEST_PAUSE.duration()).after(failures);
        let due = self.now + Span::from(failure.retry_after.unwrap_or_default().max(backed_off));
        self.db.run("UPDATE notices SET failures = ?, due_at = ? WHERE id = ?", (failures, due.0, id))?;
        self.record_delivery(&entry, DeliveryStatus::Pending, Some(failure.message))
    }

    /// Takes the notices out of the inbox as it does so: none travels by both paths.
    fn redeliver(&mut self, task: TaskId) -> Result<()> {
        let waiting =
            self.db.count("SELECT count(*) FROM notices WHERE task_id = ? AND state = 'sending'", [task.0])?;
        let entries =
            Entry::select(&self.db, "task_id = ? AND route IS NOT NULL AND state = 'inbox' ORDER BY id", [task.0])?;
        if entries.is_empty() && waiting == 0 {
            let why = match Row::load(&self.db, task)?.task.delivery_status {
                DeliveryStatus::Failed => "it was acknowledged in the inbox",
                DeliveryStatus::Delivered => "it was delivered",
                DeliveryStatus::SessionQueued => "it was meant for the inbox, and went there",
                DeliveryStatus::Pending | DeliveryStatus::NotApplicable => "none has been made",
            };
            return Err(Error::conflict(format!("task {task} has no undelivered notice: {why}")).into());
        }
        for entry in entries {
            self.set_off(&entry)?;
            self.record_delivery(&entry, DeliveryStatus::Pending, None)?;
        }
        Ok(())
    }
}

impl Serve for Redeliver {
    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.redeliver(id)).await?;
        call.task(id).await
    }
}
