//! Work outlives its supervisors, and only silence for the whole grace makes it lost.

use drover_tests::*;
use std::time::{Duration, SystemTime};

on_both_buses!(
    tasks_run_once_through_kills_of_every_part,
    a_silent_worker_loses_its_task_after_the_grace_and_not_before
);

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// Each task of a batch appended its number to `ran`, and exited with that number modulo 3.
fn assert_each_ran_once_with_its_real_result(drover: &Drover, count: i64) {
    let mut ran: Vec<i64> = drover.read("ran").lines().map(|line| line.parse().unwrap()).collect();
    ran.sort();
    assert_eq!(ran, (1..=count).collect::<Vec<_>>());
    for (task, number) in drover.tasks().iter().rev().zip(1..) {
        assert_eq!(task["exitCode"], number % 3, "{task:#}");
        assert_eq!(task["status"], if number % 3 == 0 { "succeeded" } else { "failed" });
    }
}

fn tasks_run_once_through_kills_of_every_part(bus: Bus) {
    let drover = Drover::new(bus, "[tasks]\nheartbeat_interval = '300ms'\n");
    // Every hundredth task holds the batch up, so that each kill falls while it is under way.
    let line = |n: i64| {
        format!("echo {n} >> ran; {}; exit {}\n", if n % 100 == 0 { gate(&n.to_string()) } else { ":".into() }, n % 3)
    };
    drover.write("batch", (1..=600).map(line).collect::<String>());
    let waiter = drover.start(&["submit", "--batch", "batch", "--wait"]);
    let bus_pid = if matches!(bus, Bus::Nats) { "/bus/pid" } else { "/gateway/pid" };
    for (round, part) in
        (1..).zip(["/gateway/pid", "/workers/0/pid", bus_pid, "/workers/0/pid", "/gateway/pid", bus_pid])
    {
        until("the batch to move on", || drover.read("ran").lines().count() >= round * 100 - 80);
        send_signal(drover.pid(part), Signal::KILL);
        drover.open_gate(&(round * 100).to_string());
    }
    waiter.finish().expect_error(1, "600 tasks: 200 succeeded, 400 failed");
    assert_each_ran_once_with_its_real_result(&drover, 600);
}

#[test]
fn results_from_an_outage_of_nats_longer_than_the_grace_all_arrive() {
    let mut nats = NatsServer::start("");
    let drover = Drover::using(&nats.url(), SHORT_GRACE);
    let _parts = (drover.start_gateway(), drover.start_worker(&["--slots", "50"]));
    drover.shell("mkfifo go").expect(0);
    let gate = std::fs::File::options().read(true).write(true).open(drover.work().join("go")).unwrap();
    drover.write(
        "batch",
        (1..=50)
            .map(|n| format!("exec 3< go; echo >> ready; cat <&3; echo {n} >> ran; exit {}\n", n % 3))
            .collect::<String>(),
    );
    let waiter = drover.start(&["submit", "--batch", "batch", "--wait"]);
    until("all to run", || {
        drover.read("ready").len() == 50 && drover.json(&["status"])["tasks"]["byStatus"]["running"] == 50
    });

    nats.kill();
    drop(gate);
    until("all to finish", || drover.read("ran").lines().count() == 50);
    let all_finished = now();
    until("the waiter to notice", || waiter.stderr().contains("still waiting"));
    std::thread::sleep(Duration::from_secs(2));
    let back = now();
    nats.restart();
    waiter.finish().expect_error(1, "50 tasks: 16 succeeded, 34 failed");
    assert_each_ran_once_with_its_real_result(&drover, 50);
    assert!(drover.tasks().iter().all(|task| task["endedAt"].as_i64().unwrap() < all_finished.midpoint(back) + 1000));
}

fn a_silent_worker_loses_its_task_after_the_grace_and_not_before(bus: Bus) {
    let drover = Drover::new(bus, SHORT_GRACE);
    let id = drover.submit(&[], &format!("{}; echo done", gate("go")));
    drover.await_status(&id, "running");
    let worker = drover.pid("/workers/0/pid");
    send_signal(worker, Signal::STOP);
    let lost = drover.await_status(&id, "lost");
    let last_heard = drover.json(&["workers", "list"])["workers"][0]["lastHeartbeatAt"].as_i64().unwrap();
    assert!(lost["endedAt"].as_i64().unwrap() - last_heard >= 3000, "{lost:#}");
    drover.run(&["wait", &id]).expect(125);

    // It comes back: its command was not stopped, and its success does not replace the record.
    send_signal(worker, Signal::CONT);
    drover.ok(&["run", "--", "true"]);
    drover.open_gate("go");
    until("the late result", || drover.show(&id)["lateResult"]["status"] == "succeeded");
    assert_eq!(
        (drover.show(&id)["status"].as_str(), drover.ok(&["tasks", "logs", &id]).as_str()),
        (Some("lost"), "done")
    );
}

