//! The gateway's HTTP door: the bus's operations, an event stream, metrics and the dashboard.
//! This file turns it on and off. While it is off, nothing here is built or counted.

mod assets;
mod connections;
mod events;
mod guard;
mod openapi;
mod routes;

use crate::api::{Call, Serve, begin_named};
use crate::fault::Result;
use crate::metrics::{Measure, Metrics};
use crate::serve::Gateway;
use drover_bus::api::{HttpState, Operation, SetHttp};
use drover_bus::home::{Home, write_private};
use drover_bus::{Context, Envelope, Error, decode_reply};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};

pub struct Http {
    home: Home,
    listening: Mutex<Option<Listening>>,
    metrics: OnceLock<Metrics>,
    /// Rings after each commit that changed the ledger.
    commits: watch::Sender<()>,
}

struct Listening {
    address: SocketAddr,
    /// Dropping it closes the port and ends its streams.
    _open: watch::Sender<()>,
}

/// What the handlers of one port share.
#[derive(Clone)]
struct Door {
    gateway: Arc<Gateway>,
    open: watch::Receiver<()>,
}

impl Door {
    async fn closed(mut self) {
        let _ = self.open.changed().await;
    }
}

impl Http {
    pub fn new(home: &Home) -> Self {
        let (listening, commits) = (Mutex::default(), watch::Sender::default());
        Self { home: home.clone(), listening, metrics: OnceLock::new(), commits }
    }

    pub fn observe(&self, measure: Measure) {
        let Some(metrics) = self.metrics.get() else { return };
        if let Measure::Commit(_) = measure {
            self.commits.send_replace(());
        }
        metrics.observe(measure);
    }

    fn metrics(&self) -> &Metrics {
        self.metrics.get_or_init(Metrics::new)
    }

    /// Holds the port that `drover ui` chose, so that an open page finds a restarted gateway.
    fn port_file(&self) -> PathBuf {
        self.home.run("http-port")
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

impl Gateway {
    /// Calls an operation as any client would.
    pub async fn consult<O: Operation>(self: &Arc<Self>, operation: O) -> Result<O::Reply, Error> {
        let payload = Envelope::encode(&operation, None);
        decode_reply(&begin_named(self, O::NAME, None, payload).await)
    }

    /// A port that is taken is no reason to keep tasks from running.
    pub async fn resume_http(self: &Arc<Self>) {
        let chosen = || std::fs::read_to_string(self.http.port_file()).ok()?.parse().ok().map(loopback);
        let Some(address) = self.config.http.listen.or_else(chosen) else { return };
        match self.listen(address).await {
            Ok(listening) => *self.http.listening.lock().await = Some(listening),
            Err(failure) => tracing::error!("{failure}"),
        }
    }

    async fn listen(self: &Arc<Self>, address: SocketAddr) -> Result<Listening, Error> {
        let refusal = |cause| Error::conflict(format!("cannot serve HTTP on {address}: {cause}"));
        let listener = TcpListener::bind(address).await.map_err(refusal)?;
        let address = listener.local_addr().map_err(refusal)?;
        // Counting starts now, and not at the first scrape.
        self.http.metrics();
        let (keep_open, open) = watch::channel(());
        tokio::spawn(connections::accept(listener, Door { gateway: self.clone(), open }));
        tracing::info!("HTTP is served on {address}");
        Ok(Listening { address, _open: keep_open })
    }
}

impl Serve for SetHttp {
    async fn serve(self, call: &Call) -> Result<HttpState> {
        let mut listening = call.http.listening.lock().await;
        let differs = |address: SocketAddr| self.port.is_some_and(|port| port != address.port());
        if let Some(configured) = call.config.http.listen {
            if !self.enabled || differs(configured) {
                let message = format!("config.toml has [http] listen = \"{configured}\"; change it there, and restart");
                return Err(Error::conflict(message).into());
            }
            if listening.is_none() {
                *listening = Some(call.listen(configured).await?);
            }
        } else if !self.enabled {
            let file = call.http.port_file();
            if file.exists() {
                std::fs::remove_file(&file).doing(|| format!("remove {}", file.display()))?;
            }
            *listening = None;
        } else if listening.as_ref().is_none_or(|current| differs(current.address)) {
            let opened = call.listen(loopback(self.port.unwrap_or(0))).await?;
            write_private(&call.http.port_file(), opened.address.port().to_string().as_bytes())?;
            *listening = Some(opened);
        }
        Ok(HttpState { address: listening.as_ref().map(|listening| listening.address) })
    }
}
