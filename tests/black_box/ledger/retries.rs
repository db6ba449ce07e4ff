//! Further attempts: asked for at submit, or by hand.

use drover_tests::*;

#[test]
fn retries_back_off_and_keep_each_attempt() {
    let drover = local("");
    let flags = ["--retries", "5", "--retry-delay", "200ms", "--notify", "done_only"];
    let id = drover.submit(&flags, "echo try $DROVER_ATTEMPT; [ $DROVER_ATTEMPT = 3 ] || exit 4");
    let dependant = drover.submit(&["--after", &id], "true");
    drover.ok(&["wait", &id, &dependant]);
    let task = drover.show(&id);
    let failed = |attempt| json!({ "attempt": attempt, "status": "failed", "exitCode": 4 });
    assert_holds(&task, json!({ "attempt": 3, "exitCode": 0, "attempts": [failed(1), failed(2)] }));
    let pause = |before: &Value, after: &Value| number(&after["startedAt"]) - number(&before["endedAt"]);
    let attempts = &task["attempts"];
    // A pause is spread by a tenth either way.
    assert!(pause(&attempts[0], &attempts[1]) >= 175 && pause(&attempts[1], &task) >= 355, "{task}");
    assert_eq!(drover.ok(&["tasks", "logs", &id]), "try 3");
    assert_eq!(drover.ok(&["tasks", "logs", &id, "--attempt", "1"]), "try 1");
    assert_eq!(each(&drover.inbox("main"), "taskId"), [id]);
}

#[test]
fn a_cancel_ends_the_retries() {
    let drover = local("");
    let id = drover.submit(&["--retries", "3", "--retry-delay", "1h"], "false");
    drover.await_field(&id, "waitingFor", "its retry");
    drover.ok(&["tasks", "cancel", &id]);
    assert_holds(&drover.show(&id), json!({ "status": "cancelled", "attempts": [{ "status": "failed" }] }));
}

#[test]
fn the_next_attempt_begins_only_when_the_last_is_gone() {
    let drover = local("");
    let line = "if [ -e pid ] && kill -0 $(cat pid); then echo overlap >> f; fi; echo $$ > pid
        [ $DROVER_ATTEMPT = 1 ] && trap '' TERM; echo start >> f; sleep 60; echo end >> f";
    let id = drover.submit(&["--timeout", "1s", "--retries", "1", "--retry-delay", "1ms"], line);
    drover.run(&["wait", &id]).expect(124);
    assert_eq!(drover.read("f"), "start\nstart\n");
    assert_holds(&drover.show(&id), json!({ "attempt": 2, "attempts": [{ "status": "timed_out" }] }));
}

#[test]
fn a_failed_attempt_leaves_no_daemon_for_the_next() {
    let drover = local("");
    let line = "if [ $DROVER_ATTEMPT = 2 ]; then ! kill -0 $(cat daemon); exit; fi
        setsid sh -c 'echo $$ > daemon; exec sleep 300' & until [ -s daemon ]; do sleep 0.05; done; exit 1";
    let id = drover.submit(&["--retries", "1", "--retry-delay", "1ms"], line);
    assert_holds(&drover.await_status(&id, "succeeded"), json!({ "attempts": [{ "exitCode": 1, "survivors": null }] }));
}

#[test]
fn only_retry_lost_repeats_lost_work_and_the_old_copy_cannot_win() {
    let Cluster { drover, .. } = &Cluster::start(SHORT_GRACE);
    let first_worker = drover.start_worker(&[]);
    let line = format!("echo $$ > copy$DROVER_ATTEMPT; [ $DROVER_ATTEMPT = 2 ] || sleep 300; {}", gate("end"));
    let id = drover.submit(&["--retry-lost", "--retry-delay", "1ms", "--notify", "done_only"], &line);
    let plain = drover.submit(&["--retries", "2"], &gate("end"));
    drover.await_status(&id, "running");
    drover.await_status(&plain, "running");
    let old_copy = drover.pid_in("copy1");
    let _second_worker = drover.start_worker(&[]);

    first_worker.signal(Signal::STOP);
    drover.pid_in("copy2");
    assert_holds(&drover.await_status(&plain, "lost"), json!({ "attempt": 1 }));
    first_worker.signal(Signal::CONT);
    until("the old copy's result", || drover.show(&id)["attempts"][0]["lateResult"].is_object());
    assert!(!is_alive(old_copy));
    drover.open_gate("end");
    drover.ok(&["wait", &id]);
    assert_holds(&drover.show(&id), json!({ "status": "succeeded", "attempt": 2, "attempts": [{ "status": "lost" }] }));
    assert_eq!(each(&drover.inbox("main"), "taskId"), [id]);
    until("the lost task's late result", || drover.show(&plain)["lateResult"]["status"] == "succeeded");
    assert_holds(&drover.show(&plain), json!({ "status": "lost" }));
}

#[test]
fn a_retry_by_hand_is_a_new_task_with_the_same_surroundings() {
    let drover = local("");
    let id =
        drover.submit(&["--env", "WORD=kept", "--label", "job"], &format!("{}; echo $WORD; [ -e fixed ]", gate("end")));
    drover.run(&["tasks", "retry", &id]).expect_error(1, "cancel it first");
    drover.open_gate("end");
    drover.run(&["wait", &id]).expect(1);
    drover.write("fixed", "");
    let copy = drover.ok(&["tasks", "retry", &id]);
    assert_holds(&drover.await_status(&copy, "succeeded"), json!({ "retryOf": id, "label": "job", "error": null }));
    assert_eq!(drover.ok(&["tasks", "logs", &copy]), "kept");
    assert_holds(&drover.show(&id), json!({ "status": "failed" }));
}
