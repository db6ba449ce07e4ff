//! The process tool: listing, writing and ending sessions, and who may do so.

use super::calls::Calls;
use drover_tests::*;

#[test]
fn the_list_holds_running_and_finished_sessions_until_they_are_cleared() {
    let drover = Drover::on_nats("");
    let (ended, running) = (drover.background(&[], "echo -n bye; exit 4"), drover.background(&[], "sleep 600"));
    drover.await_status(&ended, "failed");
    let pid = drover.await_status(&running, "running")["pid"].clone();
    let list = drover.tool(json!({ "tool": "process", "action": "list" }));
    assert_holds(
        &list["sessions"][0],
        json!({ "sessionId": running, "status": "running", "name": "sleep 600", "pid": pid }),
    );
    assert_holds(
        &list["sessions"][1],
        json!({ "sessionId": ended, "status": "completed", "exitCode": 4, "tail": "bye" }),
    );
    assert!(drover.ok(&["process", "list"]).contains("exit 4"));

    drover.run(&["process", "clear", &running]).expect_error(1, "still running");
    drover.run(&["process", "kill", &ended]).expect_error(1, "already ended");
    drover.act(&ended, "clear", json!({}));
    assert_eq!(drover.listed(&[]), [running]);
    drover.run(&["process", "log", &ended]).expect_error(1, "no session found");
    assert_eq!(drover.ok(&["tasks", "logs", &ended]), "bye");
}

#[test]
fn kill_and_remove_end_the_whole_tree() {
    let drover = Drover::on_nats("");
    for action in ["kill", "remove"] {
        let id = drover.background(&[], &format!("setsid sh -c 'echo $$ > {action}; exec sleep 600' & wait"));
        let detached = drover.pid_in(action);
        assert_holds(&drover.act(&id, action, json!({})), json!({ "status": "failed", "taskStatus": "cancelled" }));
        assert!(!is_alive(detached));
    }
    assert_eq!(drover.listed(&[]), ["1"]);
    let poll = drover.act("1", "poll", json!({}));
    assert_holds(&poll, json!({ "exitReason": "manual-cancel", "exitSignal": "SIGTERM" }));
    assert!(text(&poll["text"]).ends_with("Process was killed."), "{poll:#}");
    drover.act("1", "remove", json!({}));
    assert_eq!(drover.listed(&[]), [""; 0]);
}

#[test]
fn writes_arrive_in_order_and_eof_closes_stdin() {
    let drover = Drover::on_nats("");
    let id = drover.background(&[], &format!("cat > got; echo closed; {}", gate("end")));
    drover.await_status(&id, "running");
    drover.ok(&["process", "write", &id, "--data", "-a"]);
    let bulk: Vec<u8> = (0..2 << 20).map(|at: u32| (at % 251) as u8).collect();
    drover.run_with_stdin(&["process", "write", &id], bulk.clone()).expect(0);
    drover.run_with_stdin(&["process", "write", &id], vec![0; 17 << 20]).expect_error(1, "16 MiB");
    drover.act(&id, "write", json!({ "data": "z", "eof": true }));
    drover.await_log(&id, "closed");
    assert!(std::fs::read(drover.work().join("got")).unwrap() == [b"-a", &bulk[..], b"z"].concat());
    drover.run(&["process", "write", &id, "more"]).expect_error(1, "stdin is closed");
}

#[test]
fn input_that_cannot_be_taken_is_refused_with_the_reason() {
    let drover = Drover::on_nats("");
    let (piped, ended) = (drover.background(&[], "cat"), drover.terminal("true"));
    drover.await_status(&piped, "running");
    drover.await_status(&ended, "succeeded");
    for action in [&["send-keys", "C-c"][..], &["submit"], &["paste", "text"], &["log", "--screen"], &["attach"]] {
        drover.run(&[&["process", action[0], &piped], &action[1..]].concat()).expect_error(1, "no terminal");
    }
    for action in [&["send-keys", "C-c"][..], &["submit"], &["paste", "text"], &["write", "text"], &["attach"]] {
        drover.run(&[&["process", action[0], &ended], &action[1..]].concat()).expect_error(1, "has ended");
    }
    drover.ok(&["process", "write", &piped, "untouched", "--eof"]);
    assert_eq!(drover.drain(&piped).0, "untouched");
}

#[test]
fn an_agent_sees_only_its_own_sessions() {
    let drover = Drover::on_nats("");
    let ours = drover.background(&["--session", "agent:a:main", "--pty"], "cat");
    let theirs = drover.background(&["--session", "agent:b:main", "--pty"], "cat");
    assert_eq!(drover.listed(&["--session", "agent:a:slack:channel:1"]), [&*ours]);
    assert_eq!(drover.listed(&[]), [&*theirs, &*ours]);
    for action in ["poll", "log", "write", "submit", "paste", "kill", "clear", "remove", "attach"] {
        drover.run(&["process", action, &theirs, "--session", "agent:a:main"]).expect_error(1, "no session found");
    }
    let call = json!({ "tool": "process", "action": "kill", "sessionId": theirs }).to_string();
    assert_eq!(drover.run_with_stdin(&["tool", "--session", "agent:a:main"], call.clone()).code, 1);
    assert!(drover.show(&theirs)["endedAt"].is_null());
    assert_eq!(drover.run_with_stdin(&["tool", "--session", "agent:b:main"], call).code, 0);
}

#[test]
fn a_quiet_command_with_open_stdin_is_marked_as_waiting() {
    let drover = Drover::on_nats("[exec]\ninput_wait_idle_ms = 100");
    let id = drover.background(&[], &format!("printf 'Name? '; read name; {}", gate("end")));
    let poll = |waits: bool| {
        eventually("the sign", || Some(drover.act(&id, "poll", json!({}))).filter(|it| it["waitingForInput"] == waits))
    };
    drover.await_log(&id, "Name?");
    assert!(text(&poll(true)["text"]).contains("waiting for input"));
    assert!(drover.ok(&["process", "list"]).contains("waiting for input"));
    let patient = drover.shell(&format!("OPENCLAW_PROCESS_INPUT_WAIT_IDLE_MS=600000 drover --json process poll {id}"));
    assert_holds(&patient.json(), json!({ "waitingForInput": false, "stdinWritable": true }));
    drover.ok(&["process", "write", &id, "--eof"]);
    assert_eq!(poll(false)["stdinWritable"], false);
}

#[test]
fn a_daemon_outlives_its_task_and_is_on_the_record() {
    let drover = Drover::on_nats("");
    let daemon = "setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done";
    let task = drover.await_status(&drover.background(&[], daemon), "succeeded");
    assert_eq!(task["survivors"][0]["pid"], drover.pid_in("pid"));
    assert!(is_alive(drover.pid_in("pid")));
}
