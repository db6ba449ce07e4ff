//! Cron jobs that start flows.

use super::*;

fn add_job(drover: &Drover, steps: &str, flags: &[&str]) {
    drover.write("job.yaml", format!("args: {{n: {{default: 1}}}}\nsteps:\n{steps}"));
    drover.ok(&[&["cron", "add", "--name", "brief", "--flow", "job.yaml"], flags].concat());
}

#[test]
fn a_run_lasts_as_long_as_its_flow_and_announces_its_output() {
    let drover = local(SHORT_GRACE);
    add_job(
        &drover,
        "- {id: ask, approval: true}\n- {id: say, run: 'echo $WORD ${n}'}",
        &["--at", "1s", "--keep-after-run", "--announce", "--arg", "n=2", "--env", "WORD=week"],
    );
    until("the gate", || drover.try_json(&["flow", "show", "f1"]).is_ok_and(|flow| flow["status"] == "waiting"));
    drover.run(&["cron", "run", "brief"]).expect_error(1, "was still active");

    // A run that waits is not lost after a restart, though work that is tracked meanwhile is.
    drover.ok(&["restart"]);
    let tracked = drover.start(&["track", "--", "echo $$ > pid; exec sleep 100"]);
    drover.pid_in("pid");
    tracked.signal(Signal::KILL);
    drover.await_status("2", "lost");
    assert_holds(&drover.show("1"), json!({ "status": "running", "runtime": "cron", "taskKind": "flow" }));

    drover.ok(&["flow", "approve", "f1"]);
    drover.await_status("1", "succeeded");
    let notices = each(&drover.inbox("main"), "text");
    assert!(
        notices.len() == 2 && notices[0].starts_with("Flow needs approval") && notices[1] == "week 2",
        "{notices:?}"
    );
}

#[test]
fn a_retry_of_the_run_goes_on_from_the_failed_step() {
    let drover = local("");
    let steps = "- {id: a, run: echo a >> ran}\n- {id: b, run: echo b >> ran; exit 3}";
    add_job(&drover, steps, &["--every", "1h", "--retries", "1", "--retry-delay", "10ms"]);
    drover.ok(&["cron", "run", "brief"]);
    assert_eq!(drover.await_status("1", "failed")["error"], "flow f1: step `b` failed: exited with code 3");
    assert_eq!(drover.read("ran"), "a\nb\nb\n");
}

#[test]
fn cancelling_a_run_cancels_its_flow_and_lets_the_next_begin() {
    let drover = local("");
    add_job(&drover, "- {id: ask, approval: true}", &["--every", "1h", "--overlap", "queue"]);
    (0..2).for_each(|_| drop(drover.ok(&["cron", "run", "brief"])));
    assert_eq!(each(&drover.json(&["flow", "list"])["flows"], "status"), ["waiting"]);
    assert_eq!(drover.ok(&["tasks", "cancel", "1"]), "Cancelled task 1.");
    assert_eq!(each(&drover.json(&["flow", "list"])["flows"], "status"), ["waiting", "cancelled"]);
    drover.ok(&["flow", "reject", "f2"]);
    assert_eq!(drover.show("2")["status"], "cancelled");

    drover.run(&["cron", "edit", "brief", "--arg", "m=1"]).expect_error(1, "has no argument `m`");
    drover.write("job.yaml", "steps: [{id: a}]");
    drover.run(&["cron", "edit", "brief", "--flow", "job.yaml"]).expect_error(1, "job.yaml:1:9: error");
}

#[test]
fn a_run_that_waits_to_retry_follows_what_is_done_to_its_flow() {
    let drover = local("");
    add_job(&drover, "- {id: a, run: test -e ok.gate}", &["--every", "1h", "--retries", "1", "--retry-delay", "1h"]);
    drover.ok(&["cron", "run", "brief"]);
    assert_failed(&drover.at_rest("f1"), "step `a` failed");
    drover.ok(&["flow", "cancel", "f1"]);
    assert_eq!([&drover.flow("f1")["status"], &drover.show("1")["status"]], ["cancelled"; 2]);

    drover.ok(&["cron", "run", "brief"]);
    assert_failed(&drover.at_rest("f2"), "step `a` failed");
    drover.open_gate("ok");
    drover.ok(&["flow", "retry", "f2", "--wait"]);
    assert_holds(&drover.show("3"), json!({ "status": "succeeded", "attempt": 2 }));
}

#[test]
fn only_a_directory_that_was_named_overrides_a_queues() {
    let drover = local("[queues.far]\nworkdir = \"/\"\n");
    add_job(&drover, "- {id: a, queue: far, run: pwd}", &["--every", "1h"]);
    for (flow, edit, directory) in
        [("f1", ["--arg", "n=2"], "/\n"), ("f2", ["--workdir", "/usr"], "/usr\n"), ("f3", ["--arg", "n=3"], "/usr\n")]
    {
        drover.ok(&[&["cron", "edit", "brief"][..], &edit].concat());
        drover.ok(&["cron", "run", "brief"]);
        assert_eq!(drover.at_rest(flow)["output"], json!([directory]));
    }
}

#[test]
fn a_jobs_webhook_hears_of_gates_and_shows_in_no_record() {
    let (hook, drover) = (Webhook::accepting(), local(""));
    let steps = format!("- {{id: a, run: '{}'}}\n- {{id: ask, approval: true}}", gate("a"));
    add_job(&drover, &steps, &["--every", "1h", "--webhook", &hook.url()]);
    drover.ok(&["cron", "run", "brief"]);
    drover.ok(&["restart"]);
    drover.open_gate("a");
    until("the gate's notice", || hook.accepted() != json!([]));
    assert!(text(&hook.accepted()[0]["text"]).starts_with("Flow needs approval"));
    for noun in ["flow", "tasks", "session"] {
        let listed = drover.json(&[noun, "list"]).to_string();
        assert!(!listed.contains(Webhook::URL_TOKEN), "{listed}");
    }
}

#[test]
fn nobody_else_reports_on_a_run() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), "");
    let _gateway = drover.start_gateway();
    add_job(&drover, "- {id: ask, approval: true}", &["--every", "1h", "--overlap", "queue"]);
    (0..2).for_each(|_| drop(drover.ok(&["cron", "run", "brief"])));
    for (operation, params) in [
        ("track.finish", json!({ "lookup": "1", "status": "succeeded" })),
        ("track.heartbeat", json!({ "lookup": "2" })),
    ] {
        let reply = server.client().request_raw(operation, &json!({ "v": 1, "params": params }).to_string());
        assert_eq!(reply["error"]["code"], "conflict", "{reply}");
    }
    assert_eq!([&drover.show("1")["status"], &drover.show("2")["status"]], ["running", "queued"]);
}
