//! A task's output and input. The ledger answers what its tail holds, and the task's worker the rest.

use super::{lookup, tails};
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::Row;
use crate::offline::Stored;
use crate::serve::Gateway;
use drover_bus::api::{GetScreen, Output, Read, TakeOutput, Write};
use drover_bus::config::Config;
use drover_bus::fleet::{Input, ReadLog, ShowScreen, Taken};
use drover_bus::output::{self, Chunk, Screen, Window};
use drover_bus::retry::Pauses;
use drover_bus::task::{Status, Task};
use drover_bus::{Blob, Context, Error, Span, TaskId};
use rusqlite::Connection;
use std::time::Duration;
use tokio::time::Instant;

const LARGEST_INPUT: usize = 16 << 20;
/// How soon a reader tries again when the worker does not answer.
const RETRY: Duration = Duration::from_millis(100);

impl Gateway {
    /// What there is now.
    pub async fn output(&self, id: TaskId, attempt: Option<u32>, window: Window) -> Result<Output> {
        self.await_output(id, attempt, window, false, Instant::now()).await
    }

    /// The start of the output, for the reader that is attached to the task.
    pub async fn first_output(&self, task: Task) -> Result<Output> {
        if task.attempt == 1 && task.status != Status::Lost && task.facts.ending.output_bytes == 0 {
            return Ok(nothing_yet(task, None)?);
        }
        self.await_output(task.task_id, Some(1), Window::default(), true, Instant::now()).await
    }

    async fn await_output(
        &self,
        id: TaskId,
        attempt: Option<u32>,
        window: Window,
        attached: bool,
        deadline: Instant,
    ) -> Result<Output> {
        let mut watch = self.task_watchers.watch(id);
        loop {
            let task = self.read(|db| Row::load(db, id))?.task;
            let mut output = nothing_yet(task, attempt)?;
            let attempt = output.attempt;
            if output.ended {
                return self.finished_output(output, window, attached).await;
            }
            if output.task.status == Status::Running && output.task.worker_id.is_some() {
                let hold_ms = Span::from(deadline.saturating_duration_since(Instant::now()));
                let reading = self.ask_worker(&output.task, attempt, ReadLog { window, hold_ms, attached }, hold_ms);
                let answer = tokio::select! {
                    answer = reading => answer,
                    () = watch.changed() => continue,
                };
                match answer {
                    // The worker drops a short log once its tail is in the ledger.
                    Ok(chunk) if chunk.total == 0 && watch.has_changed() => continue,
                    Ok(chunk) => output.chunk = chunk,
                    Err(_) if watch.changed_before(deadline.min(Instant::now() + RETRY)).await => continue,
                    Err(failure) => output.unreachable = Some(failure.message),
                }
            } else if watch.changed_before(deadline).await {
                continue;
            }
            output.task = self.explained(output.task).await?;
            return Ok(output);
        }
    }

    async fn finished_output(&self, mut output: Output, window: Window, attached: bool) -> Result<Output> {
        let knows_end = self.read(|db| read_tail(db, &mut output, window))?;
        if knows_end && output.chunk.dropped == 0 {
            return Ok(output);
        }
        let request = ReadLog { window, hold_ms: Span::ZERO, attached };
        match self.ask_worker(&output.task, output.attempt, request, Span::ZERO).await {
            Ok(chunk) if !knows_end => output.chunk = chunk,
            Ok(chunk) if chunk.offset < output.chunk.offset && chunk.offset < chunk.total => {
                output.chunk = Chunk { total: output.chunk.total, ..chunk };
            }
            Ok(_) => {}
            Err(failure) => output.unreachable = Some(failure.message),
        }
        Ok(output)
    }

