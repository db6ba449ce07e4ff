//! `drover flow run`.

use super::controller::NoticeFlags;
use super::file::{ArgFlags, add_caller, gather};
use super::{WaitFlag, user};
use crate::app::App;
use crate::work::{unknown_outcome, variable};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{Options, RunFlow};
use drover_bus::flow::Flow;
use drover_bus::{Span, fresh_id};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct Run {
    /// A workflow in Lobster's format, as YAML or JSON; - is stdin
    file: String,
    #[command(flatten)]
    args: ArgFlags,
    #[command(flatten)]
    wait: WaitFlag,
    /// The flow's goal [default: the workflow's name]
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Run the steps in this directory [default: the current one]
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Run each step in a fresh, empty directory on its worker
    #[arg(long, conflicts_with = "workdir")]
    scratch: bool,
    /// Set a variable for every step, or with NAME alone pass yours on
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<OsString>,
    /// The queue of steps that name none
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// Higher goes first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// An idempotency key: a second request with it gets the same flow
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// Who is starting it, for approvals that need a different approver [default: $USER]
    #[arg(long, value_name = "NAME", env = "LOBSTER_APPROVAL_INITIATED_BY")]
    by: Option<String>,
    #[command(flatten)]
    notices: NoticeFlags,
}

impl Run {
    pub async fn run(self, app: &App) -> Result<u8> {
        let (args, run_id) = (self.args.into_map(), self.run_id.unwrap_or_else(fresh_id));
        let files = gather(&self.file, &args)?;
        let options = Options {
            label: self.label,
            workdir: self.workdir.map(Into::into),
            scratch: self.scratch.then_some(true),
            env: self.env.iter().map(variable).collect::<Result<_, _>>()?,
            queue: self.queue,
            priority: self.priority,
            ..self.notices.into_options()
        };
        let client = app.connect_or_start().await?;
        let request = RunFlow {
            files,
            args,
            run_id: Some(run_id.clone()),
            caller: None,
            options,
            initiated_by: self.by.or_else(user),
            hold_ms: Span::ZERO,
        };
        let view =
            client.call(&add_caller(app, request)?).await.map_err(|failure| unknown_outcome(failure, &run_id))?;
        if view.created == Some(false) && !app.json {
            let Flow { flow_id, status, .. } = &view.flow;
            crate::render::note(format!("flow {flow_id} has this run id already ({status}); nothing new was started"));
        }
        self.wait.report(app, &client, view, |view| view.flow.flow_id.to_string()).await
    }
}
