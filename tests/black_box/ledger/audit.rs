//! Each finding is planted, and then cleared by the command that it names.

use drover_tests::*;

#[track_caller]
pub fn apply_remedy(drover: &Drover, finding: &Value) {
    drover.shell(&text(&finding["remedy"])).expect(0);
}

#[test]
fn stale_queued_names_its_cause_and_stays_for_each_task_that_is_left() {
    let Cluster { drover, .. } = &Cluster::start("[tasks]\nstale_queued = '1s'\n");
    drover.ok(&["queue", "pause", "parked"]);
    drover.submit(&["--queue", "parked"], "true");
    let delayed = drover.submit(&["--delay", "1h"], "true");
    drover.submit(&["--after", &delayed], "true");
    let (first, second) = (drover.submit(&[], "true"), drover.submit(&[], "true"));

    let found = drover.await_findings(2);
    assert_holds(&found, json!([{ "code": "stale_queued", "severity": "warn", "token": first }, { "token": second }]));
    assert!(text(&found[0]["detail"]).contains("waiting for a worker"), "{found}");
    apply_remedy(drover, &found[0]);
    assert_eq!(each(&drover.findings(), "token"), [second]);
    apply_remedy(drover, &found[1]);
    assert_eq!(drover.findings(), json!([]));
}

#[test]
fn a_backlog_that_drains_is_no_finding() {
    let drover = local("[tasks]\nstale_queued = '1m'\n[worker]\nslots = 1\n");
    let head = drover.submit(&[], &gate("head"));
    let (next, last) = (drover.submit(&[], &gate("next")), drover.submit(&[], "true"));
    drover.await_status(&head, "running");
    let age = "UPDATE tasks SET last_event_at = last_event_at - 120000 WHERE status = 'queued';
        UPDATE counts SET entered_at = entered_at - 120000";
    drover.sql().execute_batch(age).unwrap();
    assert_eq!(each(&drover.findings(), "token"), [next.clone(), last.clone()]);

    drover.open_gate("head");
    drover.await_status(&next, "running");
    assert_holds(&drover.show(&last), json!({ "status": "queued" }));
    assert_eq!(drover.findings(), json!([]));
}

#[test]
fn stale_running_is_silence_and_not_age() {
    let drover = local("[tasks]\nstale_running = '2s'\nheartbeat_interval = '200ms'\n");
    let talking = drover.submit(&[], "while :; do echo tick; sleep 0.1; done");
    let reporting = drover.submit(&[], "while :; do drover tasks progress busy; sleep 0.2; done");
    drover.await_status(&talking, "running");
    drover.await_status(&reporting, "running");
    let silent = drover.submit(&[], "sleep 300");

    let found = eventually("the silent task alone", || {
        Some(drover.findings()).filter(|found| each(found, "token") == [silent.clone()])
    });
    assert_holds(&found, json!([{ "code": "stale_running", "severity": "error", "status": "running" }]));
    apply_remedy(&drover, &found[0]);
    drover.await_findings(0);
    assert_holds(&drover.show(&silent), json!({ "status": "cancelled" }));
}

#[test]
fn a_stale_task_whose_owner_ignores_the_cancel_names_another_remedy() {
    let mut cluster = Cluster::start("");
    let id = cluster.track(json!({}));
    cluster.drover.sql().execute("UPDATE tasks SET last_event_at = last_event_at - 3600000", []).unwrap();
    cluster.client.request("task.cancel", json!({ "lookup": id }));
    let found = cluster.drover.findings();
    assert_holds(
        &found,
        json!([{ "code": "stale_running", "remedy": format!("drover tasks dismiss {id}"), "dismissible": true }]),
    );
    apply_remedy(&cluster.drover, &found[0]);
    assert_eq!(cluster.drover.findings(), json!([]));
}

