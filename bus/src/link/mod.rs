//! Messages by subject, over NATS or over a Unix socket. Nothing outside this module knows which.
//!
//! Delivery is at most once. What is published while the link is down is dropped, and whoever needs
//! it to arrive sends it again.

mod frame;
mod hub;
mod nats;
mod parts;
mod pin;
mod requests;
mod servers;
mod socket;
mod trust;

pub use pin::pin_of;
pub use servers::{Servers, is_loopback};
pub use socket::with_short_path;
pub use trust::read_secret;

use crate::home::Endpoint;
use crate::subjects::{has_one_reader, inbox_of, worker_holder};
use crate::{Error, Result};
use bytes::Bytes;
use futures_util::FutureExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch};

/// The largest message, however many parts it travels in.
pub const LARGEST_MESSAGE: usize = 60 * 1024 * 1024;

/// How many messages a subscriber may fall behind before it misses some.
const BACKLOG: usize = 65_536;

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub subject: String,
    pub reply: Option<String>,
    /// An empty reply means that nobody was listening.
    pub payload: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinkState {
    pub up: bool,
    /// Counts connections, so that even a brief outage shows.
    pub connections: u64,
    /// It is down because the server no longer accepts its credentials.
    pub refused: bool,
}

impl LinkState {
    const FIRST: Self = Self { up: true, connections: 1, refused: false };

    fn set(&mut self, up: bool) {
        self.connections += u64::from(up && !self.up);
        self.refused &= !up;
        self.up = up;
    }
}

#[derive(Clone)]
enum Transport {
    Nats(nats::Nats),
    Socket(socket::Socket),
    Hub(hub::Hub),
    /// Other hosts come over NATS, and this host over the socket, which spares it a TLS handshake.
    Both(nats::Nats, hub::Hub),
}

/// A cheap handle. The connection closes when the last one is dropped.
#[derive(Clone)]
pub struct Link {
    transport: Transport,
    state: watch::Receiver<LinkState>,
    requests: Arc<requests::Requests>,
    place: Arc<str>,
    holder: Arc<str>,
    is_external: bool,
}

