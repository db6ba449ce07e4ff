//! The record of a task, as users and programs see it. What is unset is left out of JSON.

use crate::{Span, TaskId, Timestamp, WorkerId, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

words! {
    Status as "status" {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        TimedOut = "timed_out",
        Cancelled = "cancelled",
        Lost = "lost",
    }
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }
}

words! {
    #[derive(Default)]
    Runtime as "runtime" {
        Subagent = "subagent",
        Acp = "acp",
        #[default]
        Cli = "cli",
        Cron = "cron",
    }
}

words! {
    NotifyPolicy as "notify policy" {
        DoneOnly = "done_only",
        StateChanges = "state_changes",
        Silent = "silent",
    }
}

words! {
    DeliveryStatus as "delivery status" {
        Pending = "pending",
        Delivered = "delivered",
        SessionQueued = "session_queued",
        Failed = "failed",
        NotApplicable = "not_applicable",
    }
}

words! {
    ScopeKind as "scope" {
        Session = "session",
        System = "system",
    }
}

/// Tasks that run elsewhere stand under this queue's name, though no worker takes them.
pub const TRACKED_QUEUE: &str = "tracked";

/// The two values of `waitingFor` that need nobody's attention.
pub const WAITING_FOR_SLOT: &str = "a free slot";
pub const WAITING_FOR_START: &str = "its worker to start it";

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub task_id: TaskId,
    pub run_id: String,
    pub runtime: Runtime,
    pub status: Status,
    /// The command, or what the task is to do, cut to 2,000 characters.
    pub task: String,
    pub queue: String,
    pub attempt: u32,
    pub worker_id: Option<WorkerId>,
    /// Why a queued task has not started, or what an agent has asked for. Worked out when the task is read, and absent from events.
    pub waiting_for: Option<String>,
    pub requester_session_key: String,
    pub owner_key: String,
    pub scope_kind: ScopeKind,
    pub child_session_key: Option<String>,
    pub agent_id: Option<String>,
    pub parent_task_id: Option<TaskId>,
    pub source_id: Option<String>,
    pub unique_key: Option<String>,
    pub notify_policy: NotifyPolicy,
    pub delivery_status: DeliveryStatus,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub last_event_at: Timestamp,
    pub cleanup_after: Option<Timestamp>,
    /// When the operator took note of the task's audit findings.
    pub dismissed_at: Option<Timestamp>,
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub facts: Facts,
}

impl Task {
    pub fn title(&self) -> &str {
        self.about.label.as_deref().unwrap_or(&self.task)
    }

    pub fn is_heartbeat(&self) -> bool {
        self.about.agent_run.as_ref().is_some_and(|run| run.heartbeat_of.is_some())
    }

    /// The exit code that `run` and `wait` give for this task.
    pub fn shell_code(&self) -> u8 {
        let Ending { exit_code, exit_signal, .. } = &self.facts.ending;
        match self.status {
            Status::Queued | Status::Running => 75,
            Status::Succeeded => 0,
            Status::TimedOut => 124,
            Status::Lost => 125,
            Status::Cancelled => 130,
            Status::Failed => {
                let by_signal =
                    exit_signal.as_deref().and_then(crate::launch::signal_number).map(|number| 128 + number);
                by_signal.or(*exit_code).and_then(|code| u8::try_from(code).ok()).filter(|code| *code != 0).unwrap_or(1)
            }
        }
    }
}

/// What was settled when the task was created.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct About {
    pub task_kind: Option<String>,
    pub label: Option<String>,
    pub workdir: Option<String>,
    pub timeout_ms: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub pty: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    pub retry_delay_ms: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_lost: bool,
    /// The task that `tasks retry` copied.
    pub retry_of: Option<TaskId>,
    /// The first task of that chain of copies.
    pub retry_root: Option<TaskId>,
    /// How many tasks lie between this one and the one a user started.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub wake: bool,
    pub parent_flow_id: Option<crate::FlowId>,
    /// It comes from a backup, which holds no caller's environment, and so runs only in one that an operator chose.
    #[serde(skip_serializing_if = "is_default")]
    pub caller_env_lost: bool,
    /// Its id in the system that it was imported from.
    pub former_id: Option<String>,
    /// The slot of a cron run.
    pub scheduled_at: Option<Timestamp>,
    pub requester_origin: Option<crate::session::Route>,
    pub agent_run: Option<Box<crate::agent::AgentRun>>,
}

impl About {
    /// Whether the settings give another attempt after `attempt` has ended as `status`.
    pub fn allows_retry(&self, attempt: u32, status: Status) -> bool {
        match status {
            Status::Failed | Status::TimedOut => attempt <= self.retries,
            Status::Lost => self.retry_lost && attempt <= self.retries.max(1),
            _ => false,
        }
    }

    /// Whether they give one after any end of `attempt`.
    pub fn may_retry_after(&self, attempt: u32) -> bool {
        Status::ALL.iter().any(|status| self.allows_retry(attempt, *status))
    }
}

/// What has become known since.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub pid: Option<u32>,
    pub progress_summary: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub result_files: Vec<String>,
    pub cancel_requested_at: Option<Timestamp>,
    /// Why it was cancelled, if not by an operator.
    pub cancel_reason: Option<String>,
    pub approved_at: Option<Timestamp>,
    pub delivery_error: Option<String>,
    /// The later task that runs the same work again.
    pub retried_by: Option<TaskId>,
    #[serde(flatten)]
    pub agent: crate::agent::AgentFacts,
    #[serde(flatten)]
    pub ending: Ending,
    /// A result that arrived after the status was final.
    pub late_result: Option<Box<Attempt>>,
    /// The earlier attempts of a retried task.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Vec<Attempt>,
}

/// How an attempt ended, beyond its status.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Ending {
    pub exit_code: Option<i32>,
    /// A name such as `SIGTERM`.
    pub exit_signal: Option<String>,
    pub error: Option<String>,
    pub terminal_summary: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_bytes: u64,
    /// Processes that the task left running.
    #[serde(skip_serializing_if = "is_default")]
    pub survivors: Vec<Leftover>,
    /// Processes that were ended after the command had exited by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub killed_leftovers: Vec<Leftover>,
}

impl Ending {
    pub fn error(message: impl Into<String>) -> Self {
        Self { error: Some(message.into()), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leftover {
    pub pid: u32,
    pub name: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub attempt: u32,
    pub status: Status,
    pub worker_id: Option<WorkerId>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Timestamp,
    #[serde(flatten)]
    pub ending: Ending,
    pub late_result: Option<Box<Attempt>>,
}
