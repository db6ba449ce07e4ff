//! The HTTP clients, built on first use, and what a status or a `Retry-After` header says about trying again.

use std::error::Error;
use std::time::Duration;

use drover_bus::link::is_loopback;
use jiff::Timestamp;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::SendFailure;

/// Slack echoes a message twice over, with up to six bytes for each character.
const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// One client for each pairing of "needs TLS roots" and "is on loopback". Plain HTTP thus works on a host with
/// no roots, and a proxy named in the environment never sees what is meant for this host.
#[derive(Default)]
pub struct Http([[OnceCell<Client>; 2]; 2]);

pub struct Reply {
    pub status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Http {
    pub async fn post(&self, url: Url) -> Result<RequestBuilder, SendFailure> {
        let (tls, loopback) = (url.scheme() == "https", url.host_str().is_some_and(is_loopback));
        let cell = &self.0[usize::from(tls)][usize::from(loopback)];
        let client = cell.get_or_try_init(|| async {
            // Loading the roots reads many files, which must not stall the gateway's thread.
            let built = tokio::task::spawn_blocking(move || build(tls, loopback)).await;
            built.map_err(|error| causes(&error))?.map_err(|error| causes(&error))
        });
        match client.await {
            Ok(client) => Ok(client.post(url)),
            Err(cause) => Err(SendFailure::transient(format!(
                "cannot set up the HTTP client: {cause}; check that the system's CA certificates are installed"
            ))),
        }
    }
}

fn build(tls: bool, loopback: bool) -> reqwest::Result<Client> {
    // An error only means that a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the bus links it already")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(super::TIMEOUT_WITH_FILES);
    if !tls {
        builder = builder.tls_certs_only([]);
    }
    if loopback {
        builder = builder.no_proxy();
    }
    builder.build()
}

/// Parses an address that may be secret, so the error calls it by `name` alone.
pub fn parse_url(name: &str, text: &str) -> Result<Url, SendFailure> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| SendFailure::permanent(format!("{name} is not a valid https:// or http:// address")))
}

/// Sends a request, and reads the start of its reply.
pub async fn exchange(peer: &str, request: RequestBuilder) -> Result<Reply, SendFailure> {
    let mut response = request.send().await.map_err(|error| SendFailure {
        permanent: error.is_builder(),
        message: format!("cannot reach {peer}: {}; check its address and the network", causes(&error.without_url())),
        retry_after: None,
    })?;
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| parse_retry_after(value.to_str().ok()?));
    let mut body = Vec::new();
    // A body that breaks off does not undo the status. Callers that need the body will fail to parse it.
    while body.len() < MAX_REPLY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk.iter().take(MAX_REPLY_BYTES - body.len()));
    }
    Ok(Reply { status: response.status(), retry_after, body })
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok()
    }

    /// A failure classified by the status: a redirect or a client error will recur, unless it is about timing.
    pub fn failure(&self, message: String) -> SendFailure {
        let refused = self.status.is_redirection() || self.status.is_client_error();
        let permanent = refused && !matches!(self.status.as_u16(), 408 | 425 | 429);
        SendFailure { message, permanent, retry_after: self.retry_after }
    }

    /// The failure for a reply that is not in the service's format, such as a proxy's error page.
    pub fn unexpected(&self, peer: &str) -> SendFailure {
        let status = self.status;
        self.failure(format!("{peer} answered {status} with an unexpected body; if this lasts, check `api_url`"))
    }
}

/// A wait that a service asked for, bounded so that the outbox can add it to a time.
pub fn wait(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(MAX_WAIT).min(MAX_WAIT))
}

/// The header holds seconds or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    wait(value.parse().ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
    })?)
}

fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
