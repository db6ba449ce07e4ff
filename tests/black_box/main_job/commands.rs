//! A command runs as it would in the caller's shell, and its record is true.

use drover_tests::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

on_both_buses!(
    run_gives_the_commands_output_and_exit_code,
    wait_exits_as_the_task_did,
    a_nested_run_finishes_on_one_slot,
    two_workers_share_the_queue,
);

fn run_gives_the_commands_output_and_exit_code(bus: Bus) {
    let drover = Drover::new(bus, "");
    let ran = drover.run(&["run", "--", r"printf 'out\377\0'; echo err >&2; exit 3"]);
    assert_eq!((ran.code, ran.bytes.as_slice(), ran.stderr.as_str()), (3, &b"out\xff\0"[..], "err\n"));

    let task = drover.show("1");
    for (field, value) in
        [("status", json!("failed")), ("exitCode", json!(3)), ("runtime", json!("cli")), ("taskKind", json!("exec"))]
    {
        assert_eq!(task[field], value, "{field}");
    }
    let times = ["createdAt", "startedAt", "endedAt"].map(|field| task[field].as_i64().unwrap());
    assert!(times.is_sorted(), "{times:?}");
    assert_eq!(task["cleanupAfter"], times[2] + 7 * 86_400_000);
    assert_eq!(drover.show(task["runId"].as_str().unwrap())["taskId"], "1");
    assert_eq!(drover.run(&["tasks", "logs", "1"]).bytes, b"out\xff\0");
    assert_eq!(drover.json(&["status"])["bus"]["kind"], if matches!(bus, Bus::Nats) { "nats" } else { "socket" });
}

fn wait_exits_as_the_task_did(bus: Bus) {
    let drover = Drover::new(bus, "");
    drover.write("not-executable", "");
    let missing = drover.ok(&["submit", "--", "no-such-program", "argument"]);
    let forbidden = drover.ok(&["submit", "--", "./not-executable", "argument"]);
    let (fine, three, killed) =
        (drover.submit(&[], "true"), drover.submit(&[], "exit 3"), drover.submit(&[], "kill -USR1 $$"));
    let endless = drover.submit(&[], "sleep 300");
    drover.run(&["wait", &missing]).expect_error(127, "no-such-program: command not found");
    for (id, code) in [(&fine, 0), (&three, 3), (&forbidden, 126), (&killed, 128 + Signal::USR1.as_raw())] {
        drover.run(&["wait", id]).expect(code);
    }
    drover.run(&["wait", &endless, "--timeout", "100ms"]).expect(75);
    drover.ok(&["tasks", "cancel", &endless]);
    drover.run(&["wait", &endless]).expect(130);
    drover.run(&["wait", &fine, &three]).expect(3);
    drover.run(&["wait", "999"]).expect_error(125, "no task has the id");
    drover.run(&["tasks", "cancel", &fine]).expect_error(1, "already ended");
}

fn a_nested_run_finishes_on_one_slot(bus: Bus) {
    let drover = Drover::new(bus, "[worker]\nslots = 1\n[queues.default]\nlimit = 1\n");
    assert_eq!(drover.ok(&["run", "--", "drover", "run", "--", "drover", "run", "--", "echo deep"]), "deep");
    assert_eq!(drover.show("3")["parentTaskId"], "2");
    drover.write("batch", "drover submit --wait -- true\n".repeat(6));
    drover.ok(&["submit", "--batch", "batch", "--wait"]);
}

fn two_workers_share_the_queue(bus: Bus) {
    let drover = Drover::new(bus, "[worker]\nslots = 1\n");
    drover.ok(&["up", "--detach"]);
    let _second = drover.start_worker(&[]);
    let ids = [drover.submit(&[], &gate("go")), drover.submit(&[], &gate("go"))];
    let workers = ids.each_ref().map(|id| drover.await_status(id, "running")["workerId"].take());
    assert_ne!(workers[0], workers[1]);
    assert_eq!(drover.show(&drover.submit(&[], "true"))["waitingFor"], "a free slot");
    drover.open_gate("go");
    drover.ok(&["wait", "--all"]);
}

