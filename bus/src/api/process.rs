//! The exec and process tools, in OpenClaw's shapes. A process session is a task, and its id is the task's.

use super::{Caller, NewTask, Options};
use crate::config::ExecLimits;
use crate::{Blob, Span, TaskId, Timestamp, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Runs a command and waits for it until it yields to the background. If the hold ends first, the
/// reply has `pending` set: send the same request again.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Exec {
    pub task: NewTask,
    pub options: Options,
    pub caller: Option<Caller>,
    pub yield_ms: Option<Span>,
    pub background: bool,
    /// The caller has no process tool, so the command never yields.
    pub synchronous: bool,
    pub limits: ExecLimits,
    pub hold_ms: Span,
}

operation!(Exec => ProcessReply, "exec.run", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Process {
    pub action: Action,
    pub session_id: Option<String>,
    /// The caller's session. It sees its own agent's processes only; without one, a caller sees all.
    pub session: Option<String>,
    /// Lets a repeat of a poll or of input be told from a new one.
    pub request_id: Option<String>,
    #[serde(default)]
    pub limits: ExecLimits,
    /// How long a poll waits for the exit, or a kill for the end.
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(Process => ProcessReply, "process.act", hold_ms);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    List,
    Poll,
    Log { offset: Option<u64>, limit: Option<u64> },
    Screen,
    Write { data: Blob, eof: bool },
    SendKeys { literal: String, hex: Vec<String>, keys: Vec<String> },
    Submit,
    Paste { text: String, bracketed: bool },
    Kill,
    Clear,
    Remove,
}

words! {
    #[derive(Default)]
    ProcessStatus as "process status" {
        Running = "running",
        /// It exited, with any code but 126 or 127.
        #[default]
        Completed = "completed",
        Failed = "failed",
    }
}

words! {
    ExitReason as "exit reason" {
        Exit = "exit",
        Signal = "signal",
        SpawnError = "spawn-error",
        OverallTimeout = "overall-timeout",
        ManualCancel = "manual-cancel",
        Lost = "lost",
    }
}

words! {
    FailureKind as "failure kind" {
        OverallTimeout = "overall-timeout",
        ShellNotExecutable = "shell-not-executable",
        ShellCommandNotFound = "shell-command-not-found",
        Signal = "signal",
        Aborted = "aborted",
    }
}

/// The tool's `details`, with its `text`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProcessReply {
    #[serde(flatten)]
    pub process: ProcessView,
    /// For a reader: the output, with what happened.
    pub text: String,
    /// The output that this call returns, with nothing added but the notes of cuts.
    pub aggregated: Option<String>,
    /// Output is left that this reply does not hold.
    #[serde(skip_serializing_if = "is_default")]
    pub more: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pending: bool,
    pub total: Option<u64>,
    pub total_lines: Option<u64>,
    /// In bytes.
    pub total_chars: Option<u64>,
    /// The first line that a log reply holds, and the `offset` that reads on.
    pub offset: Option<u64>,
    pub next_offset: Option<u64>,
    /// Which lines a partial log reply holds. It is also in `text`.
    pub hint: Option<String>,
    pub sessions: Option<Vec<ProcessView>>,
    /// False if the unique key of an `exec` matched another task, which this reply describes.
    pub created: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProcessView {
    pub status: ProcessStatus,
    pub session_id: Option<TaskId>,
    pub task_status: Option<crate::task::Status>,
    pub waiting_for: Option<String>,
    pub name: Option<String>,
    pub command: Option<String>,
    pub cwd: Option<String>,
    pub pid: Option<u32>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub runtime_ms: Option<Span>,
    pub duration_ms: Option<Span>,
    pub tail: Option<String>,
    pub truncated: Option<bool>,
    pub exit_code: Option<i32>,
    pub exit_signal: Option<String>,
    pub exit_reason: Option<ExitReason>,
    pub failure_kind: Option<FailureKind>,
    pub timed_out: Option<bool>,
    pub error: Option<String>,
    /// The exit code that `drover exec` gives.
    pub shell_code: Option<u8>,
    pub stdin_writable: Option<bool>,
    pub waiting_for_input: Option<bool>,
    pub idle_ms: Option<Span>,
    pub last_output_at: Option<Timestamp>,
}
