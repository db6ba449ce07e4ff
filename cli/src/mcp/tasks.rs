//! The tasks tool: the session's tasks, their results, and its inbox.

use super::{Call, LONGEST_TEXT, Reply, needs};
use crate::process::{LooseId, milliseconds};
use crate::render;
use crate::tasks::CANCEL_HOLD;
use anyhow::Result;
use drover_bus::api::{Acknowledge, Cancel, Consume, GetAnswer, IdRanges, List, Page, Read, ReadInbox, Wait};
use drover_bus::output::{Position, Window};
use drover_bus::task::{DeliveryStatus, Runtime, Status, Task};
use drover_bus::text::{last_chars, shorten};
use drover_bus::{Error, Span, TaskId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;
use tokio::time::Instant;

/// Clients commonly give up on a call after a minute.
pub const DEFAULT_WAIT: Span = Span::seconds(50);
const HOLD: Span = Span::seconds(5);
const MOST_AT_ONCE: usize = 20;
const MOST_RESULTS: usize = 50;

/// This session's commands and agents. wait blocks until the tasks have ended, and gives their results. inbox gives the
/// notices of work that has ended, which stay until you ack them. logs gives a command's output or an agent's transcript.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TasksCall {
    action: Action,
    /// A taskId, or the sessionId that exec gave. Without it, wait is for all that is active.
    #[serde(alias = "sessionId", alias = "lookup", alias = "id")]
    task_id: Option<LooseId>,
    /// For wait: several tasks.
    task_ids: Option<Vec<LooseId>>,
    /// How long wait (50 if unset) or an empty inbox (0 if unset) blocks.
    timeout_seconds: Option<f64>,
    /// For ack.
    notice_ids: Option<Vec<LooseId>>,
    /// For list.
    status: Option<Status>,
    /// For show: the character of an agent's answer to begin at. For logs: the byte to begin at; the end if unset.
    offset: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Show,
    Wait,
    Logs,
    Cancel,
    Inbox,
    Ack,
}

/// As much of a record as a model has use for.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    task_id: TaskId,
    runtime: Runtime,
    status: Status,
    summary: String,
    exit_code: Option<i32>,
    waiting_for: Option<String>,
    child_session_key: Option<String>,
}

impl Brief {
    pub fn of(task: &Task) -> Self {
        Self {
            task_id: task.task_id,
            runtime: task.runtime,
            status: task.status,
            summary: render::summary(task),
            exit_code: task.facts.ending.exit_code,
            waiting_for: task.waiting_for.clone(),
            child_session_key: task.child_session_key.clone(),
        }
    }
}

pub fn lines(tasks: &[Task]) -> String {
    tasks.iter().map(render::headline).collect::<Vec<_>>().join("\n")
}

pub(super) async fn answer(call: &Call<'_>, arguments: TasksCall) -> Result<Reply> {
    let patience = milliseconds("timeoutSeconds", arguments.timeout_seconds, 1000.0)?;
    let named = async || call.own(&arguments.task_id.as_ref().ok_or_else(|| needs("taskId"))?.text()).await;
    match arguments.action {
        Action::List => {
            let Page { tasks, next } = page(call, List { status: arguments.status, ..List::default() }).await?;
            let text = if tasks.is_empty() { "No tasks.".into() } else { lines(&tasks) };
            let text = text + if next.is_some() { "\n[Older tasks are left out.]" } else { "" };
            let tasks = Vec::from_iter(tasks.iter().map(Brief::of));
            Ok(Reply::new(text, &json!({ "tasks": tasks, "more": next.is_some() })))
        }
        Action::Show => result_from(call, &named().await?, arguments.offset.unwrap_or(0), LONGEST_TEXT).await,
        Action::Logs => {
            let task = named().await?;
            Ok(Reply::new(log(call, &task, arguments.offset, LONGEST_TEXT).await?, &Brief::of(&task)))
        }
        Action::Cancel => {
            let cancelled =
                call.client.call(&Cancel { lookup: named().await?.task_id.to_string(), hold_ms: CANCEL_HOLD }).await?;
            outcome(call, &cancelled.task, 2000).await.map(|reply| Reply { is_error: !cancelled.cancelled, ..reply })
        }
        Action::Wait => {
            let names = arguments.task_id.iter().chain(arguments.task_ids.iter().flatten()).map(LooseId::text);
            wait(call, names.collect(), patience).await
        }
        Action::Inbox => inbox(call, patience.unwrap_or_default()).await,
        Action::Ack => {
            let ids = arguments.notice_ids.ok_or_else(|| needs("noticeIds"))?;
            let notice_ids = ids.iter().map(|id| id.text().parse()).collect::<Result<_, _>>()?;
            let done = call
                .client
                .call(&Acknowledge { session: call.session.into(), notice_ids, delivered: Vec::new() })
                .await?;
            Ok(Reply::new(format!("Acknowledged {}.", done.acknowledged), &done))
        }
    }
}