#[test]
fn a_command_has_the_callers_directory_environment_and_umask() {
    let drover = Drover::on_nats("");
    drover.ok(&["up", "--detach"]);
    let line = "mkdir sub; cd sub; umask 027; GREETING='hello there' drover run --env EXTRA=a=b -- 'pwd; umask; echo $GREETING $EXTRA $DROVER_TASK_ID'";
    assert_eq!(drover.shell(line).expect(0), format!("{}/sub\n0027\nhello there a=b 1", drover.work().display()));

    let odd = OsStr::from_bytes(b"caf\xe9 $HOME *");
    let mut command = drover.command(&["run", "--", "sh", "-c", r#"printf '%s|%s' "$1" "$ODD""#, "sh"]);
    assert_eq!(
        Running::start(command.arg(odd).env("ODD", odd)).finish().bytes,
        [odd.as_bytes(), odd.as_bytes()].join(&b'|')
    );

    drover.shell("printf 'echo no first line $1' > script; chmod +x script").expect(0);
    assert_eq!(drover.ok(&["run", "--", "./script", "needed"]), "no first line needed");
}

#[test]
fn secrets_reach_the_task_and_no_record_and_the_bus_credential_reaches_neither() {
    let nats = NatsServer::start("authorization { user: me, password: bus-secret }");
    let url = nats.url().replace("//", "//me:bus-secret@");
    let drover = Drover::using(&url, "").with_variable("TOKEN", "caller-secret");
    let (gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    let mut events = NatsClient::connect(&url);
    events.subscribe("drover.task.>");

    let seen = drover.ok(&["run", "--env", "NAMED=named-secret", "--", "env"]);
    assert!(
        seen.contains("TOKEN=caller-secret") && seen.contains("NAMED=named-secret") && !seen.contains("bus-secret"),
        "{seen}"
    );
    let mut public: Vec<_> = (0..3).map(|_| events.message().1.to_string()).collect();
    public.extend(
        [&["tasks", "show", "1"][..], &["tasks", "list"], &["status"]].map(|args| drover.json(args).to_string()),
    );
    public.extend([gateway.stderr(), worker.stderr()]);
    assert!(public.iter().all(|text| !text.contains("-secret")), "{public:#?}");
}

#[test]
fn another_hosts_worker_gets_only_named_variables_and_only_directories_that_it_has() {
    let nats = NatsServer::start("");
    let (here, there) =
        (Drover::using(&nats.url(), "").with_variable("TOKEN", "secret"), Drover::using(&nats.url(), ""));
    let _parts = (here.start_gateway(), there.start_worker(&[]));
    assert_eq!(here.ok(&["run", "--scratch", "--env", "NAMED=1", "--", "echo \"[$TOKEN][$NAMED]\"; ls -A"]), "[][1]");

    let run = here.start(&["run", "--workdir", "later", "--", "pwd"]);
    until("run to name the missing directory", || {
        run.stderr().contains("/later; create it there, or use --workdir, --scratch")
    });
    assert_eq!(here.show("2")["status"], "queued");
    std::fs::create_dir(here.work().join("later")).unwrap();
    assert!(run.finish().expect(0).ends_with("/later"));
}

#[test]
fn time_in_the_queue_does_not_count_toward_the_timeout() {
    let drover = Drover::on_nats("[worker]\nslots = 1\n");
    drover.submit(&[], &format!("{}; sleep 3", gate("go")));
    let waiting = drover.submit(&["--timeout", "2s"], "true");
    assert_eq!(drover.show(&waiting)["status"], "queued");
    drover.open_gate("go");
    drover.await_status(&waiting, "succeeded");
}

#[test]
fn a_run_id_makes_one_task() {
    let drover = Drover::on_nats("");
    let ids = [0, 1].map(|_| drover.submit(&["--run-id", "once"], "echo x >> ran"));
    drover.ok(&["wait", "once"]);
    assert_eq!((&ids[0], drover.read("ran").as_str(), drover.tasks().len()), (&ids[1], "x\n", 1));
    drover.run(&["submit", "--run-id", "once", "--", "other"]).expect_error(1, "has another command");
    drover
        .run(&["submit", "--run-id", "once", "--workdir", "/", "--", "echo x >> ran"])
        .expect_error(1, "another directory");
    drover.run(&["run", "--run-id", "once", "--", "echo x >> ran"]).expect_error(0, "nothing new runs");
    drover.run(&["submit", "--run-id", "42", "--", "true"]).expect_error(1, "digits alone");
}

#[test]
fn bad_input_is_named_and_queues_nothing() {
    let drover = Drover::on_nats("");
    drover.run(&["run", "--workdir", "nowhere", "--", "true"]).expect_error(125, "/nowhere does not exist");
    drover.run(&["submit", "--", " "]).expect_error(1, "the command is empty");
    drover.run(&["submit", "--timeout", "soon", "--", "true"]).expect_error(2, "not a duration");
    drover.run(&["tasks", "list", "--runtime", "shell"]).expect_error(2, "subagent, acp, cli, cron");
    assert_eq!(drover.refusal(&["tasks", "show", "7"])["code"], "not_found");
    assert_eq!(drover.tasks().len(), 0);
}

#[test]
fn a_task_acts_only_on_itself_and_on_what_it_started() {
    let drover = Drover::on_nats("");
    let other = drover.submit(&[], "sleep 300");
    drover.run(&["run", "--", "drover", "tasks", "cancel", &other]).expect_error(1, "may act only on itself");
    drover.run(&["run", "--", "drover wait $DROVER_TASK_ID"]).expect_error(125, "cannot end while this waits");
    drover.ok(&["run", "--", "drover tasks cancel $(drover submit -- sleep 300)"]);
    assert_eq!(drover.show(&other)["status"], "running");
}

#[test]
fn text_in_a_table_cannot_drive_the_terminal() {
    let drover = Drover::on_nats("");
    drover.ok(&["run", "--", ": '\x1b]0;title\x07\x1b[2J\u{9b}1m'\n: second line"]);
    for args in [&["tasks", "list"][..], &["tasks", "show", "1"]] {
        let shown = drover.ok(args);
        assert!(shown.contains("second line") && !shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown:?}");
    }
}

#[test]
fn run_fails_when_its_own_streams_do() {
    let drover = Drover::on_nats("");
    drover.shell("drover run -- echo hi > /dev/full").expect_error(125, "cannot write its output: No space left");
    drover.shell("drover run -- 'echo hi; sleep 300' > /dev/full").expect_error(125, "cannot write its output");
    drover.shell("drover run -- wc -c < /").expect_error(125, "cannot read stdin: Is a directory");
    assert_eq!(drover.json(&["status"])["tasks"]["active"], 0);
}

#[test]
fn a_line_that_is_only_a_path_and_plain_words_means_what_it_does_to_the_shell() {
    let drover = Drover::on_nats("").with_variable("SHELL", "/bin/bash");
    drover.write("plain", "#!/bin/sh\necho \"$# $1 $FROM_FILE\"");
    drover.write("bare", "echo ${BASH_VERSION:+bash}");
    drover.write("start-up", "export FROM_FILE=read");
    drover.shell("chmod +x plain bare").expect(0);
    assert_eq!(drover.ok(&["run", "--", " ./plain  -a b.c "]), "2 -a");
    assert_eq!(drover.ok(&["run", "--env", "BASH_ENV=start-up", "--", "./plain x"]), "1 x read");
    assert_eq!(drover.ok(&["run", "--", "./bare"]), "bash");
    drover.run(&["run", "--", "./missing"]).expect_error(127, "No such file");
}

#[test]
fn a_flag_that_could_be_drovers_or_the_commands_is_refused() {
    let drover = local("");
    drover.run(&["submit", "echo", "hi", "--delay=1h"]).expect_error(2, "--delay follows the command");
    drover.run(&["run", "echo", "--", "--label"]).expect_error(2, "--label follows the command");
    assert_eq!(drover.ok(&["run", "--", "echo", "--delay", "1h"]), "--delay 1h");
    assert_eq!(drover.ok(&["run", "echo", "--other"]), "--other");
    drover.run(&["cancel", "1"]).expect_error(2, "'tasks cancel'");
    assert_eq!(drover.tasks().len(), 2);
}
