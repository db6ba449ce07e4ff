//! Running agents, and what drover's own client of an agent asks while it runs one.

use super::{Caller, Done, Options};
use crate::agent::SessionMode;
use crate::task::{Runtime, Task};
use crate::{Span, TaskId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Queues one turn of an agent.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Spawn {
    /// What the agent is to do.
    pub task: String,
    /// `subagent` if unset, `acp` for an agent without drover's tools, or `cli` for a caller that waits.
    pub runtime: Option<Runtime>,
    /// The session's agent if unset, or else the default one.
    pub agent_id: Option<String>,
    pub mode: SessionMode,
    /// Goes on in this persistent session. With mode `session`, one that is not open is begun.
    pub child_session_key: Option<String>,
    pub run_id: Option<String>,
    pub options: Options,
    pub caller: Option<Caller>,
}

operation!(Spawn => Spawned, "agent.spawn");

words! {
    SpawnStatus as "spawn status" {
        Accepted = "accepted",
        /// The task failed before it could start.
        Error = "error",
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spawned {
    pub status: SpawnStatus,
    pub task_id: TaskId,
    /// False if the run id or the unique key matched this task, so that nothing new runs.
    pub created: Option<bool>,
    pub run_id: String,
    pub child_session_key: String,
    pub mode: SessionMode,
    pub waiting_for: Option<String>,
    pub error: Option<String>,
}

/// An agent's whole answer. With a hold, waits until the task ends or needs a person.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct GetAnswer {
    pub lookup: String,
    /// A permission request that the caller knows of, and that does not end the wait.
    pub known_request: Option<String>,
    pub hold_ms: Span,
}

operation!(GetAnswer => Answer, "agent.answer", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    #[serde(flatten)]
    pub task: Task,
    /// Given once the run has succeeded.
    pub answer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListAgents {}

operation!(ListAgents => Agents, "agent.list");

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Agents {
    /// Those that some worker has.
    pub agents: Vec<String>,
    pub default: Option<String>,
}

/// The requester has read a task's result, so its notice would say nothing new.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Consume {
    pub lookup: String,
}

operation!(Consume => Done, "task.consume");

/// From inside an agent run: what its session remembers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recall {}

operation!(Recall => Memory, "turn.recall");

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    /// The agent's own name for the session.
    pub loadable: Option<String>,
    /// The latest turns, for an agent that cannot load it.
    pub recap: String,
    /// This turn was cut off, and is being taken up again.
    pub resuming: bool,
}

/// From inside an agent run: if it is cut off, it may be resumed by loading this session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkResumable {
    pub loadable: String,
}

operation!(MarkResumable => Done, "turn.resumable");

/// From inside an agent run: asks a person, and with a hold waits for the decision.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AskPermission {
    pub request_id: String,
    pub action: String,
    pub expires_ms: Span,
    pub hold_ms: Span,
}

operation!(AskPermission => crate::agent::Permission, "turn.ask", hold_ms);