/// The session's tasks, less its agent's own runs.
async fn page(call: &Call<'_>, request: List) -> Result<Page> {
    let mut page = call.client.call(&List { session: Some(call.session.into()), ..request }).await?;
    page.tasks.retain(|task| task.child_session_key.as_deref() != Some(call.session));
    Ok(page)
}

async fn all_active(call: &Call<'_>) -> Result<Vec<TaskId>> {
    let mut ids = Vec::new();
    for status in [Status::Queued, Status::Running] {
        let mut request = Some(List { status: Some(status), limit: Some(1000), ..List::default() });
        while let Some(asked) = request {
            let Page { tasks, next } = page(call, asked.clone()).await?;
            ids.extend(tasks.iter().map(|task| task.task_id));
            request = next.map(|_| List { before: next, ..asked });
        }
    }
    Ok(ids)
}

/// Each hold until `patience` is used up, and at least one.
pub(super) fn holds(call: &Call<'_>, patience: Span) -> impl Iterator<Item = Span> {
    let (deadline, abandoned) = (Instant::now() + patience.duration(), call.abandoned.clone());
    let left = move || Span::from(deadline.saturating_duration_since(Instant::now())).min(HOLD);
    std::iter::successors(Some(left()), move |_| {
        Some(left()).filter(|left| *left > Span::ZERO && !abandoned.is_cancelled())
    })
}

async fn wait(call: &Call<'_>, names: Vec<String>, patience: Option<Span>) -> Result<Reply> {
    if names.len() > MOST_AT_ONCE {
        return Err(Error::too_large(format!("name at most {MOST_AT_ONCE} tasks, or none to wait for all")).into());
    }
    let mut ids = if names.is_empty() { all_active(call).await? } else { Vec::new() };
    for name in &names {
        ids.push(call.own(name).await?.task_id);
    }
    let task_ids = IdRanges(ids.iter().map(|id| (*id, *id)).collect()).merged();
    let mut active = 0;
    for hold_ms in holds(call, patience.unwrap_or(DEFAULT_WAIT)) {
        active = call.client.call(&Wait { task_ids: task_ids.clone(), hold_ms, ..Wait::default() }).await?.active;
        if active == 0 {
            break;
        }
    }
    // A result that nobody will read must keep its notice.
    anyhow::ensure!(!call.abandoned.is_cancelled(), Error::conflict("the wait was cancelled"));
    let (mut replies, room) = (Vec::new(), LONGEST_TEXT / ids.len().clamp(1, MOST_RESULTS));
    for id in task_ids.iter().take(MOST_RESULTS) {
        replies.push(outcome(call, &call.own(&id.to_string()).await?, room).await?);
    }
    if let (1, Some(reply)) = (names.len(), replies.first_mut()) {
        return Ok(Reply { unfinished: reply.unfinished.filter(|_| patience.is_none()), ..std::mem::take(reply) });
    }
    let mut text = replies.iter().map(|reply| reply.text.as_str()).collect::<Vec<_>>().join("\n\n");
    let left_out = task_ids.iter().count() - replies.len();
    if left_out > 0 {
        text += &format!("\n\n[{left_out} more are left out. Of them all, {active} are still active.]");
    }
    let details = json!({ "tasks": Vec::from_iter(replies.iter().map(|reply| &reply.details)), "active": active, "leftOut": left_out });
    Ok(Reply::new(if text.is_empty() { "Nothing is active.".into() } else { text }, &details))
}