#[test]
fn a_task_that_outlasts_the_grace_is_not_lost_even_if_the_gateway_or_nats_stands_still() {
    let drover = Drover::on_nats(SHORT_GRACE);
    drover.ok(&["up", "--detach"]);
    let _second = drover.start_worker(&[]);
    let id = drover.submit(&[], &format!("echo x >> ran; {}", gate("go")));
    drover.await_status(&id, "running");
    for part in ["/gateway/pid", "/bus/pid"].map(|part| drover.pid(part)) {
        send_signal(part, Signal::STOP);
        std::thread::sleep(Duration::from_secs(4));
        send_signal(part, Signal::CONT);
    }
    drover.ok(&["run", "--", "sleep 4"]);
    drover.open_gate("go");
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("ran"), "x\n");
}

#[test]
fn of_two_tasks_the_one_that_died_with_its_worker_is_lost() {
    let nats = NatsServer::start("");
    let drover = Drover::using(&nats.url(), SHORT_GRACE);
    let gateway = drover.start_gateway();
    let workers = [drover.start_worker(&["--slots", "1"]), drover.start_worker(&["--slots", "1"])];
    let (kept, doomed) = (drover.submit(&[], &gate("go")), drover.submit(&[], "echo $$ > pid; exec sleep 300"));
    drover.await_status(&kept, "running");
    drover.await_status(&doomed, "running");
    let (command, keeper) = (drover.pid_in("pid"), parent_of(drover.pid_in("pid")));
    let worker = workers.iter().find(|worker| worker.pid() == parent_of(keeper)).unwrap();
    [gateway.pid(), worker.pid(), keeper, command].into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    drop(gateway);

    let _gateway = drover.start_gateway();
    drover.await_status(&doomed, "lost");
    drover.open_gate("go");
    drover.await_status(&kept, "succeeded");
}

#[test]
fn a_killed_keeper_leaves_no_process_behind() {
    for worker_too in [false, true] {
        let drover = Drover::on_nats("");
        let id = drover.submit(
            &[],
            "setsid sleep 300 & echo $! > detached; env -i sleep 300 & echo $! > bare; echo $$ > pid; wait",
        );
        let pids = ["detached", "bare", "pid"].map(|name| drover.pid_in(name));
        let (worker, keeper) = (drover.pid("/workers/0/pid"), parent_of(pids[2]));
        worker_too.then(|| send_signal(worker, Signal::STOP));
        send_signal(keeper, Signal::KILL);
        worker_too.then(|| send_signal(worker, Signal::KILL));
        assert!(drover.await_status(&id, "lost")["error"].as_str().unwrap().contains("keeper was killed"));
        assert_eq!(pids.map(is_alive), [false; 3]);
    }
}

#[test]
fn a_task_that_a_dead_worker_never_started_runs_once_when_it_is_back() {
    let drover = Drover::new(Bus::Socket, "");
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    worker.signal(Signal::STOP);
    let id = drover.submit(&[], "echo x >> ran");
    assert!(drover.show(&id)["workerId"].is_string());
    drop(worker);
    let _worker = drover.start_worker(&[]);
    drover.await_status(&id, "succeeded");
    assert_eq!(drover.read("ran"), "x\n");
}

#[test]
fn a_new_ledger_is_not_confused_with_the_old_one() {
    let drover = Drover::new(Bus::Socket, "");
    let (gateway, _worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let old = drover.submit(&[], &format!("echo old; {}; echo $$ > ended; exit 9", gate("old")));
    drover.await_status(&old, "running");
    drop(gateway);
    std::fs::rename(drover.state().join("tasks"), drover.state().join("aside")).unwrap();

    let _gateway = drover.start_gateway();
    let new = drover.submit(&[], &format!("{}; echo new", gate("new")));
    assert_eq!(new, old);
    drover.await_status(&new, "running");
    drover.open_gate("old");
    let old_pid = drover.pid_in("ended");
    until("the old command to end", || !is_alive(old_pid));
    drover.open_gate("new");
    drover.await_status(&new, "succeeded");
    assert_eq!(drover.ok(&["tasks", "logs", &new]), "new");
}

#[test]
fn a_task_that_was_called_lost_before_it_started_never_starts() {
    let drover = Drover::on_nats(SHORT_GRACE);
    drover.ok(&["up", "--detach"]);
    let worker = drover.pid("/workers/0/pid");
    send_signal(worker, Signal::STOP);
    drover.await_status(&drover.submit(&[], "touch ran"), "lost");
    send_signal(worker, Signal::CONT);
    drover.ok(&["run", "--", "true"]);
    drover.ok(&["run", "--", "test ! -e ran"]);
}

#[test]
fn after_a_reboot_assigned_work_without_a_result_is_lost_and_not_run() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::new(Bus::Socket, "");
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let running = drover.submit(&[], "echo $$ > pid; exec sleep 300");
    let command = drover.pid_in("pid");
    worker.signal(Signal::STOP);
    let assigned = drover.submit(&[], "touch ran");
    [parent_of(command), command].into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    drop(worker);

    let _worker = drover.start_in_another_boot("worker");
    assert_eq!(drover.await_status(&running, "lost")["error"], "its host restarted while it ran");
    drover.await_status(&assigned, "lost");
    drover.ok(&["run", "--", "test ! -e ran"]);
}
