//! What maintenance reconciles and prunes, and what it leaves alone.

use drover_tests::*;

fn expire_all(drover: &Drover) {
    drover.sql().execute("UPDATE tasks SET cleanup_after = 1 WHERE cleanup_after IS NOT NULL", []).unwrap();
}

fn rows(drover: &Drover, table: &str) -> i64 {
    drover.sql().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn maintenance_leaves_work_that_is_older_than_the_grace_running() {
    let drover = local(SHORT_GRACE);
    let id = drover.submit(&[], &format!("sleep 4; echo $$ > outlived; {}; echo ok", gate("end")));
    drover.pid_in("outlived");
    let applied = drover.json(&["tasks", "maintenance", "--apply"]);
    assert_holds(&applied, json!({ "maintenance": { "tasks": { "reconciled": 0 } }, "tasks": { "active": 1 } }));
    drover.open_gate("end");
    drover.ok(&["wait", &id]);
    assert_eq!(drover.ok(&["tasks", "logs", &id]), "ok");
}

#[test]
fn a_preview_says_what_would_be_lost_and_apply_calls_it_so() {
    let mut cluster = Cluster::start(&format!("{RARE_SWEEP}lost_grace = '300ms'\n"));
    let (id, preview, applied) = eventually("a round that the sweeper's one pass does not cut into", || {
        let id = cluster.track(json!({}));
        let mut maintain = |apply| cluster.client.request("task.maintenance", json!({ "apply": apply }));
        let is_over =
            |report: &Value| report["maintenance"]["tasks"]["reconciled"] == 1 || report["tasks"]["active"] == 0;
        let preview = eventually("the grace to pass", || Some(maintain(false)).filter(is_over));
        let applied = maintain(true);
        (applied["maintenance"]["tasks"]["reconciled"] == 1).then_some((id, preview, applied))
    });
    assert_holds(
        &preview,
        json!({ "tasks": { "active": 1 }, "diagnostics": { "staleRunningTasks": [{ "taskId": id }] } }),
    );
    let diagnosis = json!({ "staleRunningTasks": [{ "decision": "would_reconcile" }] });
    assert_holds(&applied, json!({ "tasks": { "active": 0 }, "diagnostics": diagnosis }));
    assert_holds(&cluster.drover.show(&id), json!({ "status": "lost" }));
}

#[test]
fn pruning_takes_the_record_its_log_and_its_environment() {
    let drover = local(RARE_SWEEP).with_variable("PRUNED_SECRET", "hunter2-7d41");
    let long = drover.complete(&["--run-id", "once"], "seq 1 20000");
    drover.complete(&[], "echo short");
    let logs = || drover.shell("find \"$DROVER_STATE_DIR\"/workers/0/logs -type f").expect(0);
    assert_ne!(logs(), "");
    assert_holds(&drover.json(&["tasks", "maintenance", "--apply"]), json!({ "tasks": { "total": 2 } }));
    assert_eq!(rows(&drover, "environments"), 1);

    expire_all(&drover);
    assert_holds(&drover.json(&["tasks", "maintenance", "--apply"]), json!({ "tasks": { "total": 0 } }));
    drover.run(&["tasks", "show", &long]).expect_error(1, "no task");
    until("the logs to go", || logs().is_empty());
    assert_eq!(["environments", "surroundings", "tails"].map(|table| rows(&drover, table)), [0; 3]);
    assert_eq!(drover.shell("grep -l hunter2-7d41 \"$DROVER_STATE_DIR\"/tasks/*").stdout, "");
    assert_eq!(drover.submit(&["--run-id", "once"], "true"), "3", "the run id is free, and no task id is reused");
}

#[test]
fn pruning_spares_unacknowledged_notices_and_the_parents_of_live_work() {
    let drover = local(RARE_SWEEP);
    let unread = drover.complete(&["--session", "s", "--notify", "done_only"], "true");
    let parent = drover.complete(&[], &format!("drover submit -- '{}' > child", gate("child")));
    let child = drover.read("child").trim().to_owned();
    drover.complete(&[], "true");
    let left_by_pruning = || {
        expire_all(&drover);
        drover.ok(&["tasks", "maintenance", "--apply"]);
        each(&drover.tasks().into(), "taskId")
    };
    assert_eq!(left_by_pruning(), [child.clone(), parent, unread]);

    drover.ok(&["session", "ack", "s", &text(&drover.inbox("s")[0]["noticeId"])]);
    drover.open_gate("child");
    drover.ok(&["wait", &child]);
    assert_eq!(left_by_pruning(), [""; 0]);
}

#[test]
fn the_sweeper_prunes_more_than_one_batch_by_itself() {
    let Cluster { drover, .. } = &Cluster::start("[tasks]\nretention = '200ms'\nsweep_interval = '200ms'\n");
    drover.run_with_stdin(&["submit", "--session", "s", "--batch", "-"], "true\n".repeat(2500)).expect(0);
    assert_eq!(drover.ok(&["session", "stop", "s"]), "Cancelled 2500 tasks.");
    until("an empty ledger", || drover.json(&["status"])["tasks"]["total"] == 0);
    until("the session to go", || drover.json(&["session", "list"])["sessions"] == json!([]));
    assert_eq!(rows(drover, "tasks"), 0);
}

#[test]
fn a_queue_is_forgotten_with_its_last_task() {
    let drover = local("");
    drover.ok(&["run", "--queue", "once", "--", "true"]);
    expire_all(&drover);
    drover.ok(&["tasks", "maintenance", "--apply"]);
    assert_eq!(rows(&drover, "counts"), 0);
}
