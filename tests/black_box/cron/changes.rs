//! A change of a job, at any point of a run, drops no slot and repeats none.

use super::*;

const DAY_MS: i64 = 86_400_000;

fn get_next_slot(drover: &Drover, job: &str) -> i64 {
    drover.json(&["cron", "show", job])["state"]["nextRunAtMs"].as_i64().unwrap()
}

/// A daily expression that is due in a few seconds.
fn build_imminent_expression(drover: &Drover) -> String {
    drover.ok(&["up", "--detach"]);
    drover.shell("date -u -d '+4 seconds' '+%-S %-M %-H * * *'").expect(0)
}

#[test]
fn command_has_no_timeout_unless_given_one() {
    let drover = local("");
    let job = add(&drover, &["--every", "1d", "--", "true"]);
    assert_eq!(drover.show(&drover.ok(&["cron", "run", &job]))["timeoutMs"], Value::Null);

    drover.write("flow.yaml", "steps: [{id: only, run: sleep 300}]");
    let job = add(&drover, &["--every", "1d", "--flow", "flow.yaml", "--timeout", "1"]);
    assert_contains(
        &drover.await_status(&drover.ok(&["cron", "run", &job]), "timed_out")["error"],
        "timed out after 1s",
    );
}

#[test]
fn one_shot_job_keeps_a_time_that_it_gets_during_its_run() {
    let drover = local("");
    let job = add(&drover, &["--at", "1ms", "--", &gate("end")]);
    drover.await_status("1", "running");
    assert_eq!(drover.json(&["cron", "edit", &job, "--at", "1h"])["enabled"], true);
    let next_slot = get_next_slot(&drover, &job);
    drover.open_gate("end");
    drover.ok(&["wait", "1"]);
    assert_eq!(get_next_slot(&drover, &job), next_slot);
}

#[test]
fn one_shot_slot_waits_for_an_active_run_and_is_not_repeated() {
    let drover = local("");
    let declare = |at: &str| drover.json(&["cron", "add", "--declaration-key", "poll", "--at", at, "--", &gate("end")]);
    let job = text(&declare("1ms")["id"]);
    drover.await_status("1", "running");
    let at = text(&declare("1ms")["schedule"]["at"]);
    drover.await_field("2", "waitingFor", "task 1 to end");
    assert_eq!(declare(&at)["enabled"], false);
    drover.open_gate("end");
    drover.ok(&["wait", "1", "2"]);

    // The job is gone by now, and its time is still within the minute that a new job may lie in the past.
    assert_eq!(drover.json(&["cron", "status"])["jobs"], 0);
    assert_eq!(declare(&at)["id"], job);
    until("the slot to be processed", || drover.json(&["cron", "show", &job])["enabled"] == false);
    assert_eq!(drover.tasks().len(), 2);
}

#[test]
fn redeclaration_keeps_only_an_operators_disable() {
    let drover = local("");
    let declare = |flags: &[&str]| {
        drover.json(&[&["cron", "add", "--declaration-key", "purge", "--every", "1h"], flags, &["--", "true"]].concat())
    };
    assert_eq!(declare(&["--disabled"])["state"]["disabledBy"], "declaration");
    let job = declare(&[]);
    assert_eq!(job["enabled"], true);
    drover.ok(&["cron", "disable", &text(&job["id"])]);
    declare(&["--disabled"]);
    let redeclared = declare(&["--retries", "2"]);
    assert_holds(&redeclared, json!({ "enabled": false, "retries": 2 }));
    assert_contains(&redeclared["warnings"][0], "an operator disabled this job");
    assert_eq!(declare(&["--enable"])["enabled"], true);
}

#[test]
fn run_of_a_removed_job_keeps_its_delivery_and_is_not_retried() {
    let webhook = Webhook::accepting();
    let drover = local("");
    let line = format!("{}; echo the result; exit 1", gate("end"));
    let job = add(
        &drover,
        &["--every", "1d", "--retries", "3", "--overlap", "queue", "--webhook", &webhook.url(), "--", &line],
    );
    let [running, waiting] = [(); 2].map(|()| drover.ok(&["cron", "run", &job]));
    drover.await_status(&running, "running");
    drover.ok(&["cron", "edit", &job, "--no-deliver"]);
    drover.ok(&["cron", "rm", &job]);
    assert_eq!(drover.show(&waiting)["status"], "cancelled");
    drover.open_gate("end");
    assert_contains(&drover.await_status(&running, "failed")["error"], "not retried, because its job was removed");
    until("the result", || each(&webhook.accepted(), "text").iter().any(|text| text.ends_with("the result")));
    assert_eq!(each(&runs(&drover, &job).into(), "status"), ["error", "skipped"]);
}

#[test]
fn waiting_flow_run_keeps_the_workflow_that_it_was_created_with() {
    let drover = local("");
    drover.write("flow.yaml", format!("steps: [{{id: only, run: '{}; echo flow >> log'}}]", gate("end")));
    let job = add(&drover, &["--every", "1d", "--overlap", "queue", "--flow", "flow.yaml"]);
    let [first, second] = [(); 2].map(|()| drover.ok(&["cron", "run", &job]));
    drover.ok(&["cron", "edit", &job, "--command", "echo command >> log"]);
    drover.open_gate("end");
    drover.ok(&["wait", &first, &second]);
    assert_eq!(drover.read("log"), "flow\nflow\n");
}

