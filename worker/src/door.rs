//! The socket through which a task calls drover. The worker passes each request on as that task's, so
//! the task needs no credential, and learns from it when the task is only waiting.

use crate::shift::Event;
use drover_bus::api::{LONGEST_HOLD, Operation, Ping, TrackHeartbeat};
use drover_bus::home::Endpoint;
use drover_bus::link::{Link, Message};
use drover_bus::{Envelope, Result, Span, Subjects, WorkerId};
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Duration;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;

/// A waiter asks again at once, and its slot stays lent in between.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Door {
    pub bus: Link,
    pub subjects: Subjects,
    pub worker: WorkerId,
    pub events: UnboundedSender<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hold {
    #[serde(default)]
    hold_ms: Span,
}

impl Door {
    pub async fn open(self, path: PathBuf) -> Result<AbortOnDropHandle<()>> {
        let tasks = Link::serve(&Endpoint::Socket { path }).await?;
        // A task cannot know a namespace that only the worker's token names.
        let mut requests = tasks.subscribe(">".into()).await?;
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(request) = requests.next().await {
                let operation = request.subject.splitn(3, '.').nth(2).unwrap_or(Ping::NAME).to_owned();
                tokio::spawn(self.clone().pass_on(tasks.clone(), operation, request));
            }
        })))
    }

    async fn pass_on(self, tasks: Link, operation: String, request: Message) {
        let Some(reply_to) = request.reply else { return };
        let envelope = Envelope::<Hold>::decode(&request.payload).ok();
        let waits =
            |envelope: &Envelope<Hold>| envelope.params.hold_ms > Span::ZERO && operation != TrackHeartbeat::NAME;
        let lender = envelope.filter(waits).and_then(|envelope| envelope.from_task);
        let lend = |lending| lender.map(|task| self.events.send(Event::Lending(task, lending)));

        lend(true);
        let subject = self.subjects.worker(&self.worker, &format!("call.{operation}"));
        match self.bus.request(subject, request.payload, 2 * LONGEST_HOLD.duration()).await {
            Ok(reply) => tasks.publish(reply_to, reply),
            Err(failure) if failure.code == drover_bus::ErrorCode::Unavailable => {
                tasks.publish(reply_to, Default::default())
            }
            // The task's own patience runs out, which tells it that the outcome is unknown.
            Err(_) => {}
        }
        tokio::time::sleep(BETWEEN_REQUESTS).await;
        lend(false);
    }
}
