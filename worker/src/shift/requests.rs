//! Answering the gateway's requests about one attempt: its log, its input, its screen and its files.
//! Each is answered off the worker's loop, so bulk output delays no heartbeat and no cancel.

use super::Shift;
use super::keepers::Line;
use crate::clock::Moment;
use crate::directory::{can_enter, log_path};
use crate::log;
use crate::wire::ToKeeper;
use drover_bus::api::ExamineHost;
use drover_bus::fleet::{About, CheckDirectory, Control, FetchFile, Input, ROLL_CALL, ReadLog, ShowScreen, Ticket};
use drover_bus::link::Message;
use drover_bus::output::{Chunk, Position};
use drover_bus::{Blob, Context, Envelope, Error, Json, Result, Span, encode_reply};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

const LARGEST_FILE: u64 = 25 << 20;
/// A reader of an attempt that has just ended waits this long, for the gateway to learn of the end too.
const AFTER_THE_END: Duration = Duration::from_millis(50);

/// What a reader needs of an attempt that is running.
struct Running {
    ticket: Ticket,
    line: Line,
    length: watch::Receiver<u64>,
    started: Option<Moment>,
    stdin_open: bool,
}

impl Shift<'_> {
    pub(super) fn on_request(&mut self, verb: &str, message: &Message) {
        match verb {
            ReadLog::VERB => self.answer(message, |shift, about: About<ReadLog>| {
                let path = log_path(&shift.logs, about.task, about.attempt);
                let served = about.request.attached.then(|| shift.store.keep_for_reader(path.clone()));
                let reading = read_log(path, shift.running(&about), about.request);
                Ok(async move {
                    let chunk = reading.await?;
                    if let Some(served) = served {
                        served.fetch_max(chunk.end(), Ordering::Relaxed);
                    }
                    Ok(chunk)
                })
            }),
            Input::VERB => self.answer(message, |shift, about: About<Input>| {
                let running = shift.running(&about);
                shift.ask_keeper(running, |question, ticket| ToKeeper::Input(question, ticket, Box::new(about.request)))
            }),
            ShowScreen::VERB => {
                self.answer(message, |shift, about: About<ShowScreen>| {
                    shift.ask_keeper(shift.running(&about), ToKeeper::ShowScreen)
                });
            }
            FetchFile::VERB => self.answer(message, |shift, about: About<FetchFile>| {
                let scratch = shift.worker.directory.scratch(&shift.epoch, about.task).join(about.attempt.to_string());
                let workdir = about.request.workdir.map_or(scratch, PathBuf::from);
                let hidden = shift.policy.confines().then(|| shift.worker.settings.home.path().to_owned());
                Ok(off_the_loop(move || read_result_file(workdir, &about.request.path, hidden)))
            }),
            CheckDirectory::VERB => self.check_directory(message),
            ExamineHost::VERB => self.describe_host(message),
            ROLL_CALL => message.reply.iter().for_each(|to| self.link.publish(to.clone(), encode_reply(&Ok(&self.id)))),
            _ => {}
        }
    }

    fn answer<R: DeserializeOwned, T: Serialize, F: Future<Output = Result<T>> + Send + 'static>(
        &mut self,
        message: &Message,
        begin: impl FnOnce(&mut Self, About<R>) -> Result<F>,
    ) {
        let Some(reply_to) = message.reply.clone() else { return };
        let begun = Envelope::<About<R>>::decode(&message.payload).and_then(|request| match request.params {
            about if about.epoch == self.epoch => begin(self, about),
            _ => Err(Error::unavailable("the worker still serves another ledger")),
        });
        let link = self.link.clone();
        tokio::spawn(async move { link.publish(reply_to, encode_reply(&async { begun?.await }.await)) });
    }

    fn check_directory(&self, message: &Message) {
        let Some(reply_to) = message.reply.clone() else { return };
        let (request, link) = (Envelope::<CheckDirectory>::decode(&message.payload), self.link.clone());
        let checking = off_the_loop(move || Ok(can_enter(request?.params.path.as_ref())));
        tokio::spawn(async move { link.publish(reply_to, encode_reply(&checking.await)) });
    }

    fn running<R>(&self, about: &About<R>) -> Option<Running> {
        let (ticket, attempt) =
            self.attempts.iter().find(|(ticket, _)| (ticket.task, ticket.attempt) == (about.task, about.attempt))?;
        let line = self.keepers.get(attempt.keeper)?.line.clone();
        Some(Running {
            ticket: *ticket,
            line,
            length: attempt.length.subscribe(),
            started: attempt.started,
            stdin_open: attempt.stdin_open,
        })
    }

    fn ask_keeper<Q: FnOnce(u64, Ticket) -> ToKeeper>(
        &mut self,
        running: Option<Running>,
        question: Q,
    ) -> Result<impl Future<Output = Result<Json>> + use<Q>> {
        // The worker may be the one that is going, so only the ledger can say that the command has ended.
        let gone = || Error::unavailable("the command's keeper does not answer");
        let ticket = running.ok_or_else(gone)?.ticket;
        let keeper = self.attempts.get(&ticket).ok_or_else(gone)?.keeper;
        let answer = self.keepers.ask(keeper, |number| question(number, ticket));
        Ok(async move { answer.await.map_err(|_| gone())? })
    }
}

