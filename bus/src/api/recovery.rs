//! The pause that follows a restore, and what `drover doctor` asks of a deployment.

use super::Caller;
use crate::fleet::Control;
use crate::{Span, Timestamp, WorkerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// A restore that has not been followed by `restore.resume`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestorePause {
    pub restored_at: Timestamp,
    /// The ledger knows nothing of what happened between this and the restore.
    pub backed_up_at: Timestamp,
    pub cron_paused: bool,
    /// Queued tasks whose callers' environments were left out of the backup.
    pub caller_env_lost: u64,
}

/// Ends the pause that a restore began. Queues that an operator paused stay so.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Resume {
    /// Its environment replaces those that a backup left out, and those of retries whose host is offline.
    pub caller: Option<Caller>,
    /// A worker's minimal environment replaces them.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub minimal_env: bool,
}

operation!(Resume => Resumed, "restore.resume");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resumed {
    /// The pause as it was. `None` if there was none.
    pub ended: Option<RestorePause>,
    /// How many queued tasks were given another environment.
    #[serde(default)]
    pub env_replaced: u64,
    /// How many queued tasks still wait for that choice.
    #[serde(default)]
    pub env_missing: u64,
}

/// Asks the gateway, and each worker that is being heard, about its host.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Examine {}

operation!(Examine => Examination, "gateway.examine");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Examination {
    /// Of the ledger.
    pub disk: Option<Disk>,
    pub workers: Vec<WorkerExamination>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkerExamination {
    pub worker: WorkerId,
    /// `None` if it did not answer.
    pub host: Option<HostState>,
    /// On the gateway's clock. The worker read its own within `round_trip_ms` after this.
    pub asked_at: Timestamp,
    pub round_trip_ms: Span,
}

impl WorkerExamination {
    /// The least by which the worker's clock can be ahead of the gateway's, or if negative behind it, in milliseconds.
    pub fn skew(&self) -> Option<i64> {
        let read = self.host.as_ref()?.now;
        Some(read.0.saturating_sub(read.clamp(self.asked_at, self.asked_at + self.round_trip_ms).0))
    }
}

/// The gateway's question to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExamineHost {}

impl Control for ExamineHost {
    const VERB: &str = "examine";
    type Reply = HostState;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostState {
    pub now: Timestamp,
    /// Of its logs.
    pub disk: Option<Disk>,
    pub missing_agents: Vec<MissingAgent>,
}

/// A configured agent whose program cannot be run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MissingAgent {
    pub name: String,
    pub program: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    pub free_bytes: u64,
}

impl Disk {
    /// The file system that holds `path`, or will once it is created.
    pub fn under(path: &std::path::Path) -> Option<Self> {
        let usage = path.ancestors().find_map(|path| rustix::fs::statvfs(path).ok())?;
        Some(Self { free_bytes: usage.f_bavail.saturating_mul(usage.f_frsize) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_answer_is_not_taken_for_skew() {
        let skew = |read| {
            let (worker, host) = (
                "w".parse().unwrap(),
                Some(HostState { now: Timestamp(read), disk: None, missing_agents: Vec::new() }),
            );
            WorkerExamination { worker, host, asked_at: Timestamp(10_000), round_trip_ms: Span(1500) }.skew()
        };
        assert_eq!([4000, 10_000, 11_500, 20_000].map(skew), [-6000, 0, 0, 8500].map(Some));
    }
}
