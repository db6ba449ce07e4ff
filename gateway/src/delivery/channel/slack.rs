//! Posts a notice with Slack's Web API, and shares its files through the external upload flow.

use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::chat::Chat;
use super::files::{self, Upload};
use super::sequence::Service;
use super::text::Format;
use super::{SendFailure, http};

pub const API: &str = "https://slack.com/api";
const TRANSIENT_ERRORS: &[&str] = &[
    "fatal_error",
    "internal_error",
    "message_limit_exceeded",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
];

#[derive(Deserialize)]
struct Verdict {
    ok: bool,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Posted {
    channel: Option<String>,
}

#[derive(Deserialize)]
struct UploadSlot {
    upload_url: String,
    file_id: String,
}

pub struct Slack;

impl Service for Slack {
    const TEXT: Format = Format { limit: 4000, escape };

    async fn post_text(chat: &Chat<'_>, text: &str) -> Result<String, SendFailure> {
        let mut message = json!({
            "channel": chat.target.id,
            "text": text,
            "mrkdwn": false,
            "parse": "none",
            "link_names": false,
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Some(thread) = chat.thread {
            message["thread_ts"] = thread.into();
        }
        let posted: Posted = call(chat, "chat.postMessage", |request| with_json(request, &message)).await?;
        Ok(posted.channel.unwrap_or_else(|| chat.target.id.to_owned()))
    }

    async fn post_file(chat: &Chat<'_>, conversation: &str, file: &Upload<'_>) -> Result<(), SendFailure> {
        let form = [("filename", files::name(file.path)), ("length", file.content.len().to_string())];
        let slot: UploadSlot = call(chat, "files.getUploadURLExternal", |request| request.form(&form)).await?;

        // The address is its own permission, so the token stays away from it.
        let request = chat.http.post(http::parse_url("Slack's upload address", &slot.upload_url)?).await?;
        let request = request.header(CONTENT_TYPE, "application/octet-stream").body(file.content.clone());
        let reply = http::exchange("Slack", request).await?;
        if !reply.status.is_success() {
            return Err(reply.failure(format!("Slack answered {} to an upload", reply.status)));
        }

        let mut completion = json!({ "files": [{ "id": slot.file_id }], "channel_id": conversation });
        if let Some(thread) = chat.thread {
            completion["thread_ts"] = thread.into();
        }
        let _: IgnoredAny =
            call(chat, "files.completeUploadExternal", |request| with_json(request, &completion)).await?;
        Ok(())
    }
}

/// Slack warns about JSON that names no charset.
fn with_json(request: RequestBuilder, body: &serde_json::Value) -> RequestBuilder {
    request.header(CONTENT_TYPE, "application/json; charset=utf-8").json(body)
}

async fn call<T: DeserializeOwned>(
    chat: &Chat<'_>,
    method: &str,
    add_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<T, SendFailure> {
    let reply = http::exchange("Slack", add_body(chat.post(method).await?.bearer_auth(&chat.token))).await?;
    match reply.json() {
        Some(Verdict { ok: true, .. }) => reply.json().ok_or_else(|| reply.unexpected("Slack")),
        Some(Verdict { error: Some(code), .. }) => {
            let mut failure = reply.failure(format!("Slack refused {method}: {}{}", chat.quote(&code), advice(&code)));
            // Most refusals come with status 200, and then only the code tells.
            if reply.status.is_success() {
                failure.permanent = !TRANSIENT_ERRORS.contains(&code.as_str());
            }
            Err(failure)
        }
        _ => Err(reply.unexpected("Slack")),
    }
}

fn advice(code: &str) -> &'static str {
    match code {
        "invalid_auth" | "not_authed" | "account_inactive" | "token_expired" | "token_revoked" => {
            "; check the channel's token"
        }
        "channel_not_found" | "not_in_channel" | "is_archived" => "; check the target, and invite the app to it",
        "missing_scope" => "; give the app the chat:write and files:write scopes",
        _ => "",
    }
}

/// Mentions and links are spelt between angle brackets, which Slack wants escaped in any text.
fn escape(out: &mut String, c: char) {
    match c {
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        _ => out.push(c),
    }
}
