//! Starting and stopping the parts, in any order.

use drover_tests::*;

on_both_buses!(
    twenty_first_commands_start_one_deployment,
    restart_leaves_running_commands_alone,
    a_new_namespace_waits_for_a_restart
);

fn roles(drover: &Drover, role: &str) -> usize {
    drover.processes().into_iter().filter(|pid| has_role(*pid, role)).count()
}

fn twenty_first_commands_start_one_deployment(bus: Bus) {
    let drover = Drover::new(bus, "");
    let commands: Vec<_> = (0..20).map(|n| drover.start(&["run", "--", "echo", &n.to_string()])).collect();
    for (n, command) in commands.into_iter().enumerate() {
        assert_eq!(command.finish().expect(0), n.to_string());
    }
    assert_eq!(["up", "gateway", "worker"].map(|role| roles(&drover, role)), [1, 1, 1]);
    drover.ok(&["down"]);
    assert_eq!(drover.processes(), [0; 0]);
}

fn restart_leaves_running_commands_alone(bus: Bus) {
    let drover = Drover::new(bus, "");
    let run = drover.start(&["run", "--", &format!("echo before; {}; echo after", gate("go"))]);
    until("the first line", || run.stdout() == "before\n");
    let before = drover.json(&["status"]);
    drover.configure("[worker]\nslots = 7\n");
    let after = drover.json(&["restart"]);
    assert_ne!(before["gateway"]["pid"], after["gateway"]["pid"]);
    assert_eq!((&before["workers"][0]["id"], &json!(7)), (&after["workers"][0]["id"], &after["workers"][0]["slots"]));
    drover.open_gate("go");
    assert_eq!(run.finish().expect(0), "before\nafter");
}

#[test]
fn an_automatic_start_keeps_nothing_of_its_starter_and_survives_its_supervisor() {
    let drover = Drover::on_nats("");
    // This returns only if the deployment holds neither the substitution's pipe nor the shell's descriptor 7.
    let first = drover.shell("exec 7>&1; id=$(FIRST=secret drover submit -- sleep 300); echo $id").expect(0);
    assert_eq!(drover.ok(&["run", "--", "echo \"[$FIRST]\""]), "[]");
    let (supervisor, gateway) = (drover.pid("/supervisor/pid"), drover.pid("/gateway/pid"));
    assert!(!std::fs::read_to_string(format!("/proc/{gateway}/environ")).unwrap().contains("secret"));

    send_signal(supervisor, Signal::KILL);
    until("the supervisor to die", || !is_alive(supervisor));
    drover.ok(&["run", "--", "true"]);
    assert_eq!(
        (drover.pid("/gateway/pid"), ["up", "gateway", "worker"].map(|role| roles(&drover, role))),
        (gateway, [1, 1, 1])
    );
    send_signal(gateway, Signal::KILL);
    until("the adopted gateway to be replaced", || drover.pid("/gateway/pid") != gateway);
    assert_eq!(drover.show(&first)["status"], "running");
}

#[test]
fn down_refuses_while_work_runs_unless_told_what_to_do_with_it() {
    let drover = Drover::on_nats("");
    let id = drover.submit(&["--label", "the build"], &gate("go"));
    drover.run(&["down"]).expect_error(1, "the build");
    let draining = drover.start(&["down", "--drain"]);
    until("down to wait", || draining.stderr().contains("waiting for 1 task"));
    drover.open_gate("go");
    draining.finish().expect(0);
    assert_eq!((drover.show(&id)["status"].as_str(), drover.processes().len()), (Some("succeeded"), 0));

    let id = drover.submit(&[], "sleep 300");
    send_signal(drover.pid("/supervisor/pid"), Signal::KILL);
    drover.ok(&["down", "--cancel"]);
    assert_eq!((drover.show(&id)["status"].as_str(), drover.processes().len()), (Some("cancelled"), 0));
    assert_eq!(std::fs::metadata(drover.ledger().with_extension("sqlite-wal")).map_or(0, |wal| wal.len()), 0);
}

#[test]
fn sigterm_stops_up_cleanly_and_leaves_commands_running() {
    let drover = Drover::on_nats("");
    let up = drover.start(&["up"]);
    drover.pid("/workers/0/pid");
    let id = drover.submit(&[], &format!("echo $$ > pid; {}; exit 4", gate("go")));
    let pid = drover.pid_in("pid");
    drover.run(&["up"]).expect_error(1, "already up");
    up.signal(Signal::TERM);
    up.finish().expect(0);
    assert!(is_alive(pid) && drover.json(&["status"])["gateway"].is_null());
    drover.open_gate("go");
    until("the command to end", || !is_alive(pid));
    drover.ok(&["up", "--detach"]);
    drover.run(&["wait", &id]).expect(4);
}

