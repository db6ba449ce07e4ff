//! Keeping the record of work that runs elsewhere. Its owner holds a lease, and renews it by heartbeats.

use super::Options;
use crate::Span;
use crate::task::{Runtime, Status, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Track {
    /// What the work is.
    pub task: String,
    pub run_id: Option<String>,
    pub runtime: Runtime,
    pub task_kind: Option<String>,
    pub source_id: Option<String>,
    pub child_session_key: Option<String>,
    pub agent_id: Option<String>,
    /// It has not begun; a later heartbeat says when it has.
    pub queued: bool,
    pub options: Options,
}

operation!(Track => Lease, "track.create");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub task: Task,
    /// Send a heartbeat at least this often.
    pub heartbeat_ms: Span,
    /// Stop the work, then finish the task as cancelled.
    pub cancel_requested: bool,
}

/// With a hold, the answer comes early when a cancel is requested.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct TrackHeartbeat {
    pub lookup: String,
    /// It has still not begun.
    pub queued: bool,
    pub pid: Option<u32>,
    pub hold_ms: Span,
}

operation!(TrackHeartbeat => Lease, "track.heartbeat", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrackFinish {
    pub lookup: String,
    /// `succeeded`, `failed`, `timed_out` or `cancelled`.
    pub status: Status,
    pub exit_code: Option<i32>,
    pub exit_signal: Option<String>,
    pub error: Option<String>,
    pub terminal_summary: Option<String>,
    /// How long ago it ended, if the report is late.
    #[serde(default)]
    pub age_ms: Span,
}

operation!(TrackFinish => Task, "track.finish");
