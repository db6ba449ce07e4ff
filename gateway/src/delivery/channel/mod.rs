//! Makes one attempt to deliver one notice to a channel, and says whether another is worth making.
//! The outbox owns the retries.

mod chat;
mod command;
mod discord;
mod envelope;
mod failure;
mod files;
mod http;
mod progress;
mod secret;
mod sequence;
mod slack;
mod telegram;
#[cfg(test)]
mod tests;
mod text;
mod webhook;

use std::time::Duration;

use bytes::Bytes;
use drover_bus::config::ChannelConfig;
use serde_json::value::RawValue;

use self::chat::Chat;
pub use self::failure::SendFailure;
use self::http::Http;
use self::progress::Unfinished;
use self::slack::Slack;
use self::telegram::Telegram;

const TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_WITH_FILES: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Outgoing {
    /// The same on every repeat, and globally unique. Up to 64 ASCII characters, and no `.`, which separates
    /// the parts of what a webhook signs.
    pub id: String,
    pub text: String,
    pub kind: &'static str,
    /// The task's status when the notice was created, which `task` may have left since.
    pub status: Option<drover_bus::task::Status>,
    /// `None` means the channel's default target.
    pub to: Option<String>,
    pub thread_id: Option<String>,
    /// The task's record, for a webhook or a command.
    pub task: Option<Box<RawValue>>,
    pub files: Vec<Attachment>,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    /// Where the file is, on the host that made it.
    pub path: String,
    /// Or why it could not be fetched, which the text then says.
    pub content: Result<Bytes, String>,
}

/// Sends notices. It builds no HTTP client until a notice needs one.
#[derive(Default)]
pub struct Courier {
    http: Http,
    unfinished: Unfinished,
}

impl Courier {
    /// Makes one attempt, in bounded time. Dropping the future abandons it, and kills a command that it started.
    pub async fn send(&self, channel: &ChannelConfig, outgoing: &Outgoing) -> Result<(), SendFailure> {
        let limit = if outgoing.files.is_empty() { TIMEOUT } else { TIMEOUT_WITH_FILES };
        match tokio::time::timeout(limit, self.attempt(channel, outgoing)).await {
            Ok(result) => result.map_err(SendFailure::on_one_line),
            Err(_) => Err(SendFailure::transient(format!(
                "the {} channel did not finish within {}s; the notice may still have arrived",
                channel.kind(),
                limit.as_secs()
            ))),
        }
    }

    async fn attempt(&self, channel: &ChannelConfig, outgoing: &Outgoing) -> Result<(), SendFailure> {
        let open = |bot, default_api| Chat::open(self, channel, bot, default_api, outgoing);
        match channel {
            ChannelConfig::Webhook(hook) => webhook::send(&self.http, hook, outgoing).await,
            ChannelConfig::Command(channel) => command::send(&channel.command, outgoing).await,
            ChannelConfig::Slack(bot) => sequence::send::<Slack>(&open(bot, slack::API).await?, outgoing).await,
            ChannelConfig::Discord(bot) => discord::send(&open(bot, discord::API).await?, outgoing).await,
            ChannelConfig::Telegram(bot) => {
                sequence::send::<Telegram>(&open(bot, telegram::API).await?, outgoing).await
            }
        }
    }
}
