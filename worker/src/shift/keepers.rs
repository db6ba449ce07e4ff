//! The pool of keepers: starting them, talking to them, and letting idle ones go.

use super::Event;
use super::intake::{PlaceKey, Ready};
use crate::clock::booted_at;
use crate::start::Worker;
use crate::wire::{self, FromKeeper, Origin, Setup, ToKeeper};
use crate::{journal, keeper};
use drover_bus::fleet::{Ticket, Welcome};
use drover_bus::{Json, Result};
use futures_util::StreamExt;
use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::task::AbortOnDropHandle;

const LONGEST_IDLE: Duration = Duration::from_secs(5);

pub type KeeperId = u64;

/// A share in a keeper's journal, which stays on disk until its keeper is gone and its results are acknowledged.
#[derive(Clone)]
pub struct JournalFile(Arc<PathBuf>);

impl JournalFile {
    pub fn new(files: PathBuf) -> Self {
        Self(Arc::new(files))
    }

    pub fn files(&self) -> &Path {
        &self.0
    }

    /// Not done on drop, because a worker that stops must leave the journal for the next.
    pub fn release(self) {
        if let Some(files) = Arc::into_inner(self.0) {
            journal::remove(&files);
        }
    }
}

/// A cheap way to send to a keeper.
#[derive(Clone)]
pub struct Line(mpsc::UnboundedSender<Vec<u8>>);

impl Line {
    pub fn tell(&self, message: &ToKeeper) {
        let _ = self.0.send(wire::line(message));
    }
}

pub struct Keeper {
    pub journal: JournalFile,
    pub line: Line,
    /// What it runs, and what it holds to run next.
    pub tickets: Vec<Ticket>,
    /// When the first of those became its turn, or else when it became idle.
    pub since: Instant,
    pub has_run: bool,
    place: Option<PlaceKey>,
    /// An adopted keeper starts nothing more.
    adopted: bool,
    answers: HashMap<u64, oneshot::Sender<Result<Json>>>,
    _talking: AbortOnDropHandle<()>,
}

pub struct Keepers {
    all: HashMap<KeeperId, Keeper>,
    idle: Vec<KeeperId>,
    /// Numbers both keepers and questions.
    count: u64,
    setup: Setup,
    directory: PathBuf,
    events: mpsc::UnboundedSender<Event>,
}

impl Keepers {
    pub fn new(worker: &Worker, welcome: &Welcome, events: mpsc::UnboundedSender<Event>) -> Self {
        let config = &worker.settings.config.worker;
        let setup = Setup {
            origin: Origin { epoch: welcome.epoch.clone(), boot: worker.boot.clone(), booted_at: booted_at() },
            files: Default::default(),
            logs: worker.directory.logs(&welcome.epoch).into(),
            max_log_bytes: config.max_log_bytes.min(config.max_total_log_bytes),
            reader_grace: welcome.lost_grace_ms.max(drover_bus::Span::minutes(1)),
            file_limit: worker.file_limit,
        };
        Self { all: HashMap::new(), idle: Vec::new(), count: 0, setup, directory: worker.directory.keepers(), events }
    }

    pub fn get(&self, id: KeeperId) -> Option<&Keeper> {
        self.all.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (KeeperId, &Keeper)> {
        self.all.iter().map(|(id, keeper)| (*id, keeper))
    }

    pub fn tell(&self, id: KeeperId, message: &ToKeeper) {
        self.get(id).into_iter().for_each(|keeper| keeper.line.tell(message));
    }

    pub fn any_holds_next(&self) -> bool {
        self.all.values().any(|keeper| keeper.tickets.len() > 1)
    }

    pub fn can_hold_next(keeper: &Keeper) -> bool {
        keeper.tickets.len() == 1 && !keeper.adopted
    }

    pub fn idle_or_new(&mut self) -> io::Result<KeeperId> {
        self.idle.pop().map_or_else(|| self.spawn(), Ok)
    }

    fn spawn(&mut self) -> io::Result<KeeperId> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(crate::program::running()?);
        command.arg0("drover").arg(keeper::ARGUMENT).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        tokio::spawn(async move {
            if let Some(number @ 1..) = child.wait().await.ok().and_then(|status| status.code()) {
                tracing::error!("a keeper failed: {}", io::Error::from_raw_os_error(number));
            }
        });
        let files = self.directory.join(uuid::Uuid::new_v4().simple().to_string());
        let setup = Setup { files: (&files).into(), ..self.setup.clone() };
        let id = self.attach(ours, JournalFile::new(files), Vec::new())?;
        self.tell(id, &ToKeeper::Setup(Box::new(setup)));
        Ok(id)
    }

