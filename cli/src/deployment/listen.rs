//! Opening the local NATS server to other hosts: its address, and the certificate that tokens pin.

use super::nats_server::{self, Server};
use crate::app::App;
use drover_bus::config::BusChoice;
use drover_bus::home::{Home, Role, private_directory, write_private};
use drover_bus::{Error, Result};
use serde::{Deserialize, Serialize};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

const DEFAULT_PORT: u16 = 4222;
/// For clients that cannot pin, and check a name instead. It holds whatever the host is called.
const CERTIFIED_NAME: &str = "drover";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listen {
    pub address: SocketAddr,
    /// `HOST:PORT`, for other hosts.
    pub advertised: String,
}

impl Listen {
    /// Takes `HOST:PORT`, `HOST` or `:PORT`.
    fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| Error::invalid(format!("cannot listen on {text:?}: {why}"));
        let (host, port) = split(text.trim()).ok_or_else(|| invalid("write it as HOST:PORT, such as 0.0.0.0:4222"))?;
        let port = port.unwrap_or(DEFAULT_PORT);
        let found = (if host.is_empty() { "0.0.0.0" } else { host }, port).to_socket_addrs();
        let found = found.map_err(|cause| invalid(&cause.to_string()))?.min_by_key(SocketAddr::is_ipv6);
        let address = found.ok_or_else(|| invalid("that name has no address"))?;
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(Self { address, advertised: join(if address.ip().is_unspecified() { &own_name } else { host }, port) })
    }

    /// What `--listen` asked for, or else the configuration.
    pub fn wanted(app: &App) -> Result<Option<Self>> {
        let settings = &app.config()?.nats;
        let asked = std::fs::read_to_string(app.home.listen_request()).ok().or_else(|| settings.listen.clone());
        let Some(mut listen) = asked.as_deref().map(Self::parse).transpose()? else { return Ok(None) };
        if let Some(advertise) = &settings.advertise {
            let invalid =
                || Error::invalid(format!("[nats]: advertise is {advertise:?}; write it as HOST or HOST:PORT"));
            let (host, port) = split(advertise.trim()).filter(|(host, _)| !host.is_empty()).ok_or_else(invalid)?;
            listen.advertised = join(host, port.unwrap_or(listen.address.port()));
        }
        Ok(Some(listen))
    }

    /// Stores `--listen`, if it can work. Returns whether the server is not yet listening there.
    pub fn ask(app: &App, text: &str) -> Result<bool> {
        let listen = Self::parse(text)?;
        listen.check(app)?;
        write_private(&app.home.listen_request(), text.as_bytes())?;
        Ok(running(app).and_then(|server| server.listen).is_none_or(|now| now.address != listen.address))
    }

    pub fn check(&self, app: &App) -> Result<()> {
        let refusal = |why: &str| Error::conflict(format!("cannot listen on {}: {why}", self.address));
        if app.config()?.bus == BusChoice::Socket {
            return Err(refusal("other hosts join over NATS, and the bus is set to \"socket\""));
        } else if nats_server::find().is_none() {
            return Err(refusal("other hosts join over NATS, and nats-server is not installed"));
        }
        let holds_the_port = running(app).is_some_and(|server| server.address().port() == self.address.port());
        let trial = SocketAddr::new(self.address.ip(), if holds_the_port { 0 } else { self.address.port() });
        TcpListener::bind(trial).map(drop).map_err(|cause| refusal(&cause.to_string()))
    }

    pub fn seen_from_here(&self) -> SocketAddr {
        reachable(self.address)
    }
}

/// Nothing can connect to "every address".
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

fn running(app: &App) -> Option<Server> {
    app.pid_of(Role::Nats).and_then(|_| Server::load(&app.home))
}

/// Port 0 is refused, since tokens must name the same port after a restart.
fn split(text: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => {
            (host, Some(port.parse().ok().filter(|port| *port > 0)?))
        }
        _ => (text, None),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let is_port = port.is_none() && host.bytes().all(|byte| byte.is_ascii_digit());
    ((is_name && !is_port) || host.parse::<Ipv6Addr>().is_ok()).then_some((host, port))
}

fn join(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub fn certificate(home: &Home) -> PathBuf {
    home.access().join("certificate.pem")
}

pub fn key(home: &Home) -> PathBuf {
    home.access().join("key.pem")
}

/// Makes the certificate if there is none. It never expires, since every token would end with it.
pub fn certify(home: &Home) -> Result<()> {
    if !certificate(home).exists() {
        let made = rcgen::generate_simple_self_signed([CERTIFIED_NAME.to_owned()])
            .map_err(|cause| Error::storage(format!("cannot make a certificate: {cause}")))?;
        private_directory(&home.access())?;
        write_private(&key(home), made.signing_key.serialize_pem().as_bytes())?;
        write_private(&certificate(home), made.cert.pem().as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_out_its_host_or_its_port() {
        let address = |text| Listen::parse(text).map(|listen| listen.address.to_string()).ok();
        assert_eq!(address(":5000").unwrap(), "0.0.0.0:5000");
        assert_eq!(address(" 127.0.0.1\n").unwrap(), "127.0.0.1:4222");
        assert_eq!(address("[::1]:5000").unwrap(), "[::1]:5000");
        assert_eq!(address("::").unwrap(), "[::]:4222");
        assert_eq!(Listen::parse("localhost:5000").unwrap().advertised, "localhost:5000");
        for text in ["", "4222", "127.0.0.1:0", "127.0.0.1:65536", "tls://a:1", "a\"b:1"] {
            assert_eq!(address(text), None, "{text}");
        }
    }
}
