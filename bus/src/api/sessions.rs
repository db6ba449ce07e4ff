//! Inboxes, and notices whose delivery failed.

use crate::session::{Notice, Route};
use crate::task::Task;
use crate::{NoticeId, Span, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The notices that a session has not acknowledged, oldest first. With a hold, waits for one.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ReadInbox {
    pub session: String,
    pub after: Option<NoticeId>,
    pub hold_ms: Span,
}

operation!(ReadInbox => Inbox, "session.inbox", hold_ms);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Inbox {
    pub notices: Vec<Notice>,
    pub more: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Acknowledge {
    pub session: String,
    pub notice_ids: Vec<NoticeId>,
    /// Result files that the requester passed on itself. The others go to the task's origin.
    pub delivered: Vec<String>,
}

operation!(Acknowledge => Acknowledged, "session.ack");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Acknowledged {
    /// How many were still in the inbox.
    pub acknowledged: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WakeSession {
    pub session: String,
    pub text: String,
    /// A repeat with the same id adds nothing while the notice is unacknowledged.
    pub request_id: Option<String>,
}

operation!(WakeSession => Notice, "session.wake");

/// Cancels every active task of a session, and all that those tasks started. An agent's session is closed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopSession {
    pub session: String,
}

operation!(StopSession => Stopped, "session.stop");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stopped {
    pub task_ids: super::IdRanges,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListSessions {}

operation!(ListSessions => Sessions, "session.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sessions {
    pub sessions: Vec<Session>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub session_key: String,
    pub notices: u64,
    pub last_route: Option<Route>,
    pub updated_at: Timestamp,
    /// These two are set while an agent's session is open.
    pub agent_id: Option<String>,
    pub mode: Option<crate::agent::SessionMode>,
    pub last_heartbeat: Option<LastHeartbeat>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LastHeartbeat {
    pub at: Timestamp,
    pub status: crate::task::Status,
    /// What it passed on, or why it failed.
    pub text: Option<String>,
}

/// Tries again to send a task's notices whose direct delivery failed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Redeliver {
    pub lookup: String,
}

operation!(Redeliver => Task, "task.redeliver");
