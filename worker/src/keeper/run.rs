//! One attempt, from its spawn to its result.

use super::capture::Capture;
use super::ending::{Stop, Tree};
use super::input::Feed;
use super::launch::{Launched, NotRun, launch};
use super::terminal::Terminal;
use super::verdict::Hearing;
use crate::clock::Moment;
use crate::directory::log_path;
use crate::log;
use crate::wire::{Entry, FromKeeper, Job, Place, Setup};
use drover_bus::fleet::{Input, Outcome, Taken, Ticket};
use drover_bus::launch::{exit_error, signal_name};
use drover_bus::output::{Screen, Stream};
use drover_bus::task::{Ending, Status};
use drover_bus::{Blob, Error, Span};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const READ_AT_ONCE: usize = 256 * 1024;
/// A command that ends sooner is reported once, with its result.
const START_REPORT_DELAY: Duration = Duration::from_millis(4);
/// More than the pipes can hold, so only a survivor that keeps writing is cut off.
const LARGEST_DRAIN: u64 = 4 << 20;

pub struct Run {
    pub ticket: Ticket,
    pub log: log::Writer,
    pid: u32,
    /// Just before the spawn, and just after it.
    began: (Instant, Moment),
    timeout: Option<Span>,
    quiet_timeout: Option<Span>,
    last_output: Instant,
    retried: bool,
    tree: Tree,
    stop: Option<Stop>,
    outputs: [Option<OwnedFd>; 2],
    /// Not reading, until the attached reader makes room.
    paused: bool,
    pipes_enlarged: bool,
    feed: Feed,
    capture: Option<Capture>,
    terminal: Option<Terminal>,
    /// For an agent's task.
    hearing: Option<Hearing>,
    told: Told,
}

/// What the worker knows, or wants to.
#[derive(Default)]
struct Told {
    start: bool,
    stdin: bool,
    stored: u64,
    notify_past: Option<u64>,
}

impl Run {
    pub fn start(job: &Job, place: &Place, setup: &Setup) -> Result<Self, NotRun> {
        let began = Instant::now();
        let Launched { pid, outputs, input, terminal } = launch(job, place, Path::new(&*setup.files))?;
        let (ticket, launch) = (job.ticket, &job.launch);
        let path = log_path(Path::new(&*setup.logs), ticket.task, ticket.attempt);
        let cap =
            launch.max_log_bytes.map_or(setup.max_log_bytes, |asked| asked.clamp(1024, setup.max_log_bytes.max(1024)));
        let mut feed = Feed::new(input);
        if let Some(data) = launch.input_bytes.clone().or(launch.input.clone().map(|text| Blob(text.into()))) {
            let _ = feed.take(Input { data, eof: true, ..Input::default() }, None);
        }
        Ok(Self {
            ticket,
            log: log::Writer::new(path, cap, launch.attached.then_some(setup.reader_grace)),
            pid,
            began: (began, Moment::now()),
            timeout: launch.timeout_ms,
            quiet_timeout: launch.quiet_timeout_ms,
            last_output: began,
            retried: launch.retried,
            tree: Tree::new(pid, terminal.is_some(), place.sandbox.is_some(), launch.kill_leftovers),
            stop: None,
            outputs,
            paused: false,
            pipes_enlarged: false,
            feed,
            capture: launch.captured.then(Capture::default),
            terminal,
            hearing: job.is_agent.then(Hearing::default),
            told: Told::default(),
        })
    }

    pub fn start_entry(&self) -> Entry {
        Entry::Started { ticket: self.ticket, pid: self.pid, at: self.began.1 }
    }

    fn deadline(&self) -> Option<(Instant, Stop)> {
        let overall = self.timeout.map(|timeout| (self.began.0 + timeout.duration(), Stop::TimedOut));
        let quiet = self.quiet_timeout.map(|timeout| (self.last_output + timeout.duration(), Stop::Quiet));
        overall
            .into_iter()
            .chain(quiet)
            .min_by_key(|(at, _)| *at)
            .filter(|_| self.stop.is_none() && self.tree.exit.is_none())
    }

