//! Reading, waiting for and changing tasks. A lookup is a task id, a run id or a session key.

use super::{Done, IdRanges};
use crate::event::TaskEvent;
use crate::fleet::{Input, Taken};
use crate::output::{Chunk, Screen, Window};
use crate::task::{NotifyPolicy, Runtime, Status, Task};
use crate::{Epoch, Span, TaskId, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    pub lookup: String,
}

operation!(Show => Task, "task.show");

/// One page, newest first.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct List {
    pub runtime: Option<Runtime>,
    pub status: Option<Status>,
    pub session: Option<String>,
    pub queue: Option<String>,
    pub parent: Option<TaskId>,
    /// Found in the command, label, run id or error, in any case. With this or `queue`, one call looks
    /// through 2,000 tasks at most, so a page may be short or empty and still have a `next`.
    pub search: Option<String>,
    /// Only these tasks, at most 1,000.
    pub ids: Option<Vec<TaskId>>,
    /// Only tasks that changed after this sequence number of `task.changes`, which may be 100,000 behind at most.
    pub since: Option<i64>,
    /// Only tasks that failed, timed out or were lost, and have not been retried, latest `endedAt` first.
    /// It combines with `limit` alone, and its page has no `next`.
    #[serde(skip_serializing_if = "is_default")]
    pub open_failures: bool,
    pub before: Option<TaskId>,
    /// At most 1,000; 50 if unset.
    pub limit: Option<usize>,
}

operation!(List => Page, "task.list");

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub tasks: Vec<Task>,
    /// The `before` of the next page, if there is one.
    pub next: Option<TaskId>,
}

/// The latest state of each task that changed after `since`: how a subscriber catches up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    /// `None` asks only for the current sequence number.
    pub since: Option<i64>,
}

operation!(Changes => Changed, "task.changes");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub epoch: Epoch,
    pub events: Vec<TaskEvent>,
    /// The `since` of the next call.
    pub seq: i64,
    pub more: bool,
}

/// Answers when all of the tasks have ended, or when the hold is over.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Wait {
    /// A session key stands for its newest task, its active ones, and its failures that no wait has acknowledged.
    pub lookups: Vec<String>,
    pub task_ids: IdRanges,
    /// Also every task that is active now, and every submitted one that did not succeed and is not acknowledged.
    pub all: bool,
    /// Once those have ended, also their descendants that are active, or that failed and are not acknowledged.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub descendants: bool,
    pub hold_ms: Span,
}

operation!(Wait => Waited, "task.wait", hold_ms);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waited {
    /// What the request resolved to; pass it on to go on waiting for the same tasks.
    pub task_ids: IdRanges,
    pub total: u64,
    pub active: u64,
    /// How many of the ids the ledger does not have. Their results are unknown, and they are not in `total`.
    #[serde(default)]
    pub missing: u64,
    pub by_status: BTreeMap<Status, u64>,
    /// Up to 100 of them, those that did not succeed first. Given when all have ended, and for a single task.
    pub tasks: Vec<Task>,
}

/// Records that the results of these tasks were reported, so that a later wait for all tasks leaves them out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AcknowledgeResults {
    pub task_ids: IdRanges,
}

operation!(AcknowledgeResults => Done, "task.acknowledge");

/// Stores the intent to stop a task, and waits for its owner to confirm.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cancel {
    pub lookup: String,
    #[serde(default)]
    pub hold_ms: Span,
}

operation!(Cancel => Cancelled, "task.cancel", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cancelled {
    pub found: bool,
    /// The task has been stopped, or will be as soon as its owner hears.
    pub cancelled: bool,
    pub reason: Option<String>,
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub lookup: String,
    pub policy: NotifyPolicy,
}

operation!(Notify => Task, "task.notify");

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Progress {
    pub lookup: String,
    pub text: Option<String>,
    pub result_files: Vec<String>,
}

operation!(Progress => Task, "task.progress");

/// Part of a task's output. With a hold, waits until there is some or the attempt has ended.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Read {
    pub lookup: String,
    /// The latest if unset.
    pub attempt: Option<u32>,
    pub window: Window,
    pub hold_ms: Span,
}

operation!(Read => Output, "task.read", hold_ms);

/// A read by the reader that an `attached` task waits for, which is done with all before its offset.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TakeOutput(pub Read);

impl super::Operation for TakeOutput {
    const NAME: &str = "task.take";
    type Reply = Output;

    fn hold(&self) -> Span {
        self.0.hold()
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    pub task: Task,
    pub attempt: u32,
    /// The attempt will write no more.
    pub ended: bool,
    pub chunk: Chunk,
    /// The worker that holds the log does not answer, so what the chunk lacks may yet come back.
    pub unreachable: Option<String>,
}

impl Output {
    pub fn is_last(&self) -> bool {
        self.ended && self.chunk.end() >= self.chunk.total
    }
}

/// Input for a running task. With a hold, waits for the task to start and for room in its buffer.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Write {
    pub lookup: String,
    /// Set by the one client that sends all of its input again to each attempt. Any other input ends the task's retries.
    pub attempt: Option<u32>,
    pub input: Input,
    pub hold_ms: Span,
}

operation!(Write => Taken, "task.write", hold_ms);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetScreen {
    pub lookup: String,
}

operation!(GetScreen => Screen, "task.screen");

/// What a session's chat would show of its tasks.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBoard {
    pub session: String,
}

operation!(GetBoard => Board, "task.board");

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Board {
    pub session_key: String,
    /// Active tasks, then those that ended in the last five minutes; five at most.
    pub tasks: Vec<Task>,
    pub more: u64,
    #[serde(flatten)]
    pub counts: BoardCounts,
    /// When the session has nothing to show: counts for its agent, and nothing else of other sessions.
    pub agent: Option<BoardCounts>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct BoardCounts {
    pub active: u64,
    pub total: u64,
}
