//! The checks of what is running: the bus, the gateway, the workers and their clocks, and work that is held up.

use super::{Check, Verdict, agents, host};
use crate::app::{App, Source};
use crate::render::counted;
use crate::{backup, deployment, service};
use drover_bus::api::{
    Examine, GatewayInfo, GetCronStatus, GetStatus, ListQueues, ListWorkers, Ping, Worker, WorkerExamination,
};
use drover_bus::config::BusChoice;
use drover_bus::home::{Endpoint, Role};
use drover_bus::{Client, Error, Span, Timestamp};
use std::time::Instant;

/// Clocks that a time service keeps differ by far less.
const MOST_SKEW: Span = Span::seconds(2);
const RECENTLY: Span = Span::minutes(24 * 60);
const SEE_THE_LOG: &str = "see logs/drover.log in its state directory, and run `drover restart` there";

pub async fn examine(app: &App) -> Vec<Check> {
    let mut checks = Vec::new();
    let source = if app.is_local() && !app.is_up() {
        checks.push(bus_to_be(app));
        checks.push(match app.pid_of(Role::Worker(0)) {
            Some(_) => {
                Check::warn("gateway", "a worker runs here, and no gateway", "run this with the worker's --nats")
            }
            None => Check::warn("gateway", "it is down, so nothing runs, not even cron", "run `drover up --detach`"),
        });
        app.source().await.ok()
    } else {
        running(app, &mut checks).await.map(Source::Gateway)
    };
    if let Some(source) = source {
        // A ledger that cannot be read has been named already.
        checks.extend(held_up(app, &source).await.unwrap_or_default());
    }
    checks
}

fn bus_to_be(app: &App) -> Check {
    let choice = app.config().map_or(BusChoice::Auto, |config| config.bus);
    match (choice, deployment::find_nats_server()) {
        (BusChoice::Nats, None) => Check::error(
            "bus",
            "config.toml asks for NATS, and nats-server is not installed",
            "install nats-server, or set bus = \"auto\"",
        ),
        (BusChoice::Socket, _) | (BusChoice::Auto, None) => {
            Check::ok("bus", "a Unix socket will be used, for one host")
        }
        (_, Some(server)) => Check::ok("bus", format!("NATS will be started from {}", server.display())),
    }
}

/// Returns the way to the gateway, if it answers.
async fn running(app: &App, checks: &mut Vec<Check>) -> Option<Client> {
    let (client, endpoint) = match (app.connect().await, app.endpoint()) {
        (Ok(client), Some(endpoint)) => (client, endpoint),
        (failure, endpoint) => {
            let remedy = match endpoint {
                Some(Endpoint::Nats { supervised: false, .. }) => "check the URL, its credentials and the server",
                _ => SEE_THE_LOG,
            };
            checks.push(Check::error("bus", failure.err().unwrap_or_else(|| app.not_up()).message, remedy));
            return None;
        }
    };
    checks.push(Check::ok("bus", format!("connected to {endpoint}")));
    match ask_gateway(app, &client, checks).await {
        Ok(()) => Some(client),
        Err(failure) => {
            checks.push(Check::error("gateway", failure.message, SEE_THE_LOG));
            None
        }
    }
}

async fn ask_gateway(app: &App, client: &Client, checks: &mut Vec<Check>) -> Result<(), Error> {
    let began = Instant::now();
    let gateway = client.call(&Ping {}).await?;
    let own = env!("CARGO_PKG_VERSION");
    checks.push(if gateway.version == own {
        Check::ok("gateway", format!("pid {} answered in {:.1?}", gateway.pid, began.elapsed()))
    } else {
        let detail = format!("it runs drover {}, and this is {own}", gateway.version);
        Check::warn("gateway", detail, "install one release everywhere, and run `drover restart`")
    });
    let (known, examination) = (client.call(&ListWorkers {}).await?.workers, client.call(&Examine {}).await?);
    if !app.is_local() {
        checks.extend(examination.disk.map(|free| host::disk("the gateway's ledger", free)));
    }
    checks.extend(workers(&gateway, &known, &examination.workers));
    let disk =
        |asked: &WorkerExamination| Some(host::disk(&format!("worker {}", asked.worker), asked.host.as_ref()?.disk?));
    checks.extend(examination.workers.iter().filter_map(disk).filter(|check| check.status != Verdict::Ok));
    checks.extend(agents::on_workers(app.config()?, &known, &examination.workers));
    checks.extend(clocks(&examination.workers));
    Ok(())
}

