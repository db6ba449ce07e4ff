//! `drover up`: keeps a bus, a gateway and a worker alive, each as its own process.

use super::listen::Listen;
use super::started::{Started, replace_self, take_failure};
use super::{NATS_COMMAND, detach, nats_server, stop};
use crate::app::App;
use crate::signals::StopSignals;
use anyhow::Result;
use clap::Args;
use drover_bus::Error;
use drover_bus::config::BusChoice;
use drover_bus::home::{Endpoint, NATS_URL_VARIABLE, Role, STATE_DIR_VARIABLE};
use drover_bus::retry::Pauses;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};

/// Exists from `up` until a clean stop, so that a supervisor that was killed can be missed.
pub const MARKER: &str = "supervised";
/// What the marker holds if the supervisor was started in the background.
pub const DETACHED: &str = "detached";

/// A role that fails sooner than this after `up` fails `up`. One that has lived this long restarts without a pause.
const SETTLED: Duration = Duration::from_secs(5);
const ADOPTED_CHECK: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Up {
    /// Start it in the background, and return once it is ready
    #[arg(long, short)]
    detach: bool,
    /// Let other hosts join at this address, such as 0.0.0.0:4222, with TLS and a token from `drover token create`
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    started: Started,
}

struct Supervised {
    role: Role,
    name: &'static str,
    arguments: &'static [&'static str],
    child: Option<(Child, Instant)>,
    not_before: Instant,
    /// It has been killed since `up`, so what fails now is not `up` itself.
    was_killed: bool,
    pauses: Pauses,
}

fn restart_pauses() -> Pauses {
    Pauses::new(Duration::from_millis(20), Duration::from_secs(2))
}

impl Up {
    pub async fn run(self, app: &App) -> Result<u8> {
        if self.started.by_drover {
            // This fails only after a restart, when the process leads its session already.
            let _ = rustix::process::setsid();
        } else if app.is_inside_task() {
            return Err(Error::conflict("this runs inside a task, whose deployment is up already").into());
        } else if self.detach {
            app.config()?;
            if self.ask_to_listen(app)? && app.is_up() {
                return super::restart(app).await.map(|()| 0);
            }
            detach::start_detached(app).await?;
            return super::status(&app.local()).await.map(|()| 0);
        }
        self.started.serve(app, supervise(app, &self)).await
    }

    /// Leaves `--listen` for the supervisor. Returns whether that changes anything.
    fn ask_to_listen(&self, app: &App) -> Result<bool> {
        let Some(asked) = &self.listen else { return Ok(false) };
        if let Some(Endpoint::Nats { supervised: false, .. }) = app.endpoint() {
            return Err(Error::conflict("--listen opens drover's own NATS server, and --nats names another").into());
        }
        app.home.create()?;
        Ok(Listen::ask(app, asked)?)
    }
}

/// Takes `--nats`, which must not change the bus under a running gateway.
pub fn adopt_named_bus(app: &App) -> Result<(), Error> {
    let Some(named) = app.nats.as_deref().map(|url| app.external(url)) else { return Ok(()) };
    match app.home.endpoint().filter(|_| app.pid_of(Role::Gateway).is_some()) {
        Some(in_use) if in_use != named => {
            Err(Error::conflict(format!("drover is up on {in_use}; run `drover down` first")))
        }
        _ => app.home.publish_endpoint(&named),
    }
}

fn choose_bus(app: &App) -> Result<Endpoint> {
    let is_in_use = app.pid_of(Role::Gateway).is_some();
    match (app.home.endpoint(), app.config()?.bus) {
        (Some(known), _) if is_in_use => Ok(known),
        (Some(Endpoint::Nats { url, supervised: false, .. }), _) => Ok(app.external(&url)),
        (_, bus) if Listen::wanted(app)?.is_some() || (bus != BusChoice::Socket && nats_server::find().is_some()) => {
            nats_server::prepare(app)
        }
        (_, BusChoice::Auto | BusChoice::Socket) => Ok(app.home.socket()),
        (_, BusChoice::Nats) => {
            Err(Error::not_found("the bus is set to \"nats\", but nats-server is not installed").into())
        }
    }
}

