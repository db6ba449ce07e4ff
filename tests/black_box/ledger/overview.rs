//! Status, the board, lookups, and reading the ledger while nothing runs.

use drover_tests::*;

#[test]
fn status_and_list_sum_up_by_status_and_runtime() {
    let mut cluster = Cluster::start("");
    for (runtime, status) in [("acp", "failed"), ("cron", "timed_out"), ("cron", "succeeded"), ("cli", "cancelled")] {
        let id = cluster.track(json!({ "runtime": runtime }));
        cluster.finish(&id, status);
    }
    cluster.track(json!({ "runtime": "subagent", "options": { "session": "s" } }));
    let drover = &cluster.drover;
    drover.submit(&[], "true");
    assert_holds(
        &drover.json(&["status"])["tasks"],
        json!({ "total": 6, "active": 2, "failures": 2, "byRuntime": { "acp": 1, "cron": 2, "cli": 2, "subagent": 1 } }),
    );
    assert!(drover.ok(&["status"]).contains("Tasks: 1 queued · 1 running · 2 issues"));
    let listed = |flags: &[&str]| each(&drover.json(&[&["tasks", "list"], flags].concat())["tasks"], "taskId");
    assert_eq!(listed(&["--session", "s", "--status", "running"]), ["5"]);
    assert_eq!(listed(&["--runtime", "cron"]), ["3", "2"]);
    assert_eq!(listed(&["--runtime", "cron", "--status", "timed_out"]), ["2"]);
}

#[test]
fn the_board_shows_five_active_first_and_hides_what_is_old() {
    let mut cluster = Cluster::start("");
    let options = json!({ "session": "agent:a:one" });
    let active = cluster.track(json!({ "options": options, "childSessionKey": "agent:a:child" }));
    cluster.client.request("task.progress", json!({ "lookup": active, "text": "half way" }));
    let ended: Vec<_> = (0..7).map(|_| cluster.done(options.clone())).collect();
    let drover = &cluster.drover;
    drover.sql().execute("UPDATE tasks SET ended_at = ended_at - 301000 WHERE id = ?", [&ended[6]]).unwrap();

    let board = drover.json(&["tasks", "board", "--session", "agent:a:one"]);
    assert_eq!(
        each(&board["tasks"], "taskId"),
        [&active, &ended[5], &ended[4], &ended[3], &ended[2]].map(String::clone)
    );
    assert_holds(&board, json!({ "active": 1, "total": 7, "more": 2, "agent": null }));
    let shown = drover.ok(&["tasks", "board", "--session", "agent:a:one"]);
    assert!(shown.contains("half way") && shown.ends_with("+2 more"), "{shown}");
    assert_holds(
        &drover.json(&["tasks", "board", "--session", "agent:a:child"]),
        json!({ "tasks": [{ "taskId": active }] }),
    );
}

#[test]
fn an_empty_board_gives_its_agents_counts_and_nothing_else() {
    let mut cluster = Cluster::start("");
    cluster.track(json!({ "options": { "session": "agent:a:private" } }));
    cluster.done(json!({ "session": "agent:a:private" }));
    cluster.track(json!({ "options": { "session": "agent:b:main" } }));
    assert_eq!(
        cluster.drover.json(&["tasks", "board", "--session", "agent:a:other"]),
        json!({
            "sessionKey": "agent:a:other", "tasks": [], "more": 0, "active": 0, "total": 0,
            "agent": { "active": 1, "total": 2 },
        })
    );
    assert_holds(&cluster.drover.json(&["tasks", "board", "--session", "loner"]), json!({ "agent": { "total": 0 } }));
}

#[test]
fn main_and_its_full_key_are_one_session() {
    let Cluster { drover, .. } = &Cluster::start("");
    let id = drover.submit(&["--session", "main", "--unique", "k"], "true");
    for key in ["main", "agent:main:main"] {
        assert_eq!(drover.submit(&["--session", key, "--unique", "k"], "true"), id);
        assert_eq!(drover.show(key)["taskId"], id);
        for verb in ["board", "list"] {
            assert_holds(&drover.json(&["tasks", verb, "--session", key]), json!({ "tasks": [{ "taskId": id }] }));
        }
    }
    drover.run(&["tasks", "show", ""]).expect_error(1, "no task");
    drover.submit(&["--session", "agent:main:main"], "true");
    drover.run(&["tasks", "cancel", "main"]).expect_error(1, "2 active tasks");
    assert_eq!(drover.ok(&["session", "stop", "main"]), "Cancelled 2 tasks.");
}

#[test]
fn offline_reads_write_nothing_and_judge_nothing_lost() {
    let drover = local("");
    assert_eq!(drover.tasks(), [""; 0]);
    assert!(!drover.ledger().exists());

    let gateway = drover.start_gateway();
    let _worker = drover.start_worker(&[]);
    let id = drover.submit(&["--session", "s"], "sleep 300");
    drover.await_status(&id, "running");
    drop(gateway);
    drover.configure("[tasks]\nlost_grace = '1ms'\n");
    let files =
        || ["sqlite", "sqlite-wal"].map(|ending| std::fs::read(drover.ledger().with_extension(ending)).unwrap());
    let before = files();
    assert_holds(&drover.tasks().into(), json!([{ "status": "running" }]));
    assert_holds(&drover.show("s"), json!({ "taskId": id, "status": "running" }));
    assert_eq!(drover.findings(), json!([]));
    assert_holds(&drover.json(&["tasks", "board", "--session", "s"]), json!({ "active": 1 }));
    drover.run(&["tasks", "maintenance", "--apply"]).expect_error(1, "drover up");
    assert_holds(&drover.json(&["status"]), json!({ "gateway": null, "tasks": { "active": 1 } }));
    assert!(files() == before, "the ledger changed");
}
