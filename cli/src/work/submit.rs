//! `drover submit`.

use super::batch::{Batch, Format};
use super::{CommandLine, TaskFlags, caller, wait};
use crate::app::App;
use crate::render;
use anyhow::{Context, Result};
use clap::Args;
use drover_bus::api::{self, Options, Submitted};
use drover_bus::task::{Task, WAITING_FOR_SLOT, WAITING_FOR_START};
use drover_bus::{Client, Error, ErrorCode};
use serde::Serialize;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Submit {
    /// Queue each line of FILE as a shell line; - is stdin
    #[arg(long, value_name = "FILE", group = "what")]
    batch: Option<PathBuf>,
    /// Queue each line of FILE, a JSON object such as {"argv":["/bin/true"]}; - is stdin
    #[arg(long, value_name = "FILE", group = "what")]
    batch_json: Option<PathBuf>,
    /// Then wait, and exit as `drover wait` would
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    flags: TaskFlags,
    /// One argument is a shell line; several are a program and its arguments, which no shell touches
    #[arg(value_name = "CMD", trailing_var_arg = true, group = "what")]
    command: Vec<OsString>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Queued {
    count: usize,
    created: usize,
    task_ids: Vec<drover_bus::TaskId>,
    #[serde(flatten)]
    waited: Option<wait::Outcome>,
}

#[derive(Serialize)]
struct One {
    #[serde(flatten)]
    task: Task,
    created: bool,
}

/// A request that got no answer may still have been committed.
pub fn unknown_outcome(failure: Error, run_id: &str) -> Error {
    if failure.code != ErrorCode::Timeout {
        return failure;
    }
    Error::new(failure.code, format!("{failure}; repeating it with `--run-id {run_id}` is safe"))
}

/// Whether a person should be told why the task has not started.
pub fn is_notable(reason: &str) -> bool {
    reason != WAITING_FOR_SLOT && reason != WAITING_FOR_START
}

/// Whether the task stays queued until a person acts.
pub fn needs_operator(reason: &str) -> bool {
    reason.starts_with("a worker")
        || reason.starts_with("its caller's environment")
        || reason.contains("which is paused")
}

impl Submit {
    pub async fn run(self, app: &App) -> Result<u8> {
        let is_named = self.flags.run_id.is_some();
        let (options, run_id) = self.flags.into_options()?;
        let file = self.batch.map(|path| (path, Format::Shell)).or(self.batch_json.map(|path| (path, Format::Json)));
        match file {
            Some((path, format)) => submit_batch(app, Batch::read(&path, format)?, options, run_id, self.wait).await,
            None => {
                submit_one(app, CommandLine { command: self.command }, options, (run_id, is_named), self.wait).await
            }
        }
    }
}

async fn submit_one(
    app: &App,
    command: CommandLine,
    options: Options,
    (run_id, is_named): (String, bool),
    waits: bool,
) -> Result<u8> {
    let client = app.connect_or_start().await?;
    let is_held_back = options.after.is_some() || options.delay_ms.is_some();
    let (tasks, caller) = (vec![command.into_task(run_id.clone())], Some(caller(app, &options.workdir)));
    let request =
        api::Submit { tasks, caller, options, will_wait: waits && app.is_inside_task(), ..api::Submit::default() };
    let Submitted { task_ids, task, created, .. } =
        client.call(&request).await.map_err(|failure| unknown_outcome(failure, &run_id))?;
    let mut task = task.ok_or_else(|| Error::new(ErrorCode::Protocol, "the gateway's reply holds no task"))?;
    if !app.json {
        render::say(task.task_id.to_string())
            .with_context(|| format!("task {} is queued, but its id cannot be printed", task.task_id))?;
        if task.run_id != run_id {
            render::note_unique(&task);
        } else if is_named && created == 0 {
            render::note(format!(
                "task {} has this run id already ({}); nothing new was queued",
                task.task_id, task.status
            ));
        } else if let Some(reason) =
            task.waiting_for.as_ref().filter(|reason| is_notable(reason) && !is_held_back && !waits)
        {
            render::note(format!("task {} is waiting for {reason}", task.task_id));
        }
    }
    let mut code = 0;
    if waits {
        let outcome = wait::until_ended(&client, api::Wait { task_ids, ..api::Wait::default() }, None).await?;
        code = outcome.conclude(app);
        task = outcome.tasks.into_iter().next().unwrap_or(task);
    }
    app.print(&One { task, created: created > 0 }, |_| String::new()).map(|()| code)
}

async fn submit_batch(app: &App, mut batch: Batch, options: Options, run_id: String, waits: bool) -> Result<u8> {
    if options.unique.is_some() {
        return Err(Error::invalid(
            "--unique would let only a batch's first line run; give each JSON line its own `unique`",
        )
        .into());
    }
    let client: Client = app.connect_or_start().await?;
    let tasks = std::mem::take(&mut batch.tasks);
    let named = tasks.iter().filter_map(|task| task.options.as_ref()?.workdir.as_ref());
    let caller = Some(caller(app, named.chain(&options.workdir)));
    let (batch_id, will_wait) = (Some(run_id.clone()), waits && app.is_inside_task());
    let request = api::Submit { tasks, batch_id, options, caller, will_wait, ..api::Submit::default() };
    let Submitted { task_ids, created, .. } =
        client.call(&request).await.map_err(|failure| unknown_outcome(batch.place(failure), &run_id))?;
    let mut queued = Queued { count: request.tasks.len(), created, task_ids: task_ids.iter().collect(), waited: None };
    if !app.json {
        render::say(queued.task_ids.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
            .context("the batch is queued, but its ids cannot be printed")?;
    }
    if queued.count == 0 {
        render::note("the batch holds no commands");
    } else if created < queued.count {
        let known = queued.count - created;
        render::note(format!(
            "{known} of {} lines matched the run id or unique key of a task, and queued nothing",
            queued.count
        ));
    }
    if waits {
        queued.waited = Some(wait::until_ended(&client, api::Wait { task_ids, ..api::Wait::default() }, None).await?);
    }
    let code = queued.waited.as_ref().map_or(0, |outcome| outcome.conclude(app));
    app.print(&queued, |_| String::new()).map(|()| code)
}
