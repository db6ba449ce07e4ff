//! `drover spawn`, `drover agent` and `drover tasks answer`.

use crate::app::{App, note_outage};
use crate::signals::StopSignals;
use crate::work::wait::acknowledge_results;
use crate::work::{TaskFlags, caller, cancel_on_signal, is_notable, unknown_outcome};
use crate::{input, render};
use anyhow::Result;
use clap::Args;
use drover_bus::agent::{LONGEST_MESSAGE, SessionMode};
use drover_bus::api::{self, Answer, GetAnswer, SpawnStatus, Spawned};
use drover_bus::task::{Runtime, Status};
use drover_bus::{Client, Error, Span};
use std::io::IsTerminal;

const HOLD: Span = Span::seconds(2);

#[derive(Args)]
#[command(mut_args = for_agents)]
pub struct Spawn {
    /// What the agent is to do; - is stdin
    #[arg(value_name = "TASK", required = true)]
    task: Vec<String>,
    /// An agent of config.toml [default: default_agent, or the only one]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// subagent hands the agent drover's tools, and acp does not [default: subagent]
    #[arg(long, value_name = "RUNTIME", value_parser = spawned_runtime)]
    runtime: Option<Runtime>,
    /// run ends the session with the run; session keeps it for `drover session send`
    #[arg(long, value_name = "MODE", default_value = "run")]
    mode: SessionMode,
    #[command(flatten)]
    flags: TaskFlags,
}

#[derive(Args)]
#[command(mut_args = for_agents)]
#[command(mut_arg("session", |flag| flag.env(None).help_heading(None).help("Go on with this conversation, or begin it [default: a fresh one]")))]
pub struct Agent {
    /// What to tell the agent; - is stdin
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// An agent of config.toml [default: the session's, default_agent, or the only one]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    flags: TaskFlags,
}

/// Fits a task's flags to an agent.
pub fn for_agents(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "pty" | "size" | "kill_leftovers" => flag.hide(true),
        "queue" => flag.help("The queue to wait in [default: agents]"),
        "notify" => flag.help("done_only, state_changes or silent [default: done_only, and silent for `drover agent`]"),
        _ => flag,
    }
}

fn spawned_runtime(word: &str) -> Result<Runtime, &'static str> {
    word.parse().ok().filter(|runtime| matches!(runtime, Runtime::Subagent | Runtime::Acp)).ok_or("use subagent or acp")
}

/// A request for one turn, from this shell.
pub fn request(message: String, flags: TaskFlags) -> Result<api::Spawn> {
    let task = match message.as_str() {
        input::STDIN => input::text(input::STDIN, LONGEST_MESSAGE)?,
        _ => message,
    };
    let (options, run_id) = flags.into_options()?;
    Ok(api::Spawn { task, options, run_id: Some(run_id), ..api::Spawn::default() })
}

pub async fn send(app: &App, client: &Client, mut request: api::Spawn) -> Result<Spawned, Error> {
    request.caller = Some(caller(app, &request.options.workdir));
    let run_id = request.run_id.as_deref().unwrap_or_default();
    let spawned = client.call(&request).await.map_err(|failure| unknown_outcome(failure, run_id))?;
    if spawned.created == Some(false) && !app.json {
        render::note(format!("task {} has this run id or unique key already; nothing new was queued", spawned.task_id));
    }
    Ok(spawned)
}

/// Prints the task's id, and returns at once.
pub async fn detach(app: &App, request: api::Spawn) -> Result<u8> {
    let spawned = send(app, &app.connect_or_start().await?, request).await?;
    app.print(&spawned, |spawned| spawned.task_id.to_string())?;
    let id = spawned.task_id;
    match (&spawned.error, spawned.waiting_for.as_deref().filter(|reason| is_notable(reason))) {
        _ if app.json => {}
        (Some(error), _) => render::note(format!("task {id} failed: {error}")),
        (None, Some(reason)) => {
            render::note(format!("task {id} in {} is waiting for {reason}", spawned.child_session_key))
        }
        (None, None) => render::note(format!("task {id} runs in session {}", spawned.child_session_key)),
    }
    Ok((spawned.status == SpawnStatus::Error).into())
}

impl Spawn {
    pub async fn run(self, app: &App) -> Result<u8> {
        let request = request(self.task.join(" "), self.flags)?;
        detach(app, api::Spawn { agent_id: self.agent, runtime: self.runtime, mode: self.mode, ..request }).await
    }
}

impl Agent {
    pub async fn run(self, app: &App) -> Result<u8> {
        let mut request = request(self.message, self.flags)?;
        (request.agent_id, request.runtime) = (self.agent, Some(Runtime::Cli));
        if let Some(key) = request.options.session.clone() {
            (request.child_session_key, request.mode) = (Some(key), SessionMode::Session);
        }
        let (client, mut signals) = (app.connect_or_start().await?, StopSignals::listen_as_proxy()?);
        let run_id = request.run_id.clone().unwrap_or_default();
        let spawned = send(app, &client, request).await?;
        tokio::select! {
            answer = await_answer(&client, spawned.task_id.to_string()) => print_answer(app, &answer?),
            failure = cancel_on_signal(&client, &run_id, &mut signals) => Err(failure.into()),
        }
    }
}

/// Says on stderr whatever the run waits for that needs a person.
async fn await_answer(client: &Client, lookup: String) -> Result<Answer, Error> {
    let (mut request, mut told) = (GetAnswer { lookup, known_request: None, hold_ms: HOLD }, false);
    loop {
        let answer = client.call_until_answered(&request, note_outage).await?;
        let task = &answer.task;
        if task.status.is_final() {
            if task.status != Status::Succeeded {
                acknowledge_results(client, [task.task_id].into_iter().collect()).await;
            }
            return Ok(answer);
        }
        let asked = task.facts.agent.permission.as_ref().map(|asked| asked.request_id.clone());
        told &= std::mem::replace(&mut request.known_request, asked.clone()) == asked;
        if let Some(reason) = task.waiting_for.as_ref().filter(|reason| is_notable(reason) && !told) {
            render::note(format!("task {} is waiting for {reason}", task.task_id));
            told = true;
        }
    }
}

fn print_answer(app: &App, answer: &Answer) -> Result<u8> {
    let (task, text) = (&answer.task, answer.answer.as_deref().unwrap_or_default());
    app.print(answer, |_| {
        if std::io::stdout().is_terminal() { render::inert_lines(&text.replace('\t', "    ")) } else { text.into() }
    })?;
    if !app.json {
        task.facts.agent.denied.iter().for_each(|action| render::note(format!("permission denied: {action}")));
        if answer.answer.is_none() {
            let why = task.facts.ending.error.as_ref().map_or_default(|error| format!(": {error}"));
            render::note(format!("task {} {}{why}", task.task_id, task.status));
        }
    }
    Ok(task.shell_code())
}

/// `drover tasks answer`.
pub async fn answer(app: &App, lookup: String, waits: bool) -> Result<u8> {
    let client = app.connect().await?;
    let mut answer = client.call(&GetAnswer { lookup, ..GetAnswer::default() }).await?;
    let id = answer.task.task_id;
    if answer.task.about.agent_run.is_none() {
        return Err(Error::conflict(format!("task {id} is no agent run; see `drover tasks logs {id}`")).into());
    }
    if waits {
        answer = await_answer(&client, id.to_string()).await?;
    }
    print_answer(app, &answer)
}
