//! Every slot is accounted for, once.

use super::*;
use std::time::Duration;

/// For a job that is due each second: the history has an entry for each slot, and only one.
#[track_caller]
fn assert_unbroken(runs: &[Value]) {
    for pair in runs.windows(2) {
        let first = pair[1]["scheduledFrom"].as_i64().or(pair[1]["scheduledAt"].as_i64());
        assert_eq!(first, pair[0]["scheduledAt"].as_i64().map(|slot| slot + 1000), "{runs:#?}");
    }
}

fn settle(drover: &Drover, job: &str) -> Vec<Value> {
    drover.ok(&["cron", "disable", job]);
    drover.run(&["wait", "--all"]);
    let runs = runs(drover, job);
    assert_unbroken(&runs);
    runs
}

#[test]
fn each_overlap_policy_does_what_it_says() {
    let drover = Drover::on_nats("");
    let job = |policy: &str| {
        let line = format!(
            "mkdir {policy}.lock || touch {policy}.overlapped; trap 'rmdir {policy}.lock' EXIT; trap 'exit 1' TERM; {}",
            gate("go")
        );
        add(&drover, &["--cron", "* * * * * *", "--overlap", policy, "--", &line])
    };
    let [skip, queue, replace, allow] = ["skip", "queue", "replace", "allow"].map(job);
    until("slots to be skipped", || count(&drover, &skip, "skipped") >= 2);
    until("runs to queue", || count(&drover, &queue, "queued") >= 2);
    until("runs to be replaced", || {
        runs(&drover, &replace).iter().filter(|run| run["taskStatus"] == "cancelled").count() >= 2
    });
    until("runs to overlap", || count(&drover, &allow, "running") >= 3);
    assert_eq!([&skip, &queue].map(|job| count(&drover, job, "running")), [1, 1]);
    assert!(
        runs(&drover, &skip)
            .iter()
            .any(|run| run["reason"].as_str().is_some_and(|reason| reason.contains("was still active")))
    );
    drover.run(&["cron", "run", &skip]).expect_error(1, "was still active");

    // A queued run goes on however the one before it ended.
    drover.ok(&["tasks", "cancel", runs(&drover, &queue)[0]["taskId"].as_str().unwrap()]);
    until("the next in line to start", || runs(&drover, &queue)[1]["status"] == "running");
    drover.ok(&["cron", "disable", &queue]);
    assert_eq!((count(&drover, &queue, "queued"), count(&drover, &queue, "running")), (0, 1));
    drover.open_gate("go");
    let [_, queued, replaced, _] = [&skip, &queue, &replace, &allow].map(|job| settle(&drover, job));
    assert_eq!(
        [&queued[1]["status"], &queued[2]["status"], &queued[2]["reason"]],
        ["ok", "skipped", "its job was disabled"]
    );
    assert_eq!(replaced[0]["error"], "replaced by the job's next run");
    let overlapped =
        ["skip", "queue", "replace", "allow"].map(|policy| drover.work().join(format!("{policy}.overlapped")).exists());
    assert_eq!(overlapped, [false, false, false, true]);
}

#[test]
fn slots_that_pass_while_the_gateway_stands_still_follow_the_missed_policy() {
    let drover = Drover::on_nats("");
    let job = |policy| {
        let flag = if policy == "all" { ["--missed-cap", "2"] } else { ["--missed", policy] };
        add(&drover, &["--every", "1s", flag[0], flag[1], "--overlap", "queue", "--", "true"])
    };
    let jobs = ["once", "skip", "all"].map(job);
    let gateway = drover.pid("/gateway/pid");
    send_signal(gateway, Signal::STOP);
    std::thread::sleep(Duration::from_secs(6));
    send_signal(gateway, Signal::CONT);

    for (job, runs_at_waking) in jobs.iter().zip([1, 1, 3]) {
        until("the outage to be recorded", || count(&drover, job, "missed") >= 3);
        let runs = settle(&drover, job);
        let after: Vec<_> =
            runs.iter().skip_while(|run| run["status"] != "missed").filter(|run| run["status"] == "ok").collect();
        let created = |run: &&Value| drover.show(run["taskId"].as_str().unwrap())["createdAt"].take();
        assert_eq!(after.iter().filter(|run| created(run) == created(&after[0])).count(), runs_at_waking, "{runs:#?}");
    }
}

