//! A gateway acts only while it has its ledger's file, and its namespace to itself.

use drover_tests::*;

#[test]
fn deleted_ledger_acknowledges_nothing_and_is_saved() {
    for pattern in ["runs.sqlite*", "runs.sqlite-wal"] {
        let drover = local("");
        drover.submit(&["--delay", "1h", "--run-id", "earlier"], "true");
        drover.shell(&format!("rm \"$DROVER_STATE_DIR\"/tasks/{pattern}")).expect(0);
        drover.run(&["submit", "--", "true"]).expect_error(1, "was deleted, moved or replaced");
        assert_eq!(drover.json(&["doctor"])["ok"], false);
        drover.shell("drover down && drover restore \"$DROVER_STATE_DIR\"/tasks/recovered-*").expect(0);
        assert_eq!(each(&drover.tasks().into(), "runId"), ["earlier"]);
    }
}

#[test]
fn deployment_stops_when_its_state_directory_is_replaced() {
    let drover = Drover::on_nats("");
    drover.ok(&["queue", "pause", "held"]);
    let id = drover.submit(&["--queue", "held"], "echo ran >> log");
    let old_pids = ["/gateway/pid", "/workers/0/pid", "/bus/pid"].map(|pointer| drover.pid(pointer));
    drover.shell("mv \"$DROVER_STATE_DIR\" old && cp -a old \"$DROVER_STATE_DIR\"").expect(0);
    until("the old roles to stop", || !old_pids.into_iter().any(is_alive));
    drover.ok(&["queue", "resume", "held"]);
    drover.ok(&["wait", &id]);
    assert_eq!(drover.read("log"), "ran\n");
}

#[test]
fn second_gateway_yields_when_the_first_wakes() {
    let nats = NatsServer::start("");
    let (first, second) = (Drover::using(&nats.url(), SHORT_GRACE), Drover::using(&nats.url(), SHORT_GRACE));
    let (first_gateway, _worker) = (first.start_gateway(), first.start_worker(&[]));
    let running = first.submit(&[], &format!("echo before >> log; {}", gate("end")));
    first.await_status(&running, "running");

    first_gateway.signal(Signal::STOP);
    let second_gateway = second.start_gateway();
    first.ok(&["run", "--", "echo during >> log"]);
    first.open_gate("end");
    first_gateway.signal(Signal::CONT);
    second_gateway.finish().expect_error(1, "another gateway");

    first.ok(&["run", "--", "echo after >> log"]);
    first.await_status(&running, "succeeded");
    assert_eq!((first.read("log").as_str(), first.tasks().len()), ("before\nduring\nafter\n", 2));
}

#[test]
fn gateway_yields_to_a_copy_of_its_ledger_that_has_served() {
    let nats = NatsServer::start("");
    let (original, copy) = (Drover::using(&nats.url(), SHORT_GRACE), Drover::using(&nats.url(), SHORT_GRACE));
    let (gateway, _worker) = (original.start_gateway(), original.start_worker(&[]));
    original.ok(&["queue", "pause", "held"]);
    let id = original.submit(&["--queue", "held"], "echo ran >> log");

    gateway.signal(Signal::STOP);
    copy.shell(&format!("cp -a '{}' \"$DROVER_STATE_DIR\"", original.state().join("tasks").display())).expect(0);
    let _copy_gateway = copy.start_gateway();
    copy.ok(&["queue", "resume", "held"]);
    copy.ok(&["wait", &id]);
    gateway.signal(Signal::CONT);
    gateway.finish().expect_error(1, "another gateway");

    original.run(&["gateway"]).expect_error(1, "would repeat work");
    copy.ok(&["run", "--", "true"]);
    assert_eq!(original.read("log"), "ran\n");
}

#[test]
fn changed_retention_applies_to_tasks_and_flows_alike() {
    let drover = local(RARE_SWEEP);
    drover.write("flow.yaml", "steps: [{id: only, run: 'true'}]");
    drover.ok(&["flow", "run", "flow.yaml", "--wait"]);
    drover.configure("[tasks]\nretention = '30d'\n");
    drover.ok(&["restart"]);
    let task = drover.show("1");
    assert_eq!(number(&task["cleanupAfter"]) - number(&task["endedAt"]), 30 * 86_400_000);

    drover.configure("[tasks]\nretention = '1ms'\n");
    drover.ok(&["restart"]);
    drover.ok(&["tasks", "maintenance", "--apply"]);
    assert_eq!((drover.tasks().len(), &drover.json(&["flow", "list"])["count"]), (0, &json!(0)));
}

#[test]
fn deleted_ledger_ends_waits_and_lets_down_stop_with_a_running_task() {
    let drover = local("");
    let id = drover.submit(&[], &gate("end"));
    drover.await_status(&id, "running");
    drover.shell("rm \"$DROVER_STATE_DIR\"/tasks/runs.sqlite*").expect(0);
    drover.run(&["status"]).expect_error(1, "was deleted, moved or replaced");
    drover.run(&["wait", &id]).expect_error(125, "was deleted, moved or replaced");
    drover.shell("drover down && drover restore \"$DROVER_STATE_DIR\"/tasks/recovered-*").expect(0);
    drover.open_gate("end");
    assert_eq!(drover.tasks().len(), 1);
}

#[test]
fn detached_start_of_a_second_gateway_fails() {
    let nats = NatsServer::start("");
    let (first, second) = (Drover::using(&nats.url(), ""), Drover::using(&nats.url(), ""));
    first.ok(&["up", "--detach"]);
    second.run(&["up", "--detach"]).expect_error(1, "another gateway");
}
