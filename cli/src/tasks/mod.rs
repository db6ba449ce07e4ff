//! `drover tasks`.

mod audit;
mod board;
mod cancel;
mod list;
mod logs;
mod watch;

use crate::app::{App, own_task};
use crate::render;
use crate::work::unknown_outcome;
use anyhow::Result;
use clap::{Args, Subcommand};
use drover_bus::api::{Dismiss, Notify, Progress, Redeliver, Retry, Show};
use drover_bus::task::NotifyPolicy;
use drover_bus::{Error, fresh_id};

pub use cancel::CANCEL_HOLD;

#[derive(Args)]
pub struct Tasks {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    list: list::List,
}

#[derive(Args)]
struct Lookup {
    /// A task id, a run id, or a session key for its newest task
    lookup: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// List tasks, newest first
    List(list::List),
    /// Show a task's whole record
    Show(Lookup),
    /// Print a task's output
    Logs(logs::Logs),
    /// Print an agent's whole answer
    Answer {
        #[command(flatten)]
        task: Lookup,
        /// Wait for the run to end
        #[arg(long)]
        wait: bool,
    },
    /// Print each change of status as it happens
    Watch(watch::Watch),
    /// Stop tasks, and all of their processes
    Cancel(cancel::Cancel),
    /// Run a finished task's work again, as a new task; for a step's task, retry its flow
    Retry {
        #[command(flatten)]
        task: Lookup,
        /// An idempotency key: a second request with it gets the same retry
        #[arg(long, value_name = "ID")]
        run_id: Option<String>,
    },
    /// Change which notices a task sends
    Notify {
        #[command(flatten)]
        task: Lookup,
        /// done_only, state_changes or silent
        policy: NotifyPolicy,
    },
    /// From inside a task: say how far it has come
    Progress {
        #[arg(required_unless_present = "result_file")]
        text: Vec<String>,
        /// A file that the task has made, to go with its notice
        #[arg(long, value_name = "PATH")]
        result_file: Vec<std::path::PathBuf>,
        /// The task, when this does not run inside it
        #[arg(long, value_name = "LOOKUP")]
        task: Option<String>,
    },
    /// Show a session's active and recent tasks
    Board(board::Board),
    /// Find tasks that need attention
    Audit(audit::Audit),
    /// Take note of a task's audit findings, so that they stop showing
    Dismiss(Lookup),
    /// Try again to send a notice whose delivery failed
    Redeliver(Lookup),
    /// Preview or apply the sweeper's pass: reconcile, stamp and prune
    Maintenance(audit::Maintenance),
    /// Run and steer work of many steps; the same as `drover flow`
    #[command(subcommand)]
    Flow(Box<crate::flow::Flow>),
}

impl Tasks {
    pub async fn run(self, app: &App) -> Result<u8> {
        if self.verb.is_some() && self.list != list::List::default() {
            return Err(Error::invalid("put the flags after the subcommand, as in `drover tasks list --all`").into());
        }
        match self.verb.unwrap_or(Verb::List(self.list)) {
            Verb::List(list) => list.run(app).await?,
            Verb::Flow(flow) => return flow.run(app).await,
            Verb::Logs(logs) => logs.run(app).await?,
            Verb::Answer { task, wait } => return crate::agents::answer(app, task.lookup, wait).await,
            Verb::Watch(watch) => watch.run(app).await?,
            Verb::Board(board) => board.run(app).await?,
            Verb::Audit(audit) => audit.run(app).await?,
            Verb::Maintenance(maintenance) => maintenance.run(app).await?,
            Verb::Show(Lookup { lookup }) => {
                app.print(&app.source().await?.read(Show { lookup }).await?, render::details)?
            }
            Verb::Cancel(cancel) => return cancel.run(app).await,
            Verb::Retry { task: Lookup { lookup }, run_id } => {
                let request = Retry { lookup, run_id: run_id.unwrap_or_else(fresh_id) };
                let reply = app.connect_or_start().await?.call(&request).await;
                let task = reply.map_err(|failure| unknown_outcome(failure, &request.run_id))?;
                match &task.about.parent_flow_id {
                    _ if task.run_id == request.run_id => {}
                    Some(flow_id) if task.unique_key.is_none() => render::note(format!(
                        "that is a step of flow {flow_id}, which goes on from there; see `drover flow show {flow_id}`"
                    )),
                    _ => render::note_unique(&task),
                }
                app.print(&task, |task| task.task_id.to_string())?;
            }
            Verb::Notify { task: Lookup { lookup }, policy } => {
                let task = app.connect().await?.call(&Notify { lookup, policy }).await?;
                app.print(&task, |task| {
                    let too_late =
                        if task.status.is_final() { " It has ended, so no further notice comes." } else { "" };
                    format!("Task {} now notifies: {}.{too_late}", task.task_id, task.notify_policy)
                })?;
            }
            Verb::Progress { text, result_file, task } => {
                let outside = || Error::invalid("this does not run inside a task; name one with --task");
                let lookup = task.or_else(|| own_task().map(|own| own.to_string())).ok_or_else(outside)?;
                let files =
                    result_file.iter().map(|path| Ok(std::path::absolute(path)?.to_string_lossy().into_owned()));
                let request = Progress {
                    lookup,
                    text: (!text.is_empty()).then(|| text.join(" ")),
                    result_files: files.collect::<Result<_>>()?,
                };
                app.print(&app.connect().await?.call(&request).await?, |_| String::new())?;
            }
            Verb::Dismiss(Lookup { lookup }) => {
                let task = app.connect().await?.call(&Dismiss { lookup }).await?;
                app.print(&task, |task| format!("Dismissed the findings of task {}.", task.task_id))?;
            }
            Verb::Redeliver(Lookup { lookup }) => {
                let task = app.connect().await?.call(&Redeliver { lookup }).await?;
                app.print(&task, |task| match &task.facts.delivery_error {
                    Some(error) => format!("The notice of task {} is waiting for its next try: {error}", task.task_id),
                    None => format!("Sending the notice of task {} again.", task.task_id),
                })?;
            }
        }
        Ok(0)
    }
}
