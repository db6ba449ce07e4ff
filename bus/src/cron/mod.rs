//! Cron jobs, in OpenClaw's shapes.

mod payload;
mod runs;

pub use payload::*;
pub use runs::*;

use crate::api::Caller;
use crate::schedule::Schedule;
use crate::{Error, Span, TaskId, Timestamp, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay, skip_serializing_none};
use std::num::NonZeroU32;
use std::{fmt, str::FromStr};

words! {
    /// What becomes of slots that passed while the gateway was down or the host asleep.
    #[derive(Default)]
    Missed as "missed-slot policy" {
        /// The latest one runs.
        #[default]
        Once = "once",
        Skip = "skip",
        /// The latest `missedCap` of them run, in order.
        All = "all",
    }
}

words! {
    /// What becomes of a slot while the job's last run is still active.
    #[derive(Default)]
    Overlap as "overlap policy" {
        #[default]
        Skip = "skip",
        Queue = "queue",
        Replace = "replace",
        Allow = "allow",
    }
}

words! {
    #[derive(Default)]
    WakeMode as "wake mode" {
        #[default]
        Now = "now",
        /// The event is put in the inbox, and nobody is woken for it.
        NextHeartbeat = "next-heartbeat",
    }
}

words! {
    #[derive(Default)]
    DeliveryMode as "delivery mode" {
        #[default]
        None = "none",
        Announce = "announce",
        Webhook = "webhook",
    }
}

/// The session that a job's runs work in.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub enum SessionTarget {
    Main,
    /// A new one for each run.
    Isolated,
    Session(String),
}

impl fmt::Display for SessionTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Main => f.write_str("main"),
            Self::Isolated => f.write_str("isolated"),
            Self::Session(key) => write!(f, "session:{key}"),
        }
    }
}

impl FromStr for SessionTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.strip_prefix("session:")) {
            ("main", _) => Ok(Self::Main),
            ("isolated", _) => Ok(Self::Isolated),
            (_, Some(key)) => Ok(Self::Session(key.to_owned())),
            _ => Err(Error::invalid(format!("unknown session target {text:?}; use main, isolated or session:<id>"))),
        }
    }
}

/// All that a user says of a job.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobSpec {
    /// A request that gives one can be repeated safely. Otherwise the gateway picks it.
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub name: String,
    pub description: Option<String>,
    /// Adding a job with a key that is in use changes that job.
    pub declaration_key: Option<String>,
    #[serde(default = "enabled_by_default")]
    pub enabled: bool,
    /// For a one-shot job, after a run that succeeded.
    pub delete_after_run: Option<bool>,
    pub schedule: Schedule,
    /// By default an event goes to `main`, and other work is `isolated`.
    pub session_target: Option<SessionTarget>,
    /// The session that owns the runs and gets their events, in place of the main one.
    pub session_key: Option<String>,
    #[serde(default)]
    pub wake_mode: WakeMode,
    pub payload: Payload,
    #[serde(default)]
    pub delivery: Delivery,
    pub failure_alert: Option<FailureAlert>,
    #[serde(default)]
    pub missed: Missed,
    pub missed_cap: Option<NonZeroU32>,
    #[serde(default)]
    pub overlap: Overlap,
    pub queue: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    pub retry_delay_ms: Option<Span>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_lost: bool,
    /// Only workers of its creator's state directory run it, and so only its creator's account.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local: bool,
    /// In a request only: `enabled` is the caller's explicit choice. Otherwise a redeclaration keeps an operator's
    /// disable, and a new time enables a one-shot job whose slot has passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub override_enabled: bool,
    /// In a request only: the shell whose PATH the command gets.
    pub caller: Option<Caller>,
}

fn enabled_by_default() -> bool {
    true
}

impl JobSpec {
    pub fn new(schedule: Schedule, payload: Payload) -> Self {
        Self {
            id: String::new(),
            name: String::new(),
            description: None,
            declaration_key: None,
            enabled: true,
            delete_after_run: None,
            schedule,
            session_target: None,
            session_key: None,
            wake_mode: WakeMode::default(),
            payload,
            delivery: Delivery::default(),
            failure_alert: None,
            missed: Missed::default(),
            missed_cap: None,
            overlap: Overlap::default(),
            queue: None,
            retries: 0,
            retry_delay_ms: None,
            retry_lost: false,
            local: false,
            override_enabled: false,
            caller: None,
        }
    }

    /// What importing this job again makes of `known`: the file decides its variables, and the user's other changes stay.
    pub fn imported_over(&self, known: &Self) -> Self {
        let mut merged = Self { enabled: known.enabled || self.enabled, ..known.clone() };
        if let (Payload::Command(kept), Payload::Command(read)) = (&mut merged.payload, &self.payload) {
            (kept.env, kept.cwd) = (read.env.clone(), read.cwd.clone());
        }
        merged
    }

