//! `[agents.NAME]`, which each worker reads, and `[subagents]` and `[heartbeats.SESSION]`, which the gateway reads.

use super::units::{optional_span, positive_span};
use crate::Span;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

words! {
    #[derive(Default)]
    AgentProtocol as "agent protocol" {
        #[default]
        Acp = "acp",
        /// The prompt on stdin, and the answer on stdout.
        Plain = "plain",
    }
}

words! {
    #[derive(Default)]
    PermissionMode as "permission mode" {
        /// Whatever does more than read waits for a person.
        #[default]
        ApproveReads = "approve-reads",
        ApproveAll = "approve-all",
        DenyAll = "deny-all",
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub command: Vec<String>,
    pub protocol: AgentProtocol,
    pub env: BTreeMap<String, String>,
    pub permission_mode: PermissionMode,
    #[serde(deserialize_with = "positive_span", serialize_with = "as_typed")]
    pub approval_timeout: Span,
    /// How long the agent may take to open a session.
    #[serde(deserialize_with = "positive_span", serialize_with = "as_typed")]
    pub start_timeout: Span,
    /// A run that a reboot or a killed keeper cut off goes on, by loading its session.
    pub resume: bool,
}

fn as_typed<S: serde::Serializer>(span: &Span, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{}ms", span.0))
}

impl Default for AgentConfig {
    fn default() -> Self {
        let (command, protocol, env, permission_mode, resume) = Default::default();
        let (approval_timeout, start_timeout) = (Span::minutes(30), Span::minutes(2));
        Self { command, protocol, env, permission_mode, approval_timeout, start_timeout, resume }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubagentsConfig {
    pub max_spawn_depth: u32,
    /// Active runs that one session has spawned.
    pub max_children: u32,
    /// Turns that run at once in the agents' queue, unless that has a limit of its own.
    pub max_concurrent: std::num::NonZeroU32,
    /// For a run that names no timeout.
    #[serde(deserialize_with = "optional_span")]
    pub run_timeout: Option<Span>,
    /// How long a persistent session that nothing is bound to stays open unused.
    #[serde(deserialize_with = "positive_span")]
    pub session_ttl: Span,
}

impl Default for SubagentsConfig {
    fn default() -> Self {
        let max_concurrent = const { std::num::NonZeroU32::new(8).unwrap() };
        Self {
            max_spawn_depth: 2,
            max_children: 5,
            max_concurrent,
            run_timeout: None,
            session_ttl: Span::minutes(24 * 60),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeartbeatConfig {
    pub agent: Option<String>,
    /// `None` leaves only the turns that a wake brings.
    #[serde(deserialize_with = "optional_span")]
    pub every: Option<Span>,
    #[serde(deserialize_with = "positive_span")]
    pub timeout: Span,
    pub prompt: String,
    pub workdir: Option<PathBuf>,
    /// Where a reply goes. `last` is the session's last route.
    pub channel: Option<String>,
    pub to: Option<String>,
    pub ack_max_chars: usize,
    pub active_hours: Option<ActiveHours>,
}

impl Default for HeartbeatConfig {
    fn default() -> Self {
        let (agent, workdir, channel, to, active_hours) = Default::default();
        let prompt = "This is a heartbeat. Follow HEARTBEAT.md if there is one, and deal with the events above. \
            If nothing needs the user's attention, reply HEARTBEAT_OK."
            .into();
        let (every, timeout) = (Some(Span::minutes(30)), Span::minutes(10));
        Self { agent, every, timeout, prompt, workdir, channel, to, ack_max_chars: 300, active_hours }
    }
}

/// From `start` until before `end`, which may be on the next day.
#[derive(Clone, Deserialize)]
#[serde(try_from = "TypedHours")]
pub struct ActiveHours {
    start: Time,
    end: Time,
    zone: jiff::tz::TimeZone,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedHours {
    start: String,
    end: String,
    timezone: Option<String>,
}

impl TryFrom<TypedHours> for ActiveHours {
    type Error = String;

    fn try_from(typed: TypedHours) -> Result<Self, String> {
        let time = |text: &str| match text.trim() {
            "24:00" => Ok(Time::midnight()),
            text => Time::strptime("%H:%M", text).map_err(|_| format!("{text:?} is not a time such as \"08:00\"")),
        };
        let zone = typed.timezone.map_or(Ok(jiff::tz::TimeZone::system()), |name| crate::schedule::find_zone(&name))?;
        Ok(Self { start: time(&typed.start)?, end: time(&typed.end)?, zone })
    }
}

impl ActiveHours {
    pub fn hold(&self, at: crate::Timestamp) -> bool {
        let Some(at) = at.to_jiff() else { return false };
        let time = self.zone.to_datetime(at).time();
        if self.start < self.end {
            (self.start..self.end).contains(&time)
        } else {
            !(self.end..self.start).contains(&time)
        }
    }
}

impl super::Config {
    pub(super) fn check_agents(&self) -> Result<(), String> {
        for (name, agent) in &self.agents {
            crate::ids::check_token("an agent's name", name).map_err(|problem| format!("[agents]: {problem}"))?;
            if agent.command.first().is_none_or(String::is_empty) {
                return Err(format!("[agents.{name}] needs a command, such as command = [\"opencode\", \"acp\"]"));
            }
        }
        let mut sessions = std::collections::HashSet::new();
        for (session, heartbeat) in &self.heartbeats {
            let problem = |problem: &str| Err(format!("[heartbeats.{session}]: {problem}"));
            crate::session::check_key(session).or_else(|refusal| problem(&refusal.message))?;
            if !sessions.insert(crate::session::in_full(session)) {
                return problem("that session has a heartbeat already");
            }
            if heartbeat.workdir.as_ref().is_some_and(|path| path.is_relative()) {
                return problem("workdir must be an absolute path");
            }
            if heartbeat.channel.as_ref().is_some_and(|name| name != "last" && !self.channels.contains_key(name)) {
                return problem("its channel is not under [channels]");
            }
        }
        Ok(())
    }

    pub fn heartbeat_of(&self, session: &str) -> Option<&HeartbeatConfig> {
        self.heartbeats.iter().find(|(key, _)| crate::session::in_full(key) == session).map(|(_, heartbeat)| heartbeat)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Config;
    use crate::Timestamp;

    #[test]
    fn active_hours_may_span_midnight() {
        let active = |start: &str, end: &str| {
            let text =
                format!("[heartbeats.main]\nactive_hours = {{ start = '{start}', end = '{end}', timezone = 'UTC' }}");
            let hours = Config::parse(&text).unwrap().heartbeats["main"].active_hours.clone().unwrap();
            [0, 6, 8, 22].map(|hour| hours.hold(Timestamp(hour * 3_600_000)))
        };
        assert_eq!(active("8:00", "22:00"), [false, false, true, false]);
        assert_eq!(active("22:00", "06:00"), [true, false, false, true]);
        assert_eq!(active("00:00", "24:00"), [true; 4]);
    }
}
