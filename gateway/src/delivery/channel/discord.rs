//! Posts a notice and its files as one Discord message, with a nonce that lets Discord drop a repeat.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::RequestBuilder;
use reqwest::header::{AUTHORIZATION, USER_AGENT};
use reqwest::multipart::Form;
use ring::digest;
use serde::Deserialize;
use serde_json::json;

use super::chat::Chat;
use super::files::{self, LeftOut, Limits, MIB, Upload};
use super::text::Format;
use super::{Outgoing, SendFailure, http};

pub const API: &str = "https://discord.com/api/v10";
/// Discord may block a client that names itself in any other form.
const AGENT: &str = concat!("DiscordBot (drover, ", env!("CARGO_PKG_VERSION"), ")");
const TEXT: Format = Format { limit: 2000, escape };
/// A whole request may be 25 MiB; the rest is room for the text and the framing.
const FILES: Limits = Limits { count: 10, each_bytes: 20 * MIB, total_bytes: 24 * MIB };
const SUPPRESS_EMBEDS: u32 = 1 << 2;

#[derive(Deserialize)]
struct Created {
    id: String,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
    retry_after: Option<f64>,
}

pub async fn send(chat: &Chat<'_>, outgoing: &Outgoing) -> Result<(), SendFailure> {
    // A thread is a channel of its own, and a user is reached through a direct channel.
    let channel = match chat.thread {
        Some(thread) => thread.to_owned(),
        None if chat.target.is_user => {
            let recipient = json!({ "recipient_id": chat.target.id });
            call(chat, chat.post("users/@me/channels").await?.json(&recipient)).await?.id
        }
        None => chat.target.id.to_owned(),
    };
    let (uploads, mut left_out) = files::sort(&outgoing.files, &FILES);
    match post(chat, &channel, outgoing, &uploads, &left_out).await {
        // A server may allow smaller files than the default, or none, and still take the text.
        Err(failure) if failure.permanent && !uploads.is_empty() => {
            left_out.extend(uploads.iter().map(|file| LeftOut::new(file.path, &failure.message)));
            post(chat, &channel, outgoing, &[], &left_out).await
        }
        result => result,
    }
}

async fn post(
    chat: &Chat<'_>,
    channel: &str,
    outgoing: &Outgoing,
    uploads: &[Upload<'_>],
    left_out: &[LeftOut],
) -> Result<(), SendFailure> {
    let message = json!({
        "content": TEXT.render(&outgoing.text, left_out),
        "allowed_mentions": { "parse": [] },
        "flags": SUPPRESS_EMBEDS,
        "nonce": nonce(&outgoing.id, channel),
        "enforce_nonce": true,
    });
    let request = chat.post(&format!("channels/{channel}/messages")).await?;
    let request = if uploads.is_empty() {
        request.json(&message)
    } else {
        let mut form = Form::new().text("payload_json", message.to_string());
        for (index, file) in uploads.iter().enumerate() {
            form = form.part(format!("files[{index}]"), file.part());
        }
        request.multipart(form)
    };
    call(chat, request).await.map(drop)
}

async fn call(chat: &Chat<'_>, request: RequestBuilder) -> Result<Created, SendFailure> {
    let request = request.header(AUTHORIZATION, format!("Bot {}", chat.token)).header(USER_AGENT, AGENT);
    let reply = http::exchange("Discord", request).await?;
    if reply.status.is_success() {
        return reply.json().ok_or_else(|| reply.unexpected("Discord"));
    }
    let refusal: Refusal = reply.json().ok_or_else(|| reply.unexpected("Discord"))?;
    let status = reply.status.as_u16();
    let advice = match status {
        401 => "; check the channel's token",
        403 => "; check the bot's permissions there",
        404 => "; check the target",
        _ => "",
    };
    let failure = reply.failure(format!("Discord answered {status}: {}{advice}", chat.quote(&refusal.message)));
    Err(SendFailure { retry_after: refusal.retry_after.and_then(http::wait).or(failure.retry_after), ..failure })
}

/// A nonce has at most 25 characters, and is unique per bot rather than per channel.
fn nonce(notice_id: &str, channel: &str) -> String {
    let hash = digest::digest(&digest::SHA256, format!("{channel} {notice_id}").as_bytes());
    BASE64_URL_SAFE_NO_PAD.encode(&hash.as_ref()[..18])
}

/// Discord has no switch for its Markdown, so whatever could open some gets a backslash.
fn escape(out: &mut String, c: char) {
    let line = || out.rsplit('\n').next().unwrap_or_default().trim_start();
    let is_markup = match c {
        '\\' | '*' | '_' | '~' | '`' | '|' | '<' | '>' | '[' | ']' | '#' | '@' => true,
        '-' => line().is_empty(),
        '.' => !line().is_empty() && line().bytes().all(|byte| byte.is_ascii_digit()),
        // Inside a live link, the other backslashes would show.
        '/' => out.ends_with(':'),
        _ => false,
    };
    if is_markup {
        out.push('\\');
    }
    out.push(c);
}
