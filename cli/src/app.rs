//! What every command starts from: the state directory, its configuration, and the way to the gateway.

use crate::{deployment, render};
use anyhow::Result;
use drover_bus::api::Ping;
use drover_bus::config::Config;
use drover_bus::home::{Endpoint, Home, Role, TASK_ID_VARIABLE, TASK_SOCKET_VARIABLE};
use drover_bus::link::{Link, Servers, read_secret};
use drover_bus::retry::Pauses;
use drover_bus::{Client, Error, Subjects, TaskId};
use drover_gateway::{OfflineLedger, Stored};
use serde::Serialize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long a bus that should be there is waited for.
const PATIENCE: Duration = Duration::from_secs(4);

pub struct App {
    pub home: Home,
    config: Result<Config, Error>,
    pub json: bool,
    /// From `--nats` or the environment, or from the file that they name.
    pub nats: Option<String>,
    /// Set inside a task of this state directory: the task, and its worker's socket.
    inside: Option<(TaskId, PathBuf)>,
}

/// Where reads are answered.
pub enum Source {
    Gateway(Client),
    Ledger(Box<OfflineLedger>),
}

impl Source {
    pub async fn read<O: Stored>(&self, operation: O) -> Result<O::Reply, Error> {
        match self {
            Self::Gateway(client) => client.call(&operation).await,
            Self::Ledger(ledger) => ledger.read(operation),
        }
    }
}

/// The task that this command runs in, if any.
pub fn own_task() -> Option<TaskId> {
    std::env::var(TASK_ID_VARIABLE).ok()?.parse().ok()
}

/// The socket of the worker that runs this command, if that is one of this state directory's.
fn own_door(home: &Home) -> Option<PathBuf> {
    std::env::var_os(TASK_SOCKET_VARIABLE).map(PathBuf::from).filter(|door| door.starts_with(home.workers()))
}

impl App {
    pub fn new(json: bool, nats: Option<String>) -> Result<Self> {
        let (home, nats) = (Home::from_env()?, nats.filter(|url| !url.is_empty()));
        let nats = nats.map(|url| url.strip_prefix('@').map_or(Ok(url.clone()), |path| read_secret(path.as_ref())));
        let nats = nats.transpose()?;
        let inside = own_task().zip(own_door(&home).filter(|_| nats.is_none()));
        let mut app = Self { config: Config::load(&home), home, json, nats, inside };
        if let Some(url) = &app.nats {
            Servers::parse(url)?;
        }
        if let (Some(namespace), Ok(config)) = (app.named_namespace(), &mut app.config) {
            config.namespace = namespace;
        }
        Ok(app)
    }

    /// A URL's namespace comes before the configured one.
    fn named_namespace(&self) -> Option<String> {
        let Endpoint::Nats { url, supervised: false, .. } = self.endpoint()? else { return None };
        Servers::parse(&url).ok()?.namespace
    }

    /// A server that drover does not run, with the configured way to reach it.
    pub fn external(&self, url: &str) -> Endpoint {
        self.config().map_or_else(|_| Endpoint::external(url), |config| Endpoint::external_with(url, &config.nats))
    }

    pub fn config(&self) -> Result<&Config, Error> {
        self.config.as_ref().map_err(Clone::clone)
    }

    /// For `down`, which must work even while the configuration is broken.
    pub fn with_usable_config(&self) -> Self {
        let config = Ok(self.config.clone().unwrap_or_default());
        Self { home: self.home.clone(), config, json: self.json, nats: self.nats.clone(), inside: self.inside.clone() }
    }

    /// For what a task's own door does not carry.
    pub fn as_operator(&self) -> Self {
        Self { config: self.config.clone(), inside: None, ..self.with_usable_config() }
    }

    /// For a deployment that was started from here, whatever its bus.
    pub fn local(&self) -> Self {
        Self { nats: None, ..self.as_operator() }
    }

    /// Whether the deployment to talk to is this state directory's own, to be started and inspected from here.
    pub fn is_local(&self) -> bool {
        self.nats.is_none() && self.inside.is_none()
    }

    /// For what works on the gateway's files. Another host may have a state directory too, whose files are not meant.
    pub async fn check_is_gateways_host(&self, doing: &str) -> Result<(), Error> {
        if self.is_local() || self.pid_of(Role::Gateway) == Some(self.connect().await?.call(&Ping {}).await?.pid) {
            return Ok(());
        }
        Err(Error::conflict(format!("{doing} on the gateway's host; run this there")))
    }

