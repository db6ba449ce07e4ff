//! Posts a notice as JSON, with the headers and the signature of the Standard Webhooks specification.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use drover_bus::config::WebhookChannel;
use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use ring::hmac;

use super::files::{self, LeftOut, Limits, MIB};
use super::http::{self, Http, Reply};
use super::{Outgoing, SendFailure, envelope, secret, text};

const FILES: Limits = Limits { count: usize::MAX, each_bytes: 25 * MIB, total_bytes: 25 * MIB };

pub async fn send(http: &Http, hook: &WebhookChannel, outgoing: &Outgoing) -> Result<(), SendFailure> {
    let url = http::parse_url("the channel's `url`", &secret::required("url", &hook.url, &hook.url_file).await?)?;
    let secret = secret::optional("secret", &hook.secret, &hook.secret_file).await?;
    let key = secret.as_deref().map(signing_key).transpose()?;
    let (mut uploads, mut left_out) = files::sort(&outgoing.files, &FILES);
    loop {
        let body = envelope::encode(outgoing, &text::whole(&outgoing.text, &left_out), &uploads)?;
        let timestamp = Timestamp::now().as_second();
        let mut request = (http.post(url.clone()).await?)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &outgoing.id)
            .header("webhook-timestamp", timestamp);
        if let Some(key) = &key {
            request = request.header("webhook-signature", signature(key, &outgoing.id, timestamp, &body));
        }
        let reply = http::exchange("the webhook", request.body(body)).await?;
        if reply.status != StatusCode::PAYLOAD_TOO_LARGE || uploads.is_empty() {
            return judge(&reply);
        }
        left_out.extend(uploads.drain(..).map(|file| LeftOut::new(file.path, "too large")));
    }
}

/// The body is never quoted, because error pages echo the URL, which may be the secret.
fn judge(reply: &Reply) -> Result<(), SendFailure> {
    let (permanent, advice) = match reply.status.as_u16() {
        200..=299 => return Ok(()),
        300..=399 => (true, "redirects are not followed, so set `url` to the final address"),
        410 => (true, "it wants no more notices, so change or remove the channel"),
        413 => (true, "raise the receiver's limit on a request's size"),
        // Any other refusal may be a receiver in the middle of a deployment.
        401 | 403 => (false, "check that both sides hold the same secret"),
        _ => (false, "see the receiver's log"),
    };
    Err(SendFailure { permanent, ..reply.failure(format!("the webhook answered {}; {advice}", reply.status)) })
}

pub fn signing_key(secret: &str) -> Result<hmac::Key, SendFailure> {
    let bytes = match secret.strip_prefix("whsec_") {
        Some(encoded) => STANDARD_PAD_INDIFFERENT.decode(encoded).unwrap_or_default(),
        None => secret.into(),
    };
    if bytes.is_empty() {
        return Err(SendFailure::permanent("the channel's secret is malformed; `whsec_` must be followed by base64"));
    }
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

pub fn signature(key: &hmac::Key, id: &str, timestamp: i64, body: &[u8]) -> String {
    let mut context = hmac::Context::with_key(key);
    context.update(format!("{id}.{timestamp}.").as_bytes());
    context.update(body);
    format!("v1,{}", STANDARD.encode(context.sign()))
}
