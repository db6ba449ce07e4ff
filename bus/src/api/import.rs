//! Taking over the records of another system, under whose ids they stay known.

use super::Caller;
use crate::Timestamp;
use crate::cron::JobSpec;
use crate::flow::{FlowProgress, FlowStatus};
use crate::session::Route;
use crate::task::{DeliveryStatus, NotifyPolicy, Runtime, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Stores them in one commit, and runs and announces nothing. What was imported once is never added again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ImportRecords {
    /// Oldest first.
    pub tasks: Vec<FormerTask>,
    pub flows: Vec<FormerFlow>,
    /// One that was imported before only gains skipped slots, and is turned on if it is enabled here.
    pub jobs: Vec<FormerJob>,
    /// Only report.
    pub dry_run: bool,
    /// The shell whose PATH the jobs get.
    pub caller: Option<Caller>,
}

operation!(ImportRecords => ImportReport, "ledger.import");

/// Every id in it is the other system's. One that was active arrives as `lost`.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FormerTask {
    pub id: String,
    /// Further names that are to find it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub run_id: Option<String>,
    pub runtime: Runtime,
    pub status: Status,
    pub task: String,
    pub task_kind: Option<String>,
    pub label: Option<String>,
    pub source_id: Option<String>,
    /// Empty for the system's own.
    pub owner_key: String,
    pub child_session_key: Option<String>,
    pub agent_id: Option<String>,
    pub parent_task_id: Option<String>,
    pub parent_flow_id: Option<String>,
    pub notify_policy: NotifyPolicy,
    pub delivery_status: DeliveryStatus,
    pub requester_origin: Option<Route>,
    pub scheduled_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub last_event_at: Option<Timestamp>,
    pub exit_code: Option<i32>,
    pub error: Option<String>,
    pub delivery_error: Option<String>,
    pub progress_summary: Option<String>,
    pub terminal_summary: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FormerFlow {
    pub id: String,
    /// The task that it was only a view of.
    pub mirror_of: Option<String>,
    pub status: FlowStatus,
    pub revision: u32,
    pub owner_key: String,
    pub controller_id: String,
    pub goal: String,
    pub notify_policy: NotifyPolicy,
    pub requester_origin: Option<Route>,
    pub blocked_task_id: Option<String>,
    pub progress: FlowProgress,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub cancel_requested_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FormerJob {
    pub spec: JobSpec,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    /// Runs that failed in a row.
    #[serde(default)]
    pub failures: u32,
    pub alerted_at: Option<Timestamp>,
    /// Slots that did not run, and why.
    #[serde(default)]
    pub skipped: Vec<(Timestamp, String)>,
}

words! {
    RecordKind as "kind of record" {
        Task = "task",
        Flow = "flow",
        Job = "job",
        File = "file",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportReport {
    pub dry_run: bool,
    pub tasks: ImportCount,
    pub flows: ImportCount,
    pub jobs: ImportCount,
    /// Tasks and flows that were active.
    pub lost: u64,
    /// Jobs that this import turned on.
    pub enabled: u64,
    /// Records, and parts of records, that did not come over.
    pub left_out: Vec<Remark>,
    /// What came over, and needs attention.
    pub warnings: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportCount {
    pub added: u64,
    /// Imported before.
    pub known: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub kind: RecordKind,
    pub id: String,
    /// A job's name, which `drover import` adds.
    pub name: Option<String>,
    pub message: String,
}

impl Remark {
    fn new(kind: RecordKind, id: &str, message: String) -> Self {
        Self { kind, id: crate::text::shorten(id, 300), name: None, message }
    }
}

impl ImportReport {
    pub fn leave_out(&mut self, kind: RecordKind, id: &str, message: impl Into<String>) {
        self.left_out.push(Remark::new(kind, id, message.into()));
    }

    pub fn warn(&mut self, kind: RecordKind, id: &str, message: impl Into<String>) {
        self.warnings.push(Remark::new(kind, id, message.into()));
    }
}
