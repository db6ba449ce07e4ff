//! The records of a flow and its steps, as users and programs see them.

use crate::api::Summary;
use crate::session::Route;
use crate::task::{NotifyPolicy, Runtime, Status, Task};
use crate::{FlowId, TaskId, Timestamp, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

/// The most that a step may print, or be given on stdin.
pub const LARGEST_VALUE: usize = 16 << 20;
/// The `controllerId` of flows that the gateway drives from a workflow file.
pub const FILE_CONTROLLER: &str = "drover/workflow";

words! {
    #[derive(Default)]
    FlowStatus as "flow status" {
        #[default]
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Blocked = "blocked",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Lost = "lost",
    }
}

impl FlowStatus {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled | Self::Lost)
    }
}

impl From<Status> for FlowStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Queued => Self::Queued,
            Status::Running => Self::Running,
            Status::Succeeded => Self::Succeeded,
            Status::Failed | Status::TimedOut => Self::Failed,
            Status::Cancelled => Self::Cancelled,
            Status::Lost => Self::Lost,
        }
    }
}

words! {
    SyncMode as "sync mode" {
        Managed = "managed",
        /// A view of one agent task.
        TaskMirrored = "task_mirrored",
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    /// `f7`, or `t12` for the flow that mirrors task 12.
    pub flow_id: FlowId,
    pub run_id: String,
    pub sync_mode: SyncMode,
    pub owner_key: String,
    /// Rises with each change.
    pub revision: i64,
    pub status: FlowStatus,
    pub notify_policy: NotifyPolicy,
    pub goal: String,
    pub controller_id: Option<String>,
    pub requester_origin: Option<Route>,
    /// The task that started the flow, if one did.
    pub parent_task_id: Option<TaskId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub cancel_requested_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    #[serde(flatten)]
    pub progress: FlowProgress,
}

/// Where a flow stands, in its controller's words.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FlowProgress {
    pub current_step: Option<String>,
    pub blocked_task_id: Option<TaskId>,
    pub blocked_summary: Option<String>,
    pub state_json: Option<Value>,
    /// For a workflow file: the first gate that is open.
    pub wait_json: Option<Value>,
    /// Why it did not succeed.
    pub error: Option<String>,
}

impl Flow {
    /// The flow of an agent run that a session started by itself, outside any other flow.
    pub fn mirroring(task: &Task, revision: i64) -> Option<Self> {
        let is_agent = matches!(task.runtime, Runtime::Acp | Runtime::Subagent);
        // A retry takes the flow over, with its id.
        let is_superseded = task.facts.retried_by.is_some();
        if !is_agent || is_superseded || task.owner_key.is_empty() || task.about.parent_flow_id.is_some() {
            return None;
        }
        Some(Self {
            flow_id: format!("t{}", task.about.retry_root.unwrap_or(task.task_id)).parse().ok()?,
            run_id: task.run_id.clone(),
            sync_mode: SyncMode::TaskMirrored,
            owner_key: task.owner_key.clone(),
            revision,
            status: task.status.into(),
            notify_policy: task.notify_policy,
            goal: task.title().to_owned(),
            controller_id: None,
            requester_origin: task.about.requester_origin.clone(),
            parent_task_id: task.parent_task_id,
            created_at: task.created_at,
            updated_at: task.last_event_at,
            cancel_requested_at: task.facts.cancel_requested_at,
            ended_at: task.ended_at,
            progress: FlowProgress { error: task.facts.ending.error.clone(), ..FlowProgress::default() },
        })
    }

    pub fn is_from_file(&self) -> bool {
        self.controller_id.as_deref() == Some(FILE_CONTROLLER)
    }

    /// Whether nothing more happens unless someone acts.
    pub fn is_at_rest(&self) -> bool {
        self.status.is_final()
            || (matches!(self.status, FlowStatus::Waiting | FlowStatus::Blocked) && self.cancel_requested_at.is_none())
    }
}

/// A flow with what belongs to it.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlowView {
    #[serde(flatten)]
    pub flow: Flow,
    /// The newest ones, oldest first: up to 1,000, or 20 in a list.
    pub tasks: Vec<Task>,
    /// Counts all of them.
    pub task_summary: Summary,
    /// In the file's order, each group followed by its members. Left out of lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    /// The last step's result, once a workflow has succeeded. Left out of lists, and if it exceeds a size limit.
    pub output: Option<Vec<Value>>,
    /// In the reply to `flow.run`: false if the run id matched this flow, so that nothing new runs.
    pub created: Option<bool>,
}

words! {
    #[derive(Default)]
    StepStatus as "step status" {
        #[default]
        Pending = "pending",
        Running = "running",
        /// Before a retry, or in a loop's pause.
        Delayed = "delayed",
        /// For a person.
        Waiting = "waiting",
        Succeeded = "succeeded",
        Failed = "failed",
        Skipped = "skipped",
        Cancelled = "cancelled",
    }
}

words! {
    StepKind as "step kind" {
        Command = "command",
        Agent = "agent",
        /// Runs nothing, and passes its stdin on.
        Gate = "gate",
        Input = "input",
        Parallel = "parallel",
        ForEach = "for_each",
        /// One round of a `for_each`.
        Item = "item",
        Workflow = "workflow",
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// A member of a group is named after it, as in `checks/lint` or `each/3/fetch`.
    pub id: String,
    /// The group's id. A group's members are listed once it has started.
    pub parent: Option<String>,
    pub kind: StepKind,
    /// Steps of the same group that must be over first.
    pub needs: Vec<String>,
    pub status: StepStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// The task of its latest attempt.
    pub task_id: Option<TaskId>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub error: Option<String>,
    pub approved_by: Option<String>,
}

words! {
    GateKind as "gate kind" {
        Approval = "approval",
        Input = "input",
    }
}

/// A question that a flow has for a person.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub kind: GateKind,
    pub flow_id: FlowId,
    pub step: String,
    /// Names this asking of the question, and works once.
    pub token: String,
    pub prompt: String,
    pub preview: Option<String>,
    /// What is to be approved. Left out if it is over 64 KiB; `flow.output` has all of it.
    pub items: Option<Vec<Value>>,
    pub response_schema: Option<Value>,
    pub defaults: Option<Value>,
    pub initiated_by: Option<String>,
    pub required_approver: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_different_approver: bool,
    pub expires_at: Option<Timestamp>,
}

impl Gate {
    pub fn ways_to_answer(&self) -> String {
        let response = if self.kind == GateKind::Input { " --response-json JSON" } else { "" };
        format!("`drover flow approve {0}{response}` or `drover flow reject {0}`", self.token)
    }
}

/// On `drover.flow.<flowId>.<status>`, after each commit that changed the flow or one of its steps.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FlowEvent<F = Flow> {
    pub v: u32,
    pub flow: F,
}

/// The text of a workflow file, and of those that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

/// JSON is read to a fixed depth, and a value that is stored must still be readable inside a reply.
pub fn check_depth(value: &Value) -> crate::Result<()> {
    fn fits(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room > 0 && items.iter().all(|item| fits(item, room - 1)),
            Value::Object(members) => room > 0 && members.values().all(|member| fits(member, room - 1)),
            _ => true,
        }
    }
    fits(value, 100).ok_or_else(|| crate::Error::too_large("JSON may be nested only 100 levels deep"))
}
