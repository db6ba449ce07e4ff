//! Adding, reading and changing jobs.

use super::*;

#[test]
fn next_follows_the_rules_of_vixie_cron() {
    let drover = Drover::on_nats("");
    let next = |expr, zone, from, count| {
        drover.json(&["cron", "next", expr, "--tz", zone, "--from", from, "--count", count])["times"].take()
    };
    let week = |expr| next(expr, "UTC", "2027-01-02T00:00:00Z", "3");
    assert_eq!(week("0 17 * * 1-5"), week("0 17 * * mon-fri"));
    for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * Sun", "@weekly"] {
        assert_eq!(week(sunday)[0], "2027-01-03T00:00:00Z");
    }
    assert_eq!(week("0 1 * * 6-7"), json!(["2027-01-02T01:00:00Z", "2027-01-03T01:00:00Z", "2027-01-09T01:00:00Z"]));
    assert_eq!(
        next("0 0 */2 * 1", "UTC", "2027-01-02T00:00:00Z", "2"),
        json!(["2027-01-11T00:00:00Z", "2027-01-25T00:00:00Z"])
    );
    assert_eq!(week("0 0 13 * 5"), json!(["2027-01-08T00:00:00Z", "2027-01-13T00:00:00Z", "2027-01-15T00:00:00Z"]));
    assert_eq!(
        next("30 2 * * *", "America/New_York", "2027-03-14T00:00:00Z", "2"),
        json!(["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"])
    );
    assert_eq!(
        next("30 1 * * *", "America/New_York", "2027-11-07T00:00:00Z", "2"),
        json!(["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"])
    );
    assert_eq!(drover.processes(), [0; 0]);
}

#[test]
fn a_job_is_told_in_words_and_keeps_what_an_edit_does_not_name() {
    let drover = Drover::on_nats("");
    let added = drover.run(&[
        "cron",
        "add",
        "0 7 1 1 *",
        "--tz",
        "America/New_York",
        "--name",
        "report",
        "--command",
        "echo hi",
        "--retries",
        "2",
    ]);
    assert!(added.stdout.contains("at 07:00") && added.stdout.matches("-01-01 07:00:00 EST").count() == 3, "{added:?}");
    added.expect_error(0, "`drover service install`");

    let before = drover.json(&["cron", "show", "report"]);
    let edited = drover.json(&["cron", "edit", "report", "--cron", "0 8 1 1 *", "--timeout-seconds", "0"]);
    assert_eq!(edited["schedule"], json!({ "kind": "cron", "expr": "0 8 1 1 *", "tz": "America/New_York" }));
    assert_eq!((&edited["retries"], &edited["payload"]["argv"]), (&json!(2), &json!(["sh", "-c", "echo hi"])));
    assert_ne!(edited["state"]["nextRunAtMs"], before["state"]["nextRunAtMs"]);
    assert_eq!(drover.json(&["cron", "status"])["nextWakeAtMs"], edited["state"]["nextRunAtMs"]);

    assert_eq!(drover.json(&["cron", "disable", "report"])["state"]["nextRunAtMs"], Value::Null);
    assert_eq!(
        (&drover.json(&["cron", "list"])["total"], &drover.json(&["cron", "list", "--all"])["total"]),
        (&json!(0), &json!(1))
    );
    assert_eq!(drover.json(&["cron", "enable", "report"])["state"], edited["state"]);
    drover.ok(&["down"]);
    assert_eq!(drover.json(&["cron", "list"])["jobs"][0]["state"], edited["state"]);
    drover.ok(&["cron", "rm", "report"]);
    drover.run(&["cron", "show", "report"]).expect_error(1, "there is no cron job");
}

#[test]
fn declaring_a_job_again_changes_it_and_moves_no_slot() {
    let drover = Drover::on_nats("");
    let declare = |line| drover.json(&["cron", "add", "--declaration-key", "k", "--every", "1h", "--command", line]);
    let (first, second) = (declare("one"), declare("two"));
    assert_eq!((&first["id"], &first["state"]), (&second["id"], &second["state"]));
    assert_eq!(drover.json(&["cron", "list"])["jobs"][0]["payload"]["argv"][2], "two");
}

