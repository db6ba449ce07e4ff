//! Sessions: the names under which requesters own tasks and receive notices.

use crate::{Error, NoticeId, Result, TaskId, Timestamp, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Where notices go when a task names no session.
pub const MAIN: &str = "agent:main:main";

/// `main` is short for the main session. Records hold the full key.
pub fn in_full(key: &str) -> &str {
    if key == "main" { MAIN } else { key }
}

/// The session whose inbox serves this key.
pub fn canonical(key: &str) -> &str {
    if key.is_empty() { MAIN } else { in_full(key) }
}

/// The key of one of an agent's sessions. Without an agent it is the main one's.
pub fn key_of(agent: Option<&str>, name: impl std::fmt::Display) -> String {
    format!("agent:{}:{name}", agent.unwrap_or("main"))
}

/// The agent that a key such as `agent:coder:main` belongs to.
pub fn agent_of(key: &str) -> Option<&str> {
    in_full(key).strip_prefix("agent:")?.split_once(':').map(|(agent, _)| agent)
}

/// Whether two keys belong to one agent. A key that names no agent stands alone.
pub fn same_agent(one: &str, other: &str) -> bool {
    one == other || agent_of(one).is_some_and(|agent| Some(agent) == agent_of(other))
}

/// In a group's session the requester writes the visible reply, so notices go to its inbox.
pub fn is_group(key: &str) -> bool {
    let after_agent = key.strip_prefix("agent:").and_then(|rest| rest.split_once(':')).map_or(key, |(_, rest)| rest);
    after_agent.split(':').rev().skip(1).any(|part| part == "group" || part == "channel")
}

/// Checks a session key, queue name, run id or the like.
pub fn check_name(what: &str, name: &str, limit: usize) -> Result<()> {
    if name.trim().is_empty() {
        Err(Error::invalid(format!("the {what} is empty or blank")))
    } else if name.len() > limit {
        Err(Error::too_large(format!("the {what} is longer than {limit} bytes")))
    } else if name.contains(char::is_control) {
        Err(Error::invalid(format!("the {what} {name:?} holds a control character")))
    } else {
        Ok(())
    }
}

/// A name with white space around it would look like another. Stored names may have some, so only new ones are checked.
pub fn ensure_trimmed(what: &str, name: &str) -> Result<()> {
    (name.trim() == name).ok_or_else(|| {
        Error::invalid(format!("the {what} {name:?} begins or ends with white space; write it as {:?}", name.trim()))
    })
}

pub fn check_queue(name: &str) -> Result<()> {
    check_name("queue", name, 64)
}

pub fn check_key(key: &str) -> Result<()> {
    check_name("session key", key, 512)
}

/// A configured channel and a target within it.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub channel: String,
    pub to: Option<String>,
    pub thread_id: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub notice_id: NoticeId,
    pub task_id: Option<TaskId>,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    pub created_at: Timestamp,
}
