//! A restored ledger repeats nothing unasked, and reuses no id.

use super::{damage, restore};
use drover_tests::*;
use std::fs;

on_both_buses!(work_done_since_the_backup_is_not_repeated_unasked);

fn work_done_since_the_backup_is_not_repeated_unasked(bus: Bus) {
    let drover = Drover::new(bus, "[queues.one]\nlimit = 1\n");
    let done = drover.submit(&[], "echo kept");
    drover.ok(&["wait", &done]);
    let running = drover.submit(&["--queue", "one"], &format!("{}; echo running >>log", gate("go")));
    let queued = drover.submit(&["--queue", "one"], "echo queued >>log");
    drover.await_status(&running, "running");
    drover.ok(&["queue", "pause", "by-hand"]);
    drover.ok(&["backup", "copy"]);
    let epoch = drover.json(&["status"])["gateway"]["epoch"].clone();
    drover.open_gate("go");
    let since = drover.submit(&[], "true");
    drover.ok(&["wait", "--all"]);

    drover.run(&["restore", "copy"]).expect_error(1, "`drover down`");
    let restored = restore(&drover, "copy");
    assert_eq!((&restored["interrupted"], &restored["nextTaskId"]), (&json!(1), &json!("1000005")));
    let fresh = drover.submit(&["--queue", "never-named"], "echo fresh >>log");
    assert_ne!(drover.json(&["status"])["gateway"]["epoch"], epoch);
    drover.run(&["tasks", "show", &since]).expect_error(1, "no task");
    assert_eq!(
        (drover.show(&running)["status"].as_str(), &*drover.ok(&["tasks", "logs", &done])),
        (Some("lost"), "kept")
    );
    drover.ok(&["queue", "limit", "never-named", "3"]);
    drover.ok(&["restart"]);
    for id in [&queued, &fresh] {
        assert!(drover.show(id)["waitingFor"].as_str().unwrap().contains("paused since a restore"));
    }
    assert!(drover.ok(&["status"]).contains("`drover resume`"));

    drover.ok(&["tasks", "cancel", &queued]);
    drover.ok(&["resume"]);
    drover.ok(&["wait", &fresh]);
    assert_eq!(drover.read("log"), "running\nqueued\nfresh\n");
    let queues = drover.json(&["queue", "list"]);
    let paused = queues["queues"].as_array().unwrap().iter().filter(|queue| queue["paused"] == true);
    assert_eq!(paused.map(|queue| &queue["name"]).collect::<Vec<_>>(), ["by-hand"]);

    // The ledger that was replaced is whole, and can itself be restored.
    assert_eq!(restore(&drover, restored["replaced"].as_str().unwrap())["nextTaskId"], "2000006");
    assert_eq!([&drover.show(&since)["status"], &drover.show(&queued)["status"]], ["succeeded"; 2]);
}

#[test]
fn a_task_that_lacks_its_environment_says_so() {
    let drover = Drover::new(Bus::Socket, "").with_variable("TOKEN", "first");
    let finished = drover.submit(&[], "true");
    drover.ok(&["wait", &finished]);
    let print = |queue| {
        drover.ok(&["queue", "pause", queue]);
        drover.submit(&["--queue", queue, "--env", "NAMED=yes"], "echo ${TOKEN-unset} $NAMED")
    };
    let (bare, lent) = (print("bare"), print("lent"));
    drover.ok(&["backup", "copy"]);
    drover.ok(&["down"]);
    assert!(drover.ok(&["restore", "copy"]).contains("2 queued tasks will not start until you choose"));

    drover.run(&["queue", "resume", "bare"]).expect_error(0, "--with-minimal-env");
    assert!(drover.ok(&["resume"]).contains("2 queued tasks will not start"));
    drover.ok(&["run", "--queue", "bare", "--", "true"]);
    assert_contains(&drover.show(&bare)["waitingFor"], "its caller's environment");
    assert!(drover.ok(&["tasks", "show", &bare]).contains("left out of a backup"));
    assert_eq!(drover.show(&finished)["callerEnvLost"], Value::Null);
    assert_eq!(drover.json(&["tasks", "retry", &finished])["callerEnvLost"], true);
    assert_eq!(drover.show(&drover.submit(&[], "true"))["callerEnvLost"], Value::Null);

    drover.shell("TOKEN=second drover resume --with-my-env && drover queue resume lent").expect(0);
    drover.ok(&["wait", &bare, &lent]);
    assert_eq!(drover.ok(&["tasks", "logs", &lent]), "second yes");
}

#[test]
fn cron_passes_over_its_slots_until_it_is_resumed_and_keeps_its_path_in_another_directory() {
    let first = Drover::new(Bus::Socket, "");
    let add = "PATH=$PATH:/mine drover cron add --name tick --every 1s --missed all -- 'echo $PATH'";
    first.shell(&format!("{add} && drover down --drain && drover backup copy")).expect(0);

    let drover = Drover::new(Bus::Socket, "");
    let before = restore(&drover, first.work().join("copy").to_str().unwrap())["tasks"]["total"].clone();
    drover.ok(&["up", "--detach"]);
    let runs = |status: &str| {
        let runs = drover.json(&["cron", "runs", "tick"])["entries"].as_array().unwrap().clone();
        runs.into_iter().filter(|run| run["status"] == status).collect::<Vec<_>>()
    };
    until("two slots to be passed over", || runs("skipped").len() >= 2);
    assert_eq!(drover.json(&["status"])["tasks"]["total"], before);

    drover.ok(&["queue", "resume", "cron"]);
    let is_new = |run: &Value| run["taskId"].as_str().unwrap().len() > 6;
    let run = eventually("a run", || runs("ok").into_iter().find(is_new));
    assert!(run["summary"].as_str().unwrap().ends_with(":/mine"), "{run}");
    assert_eq!(drover.json(&["status"])["restore"]["cronPaused"], false);
}

