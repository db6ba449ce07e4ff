//! Finding a task's processes in `/proc`, by descent and by id, never by name. Without `/proc` nothing
//! is found, and the keeper signals the process group alone.

use crate::clock::Moment;
use rustix::process::{Pid, Signal};
use std::collections::HashSet;
use std::fs;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    parent: u32,
    pub group: u32,
    pub session: u32,
    pub started: Moment,
}

impl Process {
    /// `None` once it has exited.
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        // A zombie that has threads is a process whose first thread alone has ended.
        if matches!(fields.first(), Some(&"Z" | &"X")) && number(17)? <= 1 {
            return None;
        }
        let started = Moment((number(19)? * 1000 / rustix::param::clock_ticks_per_second()) as i64);
        let [parent, group, session] = [number(1)?, number(2)?, number(3)?].map(|id| id as u32);
        Some(Self { pid, name: name.to_owned(), parent, group, session, started })
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.pid, signal);
    }
}

/// A process that is gone is no fault.
pub fn send_signal(pid: u32, signal: Signal) {
    if let Some(pid) = pid_of(pid) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

pub fn pid_of(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

fn numbered(directory: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn everyone() -> Vec<Process> {
    numbered("/proc").filter_map(Process::read).collect()
}

/// All below this process. A subreaper keeps its orphans, so this is the whole tree.
pub fn own_descendants() -> Vec<Process> {
    let own = std::process::id();
    if !fs::exists(format!("/proc/{own}/task/{own}/children")).unwrap_or(false) {
        return family(everyone(), HashSet::from([own]), false);
    }
    let (mut found, mut unvisited) = (Vec::new(), vec![own]);
    while let Some(pid) = unvisited.pop() {
        for thread in numbered(&format!("/proc/{pid}/task")) {
            let children = fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default();
            unvisited.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        found.extend(Process::read(pid).filter(|_| pid != own));
    }
    found
}

/// Leaves out the `spared` and their descendants. Parents must come before their children.
pub fn spare(processes: &mut Vec<Process>, spared: &[Process]) {
    let mut left_out = HashSet::new();
    processes.retain(|process| {
        let is_same = |other: &Process| (other.pid, other.started) == (process.pid, process.started);
        let is_spared = left_out.contains(&process.parent) || spared.iter().any(is_same);
        left_out.extend(is_spared.then_some(process.pid));
        !is_spared
    });
}

/// The descendants of `roots`, and with `whole_sessions` the roots and all that share a session with any of them.
fn family(mut others: Vec<Process>, mut roots: HashSet<u32>, whole_sessions: bool) -> Vec<Process> {
    let (mut found, mut sessions) = (Vec::new(), HashSet::new());
    loop {
        let is_kin = |process: &mut Process| {
            roots.contains(&process.parent)
                || whole_sessions && (roots.contains(&process.pid) || sessions.contains(&process.session))
        };
        let kin: Vec<_> = others.extract_if(.., is_kin).collect();
        if kin.is_empty() {
            return found;
        }
        roots.extend(kin.iter().map(|process| process.pid));
        sessions.extend(kin.iter().map(|process| process.session));
        found.extend(kin);
    }
}

/// What is left of an attempt whose keeper has died: the `known` processes, those that carry all of its
/// `marks` in their environment, and their kin. No other task shares their sessions.
/// `None` if `/proc` cannot be read.
pub fn orphans(known: &[(u32, Moment)], marks: &[Vec<u8>]) -> Option<Vec<Process>> {
    let mut all = everyone();
    let own_session = all.iter().find(|process| process.pid == std::process::id())?.session;
    all.retain(|process| process.session != own_session);
    let is_marked = |process: &Process| {
        let environment = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
        marks.iter().all(|mark| environment.split(|byte| *byte == 0).any(|variable| variable == mark))
    };
    // A pid that was used again belongs to a process that started later.
    let is_known = |process: &Process| known.iter().any(|(pid, at)| process.pid == *pid && process.started <= *at);
    let roots =
        all.iter().filter(|process| is_known(process) || is_marked(process)).map(|process| process.pid).collect();
    Some(family(all, roots, true))
}