    /// With `tickets`, adopts a keeper that an earlier worker started.
    pub fn attach(&mut self, stream: UnixStream, journal: JournalFile, tickets: Vec<Ticket>) -> io::Result<KeeperId> {
        stream.set_nonblocking(true)?;
        self.count += 1;
        let (line, outgoing) = mpsc::unbounded_channel();
        let talking = talk(self.count, tokio::net::UnixStream::from_std(stream)?, outgoing, self.events.clone());
        let keeper = Keeper {
            journal,
            line: Line(line),
            adopted: !tickets.is_empty(),
            has_run: !tickets.is_empty(),
            tickets,
            since: Instant::now(),
            place: None,
            answers: HashMap::new(),
            _talking: AbortOnDropHandle::new(tokio::spawn(talking)),
        };
        self.all.insert(self.count, keeper);
        Ok(self.count)
    }

    pub fn give(&mut self, id: KeeperId, ready: &Ready) {
        let Some(keeper) = self.all.get_mut(&id) else { return };
        let (key, place) = &ready.place;
        let is_known = std::mem::replace(&mut keeper.place, *key).is_some_and(|known| Some(known) == *key);
        let job = wire::line(&ToKeeper::Run(Box::new(ready.job.clone())));
        let _ = keeper.line.0.send(if is_known { job } else { [place, job.as_slice()].concat() });
        if keeper.tickets.is_empty() {
            keeper.since = Instant::now();
        }
        keeper.tickets.push(ready.job.ticket);
    }

    /// The keeper is done with the ticket.
    pub fn relieve(&mut self, id: KeeperId, ticket: Ticket) -> Option<JournalFile> {
        let keeper = self.all.get_mut(&id)?;
        let at = keeper.tickets.iter().position(|held| *held == ticket)?;
        keeper.tickets.remove(at);
        if at == 0 {
            (keeper.since, keeper.has_run) = (Instant::now(), true);
        }
        if keeper.tickets.is_empty() && !keeper.adopted {
            self.idle.push(id);
        }
        Some(keeper.journal.clone())
    }

    /// Closing its socket tells an idle keeper to exit.
    pub fn remove(&mut self, id: KeeperId) -> Option<Keeper> {
        self.idle.retain(|idle| *idle != id);
        self.all.remove(&id)
    }

    /// Leaves one fresh keeper waiting, so that the next command need not wait for one to start.
    pub fn tidy(&mut self) {
        let is_spent = |keeper: &Keeper| keeper.has_run && keeper.since.elapsed() > LONGEST_IDLE;
        for id in self.idle.extract_if(.., |id| self.all.get(id).is_none_or(is_spent)).collect::<Vec<_>>() {
            self.all.remove(&id).into_iter().for_each(|keeper| keeper.journal.release());
        }
        if self.idle.is_empty() {
            let spare = self.spawn();
            self.idle.extend(spare);
        }
    }

    /// The answer is dropped if the keeper goes first.
    pub fn ask(&mut self, id: KeeperId, question: impl FnOnce(u64) -> ToKeeper) -> oneshot::Receiver<Result<Json>> {
        let (answer, answered) = oneshot::channel();
        self.count += 1;
        if let Some(keeper) = self.all.get_mut(&id) {
            keeper.answers.insert(self.count, answer);
            keeper.line.tell(&question(self.count));
        }
        answered
    }

    pub fn answered(&mut self, id: KeeperId, question: u64, answer: Result<Json>) {
        if let Some(asker) = self.all.get_mut(&id).and_then(|keeper| keeper.answers.remove(&question)) {
            let _ = asker.send(answer);
        }
    }
}

async fn talk(
    id: KeeperId,
    mut stream: tokio::net::UnixStream,
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
    events: mpsc::UnboundedSender<Event>,
) {
    let (reading, mut writing) = stream.split();
    let mut lines = FramedRead::with_capacity(reading, AnyDelimiterCodec::new(b"\n".into(), Vec::new()), 1024);
    let listen = async {
        while let Some(Ok(line)) = lines.next().await {
            if let Ok(message) = serde_json::from_slice::<FromKeeper>(&line) {
                let _ = events.send(Event::Keeper(id, message));
            }
        }
    };
    // A failed write is no reason to stop listening: the keeper's last words may still be unread.
    let speak = async {
        while let Some(bytes) = outgoing.recv().await {
            let _ = writing.write_all(&bytes).await;
        }
    };
    tokio::select! {
        () = listen => {}
        () = speak => {}
    }
    let _ = events.send(Event::KeeperGone(id));
}
