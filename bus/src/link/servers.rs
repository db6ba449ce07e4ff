//! What `--nats` takes: URLs with commas between, each `SCHEME://[USER:PASSWORD@|TOKEN@]HOST[:PORT][/NAMESPACE[/PIN]]`.
//! The first one's credentials, namespace and pin hold for all.

use crate::{Error, Result};
use async_nats::ServerAddr;
use percent_encoding::percent_decode_str;
use std::net::IpAddr;

pub struct Servers {
    pub(super) addresses: Vec<ServerAddr>,
    /// Without a password, it is a token of the server's.
    pub user: Option<String>,
    pub password: Option<String>,
    pub namespace: Option<String>,
    /// The SHA-256 of the one certificate to accept, in hexadecimal.
    pub pin: Option<String>,
}

impl Servers {
    /// No error quotes the text, which may hold a secret.
    pub fn parse(urls: &str) -> Result<Self> {
        let invalid = |why: &str| Error::invalid(format!("the NATS URL is not valid: {why}"));
        let addresses = urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        let is_usable = |address: &ServerAddr| !address.is_websocket() && address.clone().into_inner().has_host();
        let addresses = addresses.ok().filter(|addresses| addresses.iter().all(is_usable)).ok_or_else(|| {
            invalid(
                "write it as nats://USER:PASSWORD@HOST:PORT or tls://…, with %XX for a ',', '/' or '#' in a password",
            )
        })?;
        let first = addresses[0].clone().into_inner();
        let mut path = first.path().split('/').filter(|part| !part.is_empty()).map(str::to_owned);
        let (namespace, pin) = (path.next(), path.next().map(|pin| pin.to_ascii_lowercase()));
        if namespace.as_ref().is_some_and(|namespace| crate::ids::check_token("a namespace", namespace).is_err())
            || path.next().is_some()
        {
            return Err(invalid("only /NAMESPACE or /NAMESPACE/PIN may follow the port"));
        }
        if pin.as_ref().is_some_and(|pin| pin.len() != 64 || !pin.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            return Err(invalid("its pin is not 64 hexadecimal digits, so it may have been cut short"));
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (addresses[0].username().map(decoded), addresses[0].password().map(decoded));
        Ok(Self { addresses, user, password, namespace, pin })
    }

    pub fn are_on_loopback(&self) -> bool {
        self.addresses.iter().all(|address| is_loopback(address.host()))
    }
}

/// For the host of a URL, where an IPv6 address may be in brackets.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Without credentials.
impl std::fmt::Display for Servers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let public = self.addresses.iter().map(|address| match (address.scheme(), address.host(), address.port()) {
            (scheme, host, port) if host.contains(':') => format!("{scheme}://[{host}]:{port}"),
            (scheme, host, port) => format!("{scheme}://{host}:{port}"),
        });
        f.write_str(&public.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gives_its_parts_and_shows_no_secret() {
        let pin = "Ab".repeat(32);
        let servers = Servers::parse(&format!(" tls://gpu:se%2Ccret@[::1]:4333/team/{pin}, localhost\r\n")).unwrap();
        assert_eq!(servers.to_string(), "tls://[::1]:4333,nats://localhost:4222");
        assert!(servers.are_on_loopback());
        assert_eq!((servers.user.unwrap(), servers.password.unwrap()), ("gpu".into(), "se,cret".into()));
        assert_eq!((servers.namespace.unwrap(), servers.pin.unwrap()), ("team".into(), pin.to_lowercase()));
        assert!(!Servers::parse("localhost,localhost.example").unwrap().are_on_loopback());
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in ["", "nats://", "a:hush,x@h", "http://a:hush@h", "ws://a:hush@h", "a:hush@h/a.b", "a:hush@h/n/12"] {
            let refusal = Servers::parse(url).err().expect(url).message;
            assert!(!refusal.contains("hush"), "{refusal}");
        }
    }
}
