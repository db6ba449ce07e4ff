//! A keeper: a small single-threaded process that runs one command at a time. It owns the command's
//! pipes or terminal, writes its log, enforces its timeout, and records its result, with or without a worker.

mod capture;
mod channel;
pub(crate) mod ending;
mod input;
pub(crate) mod launch;
mod run;
mod terminal;
mod verdict;

use crate::clock::Moment;
use crate::journal;
use crate::wire::{Entry, FromKeeper, Job, Place, Setup, ToKeeper};
use channel::Channel;
use drover_bus::fleet::Ticket;
use drover_bus::link::with_short_path;
use drover_bus::{Error, Json};
use ending::Stop;
use launch::NotRun;
use run::Run;
use rustix::event::{PollFd, PollFlags, Timespec};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The argument that makes the `drover` binary a keeper.
pub const ARGUMENT: &str = "__keeper";

/// No task waits longer than this behind another that it was sent ahead of.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// A keeper retires when its journal is this long, so that the worker can delete the file.
const LONGEST_JOURNAL: usize = 256 * 1024;

struct Keeper {
    setup: Setup,
    journal: journal::Writer,
    worker: Option<Channel>,
    /// Where a later worker finds this keeper.
    listener: UnixListener,
    signals: UnixStream,
    told_to_stop: Arc<AtomicBool>,
    place: Option<Rc<Place>>,
    next: Option<(Job, Rc<Place>, Instant)>,
    run: Option<Run>,
    /// A result that the disk refused.
    unsaved: Option<Entry>,
    /// It starts nothing more.
    retiring: bool,
}

/// Runs the keeper. Its stdin is a socket to its worker. It has no stderr, so its exit code is the error's number.
pub fn main() -> i32 {
    keep().map_or_else(|cause| cause.raw_os_error().unwrap_or(rustix::io::Errno::INVAL.raw_os_error()), |()| 0)
}

fn keep() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        rustix::thread::set_name(c"drover-keeper")?;
    }
    // Handled signals return to their defaults in a child, even if this process inherited them ignored.
    let (signals, on_signal) = UnixStream::pair()?;
    signals.set_nonblocking(true)?;
    let told_to_stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, told_to_stop.clone())?;
    for signal in [SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT] {
        signal_hook::low_level::pipe::register(signal, on_signal.try_clone()?)?;
    }

    let mut worker = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into())?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let Some(ToKeeper::Setup(setup)) = worker.wait_for_message() else { return Ok(()) };
    crate::sys::set_file_limit(setup.file_limit);
    let files = Path::new(&*setup.files);
    let listener = with_short_path(&journal::socket_path(files), |path| UnixListener::bind(path))?;
    let journal = journal::Writer::create(files, setup.origin.clone())?;
    let (setup, worker) = (*setup, Some(worker));
    let (place, next, run, unsaved) = (None, None, None, None);
    Keeper { setup, journal, worker, listener, signals, told_to_stop, place, next, run, unsaved, retiring: false }
        .serve()
}

