//! Exit 0 means that all of it happened.

use drover_tests::*;

#[test]
fn wait_all_reports_each_unawaited_failure_once() {
    let drover = local("");
    let [failed, awaited, retried] = ["exit 3", "exit 4", "[ -e fixed ]"].map(|line| drover.submit(&[], line));
    for id in [&failed, &awaited, &retried] {
        drover.await_status(id, "failed");
    }
    drover.run(&["run", "--", "exit 5"]).expect(5);
    drover.run(&["wait", &awaited]).expect(4);
    drover.write("fixed", "");
    drover.ok(&["tasks", "retry", &retried]);
    drover.ok(&["restart"]);

    let output = drover.run(&["--json", "wait", "--all"]);
    assert_eq!((output.code, &output.json()["byStatus"]["failed"]), (3, &json!(1)));
    assert_eq!(output.json()["tasks"][0]["taskId"], failed);
    drover.ok(&["wait", "--all"]);
}

#[test]
fn task_cannot_acknowledge_a_failure_that_it_did_not_start() {
    let drover = local("");
    let failed = drover.submit(&[], "exit 3");
    drover.run(&["run", "--", "drover", "wait", &failed]).expect(3);
    drover.run(&["wait", "--all"]).expect(3);
}

#[test]
fn wait_for_a_session_covers_all_of_its_tasks() {
    let drover = local("");
    let session = ["--session", "work"];
    drover.submit(&session, &format!("{}; exit 3", gate("end")));
    drover.complete(&session, "true");
    drover.run(&["wait", "work", "--timeout", "100ms"]).expect(75);
    drover.open_gate("end");
    drover.await_status("1", "failed");
    drover.run(&["wait", "work"]).expect(3);
}

#[test]
fn pruned_task_is_no_success() {
    let drover = local("[tasks]\nretention = '100ms'\nsweep_interval = '100ms'\n");
    let (first, second) =
        (drover.submit(&[], &format!("{}; exit 3", gate("first"))), drover.submit(&[], &gate("second")));
    drover.write(
        "batch",
        format!("{{\"command\":\"false\",\"after\":\"{first}\"}}\n{{\"command\":\"true\",\"after\":\"{second}\"}}"),
    );
    let waiting = drover.start(&["submit", "--batch-json", "batch", "--wait"]);
    until("the ids", || waiting.stdout() == "3\n4\n");
    drover.open_gate("first");
    until("task 3 to be pruned", || drover.try_json(&["tasks", "show", "3"]).is_err());
    drover.open_gate("second");
    waiting.finish().expect_error(125, "is unknown");
}

#[test]
fn wait_fails_when_another_ledger_has_the_same_task_id() {
    let drover = local("");
    let waiting = drover.start(&["submit", "--wait", "--delay", "1h", "--", "false"]);
    until("the id", || waiting.stdout() == "1\n");
    waiting.signal(Signal::STOP);
    drover.ok(&["down"]);
    std::fs::remove_dir_all(drover.state().join("tasks")).unwrap();
    assert_eq!(drover.complete(&[], "true"), "1");
    waiting.signal(Signal::CONT);
    waiting.finish().expect_error(125, "restored or replaced");
}

#[test]
fn flow_wait_exits_75_at_each_gate() {
    let drover = local("");
    drover.write(
        "flow.yaml",
        "steps: [{id: first, approval: Go?}, {id: second, approval: Sure?}, {id: last, run: 'true'}]",
    );
    drover.run(&["flow", "run", "flow.yaml", "--wait"]).expect(75);
    drover.run(&["flow", "show", "f1", "--wait"]).expect(75);
    drover.run(&["flow", "approve", "f1", "--wait"]).expect(75);
    drover.ok(&["flow", "approve", "f1", "--wait"]);
}

