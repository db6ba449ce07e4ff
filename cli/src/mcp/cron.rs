//! The cron tool: the session's own schedules.

use super::{Call, LONGEST_TEXT, Reply, needs};
use crate::cron::{creator, once_at, read_jobs, read_runs, show};
use anyhow::Result;
use drover_bus::api::{ListRuns, RemoveJob, RunJob, SetJobEnabled, ShowJob};
use drover_bus::cron::{AgentPayload, CommandPayload, DeliveryMode, Job, JobSpec, Payload, fresh_job_id};
use drover_bus::schedule::Schedule;
use drover_bus::text::shorten;
use drover_bus::{Error, Span, fresh_id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Schedule work. add takes one of at, every and cron, and one of command, message and systemEvent. Each run's result
/// arrives in your inbox.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CronCall {
    action: Action,
    /// A job's id or name, for all actions but list and add.
    #[serde(alias = "id")]
    job_id: Option<String>,
    name: Option<String>,
    /// Once: an ISO 8601 time, or a delay such as 20m.
    at: Option<String>,
    /// An interval such as 90s or 2h.
    every: Option<String>,
    /// A cron expression.
    cron: Option<String>,
    /// An IANA time zone, for cron and at.
    tz: Option<String>,
    /// A shell line to run.
    command: Option<String>,
    /// A task for a fresh agent.
    message: Option<String>,
    /// A reminder for your inbox.
    system_event: Option<String>,
    timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Add,
    Remove,
    Enable,
    Disable,
    Run,
    Runs,
}

impl CronCall {
    fn into_spec(self, session: &str) -> Result<JobSpec, Error> {
        let (tz, timeout_seconds) = (self.tz.as_deref(), self.timeout_seconds);
        let schedule = match (self.at, self.every, self.cron) {
            (Some(at), None, None) => once_at(&at, tz)?,
            (None, Some(every), None) => Schedule::Every { every_ms: every.parse::<Span>()?.0, anchor_ms: None },
            (None, None, Some(expr)) => Schedule::from_expr(&expr, tz, None),
            _ => return Err(Error::invalid("give exactly one of at, every and cron")),
        };
        let (payload, mode) = match (self.command, self.message, self.system_event) {
            (Some(line), None, None) => {
                let argv = vec!["sh".into(), "-c".into(), line];
                (
                    Payload::Command(CommandPayload { argv, timeout_seconds, ..Default::default() }),
                    DeliveryMode::Announce,
                )
            }
            (None, Some(message), None) => {
                (Payload::AgentTurn(AgentPayload { message, timeout_seconds, cwd: None }), DeliveryMode::Announce)
            }
            (None, None, Some(text)) => (Payload::SystemEvent { text }, DeliveryMode::None),
            _ => return Err(Error::invalid("give exactly one of command, message and systemEvent")),
        };
        let mut spec = JobSpec::new(schedule, payload);
        (spec.id, spec.name, spec.delivery.mode) = (fresh_job_id(), self.name.unwrap_or_default(), mode);
        Ok(JobSpec { session_key: Some(session.into()), ..spec })
    }
}

fn described(job: &Job) -> Reply {
    Reply::new(
        job.warnings.iter().fold(show::details(job), |text, warning| format!("{text}\nWarning: {warning}")),
        &json!({ "jobId": job.spec.id, "status": job.status, "nextRunAtMs": job.state.next_run_at_ms }),
    )
}

pub(super) async fn answer(call: &Call<'_>, arguments: CronCall) -> Result<Reply> {
    let (client, action) = (&call.client, arguments.action);
    let named = async || {
        let job = arguments.job_id.clone().ok_or_else(|| needs("jobId"))?;
        client.call(&ShowJob { job, session: Some(call.session.into()) }).await
    };
    Ok(match action {
        Action::List => {
            let jobs = read_jobs(true, Some(call.session), |page| async move { client.call(&page).await }).await?;
            let ids = Vec::from_iter(jobs.iter().map(|job| &job.spec.id));
            Reply::new(shorten(&show::job_table(&jobs, 0), LONGEST_TEXT), &json!({ "jobIds": ids }))
        }
        Action::Remove => Reply::new("Removed.", &client.call(&RemoveJob { id: named().await?.spec.id }).await?),
        Action::Enable | Action::Disable => {
            let request = SetJobEnabled { job: named().await?.spec.id, enabled: action == Action::Enable };
            described(&client.call(&request).await?)
        }
        Action::Run => {
            let id = client.call(&RunJob { job: named().await?.spec.id, request_id: Some(fresh_id()) }).await?.task_id;
            Reply::new(format!("Started task {id}."), &json!({ "taskId": id }))
        }
        Action::Runs => {
            let request = ListRuns { job: named().await?.spec.id, limit: Some(10), ..ListRuns::default() };
            let runs = read_runs(request, |page| async move { client.call(&page).await }).await?;
            Reply::new(shorten(&show::run_table(&runs), LONGEST_TEXT), &json!({ "hasMore": runs.has_more }))
        }
        Action::Add => {
            let spec = arguments.into_spec(call.session)?;
            described(&client.call(&JobSpec { caller: Some(creator(call.app, [&spec])), ..spec }).await?)
        }
    })
}