#[test]
fn longer_stagger_repeats_no_slot() {
    let drover = local("");
    let job = add(&drover, &["--cron", &build_imminent_expression(&drover), "--", "true"]);
    let slot = drover.await_status("1", "succeeded")["scheduledAt"].as_i64().unwrap();
    let changes: [&[&str]; 5] =
        [&["--stagger", "6h"], &["--stagger", "5h"], &["--disabled"], &["--stagger", "7h"], &["--enable"]];
    for flags in changes {
        let next_slot = drover.json(&[&["cron", "edit", &job], flags].concat())["state"]["nextRunAtMs"].as_i64();
        assert!(next_slot.is_none_or(|next_slot| next_slot >= slot + DAY_MS), "{flags:?}");
    }
}

#[test]
fn slot_that_waits_for_its_stagger_is_run_or_recorded() {
    let drover = local("");
    let expression = build_imminent_expression(&drover);
    let add_staggered = |id: &str| {
        let schedule = json!({ "kind": "cron", "expr": expression, "staggerMs": DAY_MS / 2 });
        json!({ "id": id, "schedule": schedule, "missed": "skip", "payload": { "kind": "systemEvent", "text": "tick" } })
    };
    // The delay follows from the id, so these ids keep it far from zero.
    let web = Web::open(&drover, &[]);
    for id in ["shortened", "disabled", "removed"] {
        web.call("cron.add", add_staggered(id));
    }
    add(&drover, &["--cron", &expression, "--system-event", "on time"]);
    drover.await_status("1", "succeeded");

    drover.ok(&["cron", "edit", "shortened", "--exact"]);
    drover.ok(&["cron", "disable", "disabled"]);
    drover.ok(&["cron", "enable", "disabled"]);
    drover.ok(&["cron", "rm", "removed"]);
    let statuses = ["shortened", "disabled", "removed"].map(|job| each(&runs(&drover, job).into(), "status"));
    assert_eq!(statuses, [["ok"], ["skipped"], ["skipped"]]);
    let slot = drover.show("1")["scheduledAt"].as_i64().unwrap();
    assert!(get_next_slot(&drover, "disabled") >= slot + DAY_MS);
}

#[test]
fn job_is_queued_while_its_run_waits() {
    let drover = local("");
    let job = add(&drover, &["--every", "1d", "--", "true"]);
    drover.ok(&["queue", "pause", "cron"]);
    drover.run(&["cron", "run", &job, "--wait", "--wait-timeout", "500ms"]).expect_error(75, "which is paused");
    assert_eq!(drover.json(&["cron", "list"])["jobs"][0]["status"], "queued");
}

#[test]
fn missing_directory_is_reported_by_add_and_fails_the_run() {
    let nats = NatsServer::start("");
    let (server, client) = (Drover::using(&nats.url(), ""), Drover::using(&nats.url(), ""));
    let _roles = (server.start_gateway(), server.start_worker(&[]));
    // As on a host that has run drover once, and has no worker in this deployment.
    std::fs::write(client.state().join("id"), "client").unwrap();
    let flags = ["cron", "add", "--name", "report", "--every", "1d", "--workdir", "/absent", "--", "true"];
    client.run(&flags).expect_error(0, "no worker that is online has the directory /absent");
    client.run(&["cron", "run", "report", "--wait"]).expect_error(1, "no worker has the directory /absent");
}

#[test]
fn time_without_a_zone_is_rejected_outside_utc() {
    let drover = local("").with_variable("TZ", "Asia/Tokyo");
    let year = drover.shell("date -d '+2 years' +%Y").expect(0);
    let time = format!("{year}-03-01T09:00");
    let add_at =
        |flags: &[&str]| drover.run(&[&["--json", "cron", "add", "--at", &time], flags, &["--", "true"]].concat());
    let message = add_at(&[]).json()["error"]["message"].take();
    assert_contains(&message, &format!("{time}:00Z for UTC, or add --tz Asia/Tokyo"));
    assert_eq!(add_at(&["--tz", "Asia/Tokyo"]).json()["schedule"]["at"], format!("{year}-03-01T00:00:00.000Z"));
}

#[test]
fn one_shot_job_that_gets_new_work_during_its_run_is_kept() {
    let drover = local("");
    let job = add(&drover, &["--at", "1ms", "--", &gate("end")]);
    drover.await_status("1", "running");
    drover.ok(&["cron", "edit", &job, "--command", "echo new"]);
    drover.open_gate("end");
    drover.ok(&["wait", "1"]);
    assert_eq!(drover.json(&["cron", "show", &job])["enabled"], false);
}

#[test]
fn retry_of_a_scheduled_flow_is_a_run_under_the_overlap_policy() {
    let drover = local("");
    drover.write("step.sh", format!("test -e fixed || exit 1; {}; rm end.gate", gate("end")));
    drover.write("flow.yaml", "steps: [{id: only, run: sh step.sh}]");
    let job = add(&drover, &["--every", "1d", "--flow", "flow.yaml"]);
    drover.run(&["cron", "run", &job, "--wait"]).expect(1);
    let flow = text(&drover.json(&["flow", "list"])["flows"][0]["flowId"]);
    drover.write("fixed", "");

    let other_run = drover.ok(&["cron", "run", &job]);
    drover.run(&["flow", "retry", &flow]).expect_error(1, "allows no overlap");
    drover.open_gate("end");
    drover.ok(&["wait", &other_run]);

    drover.ok(&["flow", "retry", &flow]);
    drover.run(&["cron", "run", &job]).expect_error(1, "still active");
    drover.open_gate("end");
    drover.ok(&["wait", &text(&drover.show("1")["retriedBy"])]);
    assert_eq!(each(&drover.json(&["cron", "runs", &job])["entries"], "status"), ["ok", "ok", "error"]);
    assert_eq!(drover.json(&["flow", "list"])["count"], 2);
}
