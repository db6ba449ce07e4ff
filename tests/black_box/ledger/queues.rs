//! What holds a task back, and the order in which tasks go.

use drover_tests::*;

#[test]
fn a_paused_queue_holds_across_a_restart_and_then_goes_by_priority() {
    let drover = local("[queues.q]\nlimit = 1\n");
    drover.ok(&["queue", "pause", "q"]);
    for (name, priority) in [("low", "-1"), ("first", "0"), ("high", "5"), ("second", "0")] {
        drover.submit(&["--queue", "q", "--priority", priority], &format!("echo {name} >> order"));
    }
    drover.ok(&["restart"]);
    drover.ok(&["run", "--", "true"]);
    drover.await_field("1", "waitingFor", "drover queue resume q");
    assert_holds(
        &drover.json(&["queue", "list"])["queues"],
        json!([{ "name": "default" }, { "name": "q", "paused": true, "limit": 1, "queued": 4, "running": 0 }]),
    );
    drover.ok(&["queue", "resume", "q"]);
    drover.ok(&["wait", "--all"]);
    assert_eq!(drover.read("order"), "high\nfirst\nsecond\nlow\n");
}

#[test]
fn a_limit_counts_over_all_workers_and_can_be_lifted() {
    let Cluster { drover, .. } = &Cluster::start("");
    let _workers = [drover.start_worker(&[]), drover.start_worker(&[])];
    drover.ok(&["queue", "limit", "q", "2"]);
    let ids = [(); 3].map(|()| drover.submit(&["--queue", "q"], &gate("end")));
    drover.await_status(&ids[0], "running");
    drover.await_status(&ids[1], "running");
    assert_holds(&drover.show(&ids[2]), json!({ "waitingFor": "queue q, which is at its limit of 2" }));
    drover.ok(&["queue", "limit", "q", "0"]);
    drover.await_status(&ids[2], "running");
}

#[test]
fn a_queue_that_was_named_by_mistake_does_not_stay_listed() {
    let drover = local("");
    drover.ok(&["queue", "pause", "biuld"]);
    drover.ok(&["queue", "resume", "biuld"]);
    assert_eq!(each(&drover.json(&["queue", "list"])["queues"], "name"), ["default"]);
}

#[test]
fn a_delay_is_kept_even_after_a_dependency() {
    let drover = local("");
    let distant = drover.submit(&["--delay", "1h"], "true");
    let needed = drover.submit(&[], "true");
    for flags in [&["--delay", "700ms"][..], &["--delay", "700ms", "--after", &needed]] {
        let task = drover.show(&drover.complete(flags, "true"));
        assert!(number(&task["startedAt"]) - number(&task["createdAt"]) >= 700, "{task}");
    }
    drover.await_field(&distant, "waitingFor", "its delay to end");
    assert_eq!(drover.ok(&["tasks", "cancel", &distant]), "Cancelled task 1.");
}

#[test]
fn a_task_waits_for_all_of_its_dependencies() {
    let drover = local("");
    let [one, two] =
        ["one", "two"].map(|name| drover.submit(&["--run-id", name], &format!("{}; echo {name} >> f", gate(name))));
    let last = drover.submit(&["--after", &one, "--after", "two"], "echo last >> f");
    assert_holds(&drover.show(&last), json!({ "waitingFor": "task 1, 2 to succeed", "after": [one, two] }));
    drover.open_gate("two");
    drover.await_field(&last, "waitingFor", "task 1 to succeed");
    drover.open_gate("one");
    drover.ok(&["wait", &last]);
    assert_eq!(drover.read("f"), "two\none\nlast\n");
}

