//! Stopped means stopped.

use drover_tests::*;

on_both_buses!(a_timeout_or_a_cancel_ends_the_whole_tree);

const TREE: &str = "sleep 300 & echo $! > plain; setsid sleep 300 & echo $! > detached; wait";

fn a_timeout_or_a_cancel_ends_the_whole_tree(bus: Bus) {
    for (flags, status) in [(&["--timeout", "2s"][..], "timed_out"), (&[], "cancelled")] {
        let drover = Drover::new(bus, "");
        let id = drover.submit(flags, TREE);
        let pids = [drover.pid_in("plain"), drover.pid_in("detached")];
        if flags.is_empty() {
            drover.ok(&["tasks", "cancel", &id]);
        }
        drover.await_status(&id, status);
        assert_eq!(pids.map(is_alive), [false, false]);
    }
}

#[test]
fn what_ignores_term_is_killed_and_what_heeds_it_may_clean_up() {
    let drover = Drover::on_nats("");
    let stubborn = drover.submit(&[], "trap '' TERM; sleep 300 & echo $! > stubborn; wait");
    let tidy = drover.submit(&[], "trap 'sleep 0.2; echo tidied; exit 0' TERM; echo $$ > tidy; sleep 300 & wait");
    let (pid, _) = (drover.pid_in("stubborn"), drover.pid_in("tidy"));
    for id in [&stubborn, &tidy] {
        drover.ok(&["tasks", "cancel", id]);
    }
    assert_eq!(drover.await_status(&stubborn, "cancelled")["exitSignal"], "SIGKILL");
    assert!(!is_alive(pid));
    drover.await_status(&tidy, "cancelled");
    assert_eq!(drover.ok(&["tasks", "logs", &tidy]), "tidied");
}

#[test]
fn a_normal_exit_ends_what_is_left_in_the_session() {
    let drover = Drover::on_nats("");
    drover.ok(&["run", "--", "sleep 300 & echo $! > left"]);
    assert!(!is_alive(drover.pid_in("left")));
    assert_eq!(drover.show("1")["killedLeftovers"], json!([{ "pid": drover.pid_in("left"), "name": "sleep" }]));
    drover.ok(&[
        "run",
        "--kill-leftovers",
        "--",
        "setsid sh -c 'echo $$ > daemon; exec sleep 300' & until [ -s daemon ]; do sleep 0.01; done",
    ]);
    assert!(!is_alive(drover.pid_in("daemon")));
}

#[test]
fn run_cancels_its_task_on_a_signal_or_a_closed_stdout() {
    let drover = Drover::on_nats("");
    // `run` leaves SIGHUP ignored if it starts so, as it does when the tests run under nohup.
    let heeding =
        "import os, signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execvp('drover', sys.argv[1:])";
    for (number, signal) in [Signal::INT, Signal::TERM, Signal::HUP].into_iter().enumerate() {
        let command = format!("echo $$ > {number}; exec sleep 300");
        let run = Running::start(drover.program("python3").args(["-c", heeding, "drover", "run", "--", &command]));
        let pid = drover.pid_in(&number.to_string());
        run.signal(signal);
        let output = run.finish();
        if signal == Signal::INT {
            output.expect_interrupt()
        } else {
            output.expect(130)
        };
        assert!(!is_alive(pid));
    }
    assert_eq!(drover.shell("drover run -- yes | head -n 1").expect(0), "y");
    assert!(drover.tasks().iter().all(|task| task["status"] == "cancelled"));
}

#[test]
fn a_queued_task_that_is_cancelled_never_runs() {
    let drover = Drover::on_nats("[worker]\nslots = 1\n");
    drover.submit(&[], &gate("go"));
    let queued = drover.submit(&[], "touch ran");
    assert_eq!(drover.json(&["tasks", "cancel", &queued])["task"]["status"], "cancelled");
    drover.open_gate("go");
    drover.ok(&["run", "--", "test ! -e ran"]);
}

#[test]
fn a_cancel_that_its_worker_missed_is_repeated() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    let worker = drover.pid("/workers/0/pid");
    let id = drover.submit(&[], "echo $$ > pid; exec sleep 300");
    let pid = drover.pid_in("pid");
    drover.await_status(&id, "running");
    send_signal(worker, Signal::STOP);
    let cancel = drover.start(&["tasks", "cancel", &id]);
    until("the cancel to be stored", || drover.show(&id)["cancelRequestedAt"].is_i64());
    assert_eq!(drover.show(&id)["status"], "running");
    send_signal(worker, Signal::KILL);
    cancel.finish().expect(0);
    drover.await_status(&id, "cancelled");
    assert!(!is_alive(pid));
}

#[test]
fn down_cancels_even_if_the_gateway_hangs() {
    let drover = Drover::new(Bus::Socket, "");
    let id = drover.submit(&[], "echo $$ > pid; exec sleep 300");
    let pid = drover.pid_in("pid");
    send_signal(drover.pid("/gateway/pid"), Signal::STOP);
    drover.ok(&["down", "--cancel"]);
    assert_eq!((drover.show(&id)["status"].as_str(), is_alive(pid)), (Some("cancelled"), false));
}

#[test]
fn a_keeper_that_stood_still_through_the_grace_still_sends_kill() {
    let drover = Drover::new(Bus::Socket, "");
    let id = drover
        .submit(&[], "trap 'kill -STOP $PPID; echo $PPID > keeper' TERM; echo $$ > pid; while :; do sleep 0.1; done");
    let pid = drover.pid_in("pid");
    let _cancel = drover.start(&["tasks", "cancel", &id]);
    let keeper = drover.pid_in("keeper");
    std::thread::sleep(std::time::Duration::from_secs(11));
    send_signal(keeper, Signal::CONT);
    assert_eq!((drover.await_status(&id, "cancelled")["exitSignal"].as_str(), is_alive(pid)), (Some("SIGKILL"), false));
}

#[test]
fn a_killed_keeper_takes_no_process_of_an_earlier_ledgers_task_with_it() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&[
        "run",
        "--",
        "setsid sh -c 'echo $$ > daemon; exec sleep 300' & until [ -s daemon ]; do sleep 0.01; done",
    ]);
    drover.ok(&["down"]);
    std::fs::remove_dir_all(drover.state().join("tasks")).unwrap();
    drover.await_status(&drover.submit(&[], "kill -9 $PPID; sleep 300"), "lost");
    assert!(is_alive(drover.pid_in("daemon")));
}

#[test]
fn several_tasks_are_cancelled_at_once_and_an_unknown_one_cancels_none() {
    let drover = local("[worker]\nslots = 1\n");
    drover.ok(&["run", "--", "true"]);
    let [running, queued] = [(); 2].map(|()| drover.submit(&[], "sleep 600"));
    drover.await_status(&running, "running");
    drover.run(&["tasks", "cancel", "99", &running]).expect_error(1, "no task");
    assert!(drover.show(&running)["cancelRequestedAt"].is_null());
    assert_eq!(drover.ok(&["tasks", "cancel", &running, &queued]), "Cancelled task 2.\nCancelled task 3.");
    assert!(drover.show(&queued)["startedAt"].is_null());
    assert!(drover.run(&["tasks", "cancel", "1", "2"]).expect(1).starts_with("task 1 was not cancelled"));
}