    pub fn is_inside_task(&self) -> bool {
        self.inside.is_some()
    }

    pub fn pid_of(&self, role: Role) -> Option<u32> {
        self.home.lock(role).holder()
    }

    /// Whether a local gateway is there, or about to be.
    pub fn is_up(&self) -> bool {
        self.pid_of(Role::Gateway).or_else(|| self.pid_of(Role::Supervisor)).is_some()
    }

    pub fn endpoint(&self) -> Option<Endpoint> {
        match (&self.nats, &self.inside) {
            (Some(url), _) => Some(self.external(url)),
            (None, Some((_, door))) => Some(Endpoint::Socket { path: door.clone() }),
            (None, None) => self.home.endpoint(),
        }
    }

    /// A gateway that is running does not read the file again, and its work must stay within reach.
    fn subjects(&self) -> Result<Subjects, Error> {
        let in_use = self.nats.is_none().then(|| std::fs::read_to_string(self.home.namespace_in_use()).ok()).flatten();
        match (in_use, self.config()) {
            (Some(namespace), Ok(_)) => Ok(Subjects::new(&namespace)),
            (in_use, Err(problem)) if self.pid_of(Role::Gateway).is_some() => {
                render::note(&problem.message);
                Ok(Subjects::new(&in_use.unwrap_or_else(|| Config::default().namespace)))
            }
            (_, config) => Ok(Subjects::new(&config?.namespace)),
        }
    }

    /// One try.
    pub async fn dial(&self) -> Result<Client, Error> {
        let subjects = self.subjects()?;
        let endpoint = self.endpoint().ok_or_else(|| self.not_up())?;
        // Whatever else listens on that port must not be sent the password.
        if matches!(endpoint, Endpoint::Nats { supervised: true, beside: None, .. })
            && self.pid_of(Role::Nats).is_none()
        {
            return Err(Error::unavailable(format!("{endpoint} is not running; `drover up` starts it")));
        }
        let from_task = self.inside.as_ref().map(|(task, _)| *task);
        Ok(Client::new(Link::connect(&endpoint).await?, subjects, from_task).pin_ledger())
    }

    pub fn not_up(&self) -> Error {
        Error::unavailable(format!(
            "no gateway is running in {}; start one with `drover up`",
            self.home.path().display()
        ))
    }

    /// Starts nothing.
    pub async fn connect(&self) -> Result<Client, Error> {
        let (began, mut pauses) = (Instant::now(), Pauses::new(Duration::from_millis(5), Duration::from_millis(200)));
        loop {
            match self.dial().await {
                Err(failure) if failure.is_transient() && self.is_local() && !self.is_up() => return Err(self.not_up()),
                Err(failure) if failure.is_transient() && began.elapsed() < PATIENCE => pauses.sleep().await,
                outcome => return outcome,
            }
        }
    }

    /// For commands that add work.
    pub async fn connect_or_start(&self) -> Result<Client> {
        self.config()?;
        if self.is_local() && deployment::needs_start(self) {
            if own_door(&self.home).is_some() && !self.home.ledger().exists() {
                let message = "this runs inside a task, whose gateway is on another host; give --nats with a token";
                return Err(Error::conflict(message).into());
            }
            deployment::start_detached(self).await?;
        }
        Ok(self.connect().await?)
    }

    /// The gateway if it is up, and otherwise the ledger's file.
    pub async fn source(&self) -> Result<Source, Error> {
        let offline = || Ok(Source::Ledger(Box::new(OfflineLedger::open(&self.home, self.config()?.clone())?)));
        if self.is_local() && self.pid_of(Role::Gateway).is_none() {
            return offline();
        }
        match self.connect().await {
            Err(failure) if failure.is_transient() && self.is_local() => {
                render::note(format!("{failure}; reading the ledger directly"));
                offline()
            }
            client => client.map(Source::Gateway),
        }
    }

    /// Prints `value` as JSON if that was asked for, and otherwise what `text` makes of it.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        Ok(render::say(if self.json { serde_json::to_string_pretty(value)? } else { text(value) })?)
    }
}

/// Says that the command is waiting for a part that has gone missing.
pub fn note_outage(failure: &Error) {
    render::note(format!("{failure}; still waiting"));
}
