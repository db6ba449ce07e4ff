//! Work that runs elsewhere: `drover track`, and the same over the bus.

use drover_tests::*;

#[test]
fn track_runs_the_command_here_and_records_its_end() {
    let drover = local("");
    let line = "cat; drover tasks progress half way; echo oops >&2; exit 3";
    let ran = drover.run_with_stdin(&["track", "--runtime", "cron", "--run-id", "r", "--", line], "typed");
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (3, "typed", "oops\n"));
    assert_holds(
        &drover.show("r"),
        json!({ "status": "failed", "exitCode": 3, "runtime": "cron", "progressSummary": "half way", "workerId": null }),
    );
    drover.run(&["track", "--run-id", "r", "--", line]).expect_error(3, "not run again");
    drover.run(&["track", "--", "no-such-program", "x"]).expect_error(127, "no-such-program");
    drover.run(&["track", "--retries", "2", "--", "true"]).expect_error(125, "no queue, retry or launch options");
    drover.run(&["tasks", "retry", "r"]).expect_error(1, "outside drover");
    drover.run(&["tasks", "progress", "x"]).expect_error(1, "--task");
}

#[test]
fn track_ends_the_whole_tree_on_a_cancel_or_a_timeout_and_passes_signals_on() {
    let drover = local("");
    let owner = drover.start(&["track", "--run-id", "c", "--", "setsid sleep 300 & echo $! > child; wait"]);
    let child = drover.pid_in("child");
    assert_eq!(drover.ok(&["tasks", "cancel", "c"]), "Cancelled task 1.");
    assert!(!is_alive(child));
    owner.finish().expect(130);

    drover.run(&["track", "--run-id", "t", "--timeout", "200ms", "--", "sleep 300"]).expect(124);
    assert_holds(&drover.show("t"), json!({ "status": "timed_out" }));

    let owner = drover.start(&["track", "--", &format!("trap 'exit 7' TERM; echo $$ > trapped; {}", gate("never"))]);
    drover.pid_in("trapped");
    owner.signal(Signal::TERM);
    owner.finish().expect(7);
}

#[test]
fn stopping_tracked_work_spares_the_deployment_and_the_shells_other_children() {
    let drover = local("");
    let line = "sleep 300 >/dev/null 2>&1 & echo $! > other; exec drover track -- 'echo $$ > own; sleep 300'";
    let owner = Running::start(drover.program("sh").args(["-c", line]));
    let (other, own) = (drover.pid_in("other"), drover.pid_in("own"));
    let queued = drover.submit(&[], &format!("echo $$ > queued; {}", gate("end")));
    let command = drover.pid_in("queued");
    // This orphans the keeper, which would pass to `track` if the deployment descended from it.
    let worker = drover.pid("/workers/0/pid");
    send_signal(worker, Signal::KILL);
    until("the worker to go", || !is_alive(worker));

    drover.ok(&["tasks", "cancel", "1"]);
    owner.finish().expect(130);
    assert_eq!([own, other, command].map(is_alive), [false, true, true]);
    drover.open_gate("end");
    drover.ok(&["wait", &queued]);
}

#[test]
fn a_session_is_no_proof_of_life() {
    let drover = local(SHORT_GRACE);
    let alive = drover.start(&["track", "--session", "s", "--", &format!("echo $$ > alive; {}", gate("end"))]);
    drover.pid_in("alive");
    let doomed = drover.start(&["track", "--session", "s", "--run-id", "doomed", "--", "echo $$ > doomed; sleep 300"]);
    drover.pid_in("doomed");
    doomed.signal(Signal::KILL);
    drover.await_status("doomed", "lost");
    assert_holds(&drover.show("1"), json!({ "status": "running" }));
    drover.open_gate("end");
    alive.finish().expect(0);
}

#[test]
fn a_tracked_result_waits_for_a_gateway_that_is_away() {
    let drover = local("");
    let gateway = drover.start_gateway();
    let owner = drover.start(&["track", "--", &format!("echo $$ > began; {}", gate("end"))]);
    drover.pid_in("began");
    drop(gateway);
    drover.open_gate("end");
    until("the owner to notice", || owner.stderr().contains("still waiting"));
    let _gateway = drover.start_gateway();
    owner.finish().expect(0);
    assert_holds(&drover.show("1"), json!({ "status": "succeeded" }));
}

#[test]
fn any_nats_client_can_track_work() {
    let mut cluster = Cluster::start("");
    let mut events = cluster.server.client();
    events.subscribe("drover.task.>");
    let create = json!({ "runId": "job", "runtime": "acp", "queued": true, "childSessionKey": "agent:coder:acp:1" });
    let id = cluster.track(create.clone());
    assert_eq!(cluster.track(create), id);
    assert_holds(&cluster.drover.show(&id), json!({ "waitingFor": "its owner to start it", "agentId": "coder" }));

    let lease = cluster.client.request("track.heartbeat", json!({ "lookup": "job" }));
    assert_holds(&lease, json!({ "heartbeatMs": 5000, "cancelRequested": false, "task": { "status": "running" } }));
    cluster.client.request("task.progress", json!({ "lookup": "job", "text": "two\n lines" }));
    let refused = json!({ "v": 1, "params": { "lookup": "job", "status": "lost" } }).to_string();
    assert_holds(&cluster.client.request_raw("track.finish", &refused), json!({ "error": { "code": "invalid" } }));
    assert_holds(&cluster.finish("job", "failed"), json!({ "status": "failed", "progressSummary": "two lines" }));
    let late = cluster.finish("job", "succeeded");
    assert_holds(&late, json!({ "status": "failed", "lateResult": { "status": "succeeded" } }));
    for change in ["queued", "running", "progress", "failed"] {
        assert_eq!(events.message().0, format!("drover.task.{id}.{change}"));
    }
}

#[test]
fn a_cancel_is_told_to_the_owner_and_outranks_its_later_success() {
    let mut cluster = Cluster::start("");
    for reported in ["cancelled", "succeeded"] {
        let id = cluster.track(json!({}));
        let cancel = cluster.drover.start(&["tasks", "cancel", &id]);
        let heartbeat = json!({ "lookup": id, "holdMs": 5000 });
        until("the owner to be told", || {
            cluster.client.request("track.heartbeat", heartbeat.clone())["cancelRequested"] == true
        });
        assert_holds(
            &cluster.finish(&id, reported),
            json!({ "status": "cancelled", "error": "Cancelled by operator." }),
        );
        cancel.finish().expect(0);
    }
}
