//! Each row runs in a process and a directory of its own. A release build aborts on a panic and runs no
//! destructors, so only a parent can clean up after it, and go on to the next row.

use crate::QUICK;
use crate::measure::Scale;
use crate::rows::Row;
use drover_bus::home::STATE_DIR_VARIABLE;
use drover_tests::{Signal, processes_within, send_signal, until};
use std::fs;
use std::path::Path;
use std::process::ExitStatus;
use tokio::signal::unix::{SignalKind, signal};

pub const ARGUMENT: &str = "--measure-row";

/// `None` if the benchmark was told to stop.
pub async fn measure(row: &Row, scale: Scale) -> Option<ExitStatus> {
    let [mut interrupt, mut terminate, mut hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(|kind| signal(kind).unwrap());
    // /tmp is often in memory, where a sync costs nothing.
    let parent = std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into());
    let scratch = tempfile::Builder::new().prefix("drover-bench").tempdir_in(parent).unwrap();
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args([ARGUMENT, row.number]).args(scale.pick(None, Some(QUICK)));
    let mut child = command.env("TMPDIR", scratch.path()).env(STATE_DIR_VARIABLE, scratch.path()).spawn().unwrap();
    let status = tokio::select! {
        biased;
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
        status = child.wait() => Some(status.unwrap()),
    };
    until("the row's processes to end", || kill_started_in(scratch.path()) == 0);
    // Keepers have no environment to be known by. They exit by themselves, and may write as they do.
    until("the row's files to go", || fs::remove_dir_all(scratch.path()).is_ok());
    status
}

/// Whatever a row starts has a state directory within `scratch` in its environment. Returns how many there were.
fn kill_started_in(scratch: &Path) -> usize {
    processes_within(scratch).into_iter().inspect(|pid| send_signal(*pid, Signal::KILL)).count()
}
