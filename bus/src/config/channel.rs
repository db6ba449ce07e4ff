//! A `[channels.NAME]` table: where notices go, and which targets each kind of channel accepts.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChannelConfig {
    Webhook(WebhookChannel),
    Slack(BotChannel),
    Discord(BotChannel),
    Telegram(BotChannel),
    Command(CommandChannel),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookChannel {
    pub url: Option<Secret>,
    pub url_file: Option<PathBuf>,
    pub secret: Option<Secret>,
    pub secret_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BotChannel {
    pub token: Option<Secret>,
    pub token_file: Option<PathBuf>,
    /// Secret because a proxy's address may hold a password.
    pub api_url: Option<Secret>,
    pub to: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandChannel {
    pub command: Vec<String>,
}

/// Text that `Debug` does not show.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// A chat target, parsed. Its parts are safe to put in a URL's path, except a Slack `#name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChatTarget<'a> {
    pub id: &'a str,
    /// The target was spelt `user:ID`.
    pub is_user: bool,
    /// The N of Telegram's `CHAT:topic:N`.
    pub topic: Option<&'a str>,
}

impl ChannelConfig {
    /// Checks what serde cannot. It opens no file, since only the gateway need be able to read the secrets.
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Webhook(hook) => {
                check_required("url", &hook.url, &hook.url_file)?;
                check_url("url", &hook.url)?;
                check_source("secret", &hook.secret, &hook.secret_file)
            }
            Self::Slack(bot) | Self::Discord(bot) | Self::Telegram(bot) => {
                check_required("token", &bot.token, &bot.token_file)?;
                check_url("api_url", &bot.api_url)?;
                bot.to.as_deref().map_or(Ok(()), |to| self.check_target(Some(to)))
            }
            Self::Command(channel) if channel.command.first().is_none_or(String::is_empty) => {
                Err(r#"`command` names no program; write it as command = ["program", "argument"]"#.into())
            }
            Self::Command(_) => Ok(()),
        }
    }

    pub fn default_target(&self) -> Option<&str> {
        match self {
            Self::Slack(bot) | Self::Discord(bot) | Self::Telegram(bot) => bot.to.as_deref(),
            Self::Webhook(_) | Self::Command(_) => None,
        }
    }

    /// Refuses a target that is malformed, or missing with no default. A webhook or a command takes any, or none.
    pub fn check_target(&self, to: Option<&str>) -> Result<(), String> {
        match self {
            Self::Webhook(_) | Self::Command(_) => Ok(()),
            _ => self.chat_target(to).map(drop),
        }
    }

    /// Refuses a thread id that the service could not have issued.
    pub fn check_thread(&self, thread_id: Option<&str>) -> Result<(), String> {
        let Some(id) = thread_id else { return Ok(()) };
        let expected = match self {
            Self::Slack(_) if !id.split_once('.').is_some_and(|(secs, rest)| is_number(secs) && is_number(rest)) => {
                "the parent message's ts, such as 1712345678.000200"
            }
            Self::Discord(_) if !is_number(id) => "the thread's numeric id",
            Self::Telegram(_) if !is_number(id) => "the topic's numeric id",
            _ => return Ok(()),
        };
        Err(format!("{id:?} is not a {} thread; use {expected}", self.kind()))
    }

    /// Parses `to`, or the default target in its absence.
    pub fn chat_target<'a>(&'a self, to: Option<&'a str>) -> Result<ChatTarget<'a>, String> {
        let kind = self.kind();
        let (is_id, forms): (fn(&str) -> bool, _) = match self {
            Self::Slack(_) => (is_slack_id, "channel:C1234567890, user:U1234567890 or #name"),
            Self::Discord(_) => (is_number, "channel:ID or user:ID, with the numeric id"),
            Self::Telegram(_) => (is_telegram_id, "a chat id such as -1001234567890, @name, or CHAT:topic:N"),
            Self::Webhook(_) | Self::Command(_) => return Err(format!("a {kind} channel has no chats")),
        };
        let Some(to) = to.or(self.default_target()) else {
            return Err(format!("a {kind} channel needs a target; pass --to, or set `to` on the channel, as {forms}"));
        };
        let rest = to.strip_prefix(kind).and_then(|rest| rest.strip_prefix(':')).unwrap_or(to);
        let (rest, is_user) = match rest.split_once(':') {
            Some(("user", id)) => (id, true),
            Some(("channel" | "group", id)) => (id, false),
            _ => (rest, false),
        };
        let (id, topic) = match (self, rest.split_once(":topic:")) {
            (Self::Telegram(_), Some((id, topic))) => (id, Some(topic)),
            _ => (rest, None),
        };
        if is_id(id) && topic.is_none_or(is_number) {
            Ok(ChatTarget { id, is_user, topic })
        } else {
            Err(format!("{to:?} is not a {kind} target; use {forms}"))
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Webhook(_) => "webhook",
            Self::Slack(_) => "slack",
            Self::Discord(_) => "discord",
            Self::Telegram(_) => "telegram",
            Self::Command(_) => "command",
        }
    }
}

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// Shows the program alone, because arguments often carry tokens.
impl fmt::Debug for CommandChannel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandChannel").field("program", &self.command.first()).finish_non_exhaustive()
    }
}

fn check_required(key: &str, inline: &Option<Secret>, file: &Option<PathBuf>) -> Result<(), String> {
    if inline.is_none() && file.is_none() {
        return Err(format!("`{key}` is missing; set `{key}` or `{key}_file`"));
    }
    check_source(key, inline, file)
}

fn check_source(key: &str, inline: &Option<Secret>, file: &Option<PathBuf>) -> Result<(), String> {
    match (inline, file.as_deref().map(Path::is_absolute)) {
        (Some(_), Some(_)) => Err(format!("both `{key}` and `{key}_file` are set; keep one")),
        (Some(secret), None) if secret.0.trim().is_empty() => Err(format!("`{key}` is empty; give it a value")),
        (None, Some(false)) => Err(format!("`{key}_file` is a relative path; write it in full, from /")),
        _ => Ok(()),
    }
}

fn check_url(key: &str, url: &Option<Secret>) -> Result<(), String> {
    let Some(url) = url else { return Ok(()) };
    match url.0.trim().split_once("://") {
        Some(("http" | "https", rest)) if !rest.is_empty() && !rest.starts_with('/') => Ok(()),
        _ => Err(format!("`{key}` is not a web address; start it with https:// or http:// and a host")),
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u64>().is_ok()
}

fn is_slack_id(text: &str) -> bool {
    if let Some(name) = text.strip_prefix('#') {
        return !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control());
    }
    let rest = text.strip_prefix(['C', 'D', 'G', 'U', 'W']).unwrap_or_default();
    !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn is_telegram_id(text: &str) -> bool {
    match text.strip_prefix('@') {
        Some(name) => !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        None => is_number(text.trim_prefix('-')),
    }
}