impl Keeper {
    fn serve(mut self) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(run::READ_AT_ONCE);
        loop {
            while let Some(message) = self.worker.as_mut().and_then(Channel::take_message) {
                self.obey(message);
            }
            self.advance(&mut buffer);
            if let Some(worker) = &mut self.worker {
                worker.flush();
            }
            if self.retiring && self.run.is_none() && self.unsaved.is_none() {
                return Ok(());
            }
            self.sleep(&mut buffer)?;
        }
    }

    /// Waits for anything to happen, and takes in what did.
    fn sleep(&mut self, buffer: &mut Vec<u8>) -> io::Result<()> {
        let timers = [
            self.worker.as_ref().filter(|worker| worker.has_message()).map(|_| Instant::now()),
            self.run.as_mut().and_then(Run::next_timer),
            self.next.as_ref().map(|(_, _, since)| *since + LONGEST_WAIT),
            self.unsaved.as_ref().map(|_| Instant::now() + Duration::from_millis(500)),
        ];
        let timeout = timers.into_iter().flatten().min().map(|at| at.saturating_duration_since(Instant::now()));
        let mut waits = vec![PollFd::new(&self.signals, PollFlags::IN), PollFd::new(&self.listener, PollFlags::IN)];
        waits.extend(self.worker.as_ref().map(Channel::interest));
        let own = waits.len();
        waits.extend(self.run.iter().flat_map(Run::interests));
        match rustix::event::poll(&mut waits, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let ready: Vec<_> = waits.iter().map(|wait| !wait.revents().is_empty()).collect();

        if let Some(run) = self.run.as_mut().filter(|_| ready[own..].contains(&true)) {
            run.pump(buffer);
        }
        if ready[0] {
            let _ = self.signals.read(&mut [0; 256]);
            self.run.iter_mut().for_each(Run::reap);
        }
        if own == 3 && ready[2] && self.worker.as_mut().is_some_and(|worker| !worker.receive()) {
            self.lose_worker();
        }
        if ready[1] {
            self.lose_worker();
            self.worker = self.listener.accept().and_then(|(stream, _)| Channel::new(stream)).ok();
            self.run.iter_mut().for_each(Run::tell_all_again);
            self.unsaved.clone().into_iter().for_each(|result| self.tell(&FromKeeper::Entry(result)));
        }
        Ok(())
    }

    /// A later worker takes a job without a marker as never started, so none may start from here on.
    fn lose_worker(&mut self) {
        (self.worker, self.next, self.retiring) = (None, None, true);
    }

    fn tell(&mut self, message: &FromKeeper) {
        if let Some(worker) = &mut self.worker {
            worker.send(message);
        }
    }

    fn running(&mut self, ticket: Ticket) -> Result<&mut Run, Error> {
        let ended = || Error::conflict(format!("task {} has ended", ticket.task));
        self.run.as_mut().filter(|run| run.ticket == ticket).ok_or_else(ended)
    }

    fn obey(&mut self, message: ToKeeper) {
        match message {
            ToKeeper::Setup(_) => {}
            ToKeeper::Place(place) => self.place = Some(Rc::new(*place)),
            ToKeeper::Run(job) => {
                self.start_next();
                self.return_next();
                self.next = self.place.clone().map(|place| (*job, place, Instant::now()));
            }
            ToKeeper::Recall => self.return_next(),
            ToKeeper::Cancel(ticket) if self.next.as_ref().is_some_and(|(job, ..)| job.ticket == ticket) => {
                self.return_next()
            }
            ToKeeper::Cancel(ticket) => drop(self.running(ticket).map(|run| run.stop(Stop::Cancelled))),
            ToKeeper::Input(request, ticket, input) => {
                let answer = self.running(ticket).and_then(|run| run.take_input(*input)).and_then(as_json);
                self.tell(&FromKeeper::Answer(request, answer));
            }
            ToKeeper::ShowScreen(request, ticket) => {
                let answer = self.running(ticket).map(|run| run.screen()).and_then(as_json);
                self.tell(&FromKeeper::Answer(request, answer));
            }
            ToKeeper::NotifyPast(ticket, length) => drop(self.running(ticket).map(|run| run.notify_past(length))),
            ToKeeper::Consumed(ticket, offset) => drop(self.running(ticket).map(|run| run.log.consumed(offset))),
            ToKeeper::Cap(cap) => self.run.iter_mut().for_each(|run| run.log.set_cap(cap)),
        }
    }

    fn advance(&mut self, buffer: &mut Vec<u8>) {
        if self.told_to_stop.load(Ordering::Relaxed) {
            self.retiring = true;
            self.run.iter_mut().for_each(|run| run.stop(Stop::KeeperStopped));
        }
        if let Some(run) = self.run.take_if(Run::is_over) {
            let (result, has_survivors) = run.conclude(buffer);
            // Survivors would count as the next task's.
            self.retiring |= has_survivors || self.journal.length > LONGEST_JOURNAL;
            if self.journal.append(&result).is_err() {
                // The worker may not live to see it committed, so the keeper stays until the disk takes it.
                (self.unsaved, self.retiring) = (Some(result.clone()), true);
            }
            self.tell(&FromKeeper::Entry(result));
        } else {
            self.unsaved.take_if(|result| self.journal.append(result).is_ok());
        }
        self.start_next();
        if self.retiring || self.next.as_ref().is_some_and(|(_, _, since)| since.elapsed() >= LONGEST_WAIT) {
            self.return_next();
        }
        for news in self.run.as_mut().map_or_default(Run::take_news) {
            self.tell(&news);
        }
    }

    fn return_next(&mut self) {
        if let Some((job, ..)) = self.next.take() {
            self.tell(&FromKeeper::Entry(Entry::Returned(job.ticket)));
        }
    }

    fn start_next(&mut self) {
        let Some((job, place, _)) = self.next.take_if(|_| self.run.is_none() && !self.retiring) else { return };
        let ticket = job.ticket;
        let marked = self.journal.append(&Entry::Starting(ticket));
        // If the worker is still there after the marker is written, its successor will see the marker.
        if !self.worker.as_mut().is_some_and(|worker| worker.flush() && worker.receive()) {
            let _ = self.journal.append(&Entry::Returned(ticket));
            return self.lose_worker();
        }
        let unmarked = |cause| NotRun::refused(format!("the worker cannot write to its disk: {cause}"));
        match marked.map_err(unmarked).and_then(|()| Run::start(&job, &place, &self.setup)) {
            Ok(run) => {
                let _ = self.journal.append(&run.start_entry());
                self.run = Some(run);
            }
            Err(not_run) => {
                let result = Entry::Ended { ticket, at: Moment::now(), outcome: not_run.into_outcome() };
                let _ = self.journal.append(&result);
                self.tell(&FromKeeper::Entry(result));
            }
        }
    }
}

fn as_json(answer: impl serde::Serialize) -> Result<Json, Error> {
    serde_json::value::to_raw_value(&answer).map_err(|cause| Error::invalid(cause.to_string()))
}