    pub fn next_timer(&mut self) -> Option<Instant> {
        let full_until = self.log.full_until();
        self.paused = full_until.is_some();
        let start_report = (!self.told.start).then(|| self.began.0 + START_REPORT_DELAY);
        [self.deadline().map(|(at, _)| at), self.tree.next_check(), full_until, start_report]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let reading =
            self.outputs.iter().flatten().filter(|_| !self.paused).map(|output| PollFd::new(output, PollFlags::IN));
        reading.chain(self.feed.waiting().map(|input| PollFd::new(input, PollFlags::OUT)))
    }

    /// Moves some output and input.
    pub fn pump(&mut self, buffer: &mut Vec<u8>) {
        if !self.paused {
            self.read_output(buffer);
        }
        self.feed.write();
    }

    /// Returns whether there was any.
    fn read_output(&mut self, buffer: &mut Vec<u8>) -> bool {
        let (before, mut has_heard) = (self.log.length(), false);
        for (slot, stream) in self.outputs.iter_mut().zip([Stream::Stdout, Stream::Stderr]) {
            let Some(output) = slot else { continue };
            buffer.clear();
            match rustix::io::read(&*output, rustix::buffer::spare_capacity(buffer)) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) | Err(_) => {
                    *slot = None;
                    self.terminal.iter().for_each(|_| self.feed.close());
                }
                Ok(_) if stream == Stream::Stderr && self.hearing.is_some() => {
                    self.hearing.iter_mut().for_each(|hearing| hearing.add(buffer));
                    has_heard = true;
                }
                Ok(read) => {
                    if read >= 32 * 1024 && !std::mem::replace(&mut self.pipes_enlarged, true) {
                        #[cfg(target_os = "linux")]
                        let _ = rustix::pipe::fcntl_setpipe_size(&*output, 1 << 20);
                    }
                    self.log.append(stream, buffer);
                    self.capture
                        .iter_mut()
                        .filter(|_| stream == Stream::Stdout)
                        .for_each(|capture| capture.append(buffer));
                    self.last_output = Instant::now();
                    self.terminal.iter_mut().for_each(|terminal| self.feed.reply(&terminal.show(buffer)));
                }
            }
        }
        has_heard || self.log.length() > before
    }

    pub fn reap(&mut self) {
        self.tree.reap();
        self.tree.whole |= self.retried && self.tree.exit.is_some_and(|(status, _)| status.exit_status() != Some(0));
    }

    /// A command that has already exited keeps its own result.
    pub fn stop(&mut self, reason: Stop) {
        self.reap();
        if self.stop.is_none() && self.tree.exit.is_none() {
            (self.stop, self.tree.whole) = (Some(reason), true);
            if self.hearing.is_some() { self.tree.ask_first_to_stop() } else { self.tree.terminate() }
        }
    }

    pub fn is_over(&mut self) -> bool {
        if self.capture.as_ref().is_some_and(|capture| capture.is_too_large) {
            self.stop(Stop::Cancelled);
        }
        if let Some((_, reason)) = self.deadline().filter(|(at, _)| Instant::now() >= *at) {
            self.stop(reason);
        }
        self.tree.is_over(self.outputs.iter().any(Option::is_some))
    }

    pub fn take_input(&mut self, input: Input) -> Result<Taken, Error> {
        if let (Some(terminal), Some(size)) = (&mut self.terminal, input.resize) {
            terminal.resize(size);
        }
        self.feed.take(input, self.terminal.as_ref())
    }

    pub fn screen(&self) -> Screen {
        self.terminal.as_ref().map_or_default(|terminal| terminal.screen(self.log.length()))
    }

    pub fn notify_past(&mut self, length: u64) {
        self.told.notify_past = Some(self.told.notify_past.map_or(length, |earlier| earlier.min(length)));
    }

    /// For a new worker.
    pub fn tell_all_again(&mut self) {
        self.told = Told::default();
    }

    pub fn take_news(&mut self) -> Vec<FromKeeper> {
        let mut news = Vec::new();
        if !self.told.start && self.began.0.elapsed() < START_REPORT_DELAY {
            return news;
        }
        let (ticket, stored) = (self.ticket, self.log.stored());
        if std::mem::replace(&mut self.told.stdin, self.feed.is_open()) != self.feed.is_open() {
            news.push(FromKeeper::Stdin(ticket, self.feed.is_open()));
        }
        if !std::mem::replace(&mut self.told.start, true) {
            news.push(FromKeeper::Entry(self.start_entry()));
        }
        if self.told.notify_past.take_if(|past| self.log.length() > *past).is_some() {
            news.push(FromKeeper::Grew(ticket, self.log.length()));
        }
        if stored.abs_diff(self.told.stored) > (self.told.stored / 8).max(16 * 1024) {
            self.told.stored = stored;
            news.push(FromKeeper::Stored(ticket, stored));
        }
        news
    }

    /// Also returns whether any process is left, listed or not.
    pub fn conclude(mut self, buffer: &mut Vec<u8>) -> (Entry, bool) {
        let limit = self.log.length() + LARGEST_DRAIN;
        while self.read_output(buffer) && self.log.length() < limit {}
        let survivors = self.tree.survivors();
        if !survivors.is_empty() && self.terminal.is_none() {
            self.outputs.iter_mut().filter_map(Option::take).for_each(discard_for_ever);
        }

        let exit = self.tree.exit.map(|(status, _)| status);
        let exit_code = exit.and_then(|status| status.exit_status());
        let exit_signal = exit.and_then(|status| status.terminating_signal()).map(signal_name);
        let (status, error) = match self.stop {
            Some(Stop::Cancelled) => (Status::Cancelled, None),
            Some(Stop::TimedOut) => {
                (Status::TimedOut, Some(format!("timed out after {}", self.timeout.unwrap_or_default())))
            }
            Some(Stop::Quiet) => {
                (Status::TimedOut, Some(format!("printed nothing for {}", self.quiet_timeout.unwrap_or_default())))
            }
            Some(Stop::KeeperStopped) => (Status::Failed, Some("ended because its keeper was sent SIGTERM".into())),
            None if exit_code == Some(0) => (Status::Succeeded, None),
            None => (Status::Failed, exit_error(exit_code, exit_signal.as_deref())),
        };
        let output_bytes = self.log.length();
        let screen = self.terminal.as_ref().map(|terminal| terminal.screen(output_bytes).text);
        let tail = (output_bytes > 0).then(|| drover_bus::output::Tail { screen, ..self.log.into_tail() });
        let killed_leftovers = std::mem::take(&mut self.tree.killed_leftovers);
        let ending =
            Ending { exit_code, exit_signal, error, terminal_summary: None, output_bytes, survivors, killed_leftovers };
        let (ran_ms, pid) = (Some(self.began.0.elapsed().into()), Some(self.pid));
        let mut outcome = Outcome { status, ran_ms, pid, stdout: None, verdict: None, ending, tail };
        self.hearing.into_iter().for_each(|hearing| hearing.apply(&mut outcome, self.stop.is_some()));
        self.capture.into_iter().for_each(|capture| capture.conclude(&mut outcome));
        (Entry::Ended { ticket: self.ticket, at: Moment::now(), outcome: Box::new(outcome) }, self.tree.has_children())
    }
}

/// A daemon that still holds the pipe would die of SIGPIPE at its next write if nobody read it.
fn discard_for_ever(output: OwnedFd) {
    let _ = rustix::io::ioctl_fionbio(&output, false);
    let _ = Command::new("/bin/cat").stdin(output).stdout(Stdio::null()).spawn();
}
