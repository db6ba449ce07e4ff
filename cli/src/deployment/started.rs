//! What every role does as a process: its log, its last words to its starter, and becoming a newer binary.

use crate::app::App;
use anyhow::Result;
use clap::Args;
use drover_bus::home::{Home, NATS_URL_VARIABLE, write_private};
use drover_bus::{Error, to_json};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;

const TRIM_INTERVAL: std::time::Duration = std::time::Duration::from_secs(3);
/// Takes a restarted worker back to its own directory, even if an earlier one is free.
pub const WORKER_NUMBER_VARIABLE: &str = "DROVER_WORKER_NUMBER";

#[derive(Args, Clone, Copy)]
pub struct Started {
    /// Another drover process started this one, and is the one to tell the user why it failed.
    #[arg(long, hide = true)]
    pub by_drover: bool,
}

impl Started {
    pub const FLAG: &str = "--by-drover";

    /// Runs a role with its log set up. Returns the exit code.
    pub async fn serve(self, app: &App, role: impl Future<Output = Result<()>>) -> Result<u8> {
        hide_url(app)?;
        let level =
            std::env::var("DROVER_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
        // The NATS client's own account of each reconnection would drown drover's.
        let targets = tracing_subscriber::filter::Targets::new().with_default(level).with_target("async_nats", None);
        let lines =
            tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
        use tracing_subscriber::prelude::*;
        tracing_subscriber::registry().with(lines).with(targets).init();
        tokio::spawn(async {
            loop {
                tokio::time::sleep(TRIM_INTERVAL).await;
                drover_worker::release_free_memory();
            }
        });
        match role.await {
            Err(failure) if self.by_drover => {
                let error = crate::as_error(failure);
                write_private(&app.home.run("failure.json"), to_json(&error).as_bytes())
                    .map(|()| 1)
                    .map_err(|_| error.into())
            }
            outcome => outcome.map(|()| 0),
        }
    }
}

/// Why a role that drover started has exited, if it said.
pub fn take_failure(home: &Home) -> Option<Error> {
    let path = home.run("failure.json");
    let failure = serde_json::from_slice(&std::fs::read(&path).ok()?).ok();
    let _ = std::fs::remove_file(path);
    failure
}

/// Holds the path of the binary that `drover restart` asks for.
pub const RESTART_REQUEST: &str = "restart";

/// Becomes that binary, so that a terminal or a service manager keeps the process that it started.
pub fn replace_self(home: &Home, worker_number: Option<u32>) -> anyhow::Error {
    let asked = std::fs::read(home.run(RESTART_REQUEST)).map_or("drover".into(), OsString::from_vec);
    let mut command = std::process::Command::new(&asked);
    command
        // The state directory has the address by now, or a later one.
        .args(arguments_without("--listen"))
        .envs(worker_number.map(|number| (WORKER_NUMBER_VARIABLE, number.to_string())));
    anyhow::Error::new(command.exec()).context(format!("cannot restart as {}", asked.display()))
}

/// Every user of the host can read a command line, so a role moves its URL to its environment.
fn hide_url(app: &App) -> Result<()> {
    let is_shown = |url: &&String| std::env::args_os().any(|argument| argument.to_string_lossy().ends_with(*url));
    let Some(url) = app.nats.as_ref().filter(is_shown) else { return Ok(()) };
    let arguments = arguments_without("--nats");
    if arguments.len() + 1 == std::env::args_os().len() {
        return Ok(());
    }
    let mut command = std::process::Command::new(std::env::current_exe()?);
    Err(anyhow::Error::new(command.args(arguments).env(NATS_URL_VARIABLE, url).exec()).context("cannot start again"))
}

/// This process's arguments, less a flag and its value.
fn arguments_without(flag: &str) -> Vec<OsString> {
    let (mut kept, mut arguments) = (Vec::new(), std::env::args_os().skip(1));
    while let Some(argument) = arguments.next() {
        match argument.as_encoded_bytes().strip_prefix(flag.as_bytes()) {
            Some([]) => drop(arguments.next()),
            Some([b'=', ..]) => {}
            _ => kept.push(argument),
        }
    }
    kept
}
