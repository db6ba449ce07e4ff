//! Starting, driving and reading flows. A `lookup` is a flow id, a run id, or an owner's key for its newest flow.
//! A task joins a managed flow through the `flow` option of the request that makes it.

use super::{Caller, Options};
use crate::flow::{Flow, FlowStatus, FlowView, Gate, SourceFile};
use crate::{Blob, Span, TaskId};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

/// Newest first.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ListFlows {
    pub status: Option<FlowStatus>,
    /// Only this owner's.
    pub session: Option<String>,
    /// 50 if unset, and at most 100.
    pub limit: Option<usize>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

operation!(ListFlows => Flows, "flow.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flows {
    pub count: usize,
    pub status: Option<FlowStatus>,
    pub flows: Vec<FlowView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ShowFlow {
    pub lookup: String,
    /// Wait this long for the flow to end or to need someone.
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(ShowFlow => FlowView, "flow.show", hold_ms);

/// All that a finished step printed on stdout.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadStep {
    pub lookup: String,
    pub step: String,
}

operation!(ReadStep => StepOutput, "flow.output");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepOutput {
    pub stdout: Blob,
}

/// The approvals and inputs that flows wait for, up to 500.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListGates {}

operation!(ListGates => Gates, "flow.gates");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gates {
    pub gates: Vec<Gate>,
}

/// Checks a workflow, stores it, and starts its first steps.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RunFlow {
    /// The workflow, and then those that it names.
    pub files: Vec<SourceFile>,
    pub args: Map<String, Value>,
    /// A second request with it gets the same flow.
    pub run_id: Option<String>,
    /// Of these, a flow takes label, workdir, scratch, env, queue, priority, session, notify, channel, to and threadId.
    pub options: Options,
    pub caller: Option<Caller>,
    /// Who is starting it, for approvals that need a different approver.
    pub initiated_by: Option<String>,
    /// Wait this long for the flow to end or to need someone.
    pub hold_ms: Span,
}

operation!(RunFlow => FlowView, "flow.run", hold_ms);

/// Makes a flow that the caller's own controller drives.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CreateFlow {
    pub controller_id: String,
    pub goal: String,
    /// `queued` if unset.
    pub status: Option<FlowStatus>,
    pub current_step: Option<String>,
    pub state_json: Option<Value>,
    pub wait_json: Option<Value>,
    /// A second request with it gets the same flow.
    pub run_id: Option<String>,
    /// Of these, a flow takes session, notify, channel, to and threadId.
    pub options: Options,
}

operation!(CreateFlow => Flow, "flow.create");

words! {
    #[derive(Default)]
    FlowAction as "flow action" {
        /// Changes the step or the state, and leaves the status.
        #[default]
        Update = "update",
        /// To `waiting`, or to `blocked` if a blocked task or summary is given.
        Wait = "wait",
        Resume = "resume",
        Finish = "finish",
        Fail = "fail",
    }
}

/// A controller's move. A field that is left out is kept, and `null` clears it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChangeFlow {
    pub lookup: String,
    pub expected_revision: i64,
    pub action: FlowAction,
    /// For `resume`: `queued` if unset, or `running`.
    pub status: Option<FlowStatus>,
    #[serde(default, deserialize_with = "present")]
    pub current_step: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub state_json: Option<Option<Value>>,
    #[serde(default, deserialize_with = "present")]
    pub wait_json: Option<Option<Value>>,
    pub blocked_task_id: Option<TaskId>,
    pub blocked_summary: Option<String>,
    /// With it, another owner's flow is not found.
    pub session: Option<String>,
    /// Lets a repeat of this request be told from a stale one.
    pub request_id: Option<String>,
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

operation!(ChangeFlow => FlowChanged, "flow.change");

words! {
    FlowRefusal as "refusal" {
        NotManaged = "not_managed",
        RevisionConflict = "revision_conflict",
        CancelRequested = "cancel_requested",
        Terminal = "terminal",
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FlowChanged {
    pub applied: bool,
    pub code: Option<FlowRefusal>,
    /// If it was applied.
    pub flow: Option<Flow>,
    /// If it was not.
    pub current: Option<Flow>,
}

/// Stores the intent, cancels the flow's active tasks, and waits up to `holdMs` for the last to end.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CancelFlow {
    pub lookup: String,
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(CancelFlow => FlowCancelled, "flow.cancel", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FlowCancelled {
    pub found: bool,
    /// False while a task is still active, and for a flow that had ended otherwise.
    pub cancelled: bool,
    pub reason: Option<String>,
    pub flow: FlowView,
}

/// Approves a step or gives it its input. A rejection cancels the whole flow.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AnswerFlow {
    /// A gate's token, or a flow.
    pub lookup: String,
    pub approve: bool,
    /// Which gate, if the flow has several open: its step's path or id.
    pub step: Option<String>,
    /// For an input: JSON that fits its schema. Its defaults are used if this is left out.
    #[serde(default, deserialize_with = "present")]
    pub response: Option<Value>,
    pub by: Option<String>,
    /// Lets a repeat of this request be told from a second answer.
    pub request_id: Option<String>,
    /// Wait this long for the flow to end or to need someone again.
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(AnswerFlow => FlowView, "flow.answer", hold_ms);

/// Goes on with a workflow that failed, from the steps that did not finish.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryFlow {
    pub lookup: String,
    /// Lets a repeat of this request be told from a second retry.
    pub request_id: Option<String>,
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(RetryFlow => FlowView, "flow.retry", hold_ms);
