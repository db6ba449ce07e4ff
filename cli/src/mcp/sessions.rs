//! The tools that spawn agents, talk to them, and tell how the session's work stands.

use super::tasks::{Brief, lines};
use super::{Call, Reply};
use crate::agents;
use crate::process::milliseconds;
use anyhow::Result;
use drover_bus::agent::SessionMode;
use drover_bus::api::{GetBoard, IdRanges, ListAgents, Options, ReadInbox, Spawn, SpawnStatus, Wait};
use drover_bus::task::Runtime;
use drover_bus::{Client, Span, TaskId, fresh_id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Start another agent on a task, in the background. Returns at once with a taskId. The agent sees nothing of this
/// conversation, so say all that it needs. Its answer arrives in your inbox; `tasks` with action wait gives it too.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpawnCall {
    task: String,
    #[serde(alias = "taskName")]
    label: Option<String>,
    /// One of those that session_status lists. The default agent if unset.
    agent_id: Option<String>,
    /// subagent, the default, has these tools too; acp does not.
    runtime: Option<Spawned>,
    /// session keeps the conversation open for sessions_send.
    #[schemars(with = "Option<String>", extend("enum" = ["run", "session"]))]
    mode: Option<SessionMode>,
    cwd: Option<String>,
    run_timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Spawned {
    Subagent,
    Acp,
}

/// Send a further message to an agent that you spawned with mode session. Returns at once with a taskId.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SendCall {
    /// The childSessionKey that sessions_spawn gave.
    session_key: String,
    message: String,
}

/// What this session has running, what has just failed, how many notices are unread, and which agents can be spawned.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusCall {}

pub(super) async fn spawn(call: &Call<'_>, arguments: SpawnCall) -> Result<Reply> {
    let options = Options {
        label: arguments.label,
        workdir: arguments.cwd.filter(|cwd| !cwd.is_empty()).map(Into::into),
        timeout_ms: milliseconds("runTimeoutSeconds", arguments.run_timeout_seconds, 1000.0)?,
        ..Options::default()
    };
    let runtime = matches!(arguments.runtime, Some(Spawned::Acp)).then_some(Runtime::Acp);
    let (task, agent_id, mode) = (arguments.task, arguments.agent_id, arguments.mode.unwrap_or_default());
    start(call, Spawn { task, agent_id, mode, runtime, options, ..Spawn::default() }).await
}

pub(super) async fn send(call: &Call<'_>, SendCall { session_key, message }: SendCall) -> Result<Reply> {
    call.own(&session_key).await?;
    start(call, Spawn { task: message, child_session_key: Some(session_key), ..Spawn::default() }).await
}

async fn start(call: &Call<'_>, mut request: Spawn) -> Result<Reply> {
    (request.run_id, request.options.session) = (Some(fresh_id()), Some(call.session.into()));
    let spawned = agents::send(call.app, &call.client, request).await?;
    if call.app.is_inside_task() {
        tokio::spawn(lend_slot(call.client.clone(), spawned.task_id));
    }
    let text = match &spawned.error {
        Some(error) => format!("Task {} failed: {error}", spawned.task_id),
        None => format!("Started task {} in session {}.", spawned.task_id, spawned.child_session_key),
    };
    Ok(Reply { is_error: spawned.status == SpawnStatus::Error, ..Reply::new(text, &spawned) })
}

/// A task that waits inside drover lends its slot. Waiting here does that for a parent that polls, too.
async fn lend_slot(client: Client, child: TaskId) {
    let request = Wait { task_ids: IdRanges(vec![(child, child)]), hold_ms: Span::seconds(5), ..Wait::default() };
    while client.call_until_answered(&request, |_| {}).await.is_ok_and(|waited| waited.active > 0) {}
}

pub(super) async fn status(call: &Call<'_>, _: StatusCall) -> Result<Reply> {
    let (session, client) = (call.session, &call.client);
    let mut board = client.call(&GetBoard { session: session.into() }).await?;
    let inbox = client.call(&ReadInbox { session: session.into(), ..ReadInbox::default() }).await?;
    let (unread, or_more) = (inbox.notices.len(), if inbox.more { " or more" } else { "" });
    let agents = client.call(&ListAgents {}).await?;
    // An agent's own run is on its board, and is no work of its making.
    let is_own_run = |task: &mut drover_bus::task::Task| task.child_session_key.as_deref() == Some(session);
    let own_runs = board.tasks.extract_if(.., is_own_run).filter(|task| !task.status.is_final()).count();
    let active = board.counts.active.saturating_sub(own_runs as u64);
    board.tasks.retain(|task| if active > 0 { !task.status.is_final() } else { task.status.is_failure() });
    let text = format!(
        "Session {session}: {active} active, {unread}{or_more} unread. Agents: {}.\n{}",
        if agents.agents.is_empty() { "none".into() } else { agents.agents.join(", ") },
        lines(&board.tasks)
    );
    let tasks: Vec<_> = board.tasks.iter().map(Brief::of).collect();
    let details =
        json!({ "sessionKey": session, "active": active, "unread": unread, "tasks": tasks, "agents": agents.agents });
    Ok(Reply::new(text.trim_end(), &details))
}
