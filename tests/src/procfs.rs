//! What `/proc` says of processes.

use std::fs;
use std::path::Path;

/// Empty if the process is gone.
pub fn in_proc(pid: u32, file: &str) -> String {
    String::from_utf8_lossy_owned(fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default())
}

/// Counted from after the program's name, which may hold spaces.
fn stat_field(pid: u32, index: usize) -> Option<String> {
    Some(in_proc(pid, "stat").rsplit_once(") ")?.1.split(' ').nth(index)?.to_owned())
}

/// A zombie counts as gone.
pub fn is_alive(pid: u32) -> bool {
    stat_field(pid, 0).is_some_and(|state| state != "Z" && state != "X")
}

#[track_caller]
pub fn parent_of(pid: u32) -> u32 {
    stat_field(pid, 1).expect("the process is gone").parse().unwrap()
}

/// Whether its first argument is `role`.
pub fn has_role(pid: u32, role: &str) -> bool {
    in_proc(pid, "cmdline").split('\0').nth(1) == Some(role)
}

pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    in_proc(pid, "environ").split('\0').find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

/// The processes whose state directory is `directory`, or lies within it.
pub fn processes_within(directory: &Path) -> Vec<u32> {
    let state = |pid| variable_of(pid, drover_bus::home::STATE_DIR_VARIABLE);
    pids().filter(|pid| state(*pid).is_some_and(|state| Path::new(&state).starts_with(directory))).collect()
}

/// A keeper has no environment to be known by, but holds a journal in its state directory open.
pub(crate) fn keepers_within(directory: &Path) -> Vec<u32> {
    let is_within = |file: fs::DirEntry| fs::read_link(file.path()).is_ok_and(|to| to.starts_with(directory));
    pids().filter(|pid| has_role(*pid, "__keeper") && entries(&format!("/proc/{pid}/fd")).any(is_within)).collect()
}

fn pids() -> impl Iterator<Item = u32> {
    entries("/proc").filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn entries(directory: &str) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}
