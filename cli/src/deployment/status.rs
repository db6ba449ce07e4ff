//! `drover status`.

use super::nats_server;
use crate::app::App;
use crate::render::{self, counted};
use anyhow::Result;
use drover_bus::api::{AuditSummary, GetStatus, Overview, Summary};
use drover_bus::home::{Endpoint, Role};
use drover_bus::task::Status;
use serde::Serialize;
use std::net::SocketAddr;

#[derive(Serialize)]
struct Report {
    bus: Option<Bus>,
    supervisor: Option<Supervisor>,
    #[serde(flatten)]
    overview: Overview,
}

#[derive(Serialize)]
struct Bus {
    kind: &'static str,
    address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    /// Where other hosts join.
    #[serde(skip_serializing_if = "Option::is_none")]
    listen: Option<SocketAddr>,
}

#[derive(Serialize)]
struct Supervisor {
    pid: u32,
}

pub async fn status(app: &App) -> Result<()> {
    let overview = app.source().await?.read(GetStatus {}).await?;
    let local = |role| app.pid_of(role).filter(|_| app.nats.is_none());
    let bus = app.as_operator().endpoint().map(|endpoint| Bus {
        kind: if matches!(endpoint, Endpoint::Nats { .. }) { "nats" } else { "socket" },
        address: endpoint.address(),
        pid: local(Role::Nats),
        listen: local(Role::Nats)
            .and_then(|_| nats_server::Server::load(&app.home)?.listen)
            .map(|listen| listen.address),
    });
    app.print(&Report { bus, supervisor: local(Role::Supervisor).map(|pid| Supervisor { pid }), overview }, text)
}

pub fn pressure(tasks: &Summary) -> String {
    format!(
        "{} queued · {} running · {} issues",
        tasks.count(Status::Queued),
        tasks.count(Status::Running),
        tasks.failures
    )
}

fn findings(audit: &AuditSummary) -> String {
    let tallies = audit.tasks.by_code.iter().chain(&audit.task_flows.by_code);
    let codes = tallies.filter(|(_, count)| **count > 0).map(|(code, count)| format!("{count} {code}"));
    match audit.combined {
        totals if totals.total == 0 => "clean".into(),
        totals => {
            let (errors, warnings) = (counted(totals.errors, "error"), counted(totals.warnings, "warning"));
            format!("{errors} · {warnings} ({}); see `drover tasks audit`", codes.collect::<Vec<_>>().join(", "))
        }
    }
}

fn text(Report { bus, overview, .. }: &Report) -> String {
    let Overview { gateway, workers, silent_workers, tasks, audit, restore } = overview;
    let pid = |pid: Option<u32>| pid.map_or_default(|pid| format!(", pid {pid}"));
    let gateway_line = match gateway {
        Some(gateway) => format!("up since {}{}", render::time(gateway.started_at), pid(Some(gateway.pid))),
        None => "down; `drover up` starts it".into(),
    };
    let mut rows = vec![
        ("Gateway", Some(gateway_line)),
        ("Bus", bus.as_ref().map(|bus| format!("{} at {}{}", bus.kind, bus.address, pid(bus.pid)))),
        ("Listening", bus.as_ref().and_then(|bus| Some(format!("on {}, with TLS and tokens", bus.listen?)))),
        (
            "Workers",
            (gateway.is_some() && workers.is_empty()).then(|| "none is being heard; `drover worker` starts one".into()),
        ),
    ];
    rows.extend(workers.iter().take(10).map(|worker| {
        let draining = if worker.draining { ", draining" } else { "" };
        let slots = counted(worker.profile.slots.into(), "slot");
        (
            "Worker",
            Some(format!("{}, {slots}, {} in hand{draining}{}", worker.id, worker.load, pid(Some(worker.profile.pid)))),
        )
    }));
    rows.push((
        "Workers",
        (workers.len() > 10).then(|| format!("{} in all; see `drover workers list`", workers.len())),
    ));
    rows.extend(silent_workers.iter().take(10).map(|worker| {
        let held = counted(worker.load as u64, "task");
        ("Not heard", Some(format!("{}, with {held} that will be lost unless it comes back", worker.id)))
    }));
    rows.push(("Paused", restore.as_ref().map(|pause| crate::backup::pause_text(pause) + "; see `drover resume`")));
    let runtimes: Vec<_> = tasks.by_runtime.iter().map(|(runtime, count)| format!("{runtime} {count}")).collect();
    let totals = format!(
        "{} active · {} · {} in all ({})",
        tasks.active,
        counted(tasks.failures, "failure"),
        tasks.total,
        runtimes.join(", ")
    );
    format!("{}\n\nTasks: {}\nLedger: {totals}\nAudit: {}", render::fields(rows), pressure(tasks), findings(audit))
}