async fn off_the_loop<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::unavailable("the worker is stopping"))?
}

async fn read_log(path: PathBuf, mut running: Option<Running>, request: ReadLog) -> Result<Chunk> {
    let mut deadline = Instant::now() + request.hold_ms.duration();
    if let (Some(running), Position::Offset(offset), true) = (&running, request.window.from, request.attached) {
        running.line.tell(&ToKeeper::Consumed(running.ticket, offset));
    }
    loop {
        let path = path.clone();
        let (mut chunk, written_at) =
            off_the_loop(move || log::read(&path, request.window).doing(|| "read the task's log")).await?;
        let waits = chunk.is_empty() && Instant::now() < deadline;
        let Some(live) = &mut running else {
            if waits {
                tokio::time::sleep_until(deadline.min(Instant::now() + AFTER_THE_END)).await;
            }
            return Ok(chunk);
        };
        if !waits {
            let quiet = written_at.map(|at| Span::from(at.elapsed().unwrap_or_default()));
            (chunk.idle_ms, chunk.stdin_writable) = (quiet.or(live.started.map(Moment::age)), live.stdin_open);
            return Ok(chunk);
        }
        // Output that the disk refused counts for the keeper and not in the files.
        let known = chunk.total.max(*live.length.borrow_and_update());
        if known > chunk.total {
            deadline = deadline.min(Instant::now() + AFTER_THE_END);
        }
        live.line.tell(&ToKeeper::NotifyPast(live.ticket, known));
        if let Ok(Err(_)) = tokio::time::timeout_at(deadline, live.length.changed()).await {
            running = None;
        }
    }
}

/// A confined task must not have the worker read for it what it could not read itself, such as the `hidden` state directory.
fn read_result_file(workdir: PathBuf, path: &str, hidden: Option<PathBuf>) -> Result<Blob> {
    let reading = || format!("read the result file {path}");
    let real = workdir.join(path).canonicalize().doing(reading)?;
    let workdir = workdir.canonicalize().unwrap_or(workdir);
    let is_out_of_bounds =
        |state: PathBuf| !real.starts_with(&workdir) || (real.starts_with(&state) && !workdir.starts_with(&state));
    if hidden.map(|state| state.canonicalize().unwrap_or(state)).is_some_and(is_out_of_bounds) || !real.is_file() {
        return Err(Error::forbidden(format!("{path} is not a file inside the task's directory")));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(real).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)).doing(reading)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Error::too_large(format!("{path} is larger than 25 MiB")));
    }
    Ok(Blob(bytes))
}
