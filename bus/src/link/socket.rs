//! The connecting side of the Unix socket.

use super::frame::{self, Reader};
use super::{BACKLOG, LinkState, Listeners, Message};
use crate::retry::Pauses;
use crate::{Error, Result, locked};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::UnixStream;
use tokio::sync::{mpsc, watch};

/// A socket's address holds about 100 bytes. On Linux a longer path is reached through its open directory.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if path.as_os_str().len() > 100 && cfg!(target_os = "linux") => {
            let directory = std::fs::File::open(directory)?;
            act(&Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}

#[derive(Clone)]
pub(super) struct Socket {
    outgoing: mpsc::Sender<Message>,
    listeners: Arc<Mutex<Listeners>>,
}

impl Socket {
    pub async fn connect(path: &Path, state: watch::Sender<LinkState>) -> Result<Self> {
        let stream = dial(path)
            .map_err(|cause| Error::unavailable(format!("cannot reach the socket {}: {cause}", path.display())))?;
        let (outgoing, queued) = mpsc::channel(BACKLOG);
        let socket = Self { outgoing, listeners: Arc::default() };
        tokio::spawn(keep_connected(
            path.to_owned(),
            stream,
            queued,
            socket.outgoing.downgrade(),
            socket.listeners.clone(),
            state,
        ));
        Ok(socket)
    }

    pub fn send(&self, message: Message) {
        let _ = self.outgoing.try_send(message);
    }

    pub fn subscribe(&self, pattern: String) -> mpsc::Receiver<Message> {
        self.send(frame::subscription(&pattern));
        locked(&self.listeners).add(pattern)
    }
}

fn dial(path: &Path) -> io::Result<UnixStream> {
    let stream = with_short_path(path, |path| std::os::unix::net::UnixStream::connect(path))?;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

async fn keep_connected(
    path: PathBuf,
    mut stream: UnixStream,
    mut queued: mpsc::Receiver<Message>,
    outgoing: mpsc::WeakSender<Message>,
    listeners: Arc<Mutex<Listeners>>,
    state: watch::Sender<LinkState>,
) {
    loop {
        let (reading, writing) = stream.into_split();
        let mut reader = Reader::new(reading);
        tokio::select! {
            _ = frame::write_all(writing, &mut queued) => {}
            () = async {
                while let Some(message) = reader.next().await {
                    locked(&listeners).deliver(&message);
                }
            } => {}
        }
        state.send_modify(|state| state.set(false));
        let mut pauses = Pauses::new(Duration::from_millis(5), Duration::from_millis(250));
        stream = loop {
            pauses.sleep().await;
            let Some(outgoing) = outgoing.upgrade() else { return };
            if let Ok(stream) = dial(&path) {
                while queued.try_recv().is_ok() {}
                for (pattern, _) in &locked(&listeners).0 {
                    let _ = outgoing.try_send(frame::subscription(pattern));
                }
                break stream;
            }
        };
        state.send_modify(|state| state.set(true));
    }
}