#[test]
fn a_bad_job_is_refused_with_its_cause_and_nothing_is_added() {
    let drover = Drover::on_nats("");
    let cases: [(&[&str], &str); 11] = [
        (&["--cron", "0 0 30 2 *"], "never"),
        (&["--cron", "61 * * * *"], "minute"),
        (&["--cron", "@daily", "--tz", "America/New_Yrok"], "America/New_York"),
        (&["--at", "2020-01-01T00:00:00Z"], "past"),
        (&["--every", "10ms"], "at most once a second"),
        (&["--every", "1h", "--tz", "UTC"], "--tz goes with"),
        (&["--every", "1h", "--channel", "nowhere"], "unknown channel"),
        (&["--every", "1h", "--webhook", "ftp://example"], "webhook"),
        (&["--every", "1h", "--session", "other"], "unknown session target"),
        (&["--every", "1h", "--command-cwd", "nowhere"], "does not exist"),
        (&[], "needs a schedule"),
    ];
    for (flags, cause) in cases {
        drover.run(&[&["cron", "add", "--command", "true"], flags].concat()).expect_error(1, cause);
    }
    assert_eq!(drover.json(&["cron", "status"])["jobs"], 0);
}

#[test]
fn a_run_is_a_silent_task_with_its_creators_path_and_none_of_its_secrets() {
    let drover = Drover::on_nats("").with_variable("TOKEN", "secret");
    let line = "pwd; echo \"[$TOKEN] $NAMED\"; command -v drover; cat";
    let job =
        add(&drover, &["--every", "1d", "--command", line, "--command-env", "NAMED=value", "--command-input", "typed"]);
    let next = drover.json(&["cron", "show", &job])["state"]["nextRunAtMs"].take();
    let run = drover.json(&["cron", "run", &job, "--wait"]);
    assert_eq!(
        run["run"]["summary"],
        format!("{}\n[] value\n{}\ntyped", drover.work().display(), get_binary_path().display())
    );

    let task = drover.show(run["runId"].as_str().unwrap());
    assert_eq!([&task["runtime"], &task["notifyPolicy"], &task["sourceId"]], ["cron", "silent", &job]);
    assert!(
        task["childSessionKey"].as_str().unwrap().contains(&format!("cron:{job}:run:"))
            && !task.to_string().contains("value")
    );
    let copy = drover.ok(&["tasks", "retry", run["runId"].as_str().unwrap()]);
    assert!(drover.ok(&["tasks", "logs", "--follow", &copy]).ends_with("typed"));
    let state = drover.json(&["cron", "show", &job])["state"].take();
    assert_eq!(
        (&state["nextRunAtMs"], &state["lastRunStatus"], each(&drover.inbox("main"), "text").len()),
        (&next, &json!("ok"), 0)
    );
}

#[test]
fn a_run_is_retried_and_ended_by_its_limits() {
    let drover = Drover::on_nats("");
    let flaky =
        add(&drover, &["--every", "1d", "--retries", "1", "--retry-delay", "10ms", "--", "[ $DROVER_ATTEMPT = 2 ]"]);
    drover.ok(&["cron", "run", &flaky, "--wait"]);
    for (limit, cause) in
        [("--timeout-seconds", "timed out after 1s"), ("--no-output-timeout-seconds", "printed nothing for 1s")]
    {
        let job = add(&drover, &["--every", "1d", limit, "1", "--", "sleep", "300"]);
        drover.run(&["cron", "run", &job, "--wait"]).expect_error(1, cause);
    }
}

#[test]
fn a_one_shot_job_goes_once_it_has_succeeded_and_stays_disabled_if_it_failed() {
    let drover = Drover::on_nats("");
    let (good, bad) = (add(&drover, &["--at", "1s", "--", "true"]), add(&drover, &["--at", "1s", "--", "false"]));
    until("both to run", || count(&drover, &good, "ok") == 1 && count(&drover, &bad, "error") == 1);
    assert_eq!(count(&drover, "true", "ok"), 1, "the history of a removed job is found by its name");
    drover.run(&["cron", "enable", &bad]).expect_error(1, "its time has passed");
    let jobs = drover.json(&["cron", "list", "--all"])["jobs"].take();
    assert_eq!((jobs.as_array().unwrap().len(), &jobs[0]["id"], &jobs[0]["enabled"]), (1, &json!(bad), &json!(false)));
}

