//! Adding commands to the queue.

use super::Output;
use crate::launch::{Command, Environment, TerminalSize};
use crate::task::{NotifyPolicy, Task};
use crate::{Error, OsText, Result, Span, TaskId, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

pub const LARGEST_BATCH: usize = 1_000_000;

/// Queues all of `tasks` in one commit, or none of them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Submit {
    pub tasks: Vec<NewTask>,
    /// Tasks without a run id of their own get `<batchId>:<position from 1>`.
    pub batch_id: Option<String>,
    pub options: Options,
    pub caller: Option<Caller>,
    /// For a single task: wait this long for its end, and return its output with it.
    pub hold_ms: Span,
    /// The caller is going to wait for the tasks, so nothing is queued if that wait could never end.
    #[serde(skip_serializing_if = "is_default")]
    pub will_wait: bool,
}

operation!(Submit => Submitted, "task.submit", hold_ms);

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Submitted {
    /// In the order of the request.
    pub task_ids: IdRanges,
    /// How many are new; the others matched a run id or a unique key.
    pub created: usize,
    /// Given for a single task.
    pub task: Option<Task>,
    pub output: Option<Output>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct NewTask {
    pub argv: Option<Vec<OsText>>,
    /// A shell line.
    pub command: Option<OsText>,
    pub run_id: Option<String>,
    /// What is set here wins over the request's options.
    pub options: Option<Box<Options>>,
}

impl NewTask {
    pub fn take_command(&mut self) -> Result<Command> {
        let command = match (self.argv.take(), self.command.take()) {
            (Some(argv), None) if argv.first().is_some_and(|program| !program.is_empty()) => Command::Argv(argv),
            (None, Some(line)) if !line.bytes().trim_ascii().is_empty() => Command::Shell(line),
            (Some(_), Some(_)) => return Err(Error::invalid("give `argv` or `command`, not both")),
            (None, None) => return Err(Error::invalid("there is no command; give `argv` or `command`")),
            _ => return Err(Error::invalid("the command is empty")),
        };
        let words = match &command {
            Command::Argv(argv) => argv.as_slice(),
            Command::Shell(line) => std::slice::from_ref(line),
        };
        if words.iter().any(|word| word.bytes().contains(&0)) {
            return Err(Error::invalid("the command holds a NUL byte, which no program can be given"));
        }
        if words.iter().map(|word| word.len() + 1).sum::<usize>() > 2 << 20 {
            return Err(Error::too_large("the command is longer than 2 MiB; put it in a script"));
        }
        Ok(command)
    }
}

/// The shell that a request comes from.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Caller {
    pub cwd: Option<OsText>,
    pub umask: Option<u32>,
    /// The id of the caller's state directory. Only its workers are given `env`.
    pub home: Option<String>,
    pub env: Option<Environment>,
    /// Directories that the request names and the caller's host lacks.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Vec<OsText>,
}

macro_rules! options {
    ($($(#[$meta:meta])* $name:ident: $type:ty,)+) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", default, deny_unknown_fields)]
        pub struct Options {
            /// Added to the environment.
            #[serde(skip_serializing_if = "is_default")]
            pub env: BTreeMap<String, OsText>,
            $($(#[$meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)+
        }

        impl Options {
            /// These options, with `defaults` filling what they leave unset.
            pub fn over(self, defaults: &Self) -> Self {
                let env = defaults.env.clone().into_iter().chain(self.env).collect();
                Self { env, $($name: self.$name.or_else(|| defaults.$name.clone()),)+ }
            }
        }
    };
}

options! {
    label: String,
    /// Counted from the start, for each attempt. Zero is none.
    timeout_ms: Span,
    /// Relative to the caller's directory.
    workdir: OsText,
    scratch: bool,
    pty: bool,
    pty_size: TerminalSize,
    stdin: bool,
    /// The caller's stdin is a pipe or a file, without which `task.retry` must not run the command.
    stdin_piped: bool,
    attached: bool,
    elevated: bool,
    kill_leftovers: bool,
    queue: String,
    /// Higher goes first.
    priority: i32,
    delay_ms: Span,
    /// Lookups of tasks that must succeed first.
    after: Vec<String>,
    retries: u32,
    retry_delay_ms: Span,
    retry_lost: bool,
    unique: String,
    /// The managed flow that the task joins, and takes its owner and origin from.
    flow: String,
    session: String,
    notify: NotifyPolicy,
    channel: String,
    to: String,
    thread_id: String,
    /// Put the result in the requester's inbox, whatever the notify policy.
    wake: bool,
    result_files: Vec<String>,
}

/// Task ids as runs of `[first, last]`, so that a batch's reply stays small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IdRanges(pub Vec<(TaskId, TaskId)>);

impl IdRanges {
    pub fn push(&mut self, id: TaskId) {
        match self.0.last_mut() {
            Some((_, last)) if last.0.checked_add(1) == Some(id.0) => *last = id,
            _ => self.0.push((id, id)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskId> {
        self.0.iter().flat_map(|(first, last)| (first.0..=last.0).map(TaskId))
    }

    pub fn contains(&self, id: TaskId) -> bool {
        self.0.iter().any(|(first, last)| (*first..=*last).contains(&id))
    }

    pub fn count_ids(&self) -> u64 {
        let lengths = self.0.iter().filter(|(first, last)| first <= last).map(|(first, last)| last.0.abs_diff(first.0));
        lengths.fold(0, |count, length| count.saturating_add(length).saturating_add(1))
    }

    /// The same ids in order, each once.
    pub fn merged(mut self) -> Self {
        self.0.sort();
        self.0.dedup_by(|next, kept| {
            let joins = next.0.0 <= kept.1.0.saturating_add(1);
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        self
    }
}

impl FromIterator<TaskId> for IdRanges {
    fn from_iter<I: IntoIterator<Item = TaskId>>(ids: I) -> Self {
        let mut ranges = Self::default();
        ids.into_iter().for_each(|id| ranges.push(id));
        ranges
    }
}

/// Runs a finished task's work again, and returns the new task. For a step's task this retries the flow.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retry {
    pub lookup: String,
    /// The idempotency key, and the run id of a copy.
    pub run_id: String,
}

operation!(Retry => Task, "task.retry");
