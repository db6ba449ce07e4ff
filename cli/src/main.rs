//! The `drover` binary: every role and every command.

mod account;
mod agents;
mod app;
mod approvals;
mod args;
mod backup;
mod cron;
mod deployment;
mod doctor;
mod flow;
mod input;
mod man;
mod mcp;
mod openclaw;
mod process;
mod queues;
mod render;
mod service;
mod sessions;
mod signals;
mod tasks;
mod ui;
mod usage;
mod work;
mod workers;

use anyhow::Result;
use app::App;
use args::Cli;
use drover_bus::text::without_credentials;
use drover_bus::{Error, ErrorCode};
use std::io::{ErrorKind, Write};

/// What `run`, `wait` and `exec` exit with when drover itself fails, since 1 could be the command's.
const OWN_FAILURE: u8 = 125;
/// What a shell reports for a command that SIGPIPE ended.
const BROKEN_PIPE: u8 = 141;

fn main() {
    // These start before any parser or runtime, and so stay small.
    match std::env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(drover_worker::keeper::ARGUMENT) => std::process::exit(drover_worker::keeper::main()),
        Some(drover_worker::agent::ARGUMENT) => {
            std::process::exit(drover_worker::agent::main().inspect_err(|cause| eprint!("{cause}")).is_err().into())
        }
        _ => {}
    }
    let cli = usage::parse();
    let (json, failure_code) = (cli.json, if cli.command.gives_command_exit_code() { OWN_FAILURE } else { 1 });
    let code = run(cli).unwrap_or_else(|failure| match failure.downcast_ref::<std::io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => BROKEN_PIPE,
        _ => {
            report(&as_error(failure), json);
            failure_code
        }
    });
    signals::exit_if_interrupted();
    std::process::exit(code.into());
}

fn run(cli: Cli) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4).build()?;
    let outcome = runtime.block_on(async {
        let app = App::new(cli.json, cli.nats)?;
        cli.command.run(&app).await
    });
    // Dropping it would wait for threads that are blocked on a terminal or a pipe.
    std::mem::forget(runtime);
    outcome
}

fn as_error(failure: anyhow::Error) -> Error {
    let code = failure.downcast_ref::<Error>().map_or(ErrorCode::Storage, |error| error.code);
    Error::new(code, without_credentials(&format!("{failure:#}")))
}

fn report(error: &Error, json: bool) {
    // Writing to stdout may be what failed.
    if !json || writeln!(std::io::stdout(), "{}", serde_json::json!({ "error": error })).is_err() {
        render::note(&error.message);
    }
}