    /// An agent's answer that goes no further than the inbox is the job's work, and leaves its runs' policy silent.
    pub fn answers_to_inbox(&self) -> bool {
        let to_inbox = Delivery { mode: DeliveryMode::Announce, ..Delivery::default() };
        matches!(self.payload, Payload::AgentTurn(_)) && self.delivery == to_inbox
    }

    /// The session that owns the job's runs.
    pub fn session(&self) -> &str {
        match &self.session_target {
            Some(SessionTarget::Session(key)) => key,
            _ => self.session_key.as_deref().unwrap_or(crate::session::MAIN),
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.session_target == Some(SessionTarget::Isolated)
    }

    /// The agent that the job asks for, unless it leaves the choice to the configuration.
    pub fn named_agent(&self) -> Option<&str> {
        self.session_key.as_deref().and_then(crate::session::agent_of).filter(|agent| *agent != "main")
    }

    /// The session of one run of an isolated job.
    pub fn session_of_run(&self, agent: Option<&str>, run: TaskId) -> String {
        crate::session::key_of(agent, format_args!("cron:{}:run:{run}", self.id))
    }
}

/// The session for a copy of a run, if `session` is the one that `session_of_run` gave that run.
pub fn session_of_copy(session: &str, run: TaskId, copy: TaskId) -> Option<String> {
    session.strip_suffix(&format!(":run:{run}")).map(|job| format!("{job}:run:{copy}"))
}

/// Short, and with a letter, so that it is not taken for a task's.
pub fn fresh_job_id() -> String {
    format!("j{}", &uuid::Uuid::new_v4().simple().to_string()[..11])
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Delivery {
    pub mode: DeliveryMode,
    pub channel: Option<String>,
    /// A target within the channel, or the webhook's URL.
    pub to: Option<String>,
    pub thread_id: Option<String>,
}

impl Delivery {
    /// What anyone may see of a webhook's URL, since the rest may be its secret.
    pub fn webhook_origin(&self) -> Option<String> {
        let url = self.to.as_deref().filter(|_| self.mode == DeliveryMode::Webhook)?;
        Some(url::Url::parse(url).map_or_default(|url| url.origin().ascii_serialization()))
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct FailureAlert {
    /// How many runs in a row must fail.
    pub after: NonZeroU32,
    pub cooldown_ms: Span,
    /// Where it goes, if not where the job's results do.
    pub channel: Option<String>,
    pub to: Option<String>,
}

impl Default for FailureAlert {
    fn default() -> Self {
        Self { after: const { NonZeroU32::new(2).unwrap() }, cooldown_ms: Span::minutes(60), channel: None, to: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    #[serde(flatten)]
    pub spec: JobSpec,
    pub created_at_ms: Timestamp,
    pub updated_at_ms: Timestamp,
    pub state: JobState,
    pub status: JobStatus,
    /// In the reply to a change: why the job may not run as expected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

impl Job {
    pub fn new(spec: JobSpec, created_at_ms: Timestamp, updated_at_ms: Timestamp, state: JobState) -> Self {
        let status = match state.last_run_status {
            _ if !spec.enabled => JobStatus::Disabled,
            _ if state.running_at_ms.is_some() => JobStatus::Running,
            _ if state.queued_at_ms.is_some() => JobStatus::Queued,
            None | Some(RunStatus::Skipped) => JobStatus::Idle,
            Some(RunStatus::Ok) => JobStatus::Ok,
            Some(_) => JobStatus::Error,
        };
        Self { spec, created_at_ms, updated_at_ms, state, status, warnings: Vec::new() }
    }
}

words! {
    /// `ok` and `error` say how the last run ended.
    JobStatus as "job status" {
        Disabled = "disabled",
        Queued = "queued",
        Running = "running",
        Idle = "idle",
        Ok = "ok",
        Error = "error",
    }
}

words! {
    DisabledBy as "cause of a disabled job" {
        /// It was added or declared as disabled.
        Declaration = "declaration",
        Operator = "operator",
        /// It has no further slot.
        Schedule = "schedule",
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct JobState {
    pub next_run_at_ms: Option<Timestamp>,
    /// The two slots after that.
    #[serde(skip_serializing_if = "is_default")]
    pub later_runs_at_ms: Vec<Timestamp>,
    pub running_at_ms: Option<Timestamp>,
    /// When the oldest run that waits to start was created.
    pub queued_at_ms: Option<Timestamp>,
    pub disabled_by: Option<DisabledBy>,
    pub last_run_at_ms: Option<Timestamp>,
    pub last_run_status: Option<RunStatus>,
    pub last_error: Option<String>,
    pub last_duration_ms: Option<Span>,
    pub consecutive_errors: u32,
    pub last_failure_alert_at_ms: Option<Timestamp>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_is_left_out_of_a_command() {
        let shown =
            |argv: [&str; 3]| CommandPayload { argv: argv.map(Into::into).into(), ..Default::default() }.display();
        assert_eq!(shown(["/bin/bash", "-c", "df -h"]), "df -h");
        assert_eq!(shown(["./deploy.sh", "-c", "prod.conf"]), "./deploy.sh -c prod.conf");
    }
}
