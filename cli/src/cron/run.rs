//! `drover cron run`.

use super::Named;
use crate::app::App;
use crate::render;
use crate::work::wait;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{ListRuns, RunJob, ShowJob, Wait};
use drover_bus::cron::{RunEntry, RunStatus};
use drover_bus::{ErrorCode, Span, TaskId, fresh_id};
use serde::Serialize;
use serde_json::json;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    job: Named,
    /// Wait for its end, and exit 0 only if it succeeded
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, with exit code 75
    #[arg(long, value_name = "DURATION", requires = "wait")]
    wait_timeout: Option<Span>,
    /// Only if it is due. The gateway starts what is due by itself, so this starts nothing
    #[arg(long)]
    due: bool,
    /// OpenClaw's scripts give it. Nothing here polls.
    #[arg(long, hide = true)]
    poll_interval: Option<Span>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Enqueued {
    ok: bool,
    enqueued: bool,
    run_id: String,
    task_id: TaskId,
    #[serde(flatten)]
    awaited: Option<Awaited>,
}

#[derive(Serialize)]
struct Awaited {
    completed: bool,
    status: RunStatus,
    run: RunEntry,
}

impl Run {
    pub async fn run(self, app: &App) -> Result<u8> {
        let client = app.connect_or_start().await?;
        let id = client.call(&ShowJob { job: self.job.job, session: None }).await?.spec.id;
        let not_run = |reason: &str| json!({ "ok": true, "ran": false, "reason": reason });
        if self.due {
            return app.print(&not_run("not-due"), |_| "Not run: it is not due.".into()).map(|()| u8::from(self.wait));
        }
        let task = match client.call(&RunJob { job: id.clone(), request_id: Some(fresh_id()) }).await {
            Err(refusal) if refusal.code == ErrorCode::Conflict && app.json => {
                return app.print(&not_run("already-running"), |_| String::new()).map(|()| 1);
            }
            task => task?,
        };
        let mut reply =
            Enqueued { ok: true, enqueued: true, run_id: task.run_id.clone(), task_id: task.task_id, awaited: None };
        if !app.json {
            render::say(task.task_id.to_string())?;
        }
        let mut code = 0;
        if self.wait {
            let deadline = self.wait_timeout.map(|timeout| tokio::time::Instant::now() + timeout.duration());
            let outcome = wait::until_ended(
                &client,
                Wait { lookups: vec![task.task_id.to_string()], ..Wait::default() },
                deadline,
            )
            .await?;
            let request = ListRuns { job: id, run_id: Some(task.run_id), ..ListRuns::default() };
            let run = client.call(&request).await?.entries.pop().unwrap_or_default();
            let completed = !matches!(run.status, RunStatus::Queued | RunStatus::Running);
            code = if completed { outcome.conclude(app).min(1) } else { outcome.conclude(app) };
            if !app.json && run.status == RunStatus::Ok {
                render::note(
                    run.summary.iter().fold("it succeeded".into(), |text, output| format!("{text}:\n{output}")),
                );
            }
            reply.awaited = Some(Awaited { completed, status: run.status, run });
        }
        app.print(&reply, |_| String::new()).map(|()| code)
    }
}
