//! The names of the subjects, under one namespace.

use crate::access::OWNER;
use crate::{FlowId, TaskId, WorkerId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::sync::Arc;

const INBOXES: &str = "_INBOX.";

/// How the reply subjects of a token's holder begin.
pub fn inbox_of(holder: &str) -> String {
    format!("{INBOXES}{holder}.")
}

pub(crate) fn is_inbox(subject: &str) -> bool {
    subject.starts_with(INBOXES)
}

/// A reply, or a word to one worker, as against an event.
pub(crate) fn has_one_reader(subject: &str) -> bool {
    is_inbox(subject) || worker_holder(subject).is_some()
}

/// For a word to one worker, the name of that worker's token.
pub(crate) fn worker_holder(subject: &str) -> Option<&str> {
    subject.split_once('.')?.1.strip_prefix("control.")?.split('.').next()
}

impl WorkerId {
    /// The name of the token that the worker joined with, which its id begins with.
    pub fn holder(&self) -> &str {
        self.as_str().split_once('_').map_or(OWNER, |(holder, _)| holder)
    }
}

#[derive(Clone, Debug)]
pub struct Subjects(Arc<str>);

impl Subjects {
    pub fn new(namespace: &str) -> Self {
        Self(namespace.into())
    }

    /// `name` is `<noun>.<verb>`, or `>` to subscribe.
    pub fn api(&self, name: &str) -> String {
        format!("{}.api.{name}", self.0)
    }

    pub fn task(&self, task: TaskId, change: &str) -> String {
        format!("{}.task.{task}.{change}", self.0)
    }

    pub fn all_tasks(&self) -> String {
        format!("{}.task.>", self.0)
    }

    pub fn flow(&self, flow: &FlowId, status: &str) -> String {
        format!("{}.flow.{flow}.{status}", self.0)
    }

    pub fn all_flows(&self) -> String {
        format!("{}.flow.>", self.0)
    }

    pub fn beat(&self) -> String {
        format!("{}.gateway.beat", self.0)
    }

    /// Only gateways use it, to detect each other.
    pub fn claim(&self) -> String {
        format!("{}.gateway.claim", self.0)
    }

    /// A session key is one token: bytes other than letters, digits, `:`, `_` and `-` are written as `%XX`.
    pub fn wake(&self, session: &str) -> String {
        const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'_').remove(b'-');
        format!("{}.session.{}.wake", self.0, utf8_percent_encode(session, ENCODED))
    }

    /// The holder has a token of the subject to itself, so that a permission can name it.
    pub fn worker(&self, worker: &WorkerId, verb: &str) -> String {
        format!("{}.worker.{}.{worker}.{verb}", self.0, worker.holder())
    }

    pub fn all_workers(&self) -> String {
        format!("{}.worker.>", self.0)
    }

    pub fn control(&self, worker: &WorkerId, verb: &str) -> String {
        format!("{}.control.{}.{worker}.{verb}", self.0, worker.holder())
    }

    /// All that the workers of one token say, and all that they are told.
    pub fn of_workers(&self, holder: &str) -> (String, String) {
        (format!("{}.worker.{holder}.>", self.0), format!("{}.control.{holder}.>", self.0))
    }

    /// All that is public, and needs no request.
    pub fn events(&self) -> [String; 4] {
        [self.all_tasks(), self.all_flows(), format!("{}.session.>", self.0), self.beat()]
    }

    /// What follows the `>` of `pattern` in a subject that matched it.
    pub fn rest<'a>(pattern: &str, subject: &'a str) -> &'a str {
        subject.get(pattern.len() - 1..).unwrap_or_default()
    }
}