#[test]
fn a_slot_whose_run_died_with_everything_is_lost_and_the_later_ones_are_missed() {
    let drover = Drover::on_nats(SHORT_GRACE);
    let job = add(
        &drover,
        &["--every", "1s", "--", "echo x >> ran; [ -e keeper ] && exit; echo $PPID > keeper; exec sleep 300"],
    );
    let keeper = drover.pid_in("keeper");
    let processes = [drover.processes(), vec![keeper]].concat();
    for signal in [Signal::STOP, Signal::KILL] {
        processes.iter().for_each(|pid| send_signal(*pid, signal));
    }
    std::thread::sleep(Duration::from_secs(3));
    drover.ok(&["up", "--detach"]);
    until("the job to run again", || count(&drover, &job, "ok") > 0);

    let runs = settle(&drover, &job);
    assert_eq!(runs.iter().find(|run| run["taskId"] == "1").unwrap()["taskStatus"], "lost");
    assert!(count(&drover, &job, "missed") >= 2);
    assert_eq!(drover.read("ran").lines().count(), 1 + count(&drover, &job, "ok"));
}

#[test]
fn a_run_that_ends_while_everything_is_down_for_longer_than_the_grace_keeps_its_result() {
    let drover = Drover::on_nats(SHORT_GRACE);
    let up = drover.start(&["up"]);
    drover.pid("/workers/0/pid");
    let job = add(&drover, &["--at", "1ms", "--", &format!("echo $$ > pid; {}; echo result", gate("go"))]);
    let pid = drover.pid_in("pid");
    up.signal(Signal::TERM);
    up.finish().expect(0);
    drover.open_gate("go");
    until("the run to end", || !is_alive(pid));
    std::thread::sleep(Duration::from_secs(4));
    drover.ok(&["up", "--detach"]);
    drover.await_status("1", "succeeded");
    assert_eq!(runs(&drover, &job)[0]["summary"], "result");
}

#[test]
fn a_job_that_kills_the_gateway_runs_once_for_its_slot() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    let gateway = drover.pid("/gateway/pid");
    let job = add(&drover, &["--at", "2s", "--", &format!("echo x >> ran; kill -9 {gateway}")]);
    until("the gateway to die", || !is_alive(gateway));
    let successor = drover.pid("/gateway/pid");
    drover.await_status("1", "succeeded");
    assert_eq!(
        (drover.read("ran").as_str(), runs(&drover, &job).len(), drover.pid("/gateway/pid")),
        ("x\n", 1, successor)
    );
}

#[test]
fn a_full_queue_delays_no_slot() {
    let drover = Drover::on_nats("[worker]\nslots = 1\n");
    drover.submit(&[], "sleep 300");
    let job = add(&drover, &["--at", "1ms", "--", "true"]);
    until("the run", || count(&drover, &job, "ok") == 1);
}

#[test]
fn a_run_whose_directory_has_gone_fails_and_the_job_goes_on() {
    let drover = Drover::on_nats("");
    drover.shell("mkdir here").expect(0);
    let job = add(&drover, &["--every", "1d", "--command-cwd", "here", "--failure-alert", "--", "true"]);
    drover.shell("rmdir here").expect(0);
    for _ in 0..2 {
        drover.run(&["cron", "run", &job, "--wait"]).expect_error(1, "no worker has the directory");
    }
    assert_eq!(each(&drover.inbox("main"), "text").len(), 1);
    drover.shell("mkdir here").expect(0);
    drover.ok(&["cron", "run", &job, "--wait"]);
}

#[test]
fn a_reboot_job_runs_when_the_gateway_finds_its_host_restarted() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::new(Bus::Socket, "");
    let (gateway, _worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let job = add(&drover, &["--cron", "@reboot", "--", "true"]);
    drop(gateway);
    let gateway = drover.start_gateway();
    assert_eq!(runs(&drover, &job).len(), 0);
    drop(gateway);
    let _gateway = drover.start_in_another_boot("gateway");
    until("the run", || count(&drover, &job, "ok") == 1);
}