#[test]
fn a_file_that_is_no_sound_backup_changes_nothing() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["run", "--", "true"]);
    drover.ok(&["backup", "copy"]);
    drover.ok(&["down"]);
    let (copy, ledger) = (fs::read(drover.work().join("copy")).unwrap(), fs::read(drover.ledger()).unwrap());
    drover.write("empty", "");
    drover.write("cut", &copy[..copy.len() / 2]);
    drover.write("holed", &copy);
    damage(&drover.work().join("holed"), "tasks_by_seq");
    rusqlite::Connection::open(drover.work().join("other")).unwrap().execute("CREATE TABLE t (a)", []).unwrap();
    let cases = [
        ("absent", "no file"),
        ("empty", "damaged"),
        ("cut", "damaged"),
        ("holed", "damaged"),
        ("other", "not a drover"),
    ];
    for (file, cause) in cases {
        drover.run(&["restore", file]).expect_error(1, cause);
    }
    assert!(fs::read(drover.ledger()).unwrap() == ledger);
}

#[test]
fn a_backup_that_is_copied_into_place_is_not_served() {
    let drover = Drover::new(Bus::Socket, "");
    drover.submit(&["--delay", "1h"], "true");
    drover.shell("drover backup copy && drover down && cp copy ../state/tasks/runs.sqlite").expect(0);
    drover.run(&["submit", "--", "true"]).expect_error(1, "run `drover restore");
    assert_eq!(drover.json(&["restore", drover.ledger().to_str().unwrap()])["tasks"]["total"], 1);
    assert_eq!(drover.submit(&[], "true"), "1000002");
}

#[test]
fn resuming_a_misspelt_queue_names_the_nearest() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["queue", "pause", "builds"]);
    drover.run(&["queue", "resume", "biulds"]).expect_error(1, "no queue \"biulds\"; the nearest is \"builds\"");
    for _ in 0..2 {
        assert_eq!(drover.json(&["queue", "resume", "builds"])["paused"], false);
    }
}

#[test]
fn a_restored_flow_takes_no_step_until_it_is_resumed() {
    let drover = Drover::new(Bus::Socket, "").with_variable("TOKEN", "secret");
    drover.write("two.yaml", "steps:\n- id: ask\n  approval: required\n- id: act\n  run: echo ${TOKEN-unset} >>log\n");
    let flow = drover.json(&["flow", "run", "two.yaml", "--wait"])["flowId"].as_str().unwrap().to_owned();
    drover.ok(&["backup", "copy"]);
    assert!(!String::from_utf8_lossy(&fs::read(drover.work().join("copy")).unwrap()).contains("\"secret\""));
    restore(&drover, "copy");
    drover.ok(&["up", "--detach"]);
    drover.ok(&["flow", "approve", &flow]);
    let step = drover.show("1000001");
    assert!(step["waitingFor"].as_str().unwrap().contains("restore") && step["callerEnvLost"] == true, "{step}");
    assert_eq!(drover.read("log"), "");
    drover.ok(&["resume", "--with-minimal-env"]);
    drover.ok(&["wait", "1000001"]);
    assert_eq!(drover.read("log"), "unset\n");
    assert_eq!(drover.json(&["flow", "run", "two.yaml"])["flowId"], "f1000002");
}

#[test]
fn a_flows_deadlines_stand_still_until_the_resume() {
    const DAY: i64 = 86_400_000;
    let drover = Drover::new(Bus::Socket, "");
    let group = "{id: g, timeout: 1h, parallel: {branches: [{id: a, run: 'true'}]}}";
    drover.write("f.yaml", format!("steps: [{group}, {{id: ask, needs: [], approval: {{expires: 1h}}}}]"));
    drover.ok(&["queue", "pause", "held"]);
    drover.ok(&["flow", "run", "f.yaml", "--queue", "held"]);
    let expiry = || drover.json(&["flow", "show", "f1"])["gates"][0]["expiresAt"].as_i64().unwrap();
    let first = expiry();
    drover.ok(&["backup", "copy"]);
    let age = format!(
        "UPDATE recovery SET backed_up_at = backed_up_at - {DAY}; UPDATE flow_steps SET due_at = due_at - {DAY}"
    );
    rusqlite::Connection::open(drover.work().join("copy")).unwrap().execute_batch(&age).unwrap();
    restore(&drover, "copy");
    // A backup that is made in the pause keeps the time that is left, too.
    drover.ok(&["backup", "copy"]);
    restore(&drover, "copy");
    drover.ok(&["up", "--detach"]);
    drover.ok(&["resume", "--with-my-env"]);
    assert!((first + 1..first + DAY / 2).contains(&expiry()));
    drover.ok(&["queue", "resume", "held"]);
    assert_eq!(drover.json(&["flow", "approve", "f1", "--wait"])["status"], "succeeded");
}
