//! Rows of `task_runs`.

use super::database::Record;
use super::jobs::usable_id;
use super::source::{leave_out_fields, typed};
use drover_bus::Timestamp;
use drover_bus::api::{FormerTask, ImportReport, RecordKind};
use drover_bus::session::Route;
use drover_bus::task::{DeliveryStatus, NotifyPolicy, Runtime, ScopeKind, Status};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

#[derive(Deserialize)]
struct Row {
    task_id: String,
    runtime: Runtime,
    task_kind: Option<String>,
    source_id: Option<String>,
    requester_session_key: Option<String>,
    owner_key: Option<String>,
    scope_kind: Option<ScopeKind>,
    child_session_key: Option<String>,
    parent_flow_id: Option<String>,
    parent_task_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    label: Option<String>,
    task: String,
    status: Status,
    delivery_status: Option<String>,
    notify_policy: Option<NotifyPolicy>,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    last_event_at: Option<Timestamp>,
    error: Option<String>,
    progress_summary: Option<String>,
    terminal_summary: Option<String>,
    #[serde(flatten)]
    rest: Record,
}

/// A chat's ids are numbers in some channels.
pub fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

pub fn route(origin: &Value) -> Option<Route> {
    let field = |name| text_of(origin.get(name)?);
    Some(Route { channel: field("channel")?, to: field("to"), thread_id: field("threadId") })
}

pub fn convert(records: Vec<Record>, origins: Vec<Record>, report: &mut ImportReport) -> Vec<FormerTask> {
    let origin = |row: &Record| Some((text_of(row.get("task_id")?)?, route(row.get("requester_origin_json")?)?));
    let mut origins: HashMap<_, _> = origins.iter().filter_map(origin).collect();
    let mut rows: Vec<Row> = typed(records, RecordKind::Task, "task_id", report);
    // Tasks may share a run id there and not here, so it stays with the one that OpenClaw's lookup would find.
    rows.sort_by_key(|row| (row.runtime == Runtime::Cli, row.created_at));
    let mut taken = HashSet::new();
    for row in &mut rows {
        if row.run_id.take_if(|run_id| !taken.insert(run_id.clone())).is_some() {
            report.leave_out(RecordKind::Task, &row.task_id, "its run id, which another task has too");
        }
    }
    rows.into_iter().map(|row| former(origins.remove(&row.task_id), row, report)).collect()
}

fn former(requester_origin: Option<Route>, mut row: Row, report: &mut ImportReport) -> FormerTask {
    let requester = row.requester_session_key.filter(|key| !key.is_empty());
    let owner = row.owner_key.filter(|key| !key.is_empty()).or(requester.clone());
    let owner = owner.filter(|key| !key.starts_with("system:") && row.scope_kind != Some(ScopeKind::System));
    if requester.as_ref().is_some_and(|key| !key.starts_with("system:")) && requester != owner {
        row.rest.insert("requester_session_key".into(), requester.into());
    }
    let delivery_status = row.delivery_status.map_or(Ok(DeliveryStatus::NotApplicable), |status| {
        status.parse().inspect_err(|_| _ = row.rest.insert(format!("the delivery status {status}"), true.into()))
    });
    // Retention starts anew, and the other two would repeat what the record says.
    let owner_agent = owner.as_deref().and_then(drover_bus::session::agent_of);
    row.rest.retain(|name, value| match name.as_str() {
        "cleanup_after" => false,
        "terminal_outcome" => value != "succeeded",
        "requester_agent_id" => value.as_str() != owner_agent,
        _ => true,
    });
    leave_out_fields(&row.rest, "", RecordKind::Task, &row.task_id, report);
    let is_run = row.runtime == Runtime::Cron;
    FormerTask {
        id: row.task_id,
        // The job's history knows the run by this name, and keeps it for longer than the task.
        aliases: row.run_id.clone().filter(|_| is_run).into_iter().collect(),
        run_id: row.run_id,
        runtime: row.runtime,
        status: row.status,
        task: row.task,
        task_kind: row.task_kind,
        label: row.label,
        source_id: row.source_id.map(|id| if is_run { usable_id(&id) } else { id }),
        owner_key: owner.unwrap_or_default(),
        child_session_key: row.child_session_key.filter(|key| !key.is_empty()),
        agent_id: row.agent_id,
        parent_task_id: row.parent_task_id,
        parent_flow_id: row.parent_flow_id,
        notify_policy: row.notify_policy.unwrap_or(NotifyPolicy::Silent),
        delivery_status: delivery_status.unwrap_or(DeliveryStatus::NotApplicable),
        requester_origin,
        scheduled_at: is_run.then_some(row.created_at),
        created_at: row.created_at,
        started_at: row.started_at,
        ended_at: row.ended_at,
        last_event_at: row.last_event_at,
        exit_code: None,
        error: row.error,
        delivery_error: None,
        progress_summary: row.progress_summary,
        terminal_summary: row.terminal_summary,
    }
}