    /// Until `deadline`, waits for the task to start and for room for the input. `attempt` is that of `Write`.
    pub async fn write_input(
        &self,
        id: TaskId,
        attempt: Option<u32>,
        input: Input,
        deadline: Instant,
    ) -> Result<Taken> {
        if input.data.0.len() > LARGEST_INPUT {
            return Err(Error::too_large("one write holds at most 16 MiB; send it in parts").into());
        }
        input.resize.map(|size| size.check()).transpose()?;
        let mut pauses = Pauses::new(Duration::from_millis(1), RETRY);
        loop {
            let task = self.task_when(id, deadline, |task| task.status != Status::Queued).await?;
            check_not_ended(&task)?;
            if let Some(attempt) = attempt.filter(|attempt| *attempt != task.attempt) {
                return Err(Error::conflict(format!("task {id} is in attempt {}, not {attempt}", task.attempt)).into());
            }
            if task.status == Status::Running {
                if input.eof || !input.data.0.is_empty() {
                    self.record_writer(id, attempt.map(|_| input.writer.as_str())).await?;
                }
                match self.ask_worker(&task, task.attempt, input.clone(), Span::ZERO).await {
                    Ok(Taken { taken: false }) => {}
                    Err(failure) if failure.is_transient() && Instant::now() < deadline => {}
                    answer => return Ok(answer?),
                }
            }
            if Instant::now() >= deadline {
                return Ok(Taken { taken: false });
            }
            pauses.sleep().await;
        }
    }

    pub async fn screen(&self, id: TaskId) -> Result<Screen> {
        let mut task = self.read(|db| Row::load(db, id))?.task;
        check_terminal(&task)?;
        if task.status == Status::Running {
            let failure = match self.ask_worker(&task, task.attempt, ShowScreen {}, Span::ZERO).await {
                Ok(screen) => return Ok(screen),
                Err(failure) => failure,
            };
            // It may have ended this instant.
            task = self.task_when(id, Instant::now() + 10 * RETRY, |task| task.status != Status::Running).await?;
            if task.status == Status::Running {
                return Err(failure.into());
            }
        }
        let text = self.read(|db| tails::load(db, id, task.attempt))?.and_then(|tail| tail.screen).unwrap_or_default();
        Ok(Screen { drawing: Blob(text.replace('\n', "\r\n").into()), text, offset: task.facts.ending.output_bytes })
    }
}

fn nothing_yet(task: Task, attempt: Option<u32>) -> Result<Output, Error> {
    let attempt = attempt.unwrap_or(task.attempt);
    if !(1..=task.attempt).contains(&attempt) {
        return Err(Error::not_found(format!("task {} has no attempt {attempt}", task.task_id)));
    }
    let ended = task.status.is_final() || attempt < task.attempt;
    Ok(Output { task, attempt, ended, chunk: Chunk::default(), unreachable: None })
}

/// Fills in the chunk from the ledger. Returns whether the ledger knows where the log ends, which it does not of lost work.
fn read_tail(db: &Connection, output: &mut Output, window: Window) -> Result<bool> {
    let task = &output.task;
    let tail = tails::load(db, task.task_id, output.attempt)?;
    let earlier = task.facts.attempts.iter().find(|earlier| earlier.attempt == output.attempt);
    let was_lost = earlier.map_or(task.status, |earlier| earlier.status) == Status::Lost;
    let knows_end = output.ended && (!was_lost || tail.is_some() || (earlier.is_none() && task.worker_id.is_none()));
    output.chunk = output::read(&tail.unwrap_or_default().as_log(), window).doing(|| "read the output's tail")?;
    Ok(knows_end)
}

impl Stored for Read {
    fn read(self, db: &Connection, _: &Config) -> Result<Output> {
        let mut output = nothing_yet(Row::load(db, lookup::resolve(db, &self.lookup)?)?.task, self.attempt)?;
        if !read_tail(db, &mut output, self.window)? || output.chunk.dropped > 0 {
            output.unreachable = Some("drover is not up; `drover up` starts it".into());
        }
        Ok(output)
    }
}

fn check_not_ended(task: &Task) -> Result<(), Error> {
    if task.status.is_final() {
        return Err(Error::conflict(format!("task {} has ended ({}), and takes no input", task.task_id, task.status)));
    }
    Ok(())
}

pub fn check_terminal(task: &Task) -> Result<(), Error> {
    if !task.about.pty {
        return Err(Error::conflict(format!("task {} has no terminal; start it with --pty", task.task_id)));
    }
    Ok(())
}

impl Serve for Read {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Output> {
        call.await_output(call.own(&self.lookup)?, self.attempt, self.window, false, call.deadline).await
    }
}

impl Serve for TakeOutput {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Output> {
        call.await_output(call.own(&self.0.lookup)?, self.0.attempt, self.0.window, true, call.deadline).await
    }
}

impl Serve for Write {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Taken> {
        call.write_input(call.own(&self.lookup)?, self.attempt, self.input, call.deadline).await
    }
}

impl Serve for GetScreen {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Screen> {
        call.screen(call.own(&self.lookup)?).await
    }
}
