//! `drover exec`.

use crate::app::{App, note_outage};
use crate::render;
use crate::signals::StopSignals;
use crate::work::{CommandLine, TaskFlags, caller, cancel_on_signal, unknown_outcome};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, ProcessReply, ProcessStatus};
use drover_bus::config::ExecLimits;
use drover_bus::{Client, Span};
use std::io::Write;

const HOLD: Span = Span::seconds(2);

#[derive(Args)]
pub struct Exec {
    /// Go to the background after this many milliseconds [default: 10000]
    #[arg(long, value_name = "N", conflicts_with = "background")]
    yield_ms: Option<u64>,
    /// Go to the background at once
    #[arg(long)]
    background: bool,
    #[command(flatten)]
    flags: TaskFlags,
    #[command(flatten)]
    command: CommandLine,
}

/// The request as it comes from this shell.
pub fn from_here(app: &App, request: api::Exec, limits: ExecLimits) -> api::Exec {
    api::Exec { caller: Some(caller(app, &request.options.workdir)), limits, hold_ms: HOLD, ..request }
}

pub async fn until_yielded(client: &Client, request: &api::Exec) -> Result<ProcessReply> {
    let run_id = request.task.run_id.as_deref().unwrap_or_default();
    let mut reply = client.call(request).await.map_err(|failure| unknown_outcome(failure, run_id))?;
    while reply.pending {
        reply = client.call_until_answered(request, note_outage).await?;
    }
    Ok(reply)
}

/// Waits until the command ends or yields. A signal before that cancels it.
pub async fn call(app: &App, request: api::Exec) -> Result<ProcessReply> {
    let client = app.connect_or_start().await?;
    let request = from_here(app, request, ExecLimits::from_env()?);
    let run_id = request.task.run_id.clone().unwrap_or_default();
    let mut signals = StopSignals::listen_as_proxy()?;
    tokio::select! {
        biased;
        reply = until_yielded(&client, &request) => reply,
        failure = cancel_on_signal(&client, &run_id, &mut signals) => Err(failure.into()),
    }
}

impl Exec {
    pub async fn run(self, app: &App) -> Result<u8> {
        let (options, run_id) = self.flags.into_options()?;
        let (task, yield_ms) = (self.command.into_task(run_id), self.yield_ms.map(Span));
        let reply =
            call(app, api::Exec { task, options, yield_ms, background: self.background, ..Default::default() }).await?;
        let process = &reply.process;
        if app.json || process.status == ProcessStatus::Running {
            let tail =
                process.tail.as_deref().filter(|tail| !tail.is_empty()).map(|tail| format!("{}\n", tail.trim_end()));
            app.print(&reply, |reply| format!("{}{}", tail.unwrap_or_default(), reply.text))?;
        } else {
            let id = process.session_id.unwrap_or_default();
            if reply.created == Some(false) {
                render::note(format!("task {id} has this unique key, so nothing new was started; this is its output"));
            }
            if process.truncated == Some(true) {
                render::note(format!("this is the end of the output; `drover tasks logs {id}` has all that is kept"));
            }
            std::io::stdout().write_all(reply.aggregated.as_deref().unwrap_or_default().as_bytes())?;
            std::io::stdout().flush()?;
            process.error.iter().for_each(|error| render::note(format!("task {id}: {error}")));
        }
        Ok(process.shell_code.unwrap_or(0))
    }
}