impl Link {
    /// Fails if the first try does, and reconnects for ever after that.
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        match endpoint {
            Endpoint::Nats { beside: Some(path), .. } => {
                Self::open(&Endpoint::Socket { path: path.clone() }, false).await
            }
            _ => Self::open(endpoint, false).await,
        }
    }

    /// The serving side: on a socket it listens, and every peer talks to it alone.
    pub async fn serve(endpoint: &Endpoint) -> Result<Self> {
        Self::open(endpoint, true).await
    }

    async fn open(endpoint: &Endpoint, serves: bool) -> Result<Self> {
        let (state, watcher) = watch::channel(LinkState::FIRST);
        let requests = Arc::<requests::Requests>::default();
        let transport = match endpoint {
            Endpoint::Socket { path } if serves => Transport::Hub(hub::Hub::listen(path, state)?),
            Endpoint::Socket { path } => Transport::Socket(socket::Socket::connect(path, state).await?),
            Endpoint::Nats { url, settings, beside, .. } => {
                let nats = nats::Nats::connect(url, settings, state.clone(), requests.waiting.clone()).await?;
                match beside {
                    Some(path) => Transport::Both(nats, hub::Hub::listen(path, state)?),
                    None => Transport::Nats(nats),
                }
            }
        };
        let (place, holder) = (endpoint.to_string().into(), endpoint.holder().into());
        let is_external = matches!(endpoint, Endpoint::Nats { supervised: false, .. });
        Ok(Self { transport, state: watcher, requests, place, holder, is_external })
    }

    /// Whether it goes to a NATS server that this state directory does not run.
    pub fn is_external(&self) -> bool {
        self.is_external
    }

    pub fn state(&self) -> watch::Receiver<LinkState> {
        self.state.clone()
    }

    pub fn is_up(&self) -> bool {
        self.state.borrow().up
    }

    /// Ready once the server has ceased to accept the credentials, as it does when a token is revoked.
    pub async fn refusal(&self) -> Error {
        if self.state().wait_for(|state| state.refused).await.is_err() {
            std::future::pending::<()>().await;
        }
        trust::credentials_refused(&self.place)
    }

    fn reaches_anyone(&self) -> bool {
        self.is_up() || matches!(self.transport, Transport::Both(..))
    }

    /// The largest message that travels in one part.
    pub fn max_payload(&self) -> usize {
        match &self.transport {
            Transport::Nats(nats) | Transport::Both(nats, _) => nats.max_payload(),
            Transport::Socket(_) | Transport::Hub(_) => LARGEST_MESSAGE,
        }
    }

    pub fn publish(&self, subject: String, payload: Bytes) {
        self.send(Message { subject, reply: None, payload });
    }

    fn send(&self, message: Message) {
        match &self.transport {
            Transport::Both(_, hub) if hub.send_to_peers(&message) && has_one_reader(&message.subject) => {}
            _ if !self.is_up() => {}
            Transport::Nats(nats) | Transport::Both(nats, _) => nats.send(message),
            Transport::Socket(socket) => socket.send(message),
            Transport::Hub(hub) => hub.send(message),
        }
    }

    /// `pattern` is a subject, or a prefix followed by `>`.
    pub async fn subscribe(&self, pattern: String) -> Result<Subscription> {
        Ok(Subscription(match &self.transport {
            Transport::Nats(nats) => Source::Nats(nats.subscribe(pattern).await?),
            Transport::Socket(socket) => Source::Channel(socket.subscribe(pattern)),
            Transport::Hub(hub) => Source::Channel(hub.subscribe(pattern)),
            Transport::Both(nats, hub) => Source::Both(nats.subscribe(pattern.clone()).await?, hub.subscribe(pattern)),
        }))
    }

    /// One try. The errors say whether the request can have arrived: see `ErrorCode`.
    pub async fn request(&self, subject: String, payload: Bytes, patience: Duration) -> Result<Bytes> {
        if payload.len() > LARGEST_MESSAGE {
            return Err(too_large());
        }
        // A worker may publish only in its own token's inbox.
        let holder = worker_holder(&subject).unwrap_or(&self.holder).to_owned();
        self.requests.send(self, &holder, subject, payload, patience).await
    }

    /// Gives what was published a moment to leave, before the process ends.
    pub async fn settle(&self) {
        let nobody = format!("{}{}", inbox_of(&self.holder), uuid::Uuid::new_v4().simple());
        let _ = self.request(nobody, Bytes::from_static(b"{}"), Duration::from_millis(500)).await;
        tokio::task::yield_now().await;
    }
}

pub struct Subscription(Source);

enum Source {
    Nats(nats::Subscriber),
    Channel(mpsc::Receiver<Message>),
    Both(nats::Subscriber, mpsc::Receiver<Message>),
}

impl Subscription {
    pub fn discard_pending(&mut self) {
        while let Some(Some(_)) = tokio::task::coop::unconstrained(self.next()).now_or_never() {}
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Message> {
        match &mut self.0 {
            Source::Nats(subscriber) => subscriber.next().await,
            Source::Channel(channel) => channel.recv().await,
            Source::Both(subscriber, channel) => tokio::select! {
                message = subscriber.next() => message,
                message = channel.recv() => message,
            },
        }
    }
}

fn too_large() -> Error {
    Error::too_large(format!("the request is larger than {} MiB", LARGEST_MESSAGE >> 20))
}

fn matches(pattern: &str, subject: &str) -> bool {
    pattern.strip_suffix('>').map_or(pattern == subject, |prefix| subject.starts_with(prefix))
}

/// The subscriptions of this process, on either side of a socket.
#[derive(Default)]
struct Listeners(Vec<(String, mpsc::Sender<Message>)>);

impl Listeners {
    fn add(&mut self, pattern: String) -> mpsc::Receiver<Message> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.0.push((pattern, sender));
        receiver
    }

    /// Returns whether anyone listens.
    fn deliver(&self, message: &Message) -> bool {
        let interested = self.0.iter().filter(|(pattern, to)| matches(pattern, &message.subject) && !to.is_closed());
        interested.inspect(|(_, sender)| drop(sender.try_send(message.clone()))).count() > 0
    }
}
