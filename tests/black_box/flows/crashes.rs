//! Flows through the death of each part.

use super::*;

fn killed_at_every_step_boundary(bus: Bus) {
    let drover = Drover::new(bus, "");
    drover.ok(&["up", "--detach"]);
    let parts = ["/gateway/pid", "/workers/0/pid"];
    let step = |n: usize| {
        let before = n.checked_sub(1).map_or("0".into(), |before| format!("$s{before}.json"));
        format!("- {{id: s{n}, run: 'echo $$ >> ran{n}; {}; echo $(({before} + 1))'}}\n", gate(&format!("s{n}")))
    };
    let id = drover.start_flow(&(0..4).map(step).collect::<String>(), &[]);
    for n in 0..4 {
        let (command, victims) = (drover.pid_in(&format!("ran{n}")), parts.map(|part| drover.pid(part)));
        // In turn: the step ends while both are dead, and both die while its end is on its way.
        if n % 2 == 1 {
            drover.open_gate(&format!("s{n}"));
            until("the step's exit", || !is_alive(command));
        }
        victims.iter().for_each(|pid| send_signal(*pid, Signal::KILL));
        drover.open_gate(&format!("s{n}"));
        until("new parts", || parts.iter().zip(victims).all(|(part, old)| drover.pid(part) != old));
    }
    assert_holds(&drover.at_rest(&id), json!({ "status": "succeeded", "output": [4], "taskSummary": { "total": 4 } }));
    assert!((0..4).all(|n| drover.read(&format!("ran{n}")).lines().count() == 1));
}

on_both_buses!(killed_at_every_step_boundary);

/// Runs three steps, and kills the worker, the keeper and the command of the second.
fn lose_second_step(drover: &Drover, policy: &str) -> String {
    let worker = drover.start_worker(&[]);
    let second = "[ -e keeper ] || { echo $$ > command; echo $PPID > keeper; exec sleep 100; }";
    let steps = format!(
        "- {{id: one, run: echo 1 >> ran}}\n- {{id: two, run: '{second}'{policy}}}\n- {{id: three, run: echo 3 >> ran}}"
    );
    let id = drover.start_flow(&steps, &[]);
    [worker.pid(), drover.pid_in("keeper"), drover.pid_in("command")]
        .into_iter()
        .for_each(|pid| send_signal(pid, Signal::KILL));
    id
}

#[test]
fn a_lost_step_fails_its_flow_and_a_retry_goes_on_from_it() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), SHORT_GRACE);
    let _gateway = drover.start_gateway();
    let id = lose_second_step(&drover, ", retry: {max: 3}");
    let flow = drover.at_rest(&id);
    assert_failed(&flow, "step `two` failed: task 2 was lost");
    assert_eq!(statuses(&flow), "one:succeeded two:failed three:pending");
    assert_eq!(drover.json(&["flow", "list"])["flows"][0]["status"], "failed");
    drover.run(&["flow", "cancel", &id]).expect_error(1, "it had already ended: failed");

    let _worker = drover.start_worker(&[]);
    assert_eq!(drover.json(&["flow", "retry", &id, "--wait"])["status"], "succeeded");
    assert_eq!(drover.read("ran"), "1\n3\n");
}

#[test]
fn a_lost_step_is_retried_where_the_file_asks_for_that() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), SHORT_GRACE);
    let _gateway = drover.start_gateway();
    let id = lose_second_step(&drover, ", retry: {max: 2, delay_ms: 0, lost: true}");
    drover.await_status("2", "lost");
    let _worker = drover.start_worker(&[]);
    assert_eq!(each(&drover.at_rest(&id)["tasks"], "status"), ["succeeded", "lost", "succeeded", "succeeded"]);
}

#[test]
fn neither_a_group_nor_a_cron_job_retries_a_lost_step_unasked() {
    let drover = local("");
    let branch = "{id: a, run: 'echo $PPID >> keeper; exec sleep 100'}";
    drover.write(
        "job.yaml",
        format!("steps: [{{id: all, retry: {{max: 3, delay_ms: 0}}, parallel: {{branches: [{branch}]}}}}]"),
    );
    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "job.yaml", "--retries", "2"]);
    drover.ok(&["cron", "run", "job"]);
    send_signal(drover.pid_in("keeper"), Signal::KILL);
    drover.await_status("1", "lost");
    assert_holds(&drover.flow("f1"), json!({ "status": "failed", "tasks": [{ "status": "lost" }] }));
}

