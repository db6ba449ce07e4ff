//! The listening side of the Unix socket. Peers reach this process alone, never each other.

use super::frame::{self, Reader};
use super::{BACKLOG, LinkState, Listeners, Message, matches, with_short_path};
use crate::{Context, Result, locked};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

struct Peer {
    patterns: Vec<String>,
    outgoing: mpsc::Sender<Message>,
}

#[derive(Default)]
struct Routes {
    own: Listeners,
    peers: HashMap<u64, Peer>,
}

#[derive(Clone)]
pub(super) struct Hub {
    routes: Arc<Mutex<Routes>>,
    _life: Arc<(AbortOnDropHandle<()>, watch::Sender<LinkState>)>,
}

impl Hub {
    /// The caller holds the lock of the role that owns `path`, so a file already there is stale.
    pub fn listen(path: &Path, state: watch::Sender<LinkState>) -> Result<Self> {
        let _ = std::fs::remove_file(path);
        let listener =
            with_short_path(path, |path| UnixListener::bind(path)).doing(|| format!("listen on {}", path.display()))?;
        let routes = Arc::<Mutex<Routes>>::default();
        let accepting = AbortOnDropHandle::new(tokio::spawn(accept(listener, routes.clone())));
        Ok(Self { routes, _life: Arc::new((accepting, state)) })
    }

    pub fn subscribe(&self, pattern: String) -> mpsc::Receiver<Message> {
        locked(&self.routes).own.add(pattern)
    }

    /// Returns whether any peer listens.
    pub fn send_to_peers(&self, message: &Message) -> bool {
        let wants = |peer: &&Peer| peer.patterns.iter().any(|pattern| matches(pattern, &message.subject));
        let routes = locked(&self.routes);
        routes.peers.values().filter(wants).inspect(|peer| drop(peer.outgoing.try_send(message.clone()))).count() > 0
    }

    pub fn send(&self, message: Message) {
        let reached = self.send_to_peers(&message);
        let routes = locked(&self.routes);
        if !routes.own.deliver(&message)
            && !reached
            && let Some(subject) = message.reply
        {
            routes.own.deliver(&Message { subject, ..Message::default() });
        }
    }
}

async fn accept(listener: UnixListener, routes: Arc<Mutex<Routes>>) {
    let mut peers = JoinSet::new();
    for number in 0..=u64::MAX {
        match listener.accept().await {
            Ok((stream, _)) => drop(peers.spawn(serve(number, stream, routes.clone()))),
            Err(cause) => {
                tracing::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        while peers.try_join_next().is_some() {}
    }
}

async fn serve(number: u64, stream: UnixStream, routes: Arc<Mutex<Routes>>) {
    let (reading, writing) = stream.into_split();
    let (outgoing, mut queued) = mpsc::channel(BACKLOG);
    locked(&routes).peers.insert(number, Peer { patterns: Vec::new(), outgoing: outgoing.clone() });
    let mut reader = Reader::new(reading);
    let read = async {
        while let Some(message) = reader.next().await {
            let mut routes = locked(&routes);
            if message.subject.is_empty() {
                let pattern = String::from_utf8_lossy(&message.payload).into_owned();
                routes.peers.entry(number).and_modify(|peer| peer.patterns.push(pattern));
            } else if !routes.own.deliver(&message)
                && let Some(subject) = message.reply
            {
                let _ = outgoing.try_send(Message { subject, ..Message::default() });
            }
        }
    };
    tokio::select! {
        () = read => {}
        _ = frame::write_all(writing, &mut queued) => {}
    }
    locked(&routes).peers.remove(&number);
}
