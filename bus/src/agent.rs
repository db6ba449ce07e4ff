//! Agent runs, in drover's own terms. The protocol that an agent speaks is the worker's business alone.

use crate::task::Status;
use crate::{Timestamp, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Spawned runs wait here unless they name another queue.
pub const QUEUE: &str = "agents";
pub const LONGEST_MESSAGE: usize = 1 << 20;
pub const LONGEST_ANSWER: usize = 1 << 20;

words! {
    #[derive(Default)]
    SessionMode as "session mode" {
        /// The session ends with its run.
        #[default]
        Run = "run",
        /// It stays, and takes further messages.
        Session = "session",
    }
}

/// What the record says of an agent run from its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentRun {
    pub mode: SessionMode,
    /// How many spawns lie between this run and a person or a schedule.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// Set for a heartbeat turn, which borrows a task's machinery and is shown to nobody as a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_of: Option<String>,
}

/// What has become known of it since.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentFacts {
    pub stop_reason: Option<String>,
    pub usage: Option<Box<Usage>>,
    /// The latest request that the agent's policy left to a person.
    pub permission: Option<Box<Permission>>,
    /// What the agent asked to do, and was refused.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: Vec<String>,
    /// How often the run was taken up again after it was cut off.
    #[serde(skip_serializing_if = "is_default")]
    pub resumes: u32,
    /// Its result goes out with that of the cron run above it.
    #[serde(skip_serializing_if = "is_default")]
    pub delivered_with_run: bool,
    /// A cron run that has ended, and whose delivery waits for the runs that it spawned.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_descendants: bool,
}

/// As the agent reported it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub total_tokens: Option<u64>,
    pub context_tokens: Option<u64>,
    pub context_size: Option<u64>,
    #[serde(deserialize_with = "crate::json_numbers::deserialize_optional_f64")]
    pub cost: Option<f64>,
    pub currency: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    pub request_id: String,
    /// The tool call, with its input.
    pub action: String,
    pub expires_at: Timestamp,
    /// Unset while it waits.
    pub allowed: Option<bool>,
}

/// What a worker needs to run one turn of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub agent: String,
    pub message: String,
    pub session_key: String,
    pub mode: SessionMode,
    /// The agent is handed drover's MCP server.
    pub tools: bool,
}

/// How a turn ended, by the word of the client that spoke to the agent.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub status: Status,
    pub error: Option<String>,
    /// The last text that the agent addressed to its user.
    pub answer: String,
    pub stop_reason: Option<String>,
    pub usage: Option<Box<Usage>>,
    pub denied: Vec<String>,
    pub progress: Option<String>,
    /// The agent's own name for the session, if it can load it again.
    pub loadable: Option<String>,
}

/// Whether an answer asks that nobody be told of it.
pub fn is_silent(answer: &str) -> bool {
    matches!(answer.trim(), "NO_REPLY" | "ANNOUNCE_SKIP")
}
