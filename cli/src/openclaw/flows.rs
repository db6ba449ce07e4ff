//! Rows of `flow_runs`.

use super::database::Record;
use super::source::{leave_out_fields, typed};
use super::tasks::route;
use drover_bus::Timestamp;
use drover_bus::api::{FormerFlow, FormerTask, ImportReport, RecordKind};
use drover_bus::flow::{FlowProgress, FlowStatus, SyncMode};
use drover_bus::task::{NotifyPolicy, Runtime};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;

#[derive(Deserialize)]
struct Row {
    flow_id: String,
    shape: Option<String>,
    sync_mode: Option<SyncMode>,
    owner_key: Option<String>,
    /// What early releases called it.
    owner_session_key: Option<String>,
    requester_origin_json: Option<Value>,
    controller_id: Option<String>,
    #[serde(default)]
    revision: u32,
    status: FlowStatus,
    notify_policy: Option<NotifyPolicy>,
    goal: String,
    current_step: Option<String>,
    blocked_task_id: Option<String>,
    blocked_summary: Option<String>,
    state_json: Option<Value>,
    wait_json: Option<Value>,
    cancel_requested_at: Option<Timestamp>,
    created_at: Timestamp,
    updated_at: Timestamp,
    ended_at: Option<Timestamp>,
    #[serde(flatten)]
    rest: Record,
}

pub fn convert(records: Vec<Record>, tasks: &[FormerTask], report: &mut ImportReport) -> Vec<FormerFlow> {
    // The tasks that drover itself shows as flows.
    let mirrored: HashMap<_, _> = tasks
        .iter()
        .filter(|task| matches!(task.runtime, Runtime::Acp | Runtime::Subagent) && !task.owner_key.is_empty())
        .filter_map(|task| Some((task.parent_flow_id.as_ref()?, &task.id)))
        .collect();
    let mut rows: Vec<Row> = typed(records, RecordKind::Flow, "flow_id", report);
    rows.sort_by_key(|row| row.created_at);
    let former = |row: Row| {
        leave_out_fields(&row.rest, "", RecordKind::Flow, &row.flow_id, report);
        let is_mirror =
            row.sync_mode.map_or(row.shape.as_deref() == Some("single_task"), |mode| mode == SyncMode::TaskMirrored);
        let nameless = if is_mirror { "openclaw/task-mirrored" } else { "core/legacy-restored" };
        FormerFlow {
            mirror_of: mirrored.get(&row.flow_id).filter(|_| is_mirror).map(|task| (*task).clone()),
            id: row.flow_id,
            // Only there can a flow end as blocked.
            status: if row.status == FlowStatus::Blocked && row.ended_at.is_some() {
                FlowStatus::Failed
            } else {
                row.status
            },
            revision: row.revision,
            owner_key: row.owner_key.or(row.owner_session_key).unwrap_or_default(),
            controller_id: row.controller_id.unwrap_or(nameless.into()),
            goal: row.goal,
            notify_policy: row.notify_policy.unwrap_or(NotifyPolicy::DoneOnly),
            requester_origin: row.requester_origin_json.as_ref().and_then(route),
            blocked_task_id: row.blocked_task_id,
            progress: FlowProgress {
                current_step: row.current_step,
                blocked_summary: row.blocked_summary,
                state_json: row.state_json,
                wait_json: row.wait_json,
                ..FlowProgress::default()
            },
            created_at: row.created_at,
            updated_at: row.updated_at,
            cancel_requested_at: row.cancel_requested_at,
            ended_at: row.ended_at,
        }
    };
    rows.into_iter().map(former).collect()
}
