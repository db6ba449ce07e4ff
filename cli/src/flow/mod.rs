//! `drover flow`, which is also `drover tasks flow`.

mod controller;
pub mod file;
mod run;
pub mod show;

use crate::app::{App, note_outage};
use crate::render;
use crate::tasks::CANCEL_HOLD;
use anyhow::Result;
use clap::{Args, Subcommand};
use controller::{Blocked, Change};
use drover_bus::api::{AnswerFlow, CancelFlow, FlowAction, LONGEST_HOLD, ListFlows, ReadStep, RetryFlow, ShowFlow};
use drover_bus::flow::{FlowStatus, FlowView};
use drover_bus::{Client, Error, Span, fresh_id};
use serde_json::Value;
use std::io::Write;
use std::num::NonZeroUsize;

pub use show::gate_text;

const LISTED: usize = 50;

#[derive(Args)]
pub struct Lookup {
    /// A flow id, a run id, or a session key for its newest flow
    lookup: String,
}

#[derive(Args)]
pub struct WaitFlag {
    /// Return only when the flow ends or needs a person; exit 75 if it does, and 1 if it failed or was cancelled
    #[arg(long)]
    wait: bool,
}

#[derive(Args)]
pub struct Answer {
    /// A gate's token, or a flow
    lookup: String,
    /// Which step, if the flow waits at several
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Who is answering [default: $USER]
    #[arg(long, value_name = "NAME", env = "LOBSTER_APPROVAL_APPROVED_BY")]
    by: Option<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Flow {
    /// List flows, newest first
    List {
        #[arg(long)]
        status: Option<FlowStatus>,
        /// Only this owner's
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
        /// Show at most this many [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<NonZeroUsize>,
    },
    /// Show a flow, and draw its steps
    Show {
        #[command(flatten)]
        flow: Lookup,
        #[command(flatten)]
        wait: WaitFlag,
    },
    /// Start a workflow file, and print the flow's id
    Run(run::Run),
    /// Find the mistakes in workflow files, and run nothing
    Check(file::Check),
    /// Approve the step that a flow waits at, or give it its input
    Approve {
        #[command(flatten)]
        answer: Answer,
        /// For an input step: JSON that fits its schema
        #[arg(long, value_name = "JSON", value_parser = json)]
        response_json: Option<Value>,
        #[command(flatten)]
        wait: WaitFlag,
    },
    /// Refuse the step that a flow waits at, which cancels the flow
    Reject(Answer),
    /// Go on with a flow that failed; finished steps are not repeated
    Retry {
        #[command(flatten)]
        flow: Lookup,
        #[command(flatten)]
        wait: WaitFlag,
    },
    /// Stop a flow and its active tasks
    Cancel(Lookup),
    /// Print all of a finished step's stdout
    Output {
        #[command(flatten)]
        flow: Lookup,
        /// Its id, or a path such as each/0/score
        step: String,
    },
    /// For a controller: make a flow, which tasks join with `submit --flow`
    Create(controller::Create),
    /// For a controller: change the flow's step or state
    Update(Change),
    /// For a controller: mark the flow as waiting, or as blocked
    Wait {
        #[command(flatten)]
        change: Change,
        #[command(flatten)]
        blocked: Blocked,
    },
    /// For a controller: mark the flow as queued or running again
    Resume {
        #[command(flatten)]
        change: Change,
        /// queued or running [default: queued]
        #[arg(long)]
        status: Option<FlowStatus>,
    },
    /// For a controller: end the flow as succeeded
    Finish(Change),
    /// For a controller: end the flow as failed
    Fail {
        #[command(flatten)]
        change: Change,
        #[command(flatten)]
        blocked: Blocked,
    },
}

pub fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|cause| format!("it is not JSON: {cause}"))
}

fn user() -> Option<String> {
    std::env::var("USER").ok().filter(|name| !name.is_empty())
}

impl Answer {
    fn request(self, approve: bool, response: Option<Value>) -> AnswerFlow {
        let (by, request_id) = (self.by.or_else(user), Some(fresh_id()));
        AnswerFlow { lookup: self.lookup, approve, step: self.step, response, by, request_id, hold_ms: Span::ZERO }
    }
}