#[test]
fn the_parts_start_in_any_order() {
    for order in ["ngw", "nwg", "gnw", "gwn", "wng", "wgn"] {
        let mut nats = NatsServer::stopped("");
        let (drover, mut parts) = (Drover::using(&nats.url(), ""), Vec::new());
        for part in order.chars() {
            match part {
                'n' => nats.restart(),
                'g' => parts.push(drover.start(&["gateway"])),
                _ => parts.push(drover.start(&["worker"])),
            }
            until("the part to say how it stands", || parts.iter().all(|part| !part.stderr().is_empty()));
        }
        assert_eq!(drover.ok(&["run", "--", "echo", order]), order);
    }
}

#[test]
fn a_missing_part_is_named() {
    let mut nats = NatsServer::stopped("");
    let drover = Drover::using(&nats.url(), "");
    let submit = || drover.run(&["submit", "--run-id", "once", "--", "true"]);
    submit().expect_error(1, &format!("cannot reach NATS at {}", nats.url()));
    nats.restart();
    submit().expect_error(1, "the gateway does not answer");

    // With a wildcard subscriber NATS cannot tell that nobody serves. No gateway has answered, so nothing was sent.
    let mut bystander = nats.client();
    bystander.subscribe(">");
    assert_eq!(drover.refusal(&["submit", "--run-id", "once", "--", "true"])["code"], "unavailable");

    let _gateway = drover.start_gateway();
    submit().expect_error(0, "waiting for a worker");
    let _worker = drover.start_worker(&[]);
    drover.ok(&["wait", &submit().expect(0)]);
    assert_eq!((drover.tasks().len(), roles(&drover, "up")), (1, 0));
}

#[test]
fn a_second_gateway_is_refused_in_one_directory_and_in_one_namespace() {
    let nats = NatsServer::start("");
    let (first, second) = (Drover::using(&nats.url(), ""), Drover::using(&nats.url(), ""));
    let gateway = first.start_gateway();
    first.run(&["gateway"]).expect_error(1, &format!("a gateway (pid {}) already serves", gateway.pid()));
    second.run(&["gateway"]).expect_error(1, "set another `namespace`");
    second.configure("namespace = 'other'\n");
    let _other = second.start_gateway();
    second.submit(&[], "true");
    assert_eq!((first.tasks().len(), second.tasks().len()), (0, 1));
}

#[test]
fn up_uses_a_named_server_and_later_commands_find_it() {
    let nats = NatsServer::start("");
    let drover = Drover::on_nats("");
    let status = drover.json(&["up", "--detach", "--nats", &nats.url()]);
    assert_eq!((&status["bus"]["address"], &status["bus"]["pid"]), (&json!(nats.url()), &Value::Null));
    drover.ok(&["run", "--", "true"]);
    assert_eq!(nats.client().request("task.show", json!({ "lookup": "1" }))["status"], "succeeded");
}

#[test]
fn the_local_server_wants_its_password_and_without_a_server_the_socket_is_used() {
    let drover = Drover::on_nats("");
    let address = drover.json(&["up", "--detach"])["bus"]["address"].as_str().unwrap().to_owned();
    assert!(address.starts_with("nats://127.0.0.1:"));
    drover.run(&["status", "--nats", &address]).expect_error(1, "refused the credentials");

    let bare = Drover::on_nats("").with_variable("DROVER_NATS_SERVER", "/nonexistent/nats-server");
    bare.run(&["run", "--", "true"]).expect_error(125, "nats-server is not installed");
    std::fs::remove_file(bare.state().join("config.toml")).unwrap();
    bare.ok(&["run", "--", "true"]);
    assert_eq!(bare.json(&["status"])["bus"]["kind"], "socket");
}

#[test]
fn a_state_directory_may_be_deeper_than_a_socket_address_is_long() {
    let drover = Drover::new(Bus::Socket, "");
    let deep = drover.work().join("d".repeat(120));
    let line = format!(
        "export DROVER_STATE_DIR={} DROVER_NATS_SERVER=/nonexistent; drover run -- drover run -- echo deep; drover down --cancel; stat -c %a $DROVER_STATE_DIR",
        deep.display()
    );
    assert_eq!(drover.shell(&line).expect(0), "deep\ndrover is down.\n700");
}

