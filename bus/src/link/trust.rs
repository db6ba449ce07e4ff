//! What a NATS server is shown, and what it must show before drover uses it.

use super::{Servers, pin};
use crate::config::NatsConfig;
use crate::{Context, Error, Result};
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerInfo};
use std::path::Path;

pub fn options(servers: &Servers, settings: &NatsConfig) -> Result<ConnectOptions> {
    let mut options = match (&settings.creds_file, &settings.nkey_file, servers.user.clone(), servers.password.clone())
    {
        (.., Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
        (.., Some(token), None) => ConnectOptions::with_token(token),
        // The parser needs the last line's end.
        (Some(path), ..) => ConnectOptions::with_credentials(&(read_secret(path)? + "\n"))
            .map_err(|_| Error::invalid(format!("{} is not a NATS credentials file", path.display())))?,
        (_, Some(path), ..) => ConnectOptions::with_nkey(read_secret(path)?),
        _ => ConnectOptions::new(),
    };
    // What a server says of its peers has passed none of these checks.
    options = options.ignore_discovered_servers();
    if let Some(pin) = &servers.pin {
        if settings.cert_file.is_some() {
            return Err(Error::invalid("a URL with a pin cannot be used with cert_file under [nats]; remove one"));
        }
        return Ok(options.tls_client_config(pin::trusting_only(pin)).require_tls(true));
    }
    if let Some(roots) = &settings.ca_file {
        options = options.add_root_certificates(roots.clone());
    }
    if let (Some(certificate), Some(key)) = (&settings.cert_file, &settings.key_file) {
        options = options.add_client_certificate(certificate.clone(), key.clone());
    }
    Ok(if servers.are_on_loopback() || settings.allow_plaintext { options } else { options.require_tls(true) })
}

/// The text of a file that holds one secret, however an editor saved it.
pub fn read_secret(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).doing(|| format!("read {}", path.display()))?;
    match crate::text::without_bom(&text).trim() {
        "" => Err(Error::invalid(format!("{} is empty", path.display()))),
        secret => Ok(secret.to_owned()),
    }
}

/// Whoever can reach the bus can run commands on every worker.
pub fn refuse_open(server: &ServerInfo, servers: &Servers, settings: &NatsConfig) -> Result<()> {
    if server.auth_required || servers.are_on_loopback() || settings.allow_unauthenticated {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "NATS at {servers} asks for no credentials, so whoever reaches it could run commands on every worker; \
         give it users, or set allow_unauthenticated = true under [nats] in config.toml"
    )))
}

pub fn credentials_refused(place: &str) -> Error {
    Error::forbidden(format!(
        "{place} refused the credentials; they are missing, wrong or revoked. Give them as nats://USER:PASSWORD@HOST"
    ))
}

/// Only what waiting may mend is `Unavailable`.
pub fn explain(cause: &ConnectError, servers: &Servers) -> Error {
    let (place, detail) = (format!("NATS at {servers}"), cause.to_string());
    match cause.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => credentials_refused(&place),
        ConnectErrorKind::Tls if detail.contains("does not offer it") => Error::forbidden(format!(
            "{place} does not speak TLS; turn that on, or set allow_plaintext = true under [nats] in config.toml"
        )),
        // The library reports a failed handshake as any other I/O error.
        kind if kind == ConnectErrorKind::Tls || detail.to_lowercase().contains("certificate") => {
            let remedy = match servers.pin {
                Some(_) => "check the address, or get a new token",
                None => "give a token's whole URL, or check ca_file and cert_file under [nats] in config.toml",
            };
            Error::forbidden(format!("TLS with {place} failed: {detail}; {remedy}"))
        }
        _ => Error::unavailable(format!("cannot reach {place}: {detail}")),
    }
}
