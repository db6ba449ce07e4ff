//! `drover run`: like running the command yourself.

use super::follow::{Follower, note_retry};
use super::keyboard::{RawMode, Stdin, Typist, terminal_size};
use super::output_sink::{Capture, MAX_CAPTURE_BYTES, OutputSink};
use super::stdin_replay::forward_stdin;
use super::submit::{is_notable, needs_operator};
use super::{CommandLine, TaskFlags, caller, cancel_own, unknown_outcome};
use crate::app::{App, Source};
use crate::signals::StopSignals;
use crate::{BROKEN_PIPE, OWN_FAILURE, render};
use anyhow::{Context, Result};
use clap::Args;
use drover_bus::api::{Output, Submit, Submitted};
use drover_bus::output::Position;
use drover_bus::task::{Status, Task, WAITING_FOR_SLOT};
use drover_bus::{Client, Error, ErrorCode, Span, TaskId};
use serde::Serialize;
use std::cell::Cell;
use std::io::{self, IsTerminal};
use tokio::sync::{Notify, watch};

/// A command that ends this soon takes one request in all. A longer one shows its first output this much later.
const FIRST_HOLD: Span = Span(20);
const CANCELLED: u8 = 130;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    flags: TaskFlags,
    #[command(flatten)]
    command: CommandLine,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Captured {
    #[serde(flatten)]
    task: Task,
    stdout: String,
    stderr: String,
    output_truncated: bool,
}

/// `run` cancels its task on a signal, and when one of its own streams fails.
#[derive(Default)]
struct Interruption {
    wanted: Notify,
    has_happened: Cell<bool>,
    /// Data was lost, so the command's own exit code must not stand.
    failure: Cell<Option<anyhow::Error>>,
    is_pipe_broken: Cell<bool>,
}

impl Interruption {
    fn fail_with(&self, failure: anyhow::Error) {
        self.failure.set(Some(failure));
        self.wanted.notify_one();
    }

    fn handle_write_error(&self, cause: io::Error) {
        if cause.kind() != io::ErrorKind::BrokenPipe {
            return self.fail_with(anyhow::Error::new(cause).context("cannot write its output"));
        }
        // A reader that has had enough, such as `head`, needs no message.
        self.is_pipe_broken.set(true);
        self.wanted.notify_one();
    }
}

impl Run {
    pub async fn run(self, app: &App) -> Result<u8> {
        let is_named = self.flags.run_id.is_some();
        let (mut options, run_id) = self.flags.into_options()?;
        let client = app.connect_or_start().await?;
        let (stdin, has_pty) = (Stdin::probe(), options.pty.is_some());
        options.attached = Some(true);
        options.stdin = (stdin != Stdin::Empty).then_some(true);
        options.stdin_piped = (stdin != Stdin::Empty && !io::stdin().is_terminal()).then_some(true);
        options.pty_size = options.pty_size.or_else(|| has_pty.then(terminal_size).flatten());
        let hold_ms = if stdin == Stdin::Ready { Span::ZERO } else { FIRST_HOLD };
        let (tasks, caller) = (vec![self.command.into_task(run_id.clone())], Some(caller(app, &options.workdir)));
        let request = Submit { tasks, caller, options, hold_ms, ..Submit::default() };

        let mut signals = StopSignals::listen_as_proxy()?;
        let Submitted { task, output, created, .. } =
            client.call(&request).await.map_err(|failure| unknown_outcome(failure, &run_id))?;
        let task = task.ok_or_else(|| Error::new(ErrorCode::Protocol, "the gateway's reply holds no task"))?;
        // With --unique this may be someone else's task, which is not ours to feed or to cancel.
        let (id, is_own) = (task.task_id, task.run_id == run_id);
        if created == 0 && (is_named || !is_own) {
            render::note(format!("task {id} was there already, so nothing new runs; this is its output"));
            if request.options.stdin_piped.is_some() {
                render::note(format!("task {id} keeps the stdin that it first got; this one is not compared with it"));
            }
        }
        let has_input = is_own && !task.status.is_final() && (stdin != Stdin::Empty || has_pty);
        let raw_mode = (has_input && has_pty && !app.json).then(RawMode::enter).flatten();
        let (interruption, mut sink) = (Interruption::default(), OutputSink::new(app.json));
        let (attempt_sender, attempts) = watch::channel(task.attempt);

        let typing = async {
            match raw_mode {
                _ if !has_input => {}
                Some(_) => drop(Typist::new(&client, id).pass_terminal(None).await),
                None => {
                    let Err(failure) = forward_stdin(&client, &task, attempts).await;
                    interruption.fail_with(failure);
                }
            }
            std::future::pending().await
        };
        let cancelling = async {
            tokio::select! {
                _ = signals.next() => {}
                () = interruption.wanted.notified() => {}
            }
            interruption.has_happened.set(true);
            if is_own && cancel_own(&client, &run_id, Span::ZERO).await? {
                signals.next().await;
            }
            anyhow::Ok(CANCELLED)
        };
        let task = tokio::select! {
            biased;
            task = show(&client, id, output, &mut sink, &interruption, &attempt_sender) => task?,
            code = cancelling => return code,
            never = typing => never,
        };
        drop(raw_mode);
        interruption.failure.take().map_or_else(|| report_result(app, task, sink, &interruption), Err)
    }
}

