//! The `[nats]` table: where drover's own server listens, and how to reach a server of your own.

use crate::access;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NatsConfig {
    /// As `drover up --listen`, and for good.
    pub listen: Option<String>,
    /// The `HOST:PORT` that tokens name, where other hosts know this one by another.
    pub advertise: Option<String>,
    /// Whose permissions apply, where the URL names no user.
    pub name: Option<String>,
    pub creds_file: Option<PathBuf>,
    pub nkey_file: Option<PathBuf>,
    /// Trusted in place of the system's roots.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Accepts a server off loopback that asks for no credentials.
    pub allow_unauthenticated: bool,
    /// Accepts a server off loopback without TLS.
    pub allow_plaintext: bool,
}

impl NatsConfig {
    pub(super) fn check(&self) -> Result<(), String> {
        let files = [
            ("creds_file", &self.creds_file),
            ("nkey_file", &self.nkey_file),
            ("ca_file", &self.ca_file),
            ("cert_file", &self.cert_file),
            ("key_file", &self.key_file),
        ];
        if let Some((key, _)) = files.iter().find(|(_, path)| path.as_ref().is_some_and(|path| path.is_relative())) {
            return Err(format!("`{key}` is a relative path; write it in full, from /"));
        }
        if self.creds_file.is_some() && self.nkey_file.is_some() {
            return Err("both `creds_file` and `nkey_file` are set; keep one".into());
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err("`cert_file` and `key_file` go together; set both".into());
        }
        self.name.as_deref().map_or(Ok(()), access::check_name).map_err(|problem| problem.message)
    }
}
