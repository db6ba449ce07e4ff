//! What the gateway announces after a commit. Events are hints: the ledger decides.

use crate::session::Notice;
use crate::task::Task;
use crate::{Epoch, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// On `drover.task.<taskId>.<status or progress>`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskEvent<T = Task> {
    pub v: u32,
    /// Rises by one with each event of a ledger, so a subscriber can tell that it missed some.
    pub seq: i64,
    pub task: T,
}

/// On `drover.gateway.beat`, each heartbeat interval.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Beat {
    pub v: u32,
    pub epoch: Epoch,
    pub seq: i64,
    /// Changes when the gateway restarts or reconnects: messages may have been lost, so send them again.
    pub connection: String,
    pub interval_ms: Span,
}

/// On `drover.session.<encoded key>.wake`, when a notice reaches an inbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    pub v: u32,
    pub session_key: String,
    pub notice: Notice,
}