fn workers(gateway: &GatewayInfo, known: &[Worker], asked: &[WorkerExamination]) -> Vec<Check> {
    let answered = |worker: &&Worker| asked.iter().any(|asked| asked.worker == worker.id && asked.host.is_some());
    let taking: Vec<_> = known.iter().filter(answered).filter(|worker| !worker.draining).collect();
    let slots = taking.iter().map(|worker| u64::from(worker.profile.slots)).sum();
    let summary = match taking.len() as u64 {
        0 => Check::error("workers", "none is taking work", "run `drover up --detach`, or `drover worker`"),
        count => {
            Check::ok("workers", format!("{} taking work, with {}", counted(count, "worker"), counted(slots, "slot")))
        }
    };
    let trouble = |worker: &Worker| {
        let (id, profile) = (&worker.id, &worker.profile);
        let (detail, remedy) = if !answered(&worker) {
            // One that has long been gone, with nothing in hand, was retired.
            let is_recent = worker.last_heartbeat_at.is_some_and(|heard| Timestamp::now().since(heard) < RECENTLY);
            if !worker.online && worker.load == 0 && (worker.draining || !is_recent) {
                return None;
            }
            let detail = format!("{id} does not answer, and holds {}", counted(worker.load as u64, "task"));
            (
                detail,
                format!(
                    "start it again on {}, where it had pid {}, or retire it with `drover workers drain {id}`",
                    profile.host, profile.pid
                ),
            )
        } else if profile.version != gateway.version {
            let detail = format!("{id} runs drover {}, and the gateway {}", profile.version, gateway.version);
            (detail, format!("install the gateway's release on {}, and restart the worker", profile.host))
        } else if worker.draining {
            (format!("{id} is draining"), format!("run `drover workers resume {id}`"))
        } else {
            return None;
        };
        Some(Check::warn("workers", detail, remedy))
    };
    [summary].into_iter().chain(known.iter().filter_map(trouble)).collect()
}

fn clocks(asked: &[WorkerExamination]) -> Vec<Check> {
    let skews: Vec<_> = asked.iter().filter_map(|asked| Some((&asked.worker, asked.skew()?))).collect();
    let off = skews.iter().filter(|(_, skew)| skew.unsigned_abs() > MOST_SKEW.0).map(|(worker, skew)| {
        let (by, way) = (Span(skew.unsigned_abs()).rounded(), if *skew > 0 { "ahead of" } else { "behind" });
        let remedy = "turn on time synchronisation on both hosts, as with `timedatectl set-ntp true`";
        Check::warn("clocks", format!("worker {worker} is {by} {way} the gateway"), remedy)
    });
    match off.collect::<Vec<_>>() {
        none if none.is_empty() && !skews.is_empty() => {
            vec![Check::ok("clocks", format!("every worker is within {MOST_SKEW} of the gateway"))]
        }
        off => off,
    }
}

async fn held_up(app: &App, source: &Source) -> Result<Vec<Check>, Error> {
    let (overview, mut checks) = (source.read(GetStatus {}).await?, Vec::new());
    if let Some(pause) = &overview.restore {
        let remedy = "cancel the queued tasks that have been done since the backup, and run `drover resume`";
        checks.push(Check::warn("restore", backup::pause_text(pause), remedy));
    } else if let Source::Gateway(client) = source {
        let queues = client.call(&ListQueues {}).await?.queues;
        checks.extend(queues.iter().filter(|queue| queue.paused && queue.queued > 0).map(|queue| {
            let detail = format!("{} is paused, with {} waiting", queue.name, counted(queue.queued, "task"));
            Check::warn("queues", detail, format!("run `drover queue resume {}`", queue.name))
        }));
        checks.extend(queues.iter().filter_map(|queue| {
            let (name, configured, limit) = (&queue.name, queue.overridden_limit?, queue.limit.unwrap_or(0));
            let detail = format!("`queue limit {name} {limit}` overrides the limit of {configured} in config.toml");
            Some(Check::warn(
                "queues",
                detail,
                format!("run `drover queue limit {name} {configured}`, or change the file"),
            ))
        }));
    }
    checks.push(match overview.audit.combined.total {
        0 => Check::ok("audit", "clean"),
        findings => Check::warn("audit", counted(findings, "finding"), "see `drover tasks audit`"),
    });
    let jobs = source.read(GetCronStatus {}).await?.enabled_jobs;
    if jobs > 0 && app.is_local() && !service::starts_at_boot(app.home.path()) {
        let detail = format!("nothing starts drover at boot, so a reboot stops {}", counted(jobs, "cron job"));
        checks.push(Check::warn("boot", detail, "run `drover service install`"));
    }
    Ok(checks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use drover_bus::api::HostState;

    #[test]
    fn only_a_clock_that_is_off_is_named() {
        let asked = [("east", 190_000), ("west", 95_000), ("near", 101_000)].map(|(worker, now)| WorkerExamination {
            worker: worker.parse().unwrap(),
            host: Some(HostState { now: Timestamp(now), disk: None, missing_agents: Vec::new() }),
            asked_at: Timestamp(100_000),
            round_trip_ms: Span::ZERO,
        });
        let details: Vec<_> = clocks(&asked).into_iter().map(|check| check.detail).collect();
        assert_eq!(details, ["worker east is 1m30s ahead of the gateway", "worker west is 5s behind the gateway"]);
    }
}
