//! Every attempt gets the stdin, the environment and the directory of the first, or does not start.

use drover_tests::*;

const RETRY_ONCE: [&str; 4] = ["--retries", "1", "--retry-delay", "1ms"];

#[test]
fn run_sends_its_stdin_again_to_each_attempt() {
    let drover = local("");
    let input: String = (0..200_000).map(|number| format!("{number}\n")).collect();
    let line = "[ $DROVER_ATTEMPT = 1 ] && exit 1; [ $DROVER_ATTEMPT = 2 ] && head -c 300000 > part && exit 1; cat";
    let output = drover.run_with_stdin(&["run", "--retries", "2", "--retry-delay", "1ms", "--", line], input.clone());
    assert!(output.code == 0 && output.stdout == input && input.starts_with(&drover.read("part")));
    drover.run(&["tasks", "retry", "1"]).expect_error(1, "its stdin came from its caller");

    // None of this input reaches the command.
    drover.run_with_stdin(&["run", "--", "exit 3"], "data").expect(3);
    drover.run(&["tasks", "retry", "2"]).expect_error(1, "its stdin came from its caller");
}

#[test]
fn run_prints_only_the_last_attempt_on_stdout() {
    let drover = local("");
    let line = "echo out $DROVER_ATTEMPT; [ $DROVER_ATTEMPT = 2 ]";
    let args = [&["run", "--retries", "5", "--retry-delay", "1ms", "--"][..], &[line]].concat();
    let output = drover.run(&args);
    assert_eq!((output.code, output.stdout.as_str()), (0, "out 2\n"));
    assert!(output.stderr.starts_with("out 1\ndrover: attempt 1 of task 1 failed"), "{output:?}");
    assert_eq!(drover.json(&args)["stdout"], "out 2\n");
}

#[test]
fn task_that_was_written_to_is_not_retried() {
    let drover = local("");
    drover.json(&[&["exec", "--background"][..], &RETRY_ONCE, &["--", "read line; exit 1"]].concat());
    drover.json(&["process", "write", "1", "typed\n"]);
    let task = drover.await_status("1", "failed");
    assert_eq!(task["attempt"], 1);
    assert_contains(&task["error"], "not retried, because its stdin came from its caller");
}

#[test]
fn retry_runs_only_where_it_gets_the_first_environment() {
    let nats = NatsServer::start("");
    let (home, other) = (Drover::using(&nats.url(), "").with_variable("TOKEN", "mine"), Drover::using(&nats.url(), ""));
    let (_gateway, home_worker) = (home.start_gateway(), home.start_worker(&[]));
    let line = format!("echo ${{TOKEN-unset}} >> log; {}; [ $DROVER_ATTEMPT = 2 ]", gate("fail"));
    let id = home.submit(&RETRY_ONCE, &line);
    let worker_id = text(&home.await_status(&id, "running")["workerId"]);
    home.ok(&["workers", "drain", &worker_id]);
    let _other_worker = other.start_worker(&[]);
    home.open_gate("fail");
    home.await_field(&id, "waitingFor", "the environment of its first attempt");

    home_worker.signal(Signal::TERM);
    home_worker.finish().expect(0);
    until("the choice to apply", || home.json(&["resume", "--with-minimal-env"])["envReplaced"] == 1);
    home.ok(&["wait", &id]);
    assert_eq!(home.read("log"), "mine\nunset\n");

    // This one starts without the caller's environment, so its retry has none either.
    let id = home.complete(&[], "echo ${TOKEN-unset} >> second");
    home.ok(&["workers", "drain", &text(&home.show(&id)["workerId"])]);
    let _home_worker = home.start_worker(&[]);
    home.ok(&["workers", "resume", &worker_id]);
    home.ok(&["wait", &home.ok(&["tasks", "retry", &id])]);
    assert_eq!(home.read("second"), "unset\nunset\n");
}

#[test]
fn queued_task_keeps_its_environment_when_state_files_are_deleted() {
    let drover = local("").with_variable("TOKEN", "mine");
    for path in ["run", "id"] {
        drover.ok(&["queue", "pause", "default"]);
        let id = drover.submit(&[], "echo ${TOKEN-unset}");
        drover
            .shell(&format!("drover down && rm -r \"$DROVER_STATE_DIR/{path}\" && drover queue resume default"))
            .expect(0);
        drover.ok(&["wait", &id]);
        assert_eq!(drover.ok(&["tasks", "logs", &id]), "mine");
    }
}

#[test]
fn task_fails_when_its_directory_is_removed_and_all_workers_are_local() {
    let drover = local("");
    drover.ok(&["queue", "pause", "default"]);
    drover
        .shell("mkdir tree && drover submit --workdir tree -- pwd && rmdir tree && drover queue resume default")
        .expect(0);
    assert_contains(&drover.await_status("1", "failed")["error"], "no worker has the directory");
}