#[test]
fn a_flow_that_cannot_be_restored_is_lost_alone() {
    let drover = local("");
    let steps = format!("- {{id: a, run: '{}'}}\n- {{id: b, run: 'true'}}", gate("a"));
    let [damaged, sound] = [(); 2].map(|()| drover.start_flow(&steps, &[]));
    drover.sql().execute("UPDATE flow_values SET data = x'00' WHERE flow = 1 AND role = 'definition'", []).unwrap();
    drover.ok(&["restart"]);
    drover.open_gate("a");
    assert_eq!([&drover.at_rest(&damaged)["status"], &drover.at_rest(&sound)["status"]], ["lost", "succeeded"]);
    assert_holds(
        &drover.findings(),
        json!([{ "code": "restore_failed", "token": damaged, "remedy": "drover flow cancel f1" }]),
    );
    drover.ok(&["flow", "cancel", &damaged]);
    assert_eq!(drover.findings(), json!([]));
}

#[test]
fn a_cancelled_step_that_ends_as_lost_starts_nothing_more() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), SHORT_GRACE);
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let step = "{id: a, run: 'echo $$ > pid; exec sleep 100', retry: {max: 2, lost: true}, on_error: continue}";
    drover.write("job.yaml", format!("steps: [{step}, {{id: b, run: 'true'}}]"));
    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "job.yaml", "--retry-lost"]);
    drover.ok(&["cron", "run", "job"]);
    let command = drover.pid_in("pid");
    worker.signal(Signal::STOP);
    drover.run(&["tasks", "cancel", "2"]);
    drover.await_status("2", "lost");
    worker.signal(Signal::CONT);
    let flow = drover.at_rest("f1");
    assert_failed(&flow, "task 2 was cancelled");
    assert_eq!((&*statuses(&flow), &drover.show("1")["status"]), ("a:failed b:pending", &json!("cancelled")));
    until("the command's end", || !is_alive(command));
}

#[test]
fn a_group_that_is_retried_stops_its_lost_task() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), SHORT_GRACE);
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let branch = "{id: a, run: '[ -e pid ] || { echo $$ > pid; exec sleep 100; }'}";
    let steps = format!("- {{id: g, retry: {{max: 2, delay_ms: 0, lost: true}}, parallel: {{branches: [{branch}]}}}}");
    let id = drover.start_flow(&steps, &[]);
    let command = drover.pid_in("pid");
    worker.signal(Signal::STOP);
    let lost = drover.await_status("1", "lost");
    worker.signal(Signal::CONT);
    assert!(lost["cancelRequestedAt"].is_number(), "{lost}");
    until("the command's end", || !is_alive(command));
    assert_eq!(drover.at_rest(&id)["status"], "succeeded");
}

#[test]
fn cancelling_a_task_that_is_already_lost_stops_its_flow() {
    for (policy, before, after) in [
        ("retry: {max: 2, lost: true, delay_ms: 3600000}", "a:delayed b:pending", "a:failed b:pending"),
        ("on_error: continue", "a:failed b:waiting", "a:failed b:cancelled"),
    ] {
        let drover = local("");
        let step = format!("{{id: a, run: 'echo $PPID > keeper; exec sleep 100', {policy}}}");
        drover.write("job.yaml", format!("steps: [{step}, {{id: b, approval: true}}]"));
        drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "job.yaml", "--retries", "2"]);
        drover.ok(&["cron", "run", "job"]);
        send_signal(drover.pid_in("keeper"), Signal::KILL);
        drover.await_status("2", "lost");
        assert_eq!(statuses(&drover.flow("f1")), before);
        drover.ok(&["tasks", "cancel", "2"]);
        let flow = drover.flow("f1");
        assert_failed(&flow, "step `a` failed: task 2 was cancelled");
        assert_eq!((&*statuses(&flow), &drover.show("1")["status"]), (after, &json!("cancelled")));
    }
}
