//! A run id or a unique key never drops different work silently.

use drover_tests::*;

#[test]
fn run_id_conflicts_with_different_work() {
    let drover = local("[agents.one]\nprotocol = 'plain'\ncommand = ['cat']\n");
    let submit = |flags: &[&str]| drover.run(&[&["submit", "--run-id", "deploy"], flags, &["--", "true"]].concat());
    assert_eq!(submit(&["--env", "VERSION=1"]).stderr, "");
    submit(&["--env", "VERSION=1"]).expect_error(0, "nothing new was queued");
    submit(&["--env", "VERSION=2"]).expect_error(1, "other `--env` values");
    submit(&["--env", "VERSION=1", "--queue", "other"]).expect_error(1, "another queue");

    // A record shows only the start of a message.
    let spawn = |agent: &str, suffix: &str| {
        drover.run(&["spawn", "--run-id", "ask", "--agent", agent, &("x".repeat(3000) + suffix)])
    };
    spawn("one", "a").expect(0);
    spawn("one", "a").expect_error(0, "nothing new was queued");
    spawn("one", "b").expect_error(1, "another command");
    spawn("two", "a").expect_error(1, "another agent");

    drover.write("flow.yaml", "steps: [{id: only, run: 'true'}]");
    let run_flow = |setting: &str| drover.run(&["flow", "run", "flow.yaml", "--run-id", "release", "--env", setting]);
    run_flow("VERSION=1").expect(0);
    run_flow("VERSION=1").expect_error(0, "nothing new was started");
    run_flow("VERSION=2").expect_error(1, "other `--env` values");
}

#[test]
fn unique_task_starts_after_the_one_that_is_being_cancelled() {
    let drover = local("");
    let line = format!("trap 'echo stopping >> log; {}; exit 1' TERM; echo $$ > pid; {}", gate("stop"), gate("never"));
    let first = drover.submit(&["--unique", "render"], &line);
    drover.pid_in("pid");
    let _cancelling = drover.start(&["tasks", "cancel", &first]);
    until("the cancel", || drover.read("log") == "stopping\n");
    let second = drover.submit(&["--unique", "render"], "true");
    drover.open_gate("stop");
    drover.ok(&["wait", &second]);
    assert!(number(&drover.show(&second)["startedAt"]) >= number(&drover.show(&first)["endedAt"]));
}

#[test]
fn exec_says_that_its_unique_key_matched() {
    let drover = local("");
    let exec = |line: &str| drover.json(&["exec", "--background", "--unique", "server", "--", line]);
    assert_eq!(exec(&gate("never"))["created"], Value::Null);
    assert_holds(&exec("touch ran"), json!({ "sessionId": "1", "created": false }));
}

#[test]
fn unanswered_submit_has_an_unknown_outcome() {
    let drover = local("");
    drover.ok(&["run", "--", "true"]);
    let gateway_pid = drover.pid("/gateway/pid");
    send_signal(gateway_pid, Signal::STOP);
    let error = drover.refusal(&["submit", "--run-id", "once", "--", "echo ran >> log"]);
    send_signal(gateway_pid, Signal::CONT);
    assert_eq!(error["code"], "timeout");
    assert_contains(
        &error["message"],
        "unknown whether the request was carried out; repeating it with `--run-id once`",
    );
    drover.ok(&["submit", "--run-id", "once", "--wait", "--", "echo ran >> log"]);
    assert_eq!(drover.read("log"), "ran\n");
}

#[test]
fn stream_acknowledgement_is_not_taken_for_the_reply() {
    let store = tempfile::tempdir().unwrap();
    let nats = NatsServer::start(&format!("jetstream {{ store_dir: {:?} }}", store.path()));
    let drover = Drover::using(&nats.url(), "");
    let _roles = (drover.start_gateway(), drover.start_worker(&[]));
    let stream = nats.client().ask("$JS.API.STREAM.CREATE.ALL", r#"{"name":"ALL","subjects":["drover.>"]}"#);
    assert!(stream["created"].is_string(), "{stream}");
    assert_eq!(drover.run_with_stdin(&["run", "--", "cat"], "through").expect(0), "through");
}

#[test]
fn repeated_run_adds_nothing_to_the_stdin_of_its_task() {
    let drover = local("");
    let run = "drover run --run-id once -- 'cat > store'";
    let first_line = format!("(echo one; {}) | {run}", gate("end"));
    let first = Running::start(drover.program("sh").args(["-c", &first_line]));
    until("the first input", || std::fs::read(drover.work().join("store")).is_ok_and(|bytes| bytes == b"one\n"));
    let second_line = format!("echo two | {run}");
    let second = Running::start(drover.program("sh").args(["-c", &format!("{second_line} 2> notes")]));
    until("the note", || {
        std::fs::read_to_string(drover.work().join("notes")).is_ok_and(|notes| notes.contains("keeps the stdin"))
    });
    drover.ok(&["run", "--", "true"]);
    drover.open_gate("end");
    first.finish().expect(0);
    second.finish().expect(0);
    assert_eq!(drover.read("store"), "one\n");
}