impl WaitFlag {
    /// Prints the flow: at once, in the words of `brief`, or in full when it has come to rest.
    async fn report(
        &self,
        app: &App,
        client: &Client,
        mut view: FlowView,
        brief: fn(&FlowView) -> String,
    ) -> Result<u8> {
        if !self.wait {
            return app.print(&view, brief).map(|()| 0);
        }
        let request = ShowFlow { lookup: view.flow.flow_id.to_string(), hold_ms: LONGEST_HOLD };
        while !view.flow.is_at_rest() {
            view = client.call_until_answered(&request, note_outage).await?;
        }
        app.print(&view, show::details)?;
        Ok(match view.flow.status {
            FlowStatus::Succeeded => 0,
            status if status.is_final() => 1,
            _ => crate::work::STILL_RUNNING,
        })
    }
}

impl Flow {
    pub async fn run(self, app: &App) -> Result<u8> {
        match self {
            Self::List { status, session, limit } => {
                let limit = limit.map_or(if app.json { usize::MAX } else { LISTED }, usize::from);
                list(app, ListFlows { status, session, limit: Some(limit), cursor: None }, limit).await?
            }
            Self::Show { flow: Lookup { lookup }, wait } => {
                let request = ShowFlow { lookup, hold_ms: Span::ZERO };
                if wait.wait {
                    let client = app.connect().await?;
                    return wait.report(app, &client, client.call(&request).await?, show::details).await;
                }
                app.print(&app.source().await?.read(request).await?, show::details)?
            }
            Self::Run(run) => return run.run(app).await,
            Self::Check(check) => return check.run(app),
            Self::Approve { answer, response_json, wait } => {
                let client = app.connect_or_start().await?;
                let view = client.call(&answer.request(true, response_json)).await?;
                return wait.report(app, &client, view, |view| format!("Approved. {}", show::headline(view))).await;
            }
            Self::Reject(answer) => {
                let request = AnswerFlow { hold_ms: CANCEL_HOLD, ..answer.request(false, None) };
                let view = app.connect_or_start().await?.call(&request).await?;
                app.print(&view, |view| format!("Rejected. {}", show::headline(view)))?
            }
            Self::Retry { flow: Lookup { lookup }, wait } => {
                let client = app.connect_or_start().await?;
                let view =
                    client.call(&RetryFlow { lookup, request_id: Some(fresh_id()), hold_ms: Span::ZERO }).await?;
                return wait.report(app, &client, view, show::headline).await;
            }
            Self::Cancel(Lookup { lookup }) => {
                let reply = app.connect_or_start().await?.call(&CancelFlow { lookup, hold_ms: CANCEL_HOLD }).await?;
                let id = &reply.flow.flow.flow_id;
                if let Some(reason) = reply.reason.as_ref().filter(|_| !app.json) {
                    return Err(Error::conflict(format!("flow {id} is not cancelled: {reason}")).into());
                }
                app.print(&reply, |_| format!("Cancelled flow {id}."))?;
                return Ok(u8::from(!reply.cancelled));
            }
            Self::Output { flow: Lookup { lookup }, step } => {
                let stdout = app.source().await?.read(ReadStep { lookup, step }).await?.stdout.0;
                match app.json {
                    true => render::say(serde_json::json!({ "stdout": String::from_utf8_lossy(&stdout) }).to_string())?,
                    false => std::io::stdout().write_all(&stdout).and_then(|()| std::io::stdout().flush())?,
                }
            }
            Self::Create(create) => create.run(app).await?,
            Self::Update(change) => return change.run(app, FlowAction::Update, None, None).await,
            Self::Wait { change, blocked } => return change.run(app, FlowAction::Wait, None, Some(blocked)).await,
            Self::Resume { change, status } => return change.run(app, FlowAction::Resume, status, None).await,
            Self::Finish(change) => return change.run(app, FlowAction::Finish, None, None).await,
            Self::Fail { change, blocked } => return change.run(app, FlowAction::Fail, None, Some(blocked)).await,
        }
        Ok(0)
    }
}

async fn list(app: &App, request: ListFlows, limit: usize) -> Result<()> {
    let source = app.source().await?;
    let mut all = source.read(request.clone()).await?;
    while all.next_cursor.is_some() && all.count < limit {
        let next = ListFlows { cursor: all.next_cursor, limit: Some(limit - all.count), ..request.clone() };
        let page = source.read(next).await?;
        (all.count, all.next_cursor) = (all.count + page.count, page.next_cursor);
        all.flows.extend(page.flows);
    }
    app.print(&all, show::table)
}