#[test]
fn a_misspelt_key_is_named_and_does_not_keep_drover_from_stopping() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    drover.configure("[worker]\nslot = 2\n");
    drover.run(&["restart"]).expect_error(1, "line 3: unknown key `slot`; the nearest known key is `slots`");
    drover.run(&["tasks", "list"]).expect_error(0, "unknown key `slot`");
    drover.ok(&["down"]);
    assert_eq!(drover.processes(), [0; 0]);
}

#[test]
fn restart_brings_a_new_policy_to_every_worker_of_the_directory() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    let second = drover.start_worker(&["--queue", "own"]);
    let running = drover.submit(&["--queue", "own"], &gate("go"));
    drover.await_status(&running, "running");
    drover.configure("[worker]\nqueues = ['default']\n[exec]\nsecurity = 'deny'\n");
    drover.ok(&["restart"]);
    until("the second worker to be back", || second.stderr().matches("is working").count() == 2);
    drover.run(&["run", "--queue", "own", "--", "true"]).expect_error(126, "runs no commands");
    drover.open_gate("go");
    drover.ok(&["wait", &running]);

    drover.configure("[exec]\nallowlist = ['true']\n");
    drover.run(&["restart"]).expect_error(1, "does nothing without security");
}

#[test]
fn a_deployment_stops_when_its_state_directory_is_taken_away() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    std::fs::rename(drover.state(), drover.work().join("moved")).unwrap();
    until("its processes to end", || drover.processes().is_empty());
}

#[test]
fn the_sample_server_configuration_serves_a_deployment() {
    let sample = include_str!("../../../deploy/nats-server.conf").replace("listen:", "# listen:");
    let nats = NatsServer::start(&format!("NATS_PASSWORD: word\n{sample}"));
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach", "--nats", &nats.url().replace("//127.0.0.1", "//drover:word@localhost")]);
    assert_eq!(drover.ok(&["run", "--", "echo hi"]), "hi");
    drover.run(&["status", "--nats", &nats.url()]).expect_error(1, "refused the credentials");
}

fn a_new_namespace_waits_for_a_restart(bus: Bus) {
    let drover = Drover::new(bus, "namespace = 'one'\n");
    let id = drover.submit(&[], &gate("never"));
    drover.await_status(&id, "running");
    drover.configure("namespace = 'two'\n");
    assert_eq!(drover.ok(&["run", "--", "echo before"]), "before");
    drover.ok(&["restart"]);
    assert_eq!(drover.ok(&["run", "--", "echo after"]), "after");
    drover.configure("namespace = 'two'\ntypo = 1\n");
    drover.ok(&["tasks", "cancel", &id]);
    drover.await_status(&id, "cancelled");
}

#[test]
fn a_task_that_is_handed_back_leaves_no_scratch_directory() {
    let drover = Drover::new(Bus::Socket, "[worker]\nslots = 1\n");
    drover.write("batch", format!("{}sleep 600\n{}", "true\n".repeat(100), "true\n".repeat(50)));
    drover.ok(&["submit", "--scratch", "--batch", "batch"]);
    drover.await_status("101", "running");
    let epoch = std::fs::read_dir(drover.state().join("workers/0/scratch")).unwrap().next().unwrap().unwrap().path();
    until("only the tasks that ran to have directories", || std::fs::read_dir(&epoch).unwrap().count() == 101);
}

#[test]
fn status_names_a_silent_worker_that_holds_a_task() {
    let drover = Drover::new(Bus::Socket, "[tasks]\nheartbeat_interval = '100ms'\n");
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let task = drover.await_status(&drover.submit(&[], &gate("never")), "running");
    worker.signal(Signal::KILL);
    until("the silence to show", || drover.json(&["status"])["silentWorkers"][0]["id"] == task["workerId"]);
    assert!(drover.ok(&["status"]).contains("with 1 task that will be lost"));
}

#[test]
fn a_gateway_that_is_killed_while_the_configuration_is_broken_returns_once_that_is_mended() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["up", "--detach"]);
    let gateway = drover.pid("/gateway/pid");
    drover.configure("[worker]\nslot = 2\n");
    send_signal(gateway, Signal::KILL);
    let log = || std::fs::read_to_string(drover.state().join("logs/drover.log")).unwrap();
    until("the cause to be logged", || log().contains("unknown key `slot`"));
    drover.configure("");
    assert_ne!(drover.pid("/gateway/pid"), gateway);
}
