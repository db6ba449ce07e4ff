//! Work runs only where it was sent, and a limit of 1 is a lock.

use drover_tests::*;
use std::os::unix::process::CommandExt;

#[test]
fn named_queue_is_reserved_until_its_worker_is_removed() {
    let drover = local("");
    drover.ok(&["up", "--detach"]);
    let worker = drover.start_worker(&["--queue", "gpu", "--queue", "default", "--slots", "1"]);
    drover.run_with_stdin(&["submit", "--queue", "gpu", "--wait", "--batch", "-"], "true\n".repeat(6)).expect(0);
    let mut worker_ids = each(&drover.tasks().into(), "workerId");
    worker_ids.dedup();
    let [worker_id] = &worker_ids[..] else { panic!("{worker_ids:?}") };
    drover.run(&["workers", "rm", worker_id]).expect_error(1, "is online");
    worker.signal(Signal::TERM);
    worker.finish().expect(0);
    drover.ok(&["restart"]);

    let id = drover.submit(&["--queue", "gpu"], "true");
    drover.ok(&["run", "--", "true"]);
    assert_contains(&drover.show(&id)["waitingFor"], &format!("{worker_id} reserves it"));
    drover.ok(&["workers", "rm", worker_id]);
    drover.ok(&["wait", &id]);
}

#[test]
fn lock_is_lent_only_to_descendants_of_its_holder() {
    let drover = local("[queues.lock]\nlimit = 1\n");
    let nested =
        "drover run --queue lock -- 'echo child >> log; drover run --queue lock -- \"echo grandchild >> log\"'";
    let line = format!("echo in >> log; drover run -- '{}'; {nested}; echo out >> log", gate("go"));
    let holder = drover.submit(&["--queue", "lock"], &line);
    drover.await_status("2", "running");
    let other = drover.submit(&["--queue", "lock", "--priority", "9"], "echo other >> log");
    assert_contains(&drover.show(&other)["waitingFor"], "limit of 1");
    drover.open_gate("go");
    drover.ok(&["wait", &holder, &other]);
    assert_eq!(drover.read("log"), "in\nchild\ngrandchild\nout\nother\n");
}

#[test]
fn lock_holder_cannot_wait_for_another_task_of_its_queue() {
    let drover = local("[queues.lock]\nlimit = 1\n");
    drover.submit(&["--queue", "lock"], &format!("{}; drover wait 2", gate("go")));
    drover.submit(&["--queue", "lock"], "true");
    drover.open_gate("go");
    drover.ok(&["wait", "2"]);
    drover.run(&["tasks", "logs", "1"]).expect_error(0, "cycle");
}

#[test]
fn limit_that_overrides_the_configuration_is_named() {
    let drover = local("[queues.builds]\nlimit = 2\n");
    assert_holds(&drover.json(&["queue", "limit", "builds", "5"]), json!({ "limit": 5, "overriddenLimit": 2 }));
    assert!(drover.ok(&["queue", "list"]).contains("overrides 2"));
    assert!(drover.run(&["doctor"]).stdout.contains("overrides the limit of 2"));
    drover.ok(&["queue", "limit", "builds", "2"]);
    drover.configure("[queues.builds]\nlimit = 3\n");
    drover.ok(&["restart"]);
    assert_holds(&drover.json(&["queue", "list"])["queues"][0], json!({ "name": "builds", "limit": 3 }));
}

#[test]
fn directory_goes_to_the_worker_that_may_enter_it() {
    if !rustix::process::geteuid().is_root() {
        return report_skip("only root can act as another user");
    }
    const NOBODY: u32 = 65534;
    let nats = NatsServer::start("");
    let (drover, other) = (Drover::using(&nats.url(), ""), Drover::using(&nats.url(), ""));
    let _gateway = drover.start_gateway();
    drover.shell("chmod 755 .. . && mkdir -m 700 private").expect(0);
    other.shell(&format!("cp \"$(command -v drover)\" . && chown -R {NOBODY} ..")).expect(0);
    let _other_worker = Running::start(other.program("./drover").arg("worker").uid(NOBODY).gid(NOBODY));
    let id = drover.submit(&["--workdir", "private"], "true");
    drover.await_field(&id, "waitingFor", "a worker that has the directory");
    let _worker = drover.start_worker(&[]);
    drover.ok(&["wait", &id]);
}

#[test]
fn other_workers_of_the_state_directory_leave_a_reservation_in_force() {
    let drover = local("");
    drover.ok(&["up", "--detach"]);
    let worker = drover.start_worker(&["--queue", "gpu"]);
    let worker_id = text(&drover.json(&["run", "--queue", "gpu", "--", "true"])["workerId"]);
    worker.signal(Signal::TERM);
    worker.finish().expect(0);

    let _others = [drover.start_worker(&["--queue", "cpu"]), drover.start_worker(&[])];
    let id = drover.submit(&["--queue", "gpu"], "true");
    assert_contains(&drover.show(&id)["waitingFor"], &format!("{worker_id} reserves it"));
    let _worker = drover.start_worker(&["--queue", "gpu"]);
    assert_eq!(drover.await_status(&id, "succeeded")["workerId"], worker_id);
    drover.run(&["worker", "--queue", "gpu,cpu"]).expect_error(1, "repeat --queue");
}
