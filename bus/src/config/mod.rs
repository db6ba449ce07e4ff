//! `config.toml`. Every key is optional, and an unknown key is an error.

mod agents;
mod channel;
mod exec;
mod http;
mod nats;
mod units;

pub use agents::*;
pub use channel::*;
pub use exec::{Ask, ExecConfig, ExecLimits, Security};
pub use http::HttpConfig;
pub use nats::NatsConfig;

use crate::home::Home;
use crate::ids::check_token;
use crate::{Context, Error, Result, Span, with_nearest_key};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use units::{positive_span, size};

words! {
    #[derive(Default)]
    BusChoice as "bus" {
        /// A local nats-server where one is installed, and the socket otherwise.
        #[default]
        Auto = "auto",
        Nats = "nats",
        Socket = "socket",
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub bus: BusChoice,
    pub namespace: String,
    pub nats: NatsConfig,
    pub tasks: TasksConfig,
    pub worker: WorkerConfig,
    pub exec: ExecConfig,
    pub delivery: DeliveryConfig,
    pub cron: CronConfig,
    pub default_agent: Option<String>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub subagents: SubagentsConfig,
    pub heartbeats: BTreeMap<String, HeartbeatConfig>,
    pub http: HttpConfig,
    pub queues: BTreeMap<String, QueueConfig>,
    pub channels: BTreeMap<String, ChannelConfig>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bus: BusChoice::Auto,
            namespace: "drover".into(),
            nats: NatsConfig::default(),
            tasks: TasksConfig::default(),
            worker: WorkerConfig::default(),
            exec: ExecConfig::default(),
            delivery: DeliveryConfig::default(),
            cron: CronConfig::default(),
            default_agent: None,
            agents: BTreeMap::new(),
            subagents: SubagentsConfig::default(),
            heartbeats: BTreeMap::new(),
            http: HttpConfig::default(),
            queues: BTreeMap::new(),
            channels: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TasksConfig {
    #[serde(deserialize_with = "positive_span")]
    pub lost_grace: Span,
    #[serde(deserialize_with = "positive_span")]
    pub sweep_interval: Span,
    #[serde(deserialize_with = "positive_span")]
    heartbeat_interval: Span,
    #[serde(deserialize_with = "positive_span")]
    pub retention: Span,
    #[serde(deserialize_with = "positive_span")]
    pub stale_queued: Span,
    #[serde(deserialize_with = "positive_span")]
    pub stale_running: Span,
}

impl TasksConfig {
    /// At least three heartbeats fit in the grace.
    pub fn heartbeat(&self) -> Span {
        self.heartbeat_interval.min(Span(self.lost_grace.0 / 3)).max(Span(10))
    }
}

impl Default for TasksConfig {
    fn default() -> Self {
        Self {
            lost_grace: Span::minutes(5),
            sweep_interval: Span::seconds(60),
            heartbeat_interval: Span::seconds(5),
            retention: Span::minutes(7 * 24 * 60),
            stale_queued: Span::minutes(10),
            stale_running: Span::minutes(30),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerConfig {
    pub slots: Option<std::num::NonZeroU32>,
    pub exec_slots: u32,
    pub cron_slots: u32,
    pub queues: Vec<String>,
    #[serde(deserialize_with = "size")]
    pub max_log_bytes: u64,
    #[serde(deserialize_with = "size")]
    pub max_total_log_bytes: u64,
}

impl Default for WorkerConfig {
    fn default() -> Self {
        Self {
            slots: None,
            exec_slots: 2048,
            cron_slots: 256,
            queues: Vec::new(),
            max_log_bytes: 256 << 20,
            max_total_log_bytes: 10 << 30,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeliveryConfig {
    /// Tries of a direct send before the notice goes to the inbox.
    pub attempts: std::num::NonZeroU32,
    #[serde(deserialize_with = "positive_span")]
    pub retry_delay: Span,
    /// How long a woken requester has to deliver result files itself.
    #[serde(deserialize_with = "positive_span")]
    pub files_grace: Span,
}

impl Default for DeliveryConfig {
    fn default() -> Self {
        let attempts = const { std::num::NonZeroU32::new(7).unwrap() };
        Self { attempts, retry_delay: Span::seconds(1), files_grace: Span::minutes(5) }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueConfig {
    /// Where the queue's tasks run unless they name a directory.
    pub workdir: Option<PathBuf>,
    /// Holds until `drover queue limit` sets another.
    pub limit: Option<std::num::NonZeroU32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CronConfig {
    /// Signs what jobs send to their own webhooks.
    pub webhook_secret: Option<Secret>,
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config();
        match std::fs::read_to_string(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            text => Self::parse(&text.doing(|| format!("read {}", path.display()))?)
                .map_err(|problem| Error::invalid(format!("{}: {problem}", path.display()))),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let config: Self = toml::from_str(text).map_err(|error| {
            // The library's own rendering quotes the line, which may hold a token.
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, reworded(error.message()))
        })?;
        check_token("a namespace", &config.namespace).map_err(|problem| problem.message)?;
        config.nats.check().map_err(|problem| format!("[nats]: {problem}"))?;
        if !config.exec.allowlist.is_empty() && config.exec.security == Security::Full {
            return Err("[exec] has an allowlist, which does nothing without security = \"allowlist\"".into());
        }
        config.check_agents()?;
        config.http.check()?;
        for (name, channel) in &config.channels {
            channel.check().map_err(|problem| format!("[channels.{name}]: {problem}"))?;
        }
        for (name, queue) in &config.queues {
            crate::session::ensure_trimmed("queue", name).map_err(|error| format!("[queues]: {error}"))?;
            if queue.workdir.as_ref().is_some_and(|path| path.is_relative()) {
                return Err(format!("[queues.{name}]: workdir must be an absolute path"));
            }
        }
        Ok(config)
    }
}

/// The parser's message, with an example where it names only a type.
fn reworded(message: &str) -> String {
    // A string that stands where a list or a table belongs may be a secret.
    let misplaced = message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once("\", expected "));
    if let Some((_, expected)) = misplaced {
        let expected = expected.replace("a sequence", r#"a list, such as ["one", "two"]"#);
        return format!("invalid type: string, expected {expected}");
    }
    with_nearest_key(message)
        .replace("invalid socket address syntax", r#"write the address as IP:PORT, such as "127.0.0.1:7410""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_is_named_with_its_line_and_its_neighbour() {
        let problem = Config::parse("bus = 'auto'\n[tasks]\nlost_grase = '1m'\n").err().unwrap();
        assert_eq!(problem, "line 3: unknown key `lost_grase`; the nearest known key is `lost_grace`");
    }

    #[test]
    fn a_string_in_the_wrong_place_is_not_quoted() {
        for text in
            ["[channels]\nslack = 'HUSH'", "[agents.a]\ncommand = 'run --token HUSH'", "[agents.a]\nenv = 'A=HUSH'"]
        {
            let problem = Config::parse(text).err().unwrap();
            assert!(problem.contains("line 2: invalid type") && !problem.contains("HUSH"), "{problem}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config =
            Config::parse("\u{feff}[tasks]\r\nlost_grace = 3\r\n[worker]\r\nmax_log_bytes = \"1 mib\"\r\n").unwrap();
        assert_eq!((config.tasks.lost_grace, config.tasks.heartbeat()), (Span(3000), Span(1000)));
        assert_eq!(config.worker.max_log_bytes, 1 << 20);
    }
}
