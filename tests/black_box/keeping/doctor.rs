//! The doctor names each fault with its remedy, and starts nothing.

use super::damage;
use drover_tests::*;

on_both_buses!(a_healthy_deployment_passes_and_a_stopped_worker_does_not);

/// The first check of this name and status.
#[track_caller]
fn finding(drover: &Drover, name: &str, status: &str) -> String {
    let ran = drover.run(&["doctor", "--json"]);
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    assert_eq!(ran.code, i32::from(checks.iter().any(|check| check["status"] == "error")));
    let found = checks.iter().find(|check| check["check"] == name && check["status"] == status);
    found.unwrap_or_else(|| panic!("no {name} is {status} in {}", ran.stdout)).to_string()
}

fn a_healthy_deployment_passes_and_a_stopped_worker_does_not(bus: Bus) {
    let drover = Drover::new(bus, "");
    assert!(finding(&drover, "gateway", "warn").contains("drover up"));
    assert!(drover.processes().is_empty() && !drover.ledger().exists());

    drover.ok(&["run", "--", "true"]);
    for name in ["config", "ledger", "bus", "gateway", "workers", "clocks", "audit"] {
        finding(&drover, name, "ok");
    }
    drover.ok(&["queue", "pause", "held"]);
    drover.submit(&["--queue", "held"], "true");
    assert!(finding(&drover, "queues", "warn").contains("drover queue resume held"));

    let worker = drover.pid("/workers/0/pid");
    send_signal(worker, Signal::STOP);
    assert!(finding(&drover, "workers", "warn").contains(&format!("pid {worker}")));
}

#[test]
fn damage_that_no_start_would_notice_is_found() {
    let drover = Drover::new(Bus::Socket, "");
    drover.shell("drover run -- true && drover down").expect(0);
    rusqlite::Connection::open(drover.ledger()).unwrap().execute("DELETE FROM tasks", []).unwrap();
    assert!(finding(&drover, "ledger", "error").contains("counts of succeeded tasks"));
    damage(&drover.ledger(), "tails");
    let found = finding(&drover, "ledger", "error");
    assert!(found.contains("is damaged") && found.contains("drover restore") && !found.contains("counts"), "{found}");
}

#[test]
fn a_bad_setting_an_open_directory_and_a_missing_bus_are_named() {
    let drover = Drover::on_nats("").with_variable("DROVER_NATS_SERVER", "not-installed");
    assert!(finding(&drover, "bus", "error").contains("install nats-server"));
    drover.shell("mkdir -m 755 ../state/tasks && chmod 755 ../state").expect(0);
    assert!(finding(&drover, "privacy", "error").contains("chmod 700"));
    drover.configure("[tasks]\nretension = '1d'\n");
    assert!(finding(&drover, "config", "error").contains("`retention`"));
}

#[test]
fn a_full_disk_is_named() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::new(Bus::Socket, "");
    let small = "bwrap --dev-bind / / --size 1000000 --tmpfs \"$DROVER_STATE_DIR\" drover doctor";
    assert!(drover.shell(small).expect(1).lines().any(|line| line.starts_with("error  disk")));
}

#[test]
fn a_bus_without_a_gateway_is_told_from_no_bus() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), "");
    finding(&drover, "gateway", "error");
    drop(server);
    assert!(finding(&drover, "bus", "error").contains("check the URL"));
}

#[test]
fn an_agent_that_cannot_be_started_is_named() {
    let drover = Drover::new(Bus::Socket, "[agents.gone]\ncommand = ['no-such-agent']\n");
    assert!(finding(&drover, "agents", "error").contains("gone runs no-such-agent"));
    drover.ok(&["up", "--detach"]);
    assert!(finding(&drover, "agents", "warn").contains("does not find no-such-agent"));
    drover.configure("[agents.echo]\ncommand = ['cat']\n");
    assert!(drover.ok(&["doctor"]).contains("no worker has echo"));
    drover.ok(&["restart"]);
    assert!(finding(&drover, "agents", "ok").contains("installed: echo"));
    assert!(!drover.ok(&["doctor"]).contains("warn   agents"));
}
