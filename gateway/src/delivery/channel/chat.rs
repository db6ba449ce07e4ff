//! What Slack, Discord and Telegram all need for an attempt: the bot's token, the API's address and a checked target.

use drover_bus::config::{BotChannel, ChannelConfig, ChatTarget, Secret};
use reqwest::RequestBuilder;

use super::http::{self, Http};
use super::progress::Bookmark;
use super::{Courier, Outgoing, SendFailure, secret};

pub struct Chat<'a> {
    pub http: &'a Http,
    pub token: String,
    pub target: ChatTarget<'a>,
    pub thread: Option<&'a str>,
    pub bookmark: Bookmark<'a>,
    api: &'a str,
}

impl<'a> Chat<'a> {
    pub async fn open(
        courier: &'a Courier,
        channel: &'a ChannelConfig,
        bot: &'a BotChannel,
        default_api: &'static str,
        outgoing: &'a Outgoing,
    ) -> Result<Self, SendFailure> {
        let target = channel.chat_target(outgoing.to.as_deref()).map_err(SendFailure::permanent)?;
        let thread = outgoing.thread_id.as_deref().or(target.topic);
        channel.check_thread(thread).map_err(SendFailure::permanent)?;
        let token = secret::required("token", &bot.token, &bot.token_file).await?;
        // The token goes into a header or a URL's path, and must not change the shape of either.
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic() && !b"/\\?#%".contains(&byte)) {
            return Err(SendFailure::permanent("the channel's token is malformed; give the bot's token alone"));
        }
        let api = bot.api_url.as_ref().map_or(default_api, Secret::expose).trim().trim_end_matches('/');
        let bookmark = courier.unfinished.bookmark(format!("{} {} {}", outgoing.id, channel.kind(), target.id));
        Ok(Self { http: &courier.http, token, target, thread, bookmark, api })
    }

    pub async fn post(&self, path: &str) -> Result<RequestBuilder, SendFailure> {
        self.http.post(http::parse_url("the channel's `api_url`", &format!("{}/{path}", self.api))?).await
    }

    /// Makes the service's own words safe to repeat: a proxy's error may echo the request.
    pub fn quote(&self, words: &str) -> String {
        // A Telegram token is `ID:KEY`, and an echo may encode the colon.
        let key = self.token.rsplit(':').find(|part| !part.is_empty()).unwrap_or(&self.token);
        words.replace(&self.token, "<token>").replace(key, "<token>")
    }
}
