//! Flows that a controller drives, over the bus and from the command line.

use super::*;

#[test]
fn a_controller_moves_its_flow_by_revision() {
    let Cluster { client, drover, .. } = &mut Cluster::start("");
    let create = json!({ "controllerId": "c", "goal": "g", "runId": "once", "stateJson": { "n": 1 }, "options": { "session": "agent:a:main" } });
    for _ in 0..2 {
        let made = json!({ "flowId": "f1", "syncMode": "managed", "status": "queued", "revision": 0, "notifyPolicy": "done_only" });
        assert_holds(&client.request("flow.create", create.clone()), made);
    }
    let mut change = |action: &str, revision: i64, mut more: Value| {
        (more["lookup"], more["action"], more["expectedRevision"]) =
            (json!("agent:a:main"), json!(action), json!(revision));
        client.request("flow.change", more)
    };
    let waiting = json!({ "applied": true, "flow": { "status": "waiting", "revision": 1, "waitJson": "mail", "stateJson": { "n": 1 } } });
    for _ in 0..2 {
        assert_holds(
            &change("wait", 0, json!({ "waitJson": "mail", "currentStep": "s", "requestId": "r" })),
            waiting.clone(),
        );
    }
    assert_holds(
        &change("finish", 0, json!({})),
        json!({ "applied": false, "code": "revision_conflict", "current": { "revision": 1 } }),
    );
    assert_holds(
        &change("wait", 1, json!({ "blockedSummary": "no data" }))["flow"],
        json!({ "status": "blocked", "endedAt": null }),
    );
    let resumed =
        json!({ "status": "running", "stateJson": null, "waitJson": null, "blockedSummary": null, "currentStep": "s" });
    assert_holds(&change("resume", 2, json!({ "status": "running", "stateJson": null }))["flow"], resumed);
    assert!(change("fail", 3, json!({ "blockedSummary": "gave up" }))["flow"]["endedAt"].is_i64());
    assert_holds(&change("resume", 4, json!({})), json!({ "code": "terminal", "current": { "status": "failed" } }));
    assert_eq!(each(&drover.inbox("agent:a:main"), "text"), ["Flow failed: g (flow f1). gave up"]);
    drover.run(&["submit", "--flow", "f1", "--", "true"]).expect_error(1, "has ended");
}

#[test]
fn what_a_controller_may_not_do_changes_nothing() {
    let drover = local("");
    let id = drover.ok(&["flow", "create", "g", "--controller", "c", "--session", "one"]);
    let update = |flags: &[&str]| drover.run(&[&["flow", "update", &id], flags].concat());
    update(&["--revision", "3"]).expect_error(1, "it is at revision 0, not 3");
    update(&["--revision", "0", "--session", "other"]).expect_error(1, "no flow has");
    update(&["--revision", "0", "--state-json", &("[".repeat(110) + &"]".repeat(110))]).expect_error(1, "nested");
    drover.run(&["submit", "--flow", &id, "--session", "other", "--", "true"]).expect_error(1, "another session");
    drover.run(&["run", "--", "drover flow cancel f1"]).expect_error(1, "only on flows that it started");
    assert_holds(&drover.flow(&id), json!({ "revision": 0, "status": "queued", "tasks": [] }));

    let run = drover.start_flow("- {id: a, approval: true}", &[]);
    assert_eq!(drover.json(&["flow", "finish", &run, "--revision", "1"])["code"], "not_managed");
    drover.run(&["submit", "--flow", &run, "--", "true"]).expect_error(1, "takes no tasks");
}

#[test]
fn a_child_runs_with_the_flows_owner_and_origin() {
    let drover = local("[channels.ops]\nkind = 'command'\ncommand = ['true']");
    let id = drover.ok(&[
        "flow",
        "create",
        "g",
        "--controller",
        "c",
        "--session",
        "agent:a:main",
        "--channel",
        "ops",
        "--to",
        "room",
    ]);
    assert_eq!(drover.ok(&["run", "--flow", &id, "--", "echo ran"]), "ran");
    let child = json!({ "ownerKey": "agent:a:main", "parentFlowId": id, "requesterOrigin": { "channel": "ops", "to": "room" } });
    assert_holds(
        &drover.flow(&id),
        json!({ "revision": 0, "tasks": [child], "taskSummary": { "byStatus": { "succeeded": 1 } } }),
    );
}

