//! The commands with which a script drives a managed flow.

use super::{Lookup, json};
use crate::app::App;
use crate::work::{RouteFlags, unknown_outcome};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{ChangeFlow, CreateFlow, FlowAction, FlowRefusal, Options};
use drover_bus::flow::FlowStatus;
use drover_bus::task::NotifyPolicy;
use drover_bus::{Error, TaskId, fresh_id};
use serde_json::Value;

#[derive(Args)]
#[command(next_help_heading = "Notices")]
pub struct NoticeFlags {
    /// The session that owns the flow and gets its notices
    #[arg(long, value_name = "KEY", env = drover_bus::home::SESSION_VARIABLE)]
    session: Option<String>,
    /// done_only, state_changes or silent [default: done_only; silent for a file run with no session or channel]
    #[arg(long, value_name = "POLICY")]
    notify: Option<NotifyPolicy>,
    #[command(flatten)]
    route: RouteFlags,
}

impl NoticeFlags {
    pub fn into_options(self) -> Options {
        let Self { session, notify, route: RouteFlags { channel, to, thread_id } } = self;
        Options { session, notify, channel, to, thread_id, ..Options::default() }
    }
}

#[derive(Args)]
struct ProgressFlags {
    /// The step that the flow is at; an empty name clears it
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Replaces the flow's state; null clears it
    #[arg(long, value_name = "JSON", value_parser = json)]
    state_json: Option<Value>,
    /// What the flow waits for; null clears it
    #[arg(long, value_name = "JSON", value_parser = json)]
    wait_json: Option<Value>,
}

#[derive(Args)]
pub struct Create {
    /// What the flow is for
    goal: String,
    /// The program that drives it
    #[arg(long, value_name = "ID")]
    controller: String,
    /// queued, running, waiting or blocked [default: queued]
    #[arg(long)]
    status: Option<FlowStatus>,
    /// An idempotency key: a second request with it gets the same flow
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    #[command(flatten)]
    progress: ProgressFlags,
    #[command(flatten)]
    notices: NoticeFlags,
}

impl Create {
    pub async fn run(self, app: &App) -> Result<()> {
        let (ProgressFlags { step, state_json, wait_json }, run_id) =
            (self.progress, self.run_id.unwrap_or_else(fresh_id));
        let request = CreateFlow {
            controller_id: self.controller,
            goal: self.goal,
            status: self.status,
            current_step: step.filter(|step| !step.is_empty()),
            state_json,
            wait_json,
            run_id: Some(run_id.clone()),
            options: self.notices.into_options(),
        };
        let flow =
            app.connect_or_start().await?.call(&request).await.map_err(|failure| unknown_outcome(failure, &run_id))?;
        app.print(&flow, |flow| flow.flow_id.to_string())
    }
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    flow: Lookup,
    /// The revision that you last read; the new one is printed
    #[arg(long, value_name = "N", visible_alias = "expected-revision")]
    revision: i64,
    #[command(flatten)]
    progress: ProgressFlags,
    /// Act only if this session owns the flow
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
}

#[derive(Args, Default)]
pub struct Blocked {
    /// The task that gave nothing usable
    #[arg(long, value_name = "ID")]
    blocked_task: Option<TaskId>,
    /// Why the flow cannot go on
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
}

impl Change {
    pub async fn run(
        self,
        app: &App,
        action: FlowAction,
        status: Option<FlowStatus>,
        blocked: Option<Blocked>,
    ) -> Result<u8> {
        let (ProgressFlags { step, state_json, wait_json }, blocked) = (self.progress, blocked.unwrap_or_default());
        let request = ChangeFlow {
            lookup: self.flow.lookup,
            expected_revision: self.revision,
            action,
            status,
            current_step: step.map(|step| Some(step).filter(|step| !step.is_empty())),
            state_json: state_json.map(Some),
            wait_json: wait_json.map(Some),
            blocked_task_id: blocked.blocked_task,
            blocked_summary: blocked.summary,
            session: self.session,
            request_id: Some(fresh_id()),
        };
        let reply = app.connect_or_start().await?.call(&request).await?;
        if let Some((code, flow)) = reply.code.zip(reply.current.as_ref()).filter(|_| !app.json) {
            let why = match code {
                FlowRefusal::RevisionConflict => {
                    format!("it is at revision {}, not {}; read it again", flow.revision, self.revision)
                }
                FlowRefusal::NotManaged => "drover drives it, and no controller".into(),
                FlowRefusal::CancelRequested => "it is being cancelled".into(),
                FlowRefusal::Terminal => format!("it has ended: {}", flow.status),
            };
            return Err(Error::conflict(format!("flow {} was not changed: {why}", flow.flow_id)).into());
        }
        app.print(&reply, |reply| reply.flow.iter().map(|flow| flow.revision.to_string()).collect())?;
        Ok(u8::from(!reply.applied))
    }
}
