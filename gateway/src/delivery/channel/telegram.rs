//! Sends a notice with Telegram's Bot API: the text as one message, then each file as a document.

use reqwest::RequestBuilder;
use reqwest::multipart::Form;
use serde::Deserialize;
use serde_json::json;

use super::chat::Chat;
use super::files::Upload;
use super::sequence::Service;
use super::text::{self, Format};
use super::{SendFailure, http};

pub const API: &str = "https://api.telegram.org";
/// A forum's General topic has this id, yet is addressed by naming no topic.
const GENERAL_TOPIC: u64 = 1;

#[derive(Deserialize)]
struct Verdict {
    ok: bool,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<f64>,
    migrate_to_chat_id: Option<i64>,
}

pub struct Telegram;

impl Service for Telegram {
    const TEXT: Format = Format { limit: 4096, escape };

    async fn post_text(chat: &Chat<'_>, text: &str) -> Result<String, SendFailure> {
        let mut message = json!({
            "chat_id": chat.target.id,
            "text": text,
            // Telegram finds @names, /commands and links even in plain text, but not inside a preformatted block.
            "entities": [{ "type": "pre", "offset": 0, "length": text::units(text) }],
            "link_preview_options": { "is_disabled": true },
        });
        if let Some(topic) = topic(chat) {
            message["message_thread_id"] = topic.into();
        }
        call(chat, "sendMessage", |request| request.json(&message)).await.map(|()| chat.target.id.to_owned())
    }

    async fn post_file(chat: &Chat<'_>, _: &str, file: &Upload<'_>) -> Result<(), SendFailure> {
        let mut form = Form::new().text("chat_id", chat.target.id.to_owned());
        if let Some(topic) = topic(chat) {
            form = form.text("message_thread_id", topic.to_string());
        }
        call(chat, "sendDocument", |request| request.multipart(form.part("document", file.part()))).await
    }
}

fn topic(chat: &Chat<'_>) -> Option<u64> {
    chat.thread?.parse().ok().filter(|topic| *topic != GENERAL_TOPIC)
}

async fn call(
    chat: &Chat<'_>,
    method: &str,
    add_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<(), SendFailure> {
    let reply = http::exchange("Telegram", add_body(chat.post(&format!("bot{}/{method}", chat.token)).await?)).await?;
    let Verdict { ok, description, parameters } = reply.json().ok_or_else(|| reply.unexpected("Telegram"))?;
    if ok {
        return Ok(());
    }
    let advice = match (parameters.migrate_to_chat_id, reply.status.as_u16()) {
        (Some(id), _) => &format!("; change the target to {id}"),
        (None, 401 | 404) => "; check the channel's token",
        (None, 403) => "; add the bot to the chat, or have the user start it",
        _ => "",
    };
    let failure = reply.failure(format!("Telegram refused {method}: {}{advice}", chat.quote(&description)));
    Err(SendFailure { retry_after: parameters.retry_after.and_then(http::wait).or(failure.retry_after), ..failure })
}

/// Telegram drops or replaces control characters, which is better done before the block is measured.
fn escape(out: &mut String, c: char) {
    match c {
        '\r' => {}
        '\n' | '\t' => out.push(c),
        _ => out.push(if c.is_control() { ' ' } else { c }),
    }
}