#[test]
fn lost_is_a_warning_until_its_cleanup_time_and_can_be_filtered() {
    let mut cluster = Cluster::start("[tasks]\nlost_grace = '600ms'\nsweep_interval = '100ms'\n");
    let fresh = cluster.track(json!({}));
    // Its unacknowledged notice keeps it from being pruned.
    let expired = cluster.track(json!({ "options": { "notify": "done_only" } }));
    let drover = &cluster.drover;
    assert_holds(&drover.await_findings(2), json!([{ "code": "lost", "severity": "warn" }, { "severity": "warn" }]));
    drover.sql().execute("UPDATE tasks SET cleanup_after = 1 WHERE id = ?", [&expired]).unwrap();

    let found = drover.findings();
    assert_holds(&found, json!([{ "token": expired, "severity": "error" }, { "token": fresh, "severity": "warn" }]));
    let audit = |flags: &[&str]| drover.json(&[&["tasks", "audit"], flags].concat());
    assert_holds(
        &audit(&["--severity", "warn"]),
        json!({
            "count": 2, "filteredCount": 1, "displayed": 1, "filters": { "severity": "warn" },
            "summary": { "errors": 1, "warnings": 1, "byCode": { "lost": 2 } }, "findings": [{ "token": fresh }],
        }),
    );
    assert_holds(&audit(&["--code", "stale_queued"]), json!({ "count": 2, "filteredCount": 0, "findings": [] }));
    assert_holds(&audit(&["--limit", "1"]), json!({ "filteredCount": 2, "findings": [{ "token": expired }] }));
    let filtered_out = drover.ok(&["tasks", "audit", "--code", "stale_queued"]);
    assert!(filtered_out.starts_with("No finding matches the filters."), "{filtered_out}");
    drover.run(&["tasks", "audit", "--code", "lots"]).expect_error(2, "lost");
    assert!(drover.ok(&["status"]).contains("Audit: 1 error · 1 warning (2 lost)"));

    found.as_array().unwrap().iter().for_each(|finding| apply_remedy(drover, finding));
    assert_eq!(drover.findings(), json!([]));
    assert_holds(&drover.show(&fresh), json!({ "status": "lost" }));
}

#[test]
fn dismissing_a_running_task_does_not_hide_its_later_loss() {
    let drover = local("");
    let id = drover.submit(&[], "echo $PPID > keeper; sleep 300");
    drover.await_status(&id, "running");
    drover.ok(&["tasks", "dismiss", &id]);
    send_signal(drover.pid_in("keeper"), Signal::KILL);
    drover.await_status(&id, "lost");
    assert_holds(&drover.findings(), json!([{ "code": "lost", "token": id }]));
}

#[test]
fn damaged_records_are_found_previewed_and_mended() {
    let drover = local(RARE_SWEEP);
    let (unstamped, disordered) = (drover.complete(&[], "true"), drover.complete(&[], "true"));
    drover.run(&["tasks", "dismiss", &unstamped]).expect_error(1, "no finding");
    let (found, preview, applied) = eventually("a round that the sweeper's one pass does not cut into", || {
        let db = drover.sql();
        db.execute("UPDATE tasks SET cleanup_after = NULL WHERE id = ?", [&unstamped]).unwrap();
        db.execute("UPDATE tasks SET ended_at = started_at - 5000 WHERE id = ?", [&disordered]).unwrap();
        let (found, preview) = (drover.findings(), drover.json(&["tasks", "maintenance"]));
        let applied = drover.shell(&format!("{} --json", found[0]["remedy"].as_str()?)).json();
        let mended = &applied["maintenance"]["tasks"];
        (mended["cleanupStamped"] == 1 && mended["recovered"] == 1).then_some((found, preview, applied))
    });
    assert_holds(
        &found,
        json!([
            { "code": "missing_cleanup", "severity": "warn", "token": unstamped },
            { "code": "inconsistent_timestamps", "severity": "warn", "token": disordered, "remedy": found[0]["remedy"] },
        ]),
    );
    assert_holds(
        &preview,
        json!({ "mode": "preview", "maintenance": applied["maintenance"], "auditAfter": { "total": 2 } }),
    );
    assert_holds(&applied, json!({ "mode": "apply", "auditBefore": { "total": 2 }, "auditAfter": { "total": 0 } }));
    let task = drover.show(&unstamped);
    assert_eq!(number(&task["cleanupAfter"]) - number(&task["endedAt"]), 7 * 24 * 3_600_000);
}

/// Owners report ages and no times, so a clock that is 5 s behind shows as an end 5 s before the creation.
#[test]
fn a_thousand_quick_tasks_leave_no_finding_though_some_are_reported_early() {
    let mut cluster = Cluster::start("");
    let _worker = cluster.drover.start_worker(&[]);
    cluster.drover.run_with_stdin(&["submit", "--batch-json", "-"], "{\"argv\":[\"true\"]}\n".repeat(950)).expect(0);
    for _ in 0..50 {
        let id = cluster.track(json!({}));
        cluster.client.request("track.finish", json!({ "lookup": id, "status": "succeeded", "ageMs": 5000 }));
    }
    cluster.drover.ok(&["wait", "--all"]);
    let expected = json!({ "tasks": { "byStatus": { "succeeded": 1000 } }, "audit": { "total": 0 } });
    assert_holds(&cluster.drover.json(&["status"]), expected);
}
