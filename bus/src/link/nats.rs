//! The NATS transport: core NATS only.

use super::parts::{self, Assembler};
use super::requests::Waiting;
use super::{BACKLOG, LinkState, Message, Servers, trust};
use crate::config::NatsConfig;
use crate::retry::Pauses;
use crate::subjects::is_inbox;
use crate::{Error, Result, encode_reply};
use async_nats::{ClientError, ConnectErrorKind, Event, HeaderMap, ReconnectToServer, ServerError};
use futures_util::StreamExt;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::{mpsc, watch};

#[derive(Clone)]
pub(super) struct Nats {
    client: Arc<async_nats::Client>,
    outgoing: mpsc::UnboundedSender<Message>,
}

impl Nats {
    pub async fn connect(
        urls: &str,
        settings: &NatsConfig,
        state: watch::Sender<LinkState>,
        waiting: Waiting,
    ) -> Result<Self> {
        let servers = Servers::parse(urls)?;
        let first_try = AtomicBool::new(true);
        let alone = servers.addresses.len() == 1;
        let options = trust::options(&servers, settings)?
            .name("drover")
            .subscription_capacity(BACKLOG)
            .connection_timeout(Duration::from_secs(3))
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|failures| {
                Pauses::new(Duration::from_millis(5), Duration::from_millis(500)).after(failures as u32)
            })
            // Left to itself the library sleeps for a timer tick before its first try.
            .reconnect_to_server_callback(move |servers, _| {
                let first = servers.first().filter(|_| first_try.swap(false, Ordering::Relaxed) && alone);
                ready(first.map(|server| ReconnectToServer { addr: server.addr.clone(), delay: Some(Duration::ZERO) }))
            })
            .event_callback(move |event| {
                on_event(event, &state, &waiting);
                ready(())
            });
        let client = options.connect(&servers.addresses).await.map_err(|cause| trust::explain(&cause, &servers))?;
        trust::refuse_open(&client.server_info(), &servers, settings)?;
        let (outgoing, queued) = mpsc::unbounded_channel();
        tokio::spawn(pump(client.clone(), queued));
        Ok(Self { client: Arc::new(client), outgoing })
    }

    pub fn max_payload(&self) -> usize {
        self.client.max_payload()
    }

    pub fn send(&self, message: Message) {
        let _ = self.outgoing.send(message);
    }

    pub async fn subscribe(&self, pattern: String) -> Result<Subscriber> {
        let messages = self.client.subscribe(pattern).await;
        let messages = messages.map_err(|cause| Error::unavailable(format!("cannot subscribe on NATS: {cause}")))?;
        Ok(Subscriber { messages, assembler: Assembler::default(), outgoing: self.outgoing.clone() })
    }
}

fn on_event(event: Event, state: &watch::Sender<LinkState>, waiting: &Waiting) {
    match event {
        Event::Connected => state.send_modify(|state| state.set(true)),
        Event::Disconnected => state.send_modify(|state| state.set(false)),
        Event::ClientError(ClientError::Other(cause))
            if cause == ConnectErrorKind::AuthorizationViolation.to_string() && !state.borrow().refused =>
        {
            tracing::error!("NATS no longer accepts the credentials");
            state.send_modify(|state| state.refused = true);
        }
        Event::ServerError(cause) => {
            tracing::warn!("NATS reports: {cause}");
            if let ServerError::Other(text) = cause
                && text.starts_with("Permissions Violation")
                && let Some(subject) = text.split('"').nth(1)
            {
                waiting.deny(subject);
            }
        }
        _ => {}
    }
}

async fn pump(client: async_nats::Client, mut queued: mpsc::UnboundedReceiver<Message>) {
    while let Some(Message { subject, reply, payload }) = queued.recv().await {
        let sent = match reply {
            _ if payload.len() > client.max_payload() => send_parts(&client, subject, reply, payload).await,
            Some(reply) => client.publish_with_reply(subject, reply, payload).await,
            None => client.publish(subject, payload).await,
        };
        if let Err(cause) = sent {
            tracing::warn!("cannot publish on NATS: {cause}");
        }
    }
}

async fn send_parts(
    client: &async_nats::Client,
    subject: String,
    reply: Option<String>,
    payload: bytes::Bytes,
) -> Result<(), async_nats::PublishError> {
    for (label, part) in parts::split(payload, client.max_payload()) {
        let mut headers = HeaderMap::new();
        headers.insert(parts::HEADER, label);
        match reply.clone() {
            Some(reply) => client.publish_with_reply_and_headers(subject.clone(), reply, headers, part).await?,
            None => client.publish_with_headers(subject.clone(), headers, part).await?,
        }
    }
    Ok(())
}

pub(super) struct Subscriber {
    messages: async_nats::Subscriber,
    assembler: Assembler,
    outgoing: mpsc::UnboundedSender<Message>,
}

impl Subscriber {
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            let message = self.messages.next().await?;
            // NATS checks no permission on a reply subject, and the answer would be published with ours.
            if message.reply.as_ref().is_some_and(|reply| !is_inbox(reply)) {
                tracing::debug!("dropped a request on {}, whose reply subject is no inbox", message.subject);
                continue;
            }
            let whole = match message.headers.as_ref().and_then(|headers| headers.get(parts::HEADER)) {
                Some(label) if parts::begins_too_much(label.as_str(), &message.payload) => {
                    if let Some(reply) = message.reply {
                        let payload = encode_reply::<()>(&Err(super::too_large()));
                        let _ = self.outgoing.send(Message { subject: reply.to_string(), reply: None, payload });
                    }
                    continue;
                }
                Some(label) => self.assembler.add(&message.subject, label.as_str(), &message.payload),
                None => Some(message.payload),
            };
            if let Some(payload) = whole {
                let reply = message.reply.map(|reply| reply.to_string());
                return Some(Message { subject: message.subject.to_string(), reply, payload });
            }
        }
    }
}
