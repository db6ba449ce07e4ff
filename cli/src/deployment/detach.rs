//! Starting the deployment in the background. It keeps nothing of its starter: not its session, its
//! descriptors, its directory or its secrets.

use super::started::{Started, take_failure};
use super::supervisor::{MARKER, adopt_named_bus};
use crate::app::App;
use anyhow::{Context, Result};
use drover_bus::Error;
use drover_bus::api::{ListWorkers, Ping};
use drover_bus::home::{Role, STATE_DIR_VARIABLE, minimal_environment};
use drover_bus::retry::Pauses;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const LONGEST_START: Duration = Duration::from_secs(20);
const LARGEST_LOG: u64 = 10 << 20;

/// The roles use these, and pass none of them to a task.
const SETTINGS: [&str; 10] = [
    "DROVER_LOG",
    "DROVER_NATS_SERVER",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
];

/// A gateway that was started by hand is left as it is. One whose supervisor was killed gets a new supervisor.
pub fn needs_start(app: &App) -> bool {
    app.pid_of(Role::Gateway).is_none() || (app.pid_of(Role::Supervisor).is_none() && app.home.run(MARKER).exists())
}

/// Returns once it is ready. Of many commands that do this at once, one starts it and the others wait.
pub async fn start_detached(app: &App) -> Result<()> {
    app.home.create()?;
    let _turn = app.home.lock(Role::Starter).wait_and_take()?;
    adopt_named_bus(app)?;
    await_ready(&app.local(), None).await
}

/// Starts a supervisor if there is none. The caller holds the starter's lock. `replaced` is the pid of a gateway that is on its way out.
pub async fn await_ready(app: &App, replaced: Option<u32>) -> Result<()> {
    let (began, mut pauses) = (Instant::now(), Pauses::new(Duration::from_millis(2), Duration::from_millis(20)));
    let (mut supervisor, mut last_seen) = (None::<Child>, None::<Instant>);
    loop {
        // A supervisor that restarts lets go of its lock for a moment.
        let may_return = replaced.is_some() && last_seen.is_some_and(|seen| seen.elapsed() < Duration::from_secs(1));
        if app.pid_of(Role::Supervisor).is_some() {
            last_seen = Some(Instant::now());
        } else if let Some(child) = &mut supervisor {
            if child.try_wait()?.is_some() {
                let log = app.home.log();
                return Err(take_failure(&app.home)
                    .unwrap_or(Error::unavailable(format!("drover did not start; see {}", log.display())))
                    .into());
            }
        } else if !may_return {
            supervisor = Some(spawn_supervisor(app).context("cannot start drover in the background")?);
        }
        let missing = match readiness(app, replaced).await {
            Ok(()) if last_seen.is_some() => return Ok(()),
            Ok(()) => Error::unavailable("the supervisor has not started"),
            Err(missing) => missing,
        };
        // A bus that is not ours to start will not appear by waiting.
        let is_external = matches!(app.endpoint(), Some(drover_bus::home::Endpoint::Nats { supervised: false, .. }));
        if began.elapsed() > if is_external { LONGEST_START / 4 } else { LONGEST_START } {
            return Err(Error::unavailable(format!(
                "drover is not ready: {missing}. It keeps trying; `drover down` stops it"
            ))
            .into());
        }
        pauses.sleep().await;
    }
}

async fn readiness(app: &App, replaced: Option<u32>) -> Result<(), Error> {
    if app.pid_of(Role::Gateway).is_none_or(|pid| Some(pid) == replaced) {
        return Err(Error::unavailable("the gateway is not running; see logs/drover.log in the state directory"));
    }
    let client = app.dial().await?;
    if Some(client.call_once(&Ping {}).await?.pid) != app.pid_of(Role::Gateway) {
        return Err(Error::unavailable("another gateway answers on this namespace"));
    }
    let workers = client.call_once(&ListWorkers {}).await?.workers;
    let own = app.pid_of(Role::Worker(0));
    let is_heard = workers.iter().any(|worker| worker.online && Some(worker.profile.pid) == own);
    if is_heard { Ok(()) } else { Err(Error::unavailable("the worker has not been heard")) }
}

fn spawn_supervisor(app: &App) -> std::io::Result<Child> {
    let path = app.home.log();
    if path.metadata().is_ok_and(|log| log.len() > LARGEST_LOG) {
        std::fs::rename(&path, path.with_added_extension("1"))?;
    }
    let log = File::options().create(true).append(true).open(path)?;
    let settings = SETTINGS.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    drover_worker::close_inherited_on_exec();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["up", Started::FLAG]).current_dir("/");
    command.env_clear().envs(minimal_environment().chain(settings)).env(STATE_DIR_VARIABLE, app.home.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()
}