#[test]
fn pruning_keeps_a_jobs_last_twenty_runs_and_the_session_of_one_that_is_running() {
    let drover = Drover::on_nats("[tasks]\nretention = '1ms'\nsweep_interval = '1h'\n");
    let job = add(&drover, &["--every", "1d", "--", "true"]);
    let ids: Vec<_> = (0..22).map(|_| drover.ok(&["cron", "run", &job, "--wait"])).collect();
    let busy = add(&drover, &["--every", "1d", "--", &format!("drover run -- true; touch used; {}", gate("go"))]);
    let run = drover.ok(&["cron", "run", &busy]);
    until("the run to use its session", || drover.work().join("used").exists());
    let sessions = || drover.json(&["session", "list"])["sessions"].as_array().unwrap().len();

    assert_eq!(drover.json(&["tasks", "maintenance", "--apply"])["maintenance"]["sessions"]["runningCronJobs"], 1);
    assert_eq!(runs(&drover, &job).iter().map(|run| run["taskId"].as_str().unwrap()).collect::<Vec<_>>(), ids[2..]);
    assert_eq!(sessions(), 1);
    drover.open_gate("go");
    drover.ok(&["wait", &run]);
    drover.ok(&["cron", "rm", &job]);
    drover.ok(&["tasks", "maintenance", "--apply"]);
    assert_eq!((sessions(), drover.tasks().len()), (0, 1));
}

#[test]
fn the_service_unit_starts_this_binary_on_this_state_directory() {
    let drover = Drover::on_nats("");
    let unit = drover.json(&["service", "install", "--dry-run"]);
    let text = unit["text"].as_str().unwrap();
    assert!(
        text.contains(get_binary_path().to_str().unwrap()) && text.contains(drover.state().to_str().unwrap()),
        "{text}"
    );
    assert!(!std::path::Path::new(unit["path"].as_str().unwrap()).exists());
}

#[test]
fn the_next_times_are_the_gateways_whatever_the_readers_zone() {
    let drover = Drover::on_nats("");
    let job = add(&drover, &["--cron", "0 9 * * *", "--", "true"]);
    assert_eq!(
        drover.shell(&format!("TZ=Asia/Tokyo drover cron show {job}")).expect(0).matches("18:00:00 JST").count(),
        3
    );
    assert_eq!(drover.run(&["cron", "get", &job]).json()["id"], job);
}

#[test]
fn only_an_operator_sees_a_jobs_secrets_and_an_edit_keeps_them() {
    let drover = Drover::on_nats("");
    let flags = ["--env", "KEY=hush", "--webhook", "http://127.0.0.1:9/hush", "--disabled"];
    drover.ok(&[&["cron", "add", "--name", "job", "--every", "1d", "--command", "true"], &flags[..]].concat());
    drover.ok(&["cron", "edit", "job", "--every", "2d"]);
    let viewer = drover.ok(&["token", "create", "wall", "--role", "viewer"]);
    for read in [["cron", "show", "job"], ["cron", "list", "--all"]] {
        assert_eq!(drover.json(&read).to_string().matches("hush").count(), 2);
        let seen = drover.json(&[&["--nats", &viewer], &read[..]].concat()).to_string();
        assert_eq!((seen.matches("hush").count(), seen.matches("(hidden)").count()), (0, 2), "{seen}");
    }
}

#[test]
fn text_gives_only_the_origin_of_a_webhook() {
    let drover = Drover::on_nats("");
    let hook = "http://user:hush@127.0.0.1:1?token=hush";
    let added = drover.ok(&["cron", "add", "--name", "job", "--every", "1d", "--webhook", hook, "--", "true"]);
    let shown = drover.ok(&["cron", "show", "job"]);
    drover.ok(&["down"]);
    for text in [added, shown, drover.ok(&["cron", "show", "job"])] {
        assert!(text.contains("webhook at http://127.0.0.1:1") && !text.contains("hush"), "{text}");
    }
}

#[test]
fn a_copy_of_a_run_obeys_the_overlap_policy_in_a_session_of_its_own() {
    let drover = Drover::on_nats("");
    let job = add(&drover, &["--every", "1d", "--", &gate("go")]);
    drover.ok(&["cron", "run", &job]);
    drover.ok(&["tasks", "cancel", "1"]);
    assert_eq!(drover.json(&["tasks", "retry", "1"])["childSessionKey"], format!("agent:main:cron:{job}:run:2"));
    drover.ok(&["tasks", "cancel", "2"]);
    drover.ok(&["cron", "run", &job]);
    drover.run(&["tasks", "retry", "1"]).expect_error(1, "task 3, was still active");
    drover.ok(&["cron", "edit", &job, "--overlap", "queue"]);
    assert_eq!(drover.json(&["tasks", "retry", "1"])["waitingFor"], "task 3 to end");

    let event = add(&drover, &["--every", "1d", "--system-event", "tick"]);
    let run = drover.ok(&["cron", "run", &event]);
    drover.run(&["tasks", "retry", &run]).expect_error(1, &format!("`drover cron run {event}`"));
}
