//! Starting the gateway, and its loop on the bus.

use crate::core::Core;
use crate::delivery::Outbox;
use crate::effects::Effect;
use crate::fault::Result;
use crate::http::Http;
use crate::ledger::{IdentityError, LedgerIdentity, Sql};
use crate::namespace_lease::{Claim, LeaseState, NamespaceLease, format_conflict};
use crate::watchers::Watchers;
use crate::writer::{Committed, Writer};
use crate::{api, fleet, ledger, upkeep};
use drover_bus::api::GatewayInfo;
use drover_bus::config::Config;
use drover_bus::home::{Endpoint, Home, Role};
use drover_bus::link::{Link, Message};
use drover_bus::retry::Pauses;
use drover_bus::{Error, Subjects, TaskId, Timestamp, locked};
use rusqlite::Connection;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::mpsc;

pub struct Gateway {
    pub config: Arc<Config>,
    pub info: GatewayInfo,
    pub link: Link,
    pub subjects: Subjects,
    pub writer: Writer,
    pub task_watchers: Watchers<TaskId>,
    pub flow_watchers: Watchers<drover_bus::FlowId>,
    pub inbox_watchers: Watchers<String>,
    pub outbox: Outbox,
    pub http: Http,
    identity_error: IdentityError,
    quick_reader: Mutex<Connection>,
    slow_reader: Mutex<Connection>,
}

impl Gateway {
    /// For a few rows by key, which takes less time than a change of thread.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.identity_error.ensure_unset()?;
        read(&locked(&self.quick_reader))
    }

    /// For reads that grow with the work. They see one state of the ledger.
    pub async fn scan<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Connection, &Config) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.identity_error.ensure_unset()?;
        let gateway = self.clone();
        let reading =
            tokio::task::spawn_blocking(move || read(&*locked(&gateway.slow_reader).transaction()?, &gateway.config));
        reading.await.map_err(|_| Error::unavailable("the gateway is stopping"))?
    }
}

/// Serves until `stop`. Commands that are running go on without it.
pub async fn run(
    home: &Home,
    config: Config,
    endpoint: &Endpoint,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    home.create()?;
    let lock = home.lock(Role::Gateway);
    let Some(held) = lock.try_take()? else {
        let (pid, path) = (lock.holder().unwrap_or(0), home.path().display());
        return Err(Error::conflict(format!(
            "a gateway (pid {pid}) already serves {path}; stop it with `drover down`, or set another DROVER_STATE_DIR"
        )));
    };
    serve(home, Arc::new(config), endpoint, lock.stop_if_replaced(&held, stop)).await?;
    lock.ensure_not_replaced(&held)
}

