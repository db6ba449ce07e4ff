//! The gateway, its workers and queues, and commands that wait for approval.

use super::{AuditSummary, Summary};
use crate::fleet::Profile;
use crate::task::Task;
use crate::{Epoch, Timestamp, WorkerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ping {}

operation!(Ping => GatewayInfo, "gateway.ping");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayInfo {
    pub pid: u32,
    pub version: String,
    pub epoch: Epoch,
    pub started_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetStatus {}

operation!(GetStatus => Overview, "gateway.status");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// `None` when the ledger was read with the gateway down.
    pub gateway: Option<GatewayInfo>,
    /// Those that are being heard.
    pub workers: Vec<Worker>,
    /// Those that hold tasks, and are not being heard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silent_workers: Vec<Worker>,
    pub tasks: Summary,
    pub audit: AuditSummary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<super::RestorePause>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    pub id: WorkerId,
    #[serde(flatten)]
    pub profile: Profile,
    pub online: bool,
    pub draining: bool,
    /// Tasks assigned to it or running on it.
    pub load: usize,
    /// Up to an hour too early if it has not been heard since the gateway started.
    pub last_heartbeat_at: Option<Timestamp>,
}

impl Worker {
    pub fn state(&self) -> &'static str {
        match (self.online, self.draining) {
            (false, _) => "offline",
            (true, true) => "draining",
            (true, false) => "online",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListWorkers {}

operation!(ListWorkers => Workers, "worker.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Workers {
    pub workers: Vec<Worker>,
}

/// A draining worker finishes what it has, and gets nothing new.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    pub worker: WorkerId,
    pub draining: bool,
}

operation!(Drain => Worker, "worker.drain");

/// Deletes the registration of a worker that is offline and has no tasks, and so releases the queues that it named.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveWorker {
    pub worker: WorkerId,
}

operation!(RemoveWorker => super::Removed, "worker.remove");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListQueues {}

operation!(ListQueues => Queues, "queue.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Queues {
    pub queues: Vec<Queue>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    pub name: String,
    pub paused: bool,
    pub limit: Option<u32>,
    /// The limit of `config.toml`, if `queue.set` has replaced it with another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden_limit: Option<u32>,
    pub queued: u64,
    pub running: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetQueue {
    pub name: String,
    pub paused: Option<bool>,
    /// Zero is no limit.
    pub limit: Option<u32>,
}

operation!(SetQueue => Queue, "queue.set");

/// Cancels every active task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CancelAll {}

operation!(CancelAll => super::Stopped, "task.cancelAll");

/// One page, in the order of their ids.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListApprovals {
    pub after: Option<crate::TaskId>,
}

operation!(ListApprovals => Approvals, "approval.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approvals {
    pub approvals: Vec<Approval>,
    pub more: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// The task's id.
    pub approval_id: crate::TaskId,
    /// In full, unlike the record's. For an agent's request, the tool call.
    pub command: String,
    pub elevated: bool,
    /// The names of the variables that the request sets.
    pub env: Vec<String>,
    pub expires_at: Timestamp,
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Decide {
    pub lookup: String,
    /// For an agent's request: the one that is meant, so that no later one is decided unseen.
    pub request_id: Option<String>,
    pub allow: bool,
}

operation!(Decide => Task, "approval.decide");
