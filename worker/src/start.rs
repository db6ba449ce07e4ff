//! Starting a worker: its directory, the bus, and its hello to the gateway.

use crate::directory::{Directory, Identity, host_name};
use crate::policy::Policy;
use crate::shift::{Shift, ShiftEnd};
use crate::sys;
use drover_bus::access::OWNER;
use drover_bus::config::Config;
use drover_bus::fleet::{Hello, Profile, Welcome};
use drover_bus::home::{Endpoint, Home, Role};
use drover_bus::link::Link;
use drover_bus::retry::Pauses;
use drover_bus::{Context, Envelope, Error, ErrorCode, Result, Subjects, decode_reply};
use std::time::{Duration, Instant};

pub struct Settings {
    pub home: Home,
    pub config: Config,
    /// `None` follows the bus of the state directory's own deployment.
    pub endpoint: Option<Endpoint>,
    /// Which worker directory to use; `None` takes the first free one.
    pub number: Option<u32>,
}

/// What stays the same for as long as the worker's process lives.
pub(crate) struct Worker {
    pub settings: Settings,
    pub directory: Directory,
    pub subjects: Subjects,
    pub profile: Profile,
    pub boot: String,
    /// Where the binary was when the worker started, which after an upgrade holds its successor.
    pub program: std::path::PathBuf,
    /// As it was before the worker raised it, for its commands.
    pub file_limit: Option<u64>,
}

/// A gateway's acceptance of one start of the worker.
pub(crate) struct Engagement {
    pub link: Link,
    pub endpoint: Endpoint,
    pub identity: Identity,
    pub welcome: Welcome,
}

/// Works until `stop`. Its keepers go on, and the next worker in its directory adopts them.
/// Returns the number of that directory.
pub async fn run(settings: Settings, stop: impl Future<Output = ()>) -> Result<u32> {
    sys::close_inherited_on_exec();
    settings.home.create()?;
    let mut policy = Policy::new(&settings.config.exec, settings.home.path())?;
    let config = &settings.config.worker;
    let cpus = || std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32).max(4);
    let profile = Profile {
        host: host_name(),
        pid: std::process::id(),
        slots: config.slots.map_or_else(cpus, u32::from),
        queues: config.queues.clone(),
        agents: settings.config.agents.keys().cloned().collect(),
        version: env!("CARGO_PKG_VERSION").into(),
    };
    let holder = settings.endpoint.as_ref().map_or(OWNER.into(), Endpoint::holder);
    let worker = Worker {
        directory: Directory::claim(&settings.home, settings.number, &holder, &config.queues)?,
        subjects: Subjects::new(&settings.config.namespace),
        profile,
        // Where the system cannot tell, an id that never repeats proves nothing, and so is safe.
        boot: drover_bus::boot_id().unwrap_or_else(drover_bus::fresh_id),
        program: std::env::current_exe().doing(|| "find the drover binary")?,
        file_limit: sys::raise_file_limit(),
        settings,
    };
    let lock = worker.settings.home.lock(Role::Worker(worker.directory.number));
    let mut stop = std::pin::pin!(lock.stop_if_replaced(&worker.directory.lock, stop));
    loop {
        let engagement = tokio::select! {
            engagement = worker.engage() => engagement?,
            () = &mut stop => break,
        };
        match Shift::work(&worker, &mut policy, engagement, &mut stop).await? {
            ShiftEnd::Stopped => break,
            ShiftEnd::HelloAgain(why) => tracing::info!("the worker joins again, because {why}"),
        }
    }
    sys::set_file_limit(worker.file_limit);
    lock.ensure_not_replaced(&worker.directory.lock).map(|()| worker.directory.number)
}

impl Worker {
    pub fn endpoint(&self) -> Option<Endpoint> {
        self.settings.endpoint.clone().or_else(|| self.settings.home.endpoint())
    }

    /// Waits for the bus and the gateway, whichever starts last.
    async fn engage(&self) -> Result<Engagement> {
        let mut identity = self.directory.next_identity(false)?;
        let mut pauses = Pauses::new(Duration::from_millis(2), Duration::from_millis(250));
        let (began, mut told) = (Instant::now(), false);
        loop {
            match self.say_hello(&identity).await {
                Ok((link, endpoint, welcome)) => return Ok(Engagement { link, endpoint, identity, welcome }),
                Err(failure) if failure.code == ErrorCode::Conflict => {
                    tracing::warn!("{failure}, so this directory is a copy; going on as a new worker");
                    identity = self.directory.next_identity(true)?;
                }
                Err(failure) if failure.is_transient() || failure.code == ErrorCode::Storage => {
                    if began.elapsed() > Duration::from_secs(1) && !std::mem::replace(&mut told, true) {
                        tracing::warn!("waiting for the gateway: {failure}");
                    }
                    pauses.sleep().await;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    async fn say_hello(&self, identity: &Identity) -> Result<(Link, Endpoint, Welcome)> {
        let home = &self.settings.home;
        let none = || {
            Error::unavailable(format!(
                "none has run in {}; start `drover up`, or give --nats URL",
                home.path().display()
            ))
        };
        let endpoint = self.endpoint().ok_or_else(none)?;
        let link = Link::connect(&endpoint).await?;
        let home = home.id().unwrap_or_else(drover_bus::fresh_id);
        let hello =
            Hello { generation: identity.generation, boot: self.boot.clone(), home, profile: self.profile.clone() };
        let subject = self.subjects.worker(&identity.id, Hello::VERB);
        let reply = link.request(subject, Envelope::encode(&hello, None), Duration::from_secs(3)).await?;
        Ok((link, endpoint, decode_reply(&reply)?))
    }
}
