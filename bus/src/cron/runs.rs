//! The entries of a job's history.

use crate::task::{Status, Task};
use crate::{Span, TaskId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

words! {
    #[derive(Default)]
    RunStatus as "run status" {
        #[default]
        Queued = "queued",
        Running = "running",
        Ok = "ok",
        Error = "error",
        Skipped = "skipped",
        Missed = "missed",
    }
}

impl From<&Task> for RunStatus {
    fn from(run: &Task) -> Self {
        let has_started = run.started_at.is_some() || run.attempt > 1;
        match run.status {
            // A reason means that a change of its job, or its next run, cancelled it.
            Status::Cancelled if !has_started && run.facts.cancel_reason.is_some() => Self::Skipped,
            Status::Queued => Self::Queued,
            Status::Running => Self::Running,
            Status::Succeeded => Self::Ok,
            Status::Failed | Status::TimedOut | Status::Cancelled | Status::Lost => Self::Error,
        }
    }
}

words! {
    /// A run is `started` for as long as it is active.
    #[derive(Default)]
    RunAction as "run action" {
        #[default]
        Started = "started",
        Finished = "finished",
    }
}

words! {
    RunDelivery as "delivery of a run" {
        Delivered = "delivered",
        NotDelivered = "not-delivered",
        Unknown = "unknown",
        NotRequested = "not-requested",
    }
}

/// What became of a slot, or of a run by hand.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry {
    pub ts: Timestamp,
    pub job_id: String,
    pub action: RunAction,
    pub status: RunStatus,
    /// The slot. A run by hand has none.
    pub scheduled_at: Option<Timestamp>,
    /// When one entry stands for many missed slots: the first of them.
    pub scheduled_from: Option<Timestamp>,
    /// Why the slot did not run, or has not yet.
    pub reason: Option<String>,
    pub task_id: Option<TaskId>,
    pub task_status: Option<Status>,
    pub run_id: Option<String>,
    pub session_key: Option<String>,
    pub run_at_ms: Option<Timestamp>,
    pub duration_ms: Option<Span>,
    pub exit_code: Option<i32>,
    pub error: Option<String>,
    /// The end of its output.
    pub summary: Option<String>,
    pub delivery_status: Option<RunDelivery>,
    pub delivery_error: Option<String>,
    /// The status that a lost run reported afterwards.
    pub late_status: Option<Status>,
    /// These two are the job's, as it is now.
    pub job_name: Option<String>,
    pub next_run_at_ms: Option<Timestamp>,
}
