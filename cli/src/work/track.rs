//! `drover track`: the command runs here, and this process holds its lease.

use super::caller::current_directory;
use super::keyboard::is_in_background;
use super::{CommandLine, TaskFlags, unknown_outcome};
use crate::app::{App, note_outage};
use crate::signals::StopSignals;
use crate::{deployment, render};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, TrackFinish, TrackHeartbeat};
use drover_bus::home::{NATS_URL_VARIABLE, TASK_ID_VARIABLE};
use drover_bus::launch::{self, signal_name};
use drover_bus::task::{Runtime, Status};
use drover_bus::{Client, Span};
use drover_worker::Foreground;
use rustix::process::Signal;
use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Args)]
pub struct Track {
    /// What kind of work this is: cli, subagent, acp or cron
    #[arg(long, default_value = "cli")]
    runtime: Runtime,
    #[command(flatten)]
    flags: TaskFlags,
    #[command(flatten)]
    command: CommandLine,
}

impl Track {
    pub async fn run(self, app: &App) -> Result<u8> {
        let (mut options, run_id) = self.flags.into_options()?;
        let line = self.command.into_task(run_id.clone()).take_command()?;
        let mut command = local_command(&line);
        command.envs(std::mem::take(&mut options.env).into_iter().map(|(name, value)| (name, value.0)));
        let workdir = current_directory().unwrap_or_default().join(options.workdir.as_deref().unwrap_or_default());
        if !workdir.is_dir() {
            return Err(
                drover_bus::Error::invalid(format!("the directory {} does not exist", workdir.display())).into()
            );
        }
        command.current_dir(&workdir).envs(app.nats.iter().map(|url| (NATS_URL_VARIABLE, url)));
        options.workdir = Some(workdir.components().as_path().into());
        let timeout = options.timeout_ms.filter(|timeout| *timeout > Span::ZERO);

        start_at_a_distance(app)?;
        let client = app.connect_or_start().await?;
        let mut signals = StopSignals::listen_as_proxy()?;
        let (task, task_kind) = (line.display(), Some("track".into()));
        let request = api::Track {
            task,
            task_kind,
            run_id: Some(run_id.clone()),
            runtime: self.runtime,
            queued: true,
            options,
            ..Default::default()
        };
        let mut task = client.call(&request).await.map_err(|failure| unknown_outcome(failure, &run_id))?.task;
        let (lookup, pid) = (task.task_id.to_string(), Some(std::process::id()));
        if task.run_id == run_id {
            task = client.call(&TrackHeartbeat { lookup: lookup.clone(), pid, ..Default::default() }).await?.task;
        }
        // The first to start the task owns it, so a run id or unique key never runs the command twice.
        if task.run_id != run_id || task.facts.pid != pid || task.status != Status::Running {
            render::note(format!("not run again: {}", render::headline(&task)));
            return app.print(&task, |_| String::new()).map(|()| task.shell_code());
        }

        let mut finish = TrackFinish {
            lookup,
            status: Status::Failed,
            exit_code: None,
            exit_signal: None,
            error: None,
            terminal_summary: None,
            age_ms: Span::ZERO,
        };
        if app.json {
            command.stdout(std::io::stderr());
        }
        let exits = signal(SignalKind::child())?;
        match Foreground::spawn(command.env(TASK_ID_VARIABLE, &finish.lookup)) {
            Ok(child) => {
                let (exit, stopped) = supervise(&client, &finish.lookup, child, timeout, exits, &mut signals).await;
                describe(&mut finish, exit, stopped);
                if exit.signal() != Some(Signal::INT.as_raw()) {
                    crate::signals::clear_interrupt();
                }
            }
            Err(cause) => {
                finish.exit_code = Some(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 });
                let error = finish.error.insert(format!("cannot run {}: {cause}", command.get_program().display()));
                render::note(error);
            }
        }
        let ended = Instant::now();
        let mut told = false;
        let task = loop {
            finish.age_ms = ended.elapsed().into();
            tokio::select! {
                reply = client.call(&finish) => match reply {
                    Err(failure) if failure.is_transient() && std::mem::replace(&mut told, true) => {}
                    Err(failure) if failure.is_transient() => note_outage(&failure),
                    reply => break reply?,
                },
                _ = signals.next(), if told => anyhow::bail!("the result of task {} was not recorded, so it will be lost", finish.lookup),
            }
        };
        if matches!(finish.status, Status::TimedOut | Status::Cancelled) {
            render::note(format!("task {} {}", task.task_id, finish.status));
        }
        // The command's own result, even if the record had given it up for lost.
        let mut own = task.clone();
        own.facts.ending.exit_code = finish.exit_code;
        (own.status, own.facts.ending.exit_signal) = (finish.status, finish.exit_signal);
        app.print(&task, |_| String::new()).map(|()| own.shell_code())
    }
}

/// This process adopts every orphan below it as the command's own, so the deployment must not descend from it.
/// A failure is left for the caller's own start to meet and report.
fn start_at_a_distance(app: &App) -> Result<()> {
    if app.is_local() && deployment::needs_start(app) {
        Command::new(std::env::current_exe()?).args(["up", "--detach"]).output()?;
    }
    Ok(())
}

fn local_command(line: &launch::Command) -> Command {
    let shell = std::env::var_os("SHELL");
    let argv = line.argv(shell.as_deref());
    let mut command = Command::new(argv.first().copied().unwrap_or_default());
    command.args(argv.iter().skip(1));
    command
}

/// Also gives the status that drover stopped it with, if it did.
async fn supervise(
    client: &Client,
    lookup: &str,
    mut child: Foreground,
    timeout: Option<Span>,
    mut exits: tokio::signal::unix::Signal,
    signals: &mut StopSignals,
) -> (ExitStatus, Option<Status>) {
    let notified = tokio::sync::Notify::new();
    let heartbeats = async {
        let request = TrackHeartbeat { lookup: lookup.to_owned(), hold_ms: Span::seconds(2), ..Default::default() };
        loop {
            match client.call(&request).await {
                Ok(lease) if !lease.cancel_requested => continue,
                Ok(_) => notified.notify_one(),
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let (mut heartbeats, mut stopped) = (std::pin::pin!(heartbeats), None);
    let mut expiry = std::pin::pin!(tokio::time::sleep(timeout.unwrap_or(Span::LONGEST).duration()));
    loop {
        if let Some(exit) = child.finished() {
            return (exit, stopped);
        }
        tokio::select! {
            biased;
            _ = exits.recv() => {}
            () = &mut heartbeats => {}
            () = notified.notified(), if stopped.is_none() => stopped = Some(Status::Cancelled),
            () = &mut expiry, if stopped.is_none() => stopped = Some(Status::TimedOut),
            () = tokio::time::sleep(Duration::from_millis(10)), if stopped.is_some() => {}
            signal = signals.next() => {
                // Ctrl-C has reached the command from the terminal already.
                if signal != Signal::INT || !std::io::stdin().is_terminal() || is_in_background() {
                    child.signal(signal);
                }
            }
        }
        if stopped.is_some() {
            child.stop();
        }
    }
}

fn describe(finish: &mut TrackFinish, exit: ExitStatus, stopped: Option<Status>) {
    (finish.exit_code, finish.exit_signal) = (exit.code(), exit.signal().map(signal_name));
    finish.status = stopped.unwrap_or(if exit.success() { Status::Succeeded } else { Status::Failed });
    finish.error = match stopped {
        Some(Status::TimedOut) => Some("timed out".into()),
        Some(_) => None,
        None => launch::exit_error(finish.exit_code, finish.exit_signal.as_deref()),
    };
}