async fn supervise(app: &App, up: &Up) -> Result<()> {
    let (mut stop_signals, mut restart) = (StopSignals::listen()?, signal(SignalKind::user_defined1())?);
    let mut exits = signal(SignalKind::child())?;
    app.config()?;
    app.home.create()?;
    let Some(lock) = app.home.lock(Role::Supervisor).try_take()? else {
        let pid = app.pid_of(Role::Supervisor).unwrap_or(0);
        let hint = if up.listen.is_some() { "add --detach to have it listen" } else { "see `drover status`" };
        return Err(Error::conflict(format!("drover is already up (supervisor pid {pid}); {hint}")).into());
    };
    adopt_named_bus(app)?;
    if up.ask_to_listen(app)? {
        // Roles that outlived their supervisor are still on the old address.
        for role in [Role::Worker(0), Role::Gateway] {
            stop::end_role(app, role, None).await?;
        }
    }
    let endpoint = choose_bus(app)?;
    app.home.publish_endpoint(&endpoint)?;
    std::fs::write(app.home.run(MARKER), if up.started.by_drover { DETACHED } else { "" })?;
    take_failure(&app.home);
    drover_worker::close_inherited_on_exec();

    let (program, began) = (std::env::current_exe()?, Instant::now());
    let roles: [(_, _, &[_]); 3] = [
        (Role::Nats, "nats-server", &[NATS_COMMAND]),
        (Role::Gateway, "gateway", &["gateway", Started::FLAG]),
        (Role::Worker(0), "worker", &["worker", Started::FLAG]),
    ];
    let wanted = roles
        .into_iter()
        .filter(|(role, ..)| *role != Role::Nats || matches!(endpoint, Endpoint::Nats { supervised: true, .. }));
    let mut roles: Vec<_> = wanted
        .map(|(role, name, arguments)| Supervised {
            role,
            name,
            arguments,
            child: None,
            not_before: began,
            was_killed: false,
            pauses: restart_pauses(),
        })
        .collect();
    let outcome = loop {
        if let Err(failure) = app.home.lock(Role::Supervisor).ensure_not_replaced(&lock) {
            break Err(failure.into());
        }
        if let Err(failure) = roles.iter_mut().try_for_each(|role| role.tend(app, &program, began)) {
            break Err(failure);
        }
        let idle = roles.iter().filter(|role| role.child.is_none());
        let next_look = idle.map(|role| role.not_before.saturating_duration_since(Instant::now())).min();
        tokio::select! {
            _ = exits.recv() => {}
            () = tokio::time::sleep(next_look.unwrap_or(SETTLED)) => {}
            _ = stop_signals.next() => break Ok(false),
            _ = restart.recv() => break Ok(true),
        }
    };
    // What is at the state directory's path now belongs to another deployment.
    let is_replaced = app.home.lock(Role::Supervisor).ensure_not_replaced(&lock).is_err();
    if let (Err(failure), true) = (&outcome, up.started.by_drover) {
        tracing::error!("drover stops: {failure}");
    }
    for role in roles.iter_mut().rev() {
        let child = role.child.as_mut().map(|(child, _)| child);
        // A failed start undoes only itself, and leaves alone what it found running.
        if child.is_some() || (outcome.is_ok() && !is_replaced) {
            stop::end_role(app, role.role, child).await.unwrap_or_else(|failure| tracing::error!("{failure}"));
        }
    }
    if is_replaced {
        return outcome.map(drop);
    } else if let Ok(true) = outcome {
        return Err(replace_self(&app.home, None));
    }
    let _ = std::fs::remove_file(app.home.run(MARKER));
    if app.pid_of(Role::Gateway).is_none() {
        app.home.withdraw_endpoint();
    }
    outcome.map(drop)
}

impl Supervised {
    /// Starts the role if nobody holds its lock.
    fn tend(&mut self, app: &App, program: &Path, up_since: Instant) -> Result<()> {
        if let Some((child, started)) = &mut self.child {
            let Some(status) = child.try_wait()? else { return Ok(()) };
            if started.elapsed() > SETTLED {
                self.pauses = restart_pauses();
            }
            (self.child, self.not_before) = (None, Instant::now() + self.pauses.next_pause());
            self.was_killed |= status.code().is_none();
            let is_first_start =
                up_since.elapsed() < SETTLED && !self.was_killed && status.code().is_some_and(|code| code != 0);
            match take_failure(&app.home) {
                _ if app.pid_of(self.role).is_some() => {}
                Some(failure) if is_first_start => return Err(failure.into()),
                None if is_first_start => {
                    anyhow::bail!("the {} did not start; see {}", self.name, app.home.path().join("logs").display())
                }
                Some(failure) => tracing::error!("the {} failed, and will be started again: {failure}", self.name),
                None => tracing::warn!("the {} ended ({status}), and will be started again", self.name),
            }
        }
        if Instant::now() < self.not_before {
            return Ok(());
        }
        self.not_before = Instant::now() + ADOPTED_CHECK;
        if app.pid_of(self.role).is_none() {
            let mut command = Command::new(program);
            command.args(self.arguments).env(STATE_DIR_VARIABLE, app.home.path()).env_remove(NATS_URL_VARIABLE);
            // In a group of its own, so that Ctrl-C reaches the supervisor alone, which stops the roles in order.
            match command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).process_group(0).spawn() {
                Ok(child) => self.child = Some((child, Instant::now())),
                Err(cause) => {
                    tracing::error!("cannot start the {} as {}: {cause}", self.name, program.display());
                    self.not_before = Instant::now() + SETTLED;
                }
            }
        }
        Ok(())
    }
}