/// How a task stands. If it has ended, this is its result, and takes the place of its notice.
pub(super) async fn outcome(call: &Call<'_>, task: &Task, room: usize) -> Result<Reply> {
    let reply = result_from(call, task, 0, room).await?;
    if task.status.is_final()
        && task.delivery_status == DeliveryStatus::SessionQueued
        && task.requester_session_key == call.session
    {
        call.client.call(&Consume { lookup: task.task_id.to_string() }).await?;
    }
    if task.status.is_final() && task.status != Status::Succeeded {
        crate::work::wait::acknowledge_results(&call.client, [task.task_id].into_iter().collect()).await;
    }
    let is_error = task.status.is_failure();
    Ok(Reply { is_error, unfinished: (!task.status.is_final()).then_some(task.task_id), ..reply })
}

async fn result_from(call: &Call<'_>, task: &Task, offset: usize, room: usize) -> Result<Reply> {
    let mut parts = vec![format!("Task {} {}.", task.task_id, task.status)];
    parts.extend(task.waiting_for.as_ref().map(|reason| format!("It is waiting for {reason}.")));
    parts.extend(task.facts.progress_summary.clone().filter(|_| !task.status.is_final()));
    parts.extend(task.facts.ending.error.clone());
    parts.extend(task.facts.agent.denied.iter().map(|action| format!("Permission denied: {action}")));
    if task.about.agent_run.is_none() {
        parts.push(log(call, task, None, room).await?);
    } else if let Some(answer) =
        call.client.call(&GetAnswer { lookup: task.task_id.to_string(), ..GetAnswer::default() }).await?.answer
    {
        parts.push(answer.chars().skip(offset).take(room).collect());
        let next = offset.saturating_add(room);
        parts.extend(
            answer.chars().nth(next).map(|_| format!("[The answer goes on: action show, with offset {next}.]")),
        );
    }
    Ok(Reply::new(parts.join("\n").trim_end(), &Brief::of(task)))
}

async fn log(call: &Call<'_>, task: &Task, offset: Option<usize>, room: usize) -> Result<String> {
    let from = offset.map_or(Position::LastBytes(room as u64), |offset| Position::Offset(offset as u64));
    let request =
        Read { lookup: task.task_id.to_string(), window: Window { from, max_bytes: room as u64 }, ..Read::default() };
    let chunk = call.client.call(&request).await?.chunk;
    let text = String::from_utf8_lossy(&chunk.data.0);
    let is_part = chunk.offset > 0 || chunk.end() < chunk.total;
    let note = is_part.then(|| {
        format!("[Bytes {} to {} of {}: action logs takes an offset.]\n", chunk.offset, chunk.end(), chunk.total)
    });
    Ok(note.unwrap_or_default() + last_chars(&text, room))
}

async fn inbox(call: &Call<'_>, patience: Span) -> Result<Reply> {
    let mut notices = Vec::new();
    for hold_ms in holds(call, patience) {
        notices = call.client.call(&ReadInbox { session: call.session.into(), after: None, hold_ms }).await?.notices;
        if !notices.is_empty() {
            break;
        }
    }
    let (mut parts, mut ids, mut room) = (Vec::new(), Vec::new(), LONGEST_TEXT);
    for notice in &notices {
        let files: String = notice.files.iter().map(|file| format!("\nFile: {file}")).collect();
        let part = shorten(&format!("Notice {}: {}{files}", notice.notice_id, notice.text), LONGEST_TEXT);
        let Some(left) = room.checked_sub(part.chars().count()) else { break };
        room = left;
        parts.push(part);
        ids.push(notice.notice_id);
    }
    let more = notices.len() > ids.len();
    parts.push(match (ids.is_empty(), more) {
        (true, _) => "No notices.".into(),
        (false, true) => "Ack these to see the rest.".into(),
        (false, false) => "Ack these once you have dealt with them.".into(),
    });
    Ok(Reply::new(parts.join("\n\n"), &json!({ "noticeIds": ids, "more": more })))
}