#[test]
fn a_failed_dependency_ends_its_dependants_and_says_so() {
    let drover = local("");
    let root = drover.submit(&[], &format!("{}; exit 1", gate("root")));
    let child = drover.submit(&["--after", &root, "--retries", "3"], "echo ran > f");
    let grandchild = drover.submit(&["--after", &child, "--notify", "done_only"], "echo ran > f");
    drover.open_gate("root");
    drover.run(&["wait", &grandchild]).expect(1);
    let latecomer = drover.submit(&["--after", &root], "echo ran > f");
    for (id, needed) in [(&child, &root), (&grandchild, &child), (&latecomer, &root)] {
        let error = format!("never started: its dependency, task {needed}, ended as failed");
        assert_holds(&drover.show(id), json!({ "status": "failed", "error": error, "startedAt": null, "attempt": 1 }));
    }
    assert!(text(&drover.inbox("main")[0]["text"]).contains("its dependency"));
    assert_eq!(drover.read("f"), "");
}

#[test]
fn a_drained_worker_finishes_what_it_has_and_takes_no_more() {
    let Cluster { drover, .. } = &Cluster::start("");
    let _worker = drover.start_worker(&["--slots", "1", "--queue", "default"]);
    let held = drover.submit(&[], &gate("end"));
    let worker = text(&drover.await_status(&held, "running")["workerId"]);
    let (next, unserved) = (drover.submit(&[], "true"), drover.submit(&["--queue", "gpu"], "true"));
    drover.await_field(&next, "waitingFor", "a free slot");
    drover.await_field(&unserved, "waitingFor", "a worker that serves queue gpu");

    drover.ok(&["workers", "drain", &worker]);
    drover.open_gate("end");
    drover.ok(&["wait", &held]);
    drover.await_field(&next, "waitingFor", &format!("drover workers resume {worker}"));
    drover.ok(&["workers", "resume", &worker]);
    drover.ok(&["wait", &next]);
    drover.run(&["workers", "drain", "nobody"]).expect_error(1, "no worker nobody");
}

#[test]
fn a_unique_key_gives_the_sessions_active_task() {
    let drover = local("");
    let submit = |session: &str, key: &str| drover.submit(&["--session", session, "--unique", key], &gate("end"));
    let first = submit("a", "a cat");
    assert_eq!(submit("a", "a cat"), first);
    assert_holds(
        &drover.json(&["submit", "--session", "a", "--unique", "a cat", "--", "other"]),
        json!({ "taskId": first, "created": false }),
    );
    assert_eq!([submit("a", "a dog"), submit("b", "a cat")], ["2", "3"]);
    drover.open_gate("end");
    drover.ok(&["wait", "--all"]);
    assert_eq!(submit("a", "a cat"), "4");
}

#[test]
fn bad_input_is_refused_at_submit_with_its_cause() {
    let drover = local("");
    let long = "k".repeat(513);
    for (flag, value, code, cause) in [
        ("--after", "99", 1, "unknown dependency"),
        ("--channel", "nowhere", 1, "unknown channel \"nowhere\""),
        ("--to", "someone", 1, "--channel"),
        ("--notify", "loud", 2, "done_only"),
        ("--queue", " ", 1, "queue is empty"),
        ("--session", "a\nb", 1, "control character"),
        ("--session", &long, 1, "longer than 512"),
        ("--retries", "101", 1, "at most 100"),
        ("--delay", "soon", 2, "soon"),
    ] {
        drover.run(&["submit", flag, value, "--", "true"]).expect_error(code, cause);
    }
    assert_eq!(drover.tasks(), [""; 0]);
    assert_eq!(drover.ok(&["run", "--queue", "never.named *", "--", "echo ran"]), "ran");
}

#[test]
fn cancelling_everything_reaches_a_backlog_of_several_commits() {
    let drover = local("");
    drover.run_with_stdin(&["submit", "--delay", "1h", "--batch", "-"], "true\n".repeat(2100)).expect(0);
    let last = drover.submit(&["--after", "1"], "true");
    drover.ok(&["down", "--cancel"]);
    assert_eq!(drover.show(&last)["status"], "cancelled");
    let cancelled =
        drover.sql().query_row("SELECT count(*) FROM tasks WHERE status = 'cancelled'", [], |row| row.get(0));
    assert_eq!(cancelled, Ok(2101));
}
