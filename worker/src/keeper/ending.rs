//! How a command's processes come to an end: by themselves, or by TERM and then KILL.

use crate::tree::{self, Process, pid_of};
use drover_bus::task::Leftover;
use rustix::process::{Signal, WaitOptions, WaitStatus};
use std::collections::HashSet;
use std::time::{Duration, Instant};

pub const TERM_GRACE: Duration = Duration::from_secs(5);
/// After a normal exit: time for a last writer to finish, and for a daemon to detach.
const SETTLING: Duration = Duration::from_millis(250);
/// What KILL has not ended by then is out of reach, such as another user's process.
pub const KILL_GRACE: Duration = Duration::from_secs(5);
const FIRST_CHECK: Duration = Duration::from_millis(5);
const MOST_LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Cancelled,
    TimedOut,
    Quiet,
    KeeperStopped,
}

pub struct Tree {
    /// Leads the command's process group.
    first: u32,
    /// Those outside it have detached on purpose.
    session: u32,
    /// The first process is the sandbox, whose death would kill the command before it could clean up.
    sandboxed: bool,
    pub exit: Option<(WaitStatus, Instant)>,
    has_children: bool,
    /// Detached processes are ended too.
    pub whole: bool,
    /// Descendants that were there before the command, and are no part of it.
    pub bystanders: Vec<Process>,
    signalled_at: Option<Instant>,
    killed_at: Option<Instant>,
    signalled: HashSet<u32>,
    next_check: Option<Instant>,
    /// What was still there when the command had exited by itself.
    pub killed_leftovers: Vec<Leftover>,
}

impl Tree {
    pub fn new(first: u32, has_terminal: bool, sandboxed: bool, whole: bool) -> Self {
        let session = if has_terminal && !sandboxed { first } else { std::process::id() };
        let (exit, bystanders, signalled_at, signalled, next_check) = Default::default();
        Self {
            first,
            session,
            sandboxed,
            exit,
            has_children: true,
            whole,
            bystanders,
            signalled_at,
            killed_at: None,
            signalled,
            killed_leftovers: Vec::new(),
            next_check,
        }
    }

    pub fn next_check(&self) -> Option<Instant> {
        self.next_check
    }

    /// Collects all that have exited, orphans included.
    pub fn reap(&mut self) {
        self.has_children = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if Some(pid) == pid_of(self.first) && self.exit.is_none() => {
                    self.exit = Some((status, Instant::now()));
                    self.next_check = Some(Instant::now());
                }
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => break self.bystanders.is_empty() || !self.doomed().is_empty(),
                // Without a subreaper orphans are not children, and only their group tells of them.
                Err(_) => break cfg!(not(target_os = "linux")) && self.signal_group(None),
            }
        };
    }

    fn signal_group(&self, signal: Option<Signal>) -> bool {
        pid_of(self.first).is_some_and(|group| match signal {
            Some(signal) => rustix::process::kill_process_group(group, signal).is_ok(),
            None => rustix::process::test_kill_process_group(group).is_ok(),
        })
    }

    fn doomed(&self) -> Vec<Process> {
        let mut processes = tree::own_descendants();
        tree::spare(&mut processes, &self.bystanders);
        processes.retain(|process| self.whole || process.session == self.session);
        processes
    }

    /// Sends TERM to the first process alone. The others get theirs when it has exited, and the grace is the same.
    pub fn ask_first_to_stop(&mut self) {
        [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| tree::send_signal(self.first, signal));
        (self.signalled_at, self.next_check) = (Some(Instant::now()), Some(Instant::now() + FIRST_CHECK));
    }

    /// Sends TERM, once to each process.
    pub fn terminate(&mut self) {
        let doomed = self.doomed();
        // The group is signalled in one step, which no fork can slip past. Its id is safe while its leader is unreaped.
        let by_group =
            self.signalled_at.is_none() && !self.sandboxed && (self.exit.is_none() || cfg!(not(target_os = "linux")));
        for signal in [Signal::TERM, Signal::CONT] {
            let reached = by_group && self.signal_group(Some(signal));
            let is_spared = |process: &&Process| {
                self.signalled.contains(&process.pid)
                    || (reached && process.group == self.first)
                    || (self.sandboxed && process.pid == self.first)
            };
            doomed.iter().filter(|process| !is_spared(process)).for_each(|process| process.signal(signal));
        }
        self.signalled.extend(doomed.iter().map(|process| process.pid));
        self.signalled_at.get_or_insert_with(Instant::now);
        self.next_check = Some(Instant::now() + FIRST_CHECK);
    }

    /// Takes the next step toward the end, and tells whether it has been reached. `is_writing`: the output is still open.
    pub fn is_over(&mut self, is_writing: bool) -> bool {
        if self.exit.is_some() && !self.has_children {
            return true;
        }
        if self.next_check.is_none_or(|check| Instant::now() < check) {
            return false;
        }
        self.reap();
        let since_exit = self.exit.map(|(_, at)| at.elapsed());
        let is_settling = since_exit.is_some_and(|since| since < SETTLING) && self.signalled_at.is_none();
        let doomed = self.doomed();
        // A process that moves between parents can slip past a walk, so for the whole tree only `wait` is believed.
        let none_left = !self.has_children || (doomed.is_empty() && !self.whole && cfg!(target_os = "linux"));
        let since_term = self.signalled_at.map_or_default(|at| at.elapsed());
        if (since_exit.is_some() && none_left && !(is_settling && is_writing))
            || self.killed_at.is_some_and(|at| at.elapsed() > KILL_GRACE)
        {
            return true;
        }
        if since_term >= TERM_GRACE {
            self.killed_at.get_or_insert_with(Instant::now);
            if self.exit.is_none() || cfg!(not(target_os = "linux")) {
                self.signal_group(Some(Signal::KILL));
            }
            doomed.iter().for_each(|process| process.signal(Signal::KILL));
        } else if since_exit.is_some() && !is_settling {
            if self.signalled_at.is_none() {
                self.killed_leftovers = listed(doomed);
            }
            self.terminate();
        }
        self.next_check = Some(Instant::now() + (since_term / 10).clamp(FIRST_CHECK, 20 * FIRST_CHECK));
        false
    }

    pub fn has_children(&self) -> bool {
        self.has_children
    }

    pub fn survivors(&self) -> Vec<Leftover> {
        listed(if self.has_children { tree::own_descendants() } else { Vec::new() })
    }
}

fn listed(processes: Vec<Process>) -> Vec<Leftover> {
    processes.into_iter().take(MOST_LISTED).map(|Process { pid, name, .. }| Leftover { pid, name }).collect()
}
