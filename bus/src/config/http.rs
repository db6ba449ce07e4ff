//! `[http]`: where the API and the dashboard are served.

use super::units::size;
use serde::Deserialize;
use std::net::SocketAddr;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpConfig {
    /// Turns HTTP on at each start. Without it, only `drover ui` does, and on loopback.
    pub listen: Option<SocketAddr>,
    /// The names that the gateway is reached by, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    #[serde(deserialize_with = "size")]
    pub max_body: u64,
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self { listen: None, hosts: Vec::new(), max_body: 16 << 20 }
    }
}

impl HttpConfig {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_name = |host: &&String| host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match self.hosts.iter().find(|host| host.is_empty() || !is_name(host)) {
            Some(host) => Err(format!("[http] hosts: {host:?} is not a bare name, such as \"drover.example.com\"")),
            None => Ok(()),
        }
    }
}
