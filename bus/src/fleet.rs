//! The internal messages between the gateway and its workers. Each may be lost, repeated or late.

use crate::launch::{PerPool, Pool, TerminalSize};
use crate::output::{Tail, Window};
use crate::task::{Ending, Status};
use crate::{Blob, Epoch, Json, Span, TaskId, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// One assignment of one attempt. A report counts only while its ticket is the task's current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    /// Counts the assignments to one worker.
    pub seq: i64,
    pub task: TaskId,
    pub attempt: u32,
}

/// What a worker says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub host: String,
    pub pid: u32,
    pub slots: u32,
    /// Empty means the built-in queues, and every other that no registered worker names.
    pub queues: Vec<String>,
    pub agents: Vec<String>,
    pub version: String,
}

/// A worker's first request, on `worker.<holder>.<id>.hello`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hello {
    /// Rises with each start of the worker, and fences off what earlier starts sent.
    pub generation: i64,
    pub boot: String,
    /// Names the state directory, whose callers' environments this worker may have.
    pub home: String,
    pub profile: Profile,
}

impl Hello {
    pub const VERB: &str = "hello";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Welcome {
    pub epoch: Epoch,
    /// The last assignment made. The worker must account for those in `held`, and start none of them.
    pub through: i64,
    pub held: Vec<Held>,
    pub heartbeat_ms: Span,
    pub lost_grace_ms: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    pub ticket: Ticket,
    pub pool: Pool,
    /// Assigned in this boot and not known to have started, so a missing marker proves that it never did.
    pub markers_intact: bool,
}

/// On `worker.<holder>.<id>.lifecycle`, and on `.heartbeat` with `live` set.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub epoch: Epoch,
    pub generation: i64,
    /// Rises with each update; only the newest one's credit counts.
    pub number: u64,
    /// Every assignment up to this one has arrived.
    pub accepted: i64,
    /// How many assignments after `accepted` the worker wants.
    pub credit: PerPool,
    /// Tasks that wait inside drover, and so count against no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lending: Vec<TaskId>,
    /// The worker is stopping, and accepts nothing after `accepted`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaving: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<Report>,
    /// Tasks whose logs were removed as ordered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forgotten: Vec<TaskId>,
    pub live: Option<Vec<Live>>,
    /// With `live`: the surroundings whose directory the worker still lacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks: Vec<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub ticket: Ticket,
    /// Since its last output, if it has had any.
    pub quiet_ms: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub ticket: Ticket,
    /// How long ago it happened. Ages keep clock skew and outages out of the record.
    pub age_ms: Span,
    pub what: Happened,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Happened {
    Started {
        pid: u32,
    },
    Ended(Box<Outcome>),
    /// Never started, and never will be under this ticket.
    Returned(Reason),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Unstarted,
    NoDirectory,
    NeedsApproval { expires_ms: Span },
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub status: Status,
    /// `None` if no process is known to have started.
    pub ran_ms: Option<Span>,
    pub pid: Option<u32>,
    /// Of a captured command that succeeded.
    pub stdout: Option<Blob>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ending: Ending,
    pub tail: Option<Tail>,
    pub verdict: Option<Box<crate::agent::Verdict>>,
}

impl Outcome {
    pub fn without_run(status: Status, ending: Ending) -> Self {
        Self { status, ran_ms: None, pid: None, stdout: None, ending, tail: None, verdict: None }
    }
}

/// On `control.<holder>.<id>.assign`: all that one commit has for one worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Orders {
    pub generation: i64,
    /// The gateway does not know this start of the worker, which must say hello again.
    #[serde(skip_serializing_if = "is_default")]
    pub stranger: bool,
    /// `assignments` holds all that still stand with `after < seq <= through`.
    pub after: i64,
    pub through: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assignments: Vec<Assignment>,
    /// `Surroundings`, by the number that assignments give.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub surroundings: Vec<(i64, Json)>,
    /// Updates whose reports are committed.
    #[serde(skip_serializing_if = "is_default")]
    pub acknowledged: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub cancels: Vec<Ticket>,
    /// Pruned tasks, whose logs are to be removed.
    #[serde(skip_serializing_if = "is_default")]
    pub forget: Vec<TaskId>,
}

impl Orders {
    pub const VERB: &str = "assign";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub ticket: Ticket,
    pub pool: Pool,
    pub surroundings: i64,
    /// A `Launch`.
    pub launch: Json,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved: bool,
}

/// A worker that is at work answers `control.<holder>.<id>.present`, and so keeps its id from a copy of itself.
pub const ROLL_CALL: &str = "present";

/// A request about one attempt, on `control.<holder>.<id>.<verb>`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct About<T> {
    pub epoch: Epoch,
    pub task: TaskId,
    pub attempt: u32,
    pub request: T,
}

/// A kind of request that a worker answers.
pub trait Control: Serialize {
    const VERB: &str;
    type Reply: Serialize + serde::de::DeserializeOwned;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadLog {
    pub window: Window,
    pub hold_ms: Span,
    /// This is the attached reader, and it is done with all before its offset.
    pub attached: bool,
}

impl Control for ReadLog {
    const VERB: &str = "read";
    type Reply = crate::output::Chunk;
}

/// Bytes for a command's stdin or terminal.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Input {
    /// With `offset`, lets a repeated message be told from new input.
    pub writer: String,
    pub offset: u64,
    pub data: Blob,
    /// Sent instead of `data` while the terminal is in application cursor mode.
    pub application_data: Option<Blob>,
    pub eof: bool,
    pub resize: Option<TerminalSize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Taken {
    /// False while too much earlier input is unread; send the same again.
    pub taken: bool,
}

impl Control for Input {
    const VERB: &str = "input";
    type Reply = Taken;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowScreen {}

impl Control for ShowScreen {
    const VERB: &str = "screen";
    type Reply = crate::output::Screen;
}

/// Whether the worker has this directory and may enter it. It concerns no attempt, so it comes without `About`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckDirectory {
    pub path: String,
}

impl Control for CheckDirectory {
    const VERB: &str = "directory";
    type Reply = bool;
}

/// A result file that the task named.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FetchFile {
    /// `None` for a scratch directory.
    pub workdir: Option<String>,
    pub path: String,
}

impl Control for FetchFile {
    const VERB: &str = "file";
    type Reply = Blob;
}
