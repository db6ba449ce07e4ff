//! One role in the foreground.

use super::started::{Started, WORKER_NUMBER_VARIABLE, replace_self};
use crate::app::App;
use crate::signals::StopSignals;
use anyhow::Result;
use clap::Args;
use drover_bus::Error;
use drover_bus::config::BusChoice;
use drover_bus::home::{Endpoint, Role, write_private};
use drover_bus::session::{check_queue, ensure_trimmed};
use std::num::NonZeroU32;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Args)]
pub struct Gateway {
    #[command(flatten)]
    started: Started,
}

#[derive(Args)]
pub struct Worker {
    /// How many queued commands run at once [default: the number of CPUs, at least 4]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU32>,
    /// Serve only this queue, and reserve it; repeat it for several [default: every queue that is not reserved]
    #[arg(long = "queue", value_name = "Q")]
    queues: Vec<String>,
    #[command(flatten)]
    started: Started,
}

impl Gateway {
    pub async fn run(self, app: &App) -> Result<u8> {
        self.started.serve(app, serve_gateway(app)).await
    }
}

async fn serve_gateway(app: &App) -> Result<()> {
    let (config, mut signals) = (app.config()?.clone(), StopSignals::listen()?);
    let is_supervised = || app.pid_of(Role::Supervisor).or_else(|| app.pid_of(Role::Nats)).is_some();
    let in_use = app
        .as_operator()
        .endpoint()
        .filter(|known| !matches!(known, Endpoint::Nats { supervised: true, .. }) || is_supervised());
    let endpoint = match in_use {
        Some(endpoint) => endpoint,
        None if config.bus != BusChoice::Nats => app.home.socket(),
        None => {
            return Err(
                Error::invalid("the bus is set to \"nats\"; give --nats URL, or let `drover up` start one").into()
            );
        }
    };
    if app.pid_of(Role::Gateway).is_none() {
        app.home.create()?;
        write_private(&app.home.namespace_in_use(), config.namespace.as_bytes())?;
    }
    drover_worker::raise_file_limit();
    drover_gateway::run(&app.home, config, &endpoint, asked_to_stop(&mut signals)).await?;
    if !is_supervised() {
        app.home.withdraw_endpoint();
    }
    Ok(())
}

async fn asked_to_stop(signals: &mut StopSignals) {
    let signal = signals.next().await;
    tracing::info!("stopping on signal {}; running commands go on", signal.as_raw());
}

impl Worker {
    pub async fn run(self, app: &App) -> Result<u8> {
        let work = async {
            let (mut config, mut signals) = (app.config()?.clone(), StopSignals::listen()?);
            config.worker.slots = self.slots.or(config.worker.slots);
            if let Some(list) = self.queues.iter().find(|queue| queue.contains(',')) {
                return Err(
                    Error::invalid(format!("--queue {list:?} holds a comma; repeat --queue for each queue")).into()
                );
            }
            if !self.queues.is_empty() {
                config.worker.queues = self.queues;
            }
            config.worker.queues.iter().try_for_each(|queue| check_queue(queue).and(ensure_trimmed("queue", queue)))?;
            let settings = drover_worker::Settings {
                home: app.home.clone(),
                config,
                endpoint: app.nats.as_deref().map(|url| app.external(url)),
                number: self
                    .started
                    .by_drover
                    .then_some(0)
                    .or_else(|| std::env::var(WORKER_NUMBER_VARIABLE).ok()?.parse().ok()),
            };
            let (mut restart, mut restarts) = (signal(SignalKind::user_defined1())?, false);
            let stop = async {
                tokio::select! {
                    () = asked_to_stop(&mut signals) => {}
                    _ = restart.recv() => restarts = true,
                }
            };
            let number = drover_worker::run(settings, stop).await?;
            if restarts { Err(replace_self(&app.home, Some(number))) } else { Ok(()) }
        };
        self.started.serve(app, work).await
    }
}