#[test]
fn a_cancel_outlives_a_restart_and_ends_with_the_last_child() {
    let mut cluster = Cluster::start("");
    cluster.client.request("flow.create", json!({ "controllerId": "c", "goal": "g", "status": "running" }));
    let queued = cluster.drover.submit(&["--flow", "f1"], "true");
    let elsewhere = cluster.track(json!({ "options": { "flow": "f1" } }));
    let pending = cluster.client.request("flow.cancel", json!({ "lookup": "f1" }));
    assert_holds(&pending, json!({ "found": true, "cancelled": false, "flow": { "status": "running" } }));
    assert_eq!(cluster.drover.show(&queued)["status"], "cancelled");

    cluster.kill_and_restart_gateway();
    cluster.drover.run(&["submit", "--flow", "f1", "--", "true"]).expect_error(1, "is being cancelled");
    assert_eq!(cluster.drover.json(&["flow", "finish", "f1", "--revision", "1"])["code"], "cancel_requested");
    cluster.finish(&elsewhere, "cancelled");
    assert_holds(&cluster.drover.flow("f1"), json!({ "status": "cancelled", "taskSummary": { "active": 0 } }));
}

#[test]
fn an_agent_run_with_a_session_is_mirrored_and_lists_are_paged() {
    let mut cluster = Cluster::start("");
    let of_session =
        |runtime| json!({ "runtime": runtime, "options": { "session": "agent:a:main", "label": "research" } });
    let mirrored = cluster.track(of_session("subagent"));
    cluster.track(of_session("cli"));
    cluster.track(json!({ "runtime": "acp" }));
    let flow = json!({ "flowId": "t1", "syncMode": "task_mirrored", "status": "running", "goal": "research", "tasks": [{ "taskId": "1" }] });
    assert_holds(&cluster.drover.json(&["flow", "list"]), json!({ "count": 1, "flows": [flow] }));
    let before = cluster.drover.flow("agent:a:main")["revision"].as_i64();
    let ended = cluster.finish(&mirrored, "timed_out");
    let after = cluster.drover.flow("t1");
    assert_holds(&after, json!({ "status": "failed", "endedAt": ended["endedAt"] }));
    assert!(after["revision"].as_i64() > before);

    for _ in 0..104 {
        cluster.client.request("flow.create", json!({ "controllerId": "c", "goal": "g" }));
    }
    let expected: Vec<_> = (1..=104).rev().map(|n| format!("f{n}")).chain(["t1".into()]).collect();
    assert_eq!(each(&cluster.drover.json(&["flow", "list"])["flows"], "flowId"), expected);
    assert_holds(
        &cluster.drover.json(&["flow", "list", "--status", "failed"]),
        json!({ "status": "failed", "flows": [{ "flowId": "t1" }] }),
    );
}

#[test]
fn a_cancel_of_a_flow_that_has_ended_leaves_its_tasks_alone() {
    let drover = local("");
    drover.ok(&["queue", "pause", "default"]);
    drover.ok(&["flow", "create", "g", "--controller", "c"]);
    let task = drover.submit(&["--flow", "f1"], "true");
    drover.ok(&["flow", "finish", "f1", "--revision", "0"]);
    drover.run(&["flow", "cancel", "f1"]).expect_error(1, "succeeded; task 1 goes on until `drover tasks cancel 1`");
    assert_eq!(drover.show(&task)["status"], "queued");
}

#[test]
fn a_flow_refuses_the_options_that_it_would_ignore() {
    let Cluster { client, .. } = &mut Cluster::start("");
    let create = |options| ("flow.create", json!({ "controllerId": "c", "goal": "g", "options": options }));
    let files = json!([{ "path": "f.yaml", "text": "steps: [{id: a, approval: true}]" }]);
    for (name, (operation, params)) in [
        ("queue", create(json!({ "queue": "q", "session": "s" }))),
        ("env", create(json!({ "env": { "A": "b" } }))),
        ("retries", ("flow.run", json!({ "files": files, "options": { "queue": "q", "retries": 1 } }))),
    ] {
        let reply = client.request_raw(operation, &json!({ "v": 1, "params": params }).to_string());
        assert!(text(&reply["error"]["message"]).ends_with(&format!("and not {name}")), "{reply}");
    }
}
