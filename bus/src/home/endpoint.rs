//! Where the bus is.

use crate::access::{OWNER, check_name};
use crate::config::NatsConfig;
use crate::link::Servers;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// How to reach the gateway.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Endpoint {
    Nats {
        /// One URL, or several with commas between. It may hold credentials.
        url: String,
        /// Started by `drover up`.
        supervised: bool,
        #[serde(default, skip_serializing_if = "crate::is_default")]
        settings: Box<NatsConfig>,
        /// Where the gateway also listens for its own host, while the server requires TLS.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        beside: Option<PathBuf>,
    },
    Socket {
        path: PathBuf,
    },
}

impl Endpoint {
    pub fn external(url: &str) -> Self {
        Self::external_with(url, &NatsConfig::default())
    }

    pub fn external_with(url: &str, settings: &NatsConfig) -> Self {
        Self::Nats { url: url.to_owned(), supervised: false, settings: Box::new(settings.clone()), beside: None }
    }

    /// Without credentials.
    pub fn address(&self) -> String {
        match self {
            Self::Socket { path } => path.display().to_string(),
            Self::Nats { url, .. } => {
                Servers::parse(url).map_or("an invalid URL".into(), |servers| servers.to_string())
            }
        }
    }

    /// The name that the credentials' permissions go by.
    pub fn holder(&self) -> String {
        let Self::Nats { url, settings, .. } = self else { return OWNER.into() };
        let user = Servers::parse(url).ok().and_then(|servers| servers.password.and(servers.user));
        user.filter(|user| check_name(user).is_ok()).or_else(|| settings.name.clone()).unwrap_or_else(|| OWNER.into())
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let kind = if matches!(self, Self::Nats { .. }) { "NATS at" } else { "the socket" };
        write!(f, "{kind} {}", self.address())
    }
}
