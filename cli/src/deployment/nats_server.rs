//! The local nats-server: on loopback unless it is to listen, with a generated password, and on the same port each time.

use super::listen::{self, Listen};
use super::nats_config;
use crate::app::App;
use anyhow::{Context, Result};
use drover_bus::access::OWNER;
use drover_bus::home::{Endpoint, Home, Role, write_private};
use drover_bus::link::pin_of;
use drover_bus::{Error, to_json};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

pub const NATS_COMMAND: &str = "__nats-server";

/// Below the ports that systems hand to outgoing connections, so that none takes it while the server restarts.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

/// How the server was last set up.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// On loopback, while it does not listen for other hosts.
    port: u16,
    pub password: String,
    pub namespace: String,
    pub listen: Option<Listen>,
}

impl Server {
    pub fn load(home: &Home) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(home.run("nats.json")).ok()?).ok()
    }

    pub fn address(&self) -> SocketAddr {
        self.listen.as_ref().map_or((Ipv4Addr::LOCALHOST, self.port).into(), |listen| listen.address)
    }

    /// For this host.
    pub fn url(&self, home: &Home, user: &str, password: &str) -> Result<String> {
        let address = self.listen.as_ref().map_or(self.address(), Listen::seen_from_here);
        self.url_at(&address.to_string(), home, user, password)
    }

    pub fn url_at(&self, place: &str, home: &Home, user: &str, password: &str) -> Result<String> {
        Ok(match self.listen {
            Some(_) => {
                format!("tls://{user}:{password}@{place}/{}/{}", self.namespace, pin_of(&listen::certificate(home))?)
            }
            None => format!("nats://{user}:{password}@{place}/{}", self.namespace),
        })
    }
}

/// `DROVER_NATS_SERVER` names the program outright. Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
pub fn find() -> Option<PathBuf> {
    let name = std::env::var_os("DROVER_NATS_SERVER").unwrap_or("nats-server".into());
    let on = |path: Option<&std::ffi::OsStr>| drover_worker::find_program(&name, path, Path::new("/")).ok();
    on(std::env::var_os("PATH").as_deref())
        .or_else(|| on(Some("/usr/sbin:/usr/local/sbin".as_ref())))
        .filter(|path| path.is_file())
}

/// Writes the server's configuration, and returns how to reach it.
pub fn prepare(app: &App) -> Result<Endpoint> {
    let (home, listen) = (&app.home, Listen::wanted(app)?);
    let (stored, running) = (Server::load(home), app.pid_of(Role::Nats));
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let (port, password) = match stored.clone().filter(|stored| running.is_some() || is_free(&stored.port)) {
        Some(stored) => (stored.port, stored.password),
        None => {
            let random_port = || PORTS.start + (uuid::Uuid::new_v4().as_u128() % PORTS.len() as u128) as u16;
            let port = std::iter::repeat_with(random_port).take(200).find(is_free);
            let port =
                port.ok_or_else(|| Error::unavailable("no port on 127.0.0.1 is free for NATS; set bus = \"socket\""))?;
            (port, uuid::Uuid::new_v4().simple().to_string())
        }
    };
    let server = Server { port, password, namespace: app.config()?.namespace.clone(), listen };
    if let Some(listen) = &server.listen {
        listen.check(app)?;
        listen::certify(home)?;
    }
    let url = server.url(home, OWNER, &server.password)?;
    if stored.as_ref() != Some(&server) {
        write_private(&home.run("nats.json"), to_json(&server).as_bytes())?;
        // One that outlived its supervisor cannot change its address.
        running.into_iter().for_each(|pid| drover_worker::send_signal(pid, Signal::TERM));
    }
    nats_config::write(home, &server)?;
    let beside = server.listen.map(|_| home.gateway_socket());
    Ok(Endpoint::Nats { url, supervised: true, settings: Box::default(), beside })
}

/// Takes the role's lock and carries it through `exec`, so that the server can be found and adopted like drover's own roles.
pub fn become_nats_server(app: &App) -> Result<()> {
    let program = find().context("nats-server is no longer installed")?;
    let lock = app.home.lock(Role::Nats).try_take()?.context("this directory's nats-server is already running")?;
    rustix::io::fcntl_setfd(&lock, rustix::io::FdFlags::empty())?;
    let mut command = std::process::Command::new(&program);
    // One thread relays more than a gateway can commit, and hands no message from thread to thread.
    command.env("GOMAXPROCS", std::env::var_os("GOMAXPROCS").unwrap_or("1".into()));
    let cause = command.arg("--config").arg(app.home.run("nats.conf")).current_dir(app.home.run("")).exec();
    Err(cause).with_context(|| format!("cannot run {}", program.display()))
}