/// Shows all of the output, and returns the task as it ended. `first` is a part that came with the submit's reply.
async fn show(
    client: &Client,
    id: TaskId,
    mut first: Option<Output>,
    sink: &mut OutputSink,
    interruption: &Interruption,
    attempts: &watch::Sender<u32>,
) -> Result<Task> {
    let source = Source::Gateway(client.clone());
    let mut follower = Follower::new(id, Some(1), Position::Offset(0), true).attached();
    first.iter().for_each(|output| follower.advance(output));
    let (mut last, mut told, mut is_open) = (None, None, true);
    loop {
        let output = match first.take() {
            Some(output) => output,
            None => {
                match follower.next(&source).await.with_context(|| format!("the output of task {id} is incomplete"))? {
                    Some(output) => output,
                    None => {
                        return last
                            .ok_or_else(|| Error::new(ErrorCode::Protocol, "the gateway sent no output").into());
                    }
                }
            }
        };
        attempts.send_if_modified(|attempt| std::mem::replace(attempt, output.task.attempt) != output.task.attempt);
        // A busy queue is worth a word to a person, but a script's stderr belongs to the command.
        let is_news =
            |reason: &&String| is_notable(reason) || (*reason == WAITING_FOR_SLOT && std::io::stderr().is_terminal());
        if let Some(reason) = output
            .task
            .waiting_for
            .as_ref()
            .filter(is_news)
            .filter(|reason| output.task.attempt == 1 || needs_operator(reason))
        {
            super::wait::note_new_reason(&mut told, id, reason);
        }
        if is_open && let Err(cause) = sink.write_output(&output, &follower, &source).await {
            is_open = false;
            interruption.handle_write_error(cause);
        }
        note_retry(&output);
        last = Some(output.task);
    }
}

/// Returns the exit code, which is 0 only if the command succeeded and all of its output was delivered.
fn report_result(app: &App, task: Task, sink: OutputSink, interruption: &Interruption) -> Result<u8> {
    let (id, was_interrupted) = (task.task_id, interruption.has_happened.get());
    let missing_bytes = task.facts.ending.output_bytes.saturating_sub(sink.received_bytes);
    let is_truncated = sink.capture.as_ref().is_some_and(|capture| capture.is_truncated);
    let code = match task.shell_code() {
        0 if interruption.is_pipe_broken.get() => BROKEN_PIPE,
        0 if missing_bytes > 0 => {
            render::note(format!(
                "task {id} succeeded, but {missing_bytes} bytes of its output are missing; its worker is gone, or its log reached max_log_bytes or a full disk"
            ));
            OWN_FAILURE
        }
        0 if is_truncated => {
            render::note(format!(
                "task {id} succeeded, but --json holds only {} MiB of a stream; see `drover tasks logs {id}`",
                MAX_CAPTURE_BYTES >> 20
            ));
            OWN_FAILURE
        }
        code => code,
    };
    let killed = &task.facts.ending.killed_leftovers;
    if !killed.is_empty() && io::stderr().is_terminal() {
        render::note(format!(
            "ended what the command left behind ({}); start it with setsid to keep it",
            render::processes(killed)
        ));
    }
    if let Some(Capture { streams, .. }) = sink.capture {
        let [stdout, stderr] = streams.map(String::from_utf8_lossy_owned);
        app.print(&Captured { task, stdout, stderr, output_truncated: is_truncated || missing_bytes > 0 }, |_| {
            String::new()
        })?;
    } else if let Some(error) = &task.facts.ending.error {
        // A command that exits by itself has said all there is to say.
        let spoke_for_itself =
            task.status == Status::Failed && task.started_at.is_some() && task.facts.ending.exit_code.is_some();
        if !(spoke_for_itself || was_interrupted && task.status == Status::Cancelled) {
            render::note(format!("task {} {}: {error}", task.task_id, task.status));
        }
    }
    Ok(code)
}
