//! Which changes make a notice.

use drover_tests::*;

#[test]
fn each_runtime_has_its_default_policy() {
    let mut cluster = Cluster::start("");
    for (runtime, policy, delivery) in [
        ("acp", "done_only", "session_queued"),
        ("subagent", "done_only", "session_queued"),
        ("cron", "silent", "not_applicable"),
        ("cli", "silent", "not_applicable"),
    ] {
        let id = cluster.track(json!({ "runtime": runtime, "options": { "session": "s" } }));
        assert_holds(&cluster.finish(&id, "succeeded"), json!({ "notifyPolicy": policy, "deliveryStatus": delivery }));
    }
    assert_eq!(each(&cluster.drover.inbox("s"), "taskId"), ["1", "2"]);
}

#[test]
fn state_changes_reach_a_channel_in_order() {
    let hook = Webhook::accepting();
    let drover = local(&hook.config(""));
    let flags = ["--channel", "ops", "--notify", "state_changes", "--label", "job"];
    let id = drover.submit(&flags, "drover tasks progress half; drover tasks progress half; exit 2");
    drover.await_field(&id, "deliveryStatus", "delivered");
    assert_eq!(
        each(&hook.accepted(), "text"),
        [
            "Background task started: job (task 1).",
            "Background task update: job (task 1). half",
            &format!("Background task failed: job (task 1). {}", text(&drover.show(&id)["error"])),
        ]
    );
}

#[test]
fn a_policy_can_be_changed_while_the_task_runs() {
    let drover = local("");
    let line = format!("{}; drover tasks progress late", gate("end"));
    let changes = [("silent", "state_changes", 2), ("state_changes", "silent", 1), ("silent", "done_only", 1)];
    for (before, after, _) in changes {
        let id = drover.submit(&["--session", after, "--notify", before], &line);
        drover.await_status(&id, "running");
        drover.ok(&["tasks", "notify", &id, after]);
    }
    drover.open_gate("end");
    drover.ok(&["wait", "--all"]);
    for (_, session, notices) in changes {
        assert_eq!(each(&drover.inbox(session), "text").len(), notices, "{session}");
    }
    assert_holds(&drover.show("silent"), json!({ "deliveryStatus": "not_applicable" }));
}

/// Runs a command in the background to its end, with no poll.
fn background(drover: &Drover, flags: &[&str], line: &str) -> String {
    let line = format!("{}; {line}", gate("go"));
    let id = text(&drover.json(&[&["exec", "--background"], flags, &["--", &line]].concat())["sessionId"]);
    drover.open_gate("go");
    drover.run(&["wait", &id]);
    std::fs::remove_file(drover.work().join("go.gate")).unwrap();
    id
}

#[test]
fn a_background_exec_tells_of_its_exit_unless_it_succeeded_in_silence() {
    let drover = local("");
    drover.ok(&["exec", "--yield-ms", "120000", "--", "echo in the foreground"]);
    for line in ["true", "echo built", "exit 3"] {
        background(&drover, &[], line);
    }
    let elsewhere = background(&drover, &["--session", "agent:a:main"], "echo news");
    assert_eq!(each(&drover.inbox("agent:a:main"), "taskId"), [elsewhere]);
    assert_eq!(
        each(&drover.inbox("main"), "text"),
        ["Exec completed (3, code 0) :: built", "Exec completed (4, code 3)"]
    );
}

#[test]
fn exit_notices_follow_the_configuration() {
    for (setting, line, notices) in
        [("notify_on_exit_empty_success = true", "true", 1), ("notify_on_exit = false", "exit 1", 0)]
    {
        let drover = local(&format!("[exec]\n{setting}\n"));
        background(&drover, &[], line);
        assert_eq!(each(&drover.inbox("main"), "text").len(), notices, "{setting}");
    }
}

#[test]
fn a_poll_that_returns_the_result_consumes_the_notice() {
    let drover = local("");
    let id = background(&drover, &[], "echo built");
    assert_eq!(each(&drover.inbox("main"), "taskId"), [id.as_str()]);
    assert!(drover.run(&["process", "poll", &id]).stdout.contains("built"));
    assert_eq!(drover.inbox("main"), json!([]));

    let id = text(&drover.json(&["exec", "--background", "--", "sleep 0.5; echo built"])["sessionId"]);
    until("the result", || drover.json(&["process", "poll", &id, "--timeout", "20s"])["status"] == "completed");
    assert_holds(&drover.show(&id), json!({ "deliveryStatus": "delivered" }));
    assert_eq!(drover.inbox("main"), json!([]));
}

#[test]
fn a_poll_does_not_take_a_queued_tasks_notice_from_its_channel() {
    let (hook, is_up) = Webhook::down();
    let drover = local(&hook.config("attempts = 100\nretry_delay = '20ms'"));
    let id = drover.complete(&["--channel", "ops"], "echo built");
    assert!(drover.run(&["process", "poll", &id]).stdout.contains("built"));
    is_up.store(true, std::sync::atomic::Ordering::SeqCst);
    drover.await_field(&id, "deliveryStatus", "delivered");
    assert_holds(&hook.accepted(), json!([{ "task": { "taskId": id } }]));
}

#[test]
fn a_call_from_inside_never_outruns_the_report_of_the_start() {
    let drover = local("");
    let with_its_keeper_held_up = "kill -STOP $PPID; (sleep 1; kill -CONT $PPID) & drover tasks progress half; wait";
    drover.complete(&["--notify", "state_changes"], with_its_keeper_held_up);
    let kinds = each(&drover.inbox("main"), "text").into_iter().map(|text| text.split(':').next().unwrap().to_owned());
    assert_eq!(kinds.collect::<Vec<_>>(), ["started", "update", "done"].map(|what| format!("Background task {what}")));
}