#[test]
fn run_fails_when_its_log_cannot_be_written() {
    let drover = local("");
    drover.ok(&["run", "--", "true"]);
    // A directory at the log's path fails each write, as a full disk does.
    let epoch = text(&drover.json(&["status"])["gateway"]["epoch"]);
    std::fs::create_dir(drover.state().join(format!("workers/0/logs/{epoch}/2.1"))).unwrap();
    let running = drover.start(&["run", "--", "head -c 100000 /dev/zero"]);
    running.finish().expect_error(125, "bytes of its output are missing");
}

#[test]
fn run_json_fails_when_it_truncates_the_output() {
    let output = local("").run(&["--json", "run", "--", "yes | head -c 17000000"]);
    assert_eq!(output.code, 125);
    assert_holds(&output.json(), json!({ "status": "succeeded", "outputTruncated": true }));
}

#[test]
fn track_ends_by_sigint_only_if_its_command_does() {
    let drover = local("");
    let interrupt = |line: &str, pid_file: &str| {
        let tracking = drover.start(&["track", "--", line]);
        drover.pid_in(pid_file);
        tracking.signal(Signal::INT);
        tracking.finish()
    };
    interrupt("echo $$ > first; exec sleep 300", "first").expect_interrupt();
    interrupt(&format!("trap 'exit 3' INT; echo $$ > second; {}", gate("never")), "second").expect(3);
}

#[test]
fn wait_that_could_never_end_is_rejected() {
    let drover = local("");
    let run_nested = |flags: &[&str], line: &str| drover.run(&[&["run"], flags, &["--", line]].concat());
    run_nested(&[], "drover submit --wait --after $DROVER_TASK_ID -- touch ran").expect_error(125, "cycle");
    run_nested(&[], "drover run --after $DROVER_TASK_ID -- touch ran").expect_error(125, "cycle");
    run_nested(&["--unique", "key"], "drover run --unique key -- touch ran").expect_error(125, "cannot end");
    assert_eq!(drover.tasks().len(), 3);

    let chain =
        "first=$(drover submit --after $DROVER_TASK_ID -- true); drover wait $(drover submit --after $first -- true)";
    run_nested(&[], chain).expect_error(125, "cycle");
}

#[test]
fn notices_say_which_change_they_report() {
    let (webhook, is_up) = Webhook::down();
    let drover = local(&webhook.config("attempts = 1000\nretry_delay = '10ms'"));
    drover.complete(&["--channel", "ops", "--notify", "state_changes"], "true");
    is_up.store(true, std::sync::atomic::Ordering::SeqCst);
    let notices = eventually("both notices", || Some(webhook.accepted()).filter(|notices| notices.get(1).is_some()));
    assert_eq!([each(&notices, "kind"), each(&notices, "status")], [["update", "result"], ["running", "succeeded"]]);
}

/// Runs `start`, which queues one task in the queue `held`, and lets that run only once `wait --all` has selected it.
fn wait_for_all_after(drover: &Drover, start: &[&str]) -> Ran {
    drover.ok(&["up", "--detach"]);
    drover.ok(&["queue", "pause", "held"]);
    drover.ok(start);
    drover.write("notes", "");
    let wait = Running::start(drover.program("sh").args(["-c", "drover wait --all 2> notes"]));
    until("the wait to begin", || drover.read("notes").contains("paused"));
    drover.ok(&["queue", "resume", "held"]);
    wait.finish()
}

#[test]
fn wait_for_all_follows_descendants() {
    let drover = local("");
    drover.write("child.sh", "drover submit -- 'exit 9'");
    wait_for_all_after(&drover, &["submit", "--queue", "held", "--", "drover submit -- sh child.sh"]).expect(9);
}

#[test]
fn wait_for_all_follows_a_workflow_into_its_later_steps() {
    for (last_step, expected) in [("run: 'true'", 0), ("run: 'false'", 1), ("approval: required", 75)] {
        let drover = local("");
        drover.write("flow.yaml", format!("steps: [{{id: a, run: 'true'}}, {{id: b, {last_step}}}]"));
        wait_for_all_after(&drover, &["flow", "run", "--queue", "held", "flow.yaml"]).expect(expected);
    }
}