async fn serve(home: &Home, config: Arc<Config>, endpoint: &Endpoint, stop: impl Future<Output = ()>) -> Result<()> {
    let path = home.ledger();
    path.parent().into_iter().for_each(crate::backup::remove_abandoned_drafts);
    ledger::check_header(&path)?;
    let mut db = ledger::open_for_writing(&path)?;
    if !crate::backup::is_backup(&db)? {
        ledger::apply_settings(&mut db, home.id().as_deref(), config.tasks.retention)?;
    }
    let (core, identity) = (Core::open(db, config.clone())?, LedgerIdentity::new(&path));
    let mut stop = std::pin::pin!(stop);
    let link = tokio::select! {
        link = reach(endpoint) => link?,
        () = &mut stop => return Ok(()),
    };
    let subjects = Subjects::new(&config.namespace);
    let version = env!("CARGO_PKG_VERSION").into();
    let info =
        GatewayInfo { pid: std::process::id(), version, epoch: core.epoch.clone(), started_at: Timestamp::now() };
    let first_epoch: String = core.db.value("SELECT first_epoch FROM ledger", [])?.unwrap_or_default();
    let mut lease = NamespaceLease::acquire(&link, &subjects, endpoint, info.clone(), first_epoch.clone()).await?;

    let (sender, mut committed) = mpsc::unbounded_channel();
    let gateway = Arc::new(Gateway {
        info,
        identity_error: identity.share_error(),
        writer: Writer::start(core, identity, sender)?,
        task_watchers: Watchers::new(),
        flow_watchers: Watchers::new(),
        inbox_watchers: Watchers::new(),
        outbox: Outbox::default(),
        http: Http::new(home),
        quick_reader: Mutex::new(ledger::open_for_reading(&path)?),
        slow_reader: Mutex::new(ledger::open_for_reading(&path)?),
        config,
        link,
        subjects,
    });
    let (api_subjects, worker_subjects) = (gateway.subjects.api(">"), gateway.subjects.all_workers());
    let mut from_workers = gateway.link.subscribe(worker_subjects.clone()).await?;
    let mut requests = gateway.link.subscribe(api_subjects.clone()).await?;
    let beats = gateway.link.subscribe(gateway.subjects.beat()).await?;
    home.publish_endpoint(endpoint)?;
    tokio::spawn(fleet::beat(gateway.clone(), beats));
    tokio::spawn(upkeep::sweep_for_ever(gateway.clone()));
    gateway.resume_sending()?;
    gateway.resume_http().await;
    gateway.writer.tell(|core| drover_bus::boot_id().map_or(Ok(()), |boot| core.on_boot(&boot)));
    tracing::info!("the gateway is serving {} on {endpoint}", path.display());

    // This host's own work must go on while NATS is down, if it has a socket beside that.
    let has_local_socket = matches!(endpoint, Endpoint::Nats { beside: Some(_), .. });
    let (mut stopping, mut successor) = (false, None);
    loop {
        let input = tokio::select! {
            done = committed.recv() => {
                let Some(done) = done else { break };
                Input::Committed(done)
            }
            Some(message) = from_workers.next(), if !stopping => Input::WorkerMessage(message),
            Some(message) = requests.next(), if !stopping => Input::Request(message),
            claim = lease.receive_other_claim(), if !stopping => Input::Claim(claim),
            () = &mut stop, if !stopping => {
                stopping = true;
                gateway.writer.stop();
                continue;
            }
        };
        let state = match &input {
            _ if successor.is_some() => LeaseState::Unconfirmed,
            Input::Claim(claim) => lease.resolve_conflict(claim.clone()).await,
            Input::Committed(done) if !done.effects.iter().any(Effect::assigns_work) => LeaseState::Held,
            _ => lease.verify().await,
        };
        let may_act = match state {
            LeaseState::Held => true,
            LeaseState::Unconfirmed => has_local_socket && successor.is_none(),
            LeaseState::Regained => {
                from_workers.discard_pending();
                requests.discard_pending();
                false
            }
            LeaseState::LostTo(claim) => {
                if claim.first_epoch == first_epoch {
                    gateway.writer.tell(Core::mark_superseded);
                }
                (stopping, successor) = (true, Some(claim.gateway));
                gateway.writer.stop();
                false
            }
        };
        // Any message may be lost, and its sender repeats it.
        match input {
            Input::Committed(mut done) => {
                done.effects.retain(|effect| may_act || !effect.assigns_work());
                gateway.carry_out(std::mem::take(&mut done.effects));
                done.answer();
            }
            Input::WorkerMessage(message) if may_act => {
                fleet::hear(&gateway, Subjects::rest(&worker_subjects, &message.subject), &message);
            }
            Input::Request(message) if may_act => {
                api::answer(&gateway, Subjects::rest(&api_subjects, &message.subject), None, &message);
            }
            Input::WorkerMessage(_) | Input::Request(_) | Input::Claim(_) => {}
        }
    }
    tokio::task::yield_now().await;
    gateway.link.settle().await;
    match successor {
        Some(other) => Err(Error::conflict(format_conflict(&other, endpoint)).into()),
        None if stopping => Ok(()),
        None => Err(Error::storage("the ledger's thread has died").into()),
    }
}

enum Input {
    Committed(Committed),
    WorkerMessage(Message),
    Request(Message),
    Claim(Claim),
}

/// The bus may start after the gateway.
async fn reach(endpoint: &Endpoint) -> Result<Link> {
    let mut pauses = Pauses::new(Duration::from_millis(5), Duration::from_millis(500));
    let mut told = false;
    loop {
        match Link::serve(endpoint).await {
            Err(failure) if failure.is_transient() => {
                if !std::mem::replace(&mut told, true) {
                    tracing::warn!("{failure}; waiting for it");
                }
                pauses.sleep().await;
            }
            link => return Ok(link?),
        }
    }
}
