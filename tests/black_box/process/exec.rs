//! The exec tool: its parameters, its configuration, and what overrides that.

use super::calls::{Calls, numbers};
use drover_tests::*;

on_both_buses!(the_published_examples_run_as_written);

fn the_published_examples_run_as_written(bus: Bus) {
    let drover = Drover::new(bus, "");
    drover.write("npm", "#!/bin/sh\nread answer; echo \"$* $answer\"\n");
    drover.shell("chmod +x npm").expect(0);
    let call = |json: &str, id: &str| {
        drover.write("call.json", json.replace("<id>", id));
        let ran = drover.shell("PATH=$PWD:$PATH drover tool < call.json");
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.json()
    };

    let slow = call(r#"{ "tool": "exec", "command": "sleep 5 && echo done", "yieldMs": 1000 }"#, "");
    assert_holds(&slow, json!({ "status": "running", "tail": "", "cwd": drover.work() }));

    let build = call(r#"{ "tool": "exec", "command": "npm run build", "background": true }"#, "");
    assert_holds(&build, json!({ "status": "running", "name": "npm run" }));
    let build = &text(&build["sessionId"]);
    drover.await_status(build, "running");
    call(r#"{ "tool": "process", "action": "write", "sessionId": "<id>", "data": "y\n" }"#, build);
    assert_eq!(drover.drain(build).0, "run build y\n");

    let keys = drover.terminal("stty raw -echo; echo ready; head -c 26 > typed");
    drover.await_log(&keys, "ready");
    call(r#"{ "tool": "process", "action": "send-keys", "sessionId": "<id>", "keys": ["C-c"] }"#, &keys);
    call(r#"{ "tool": "process", "action": "submit", "sessionId": "<id>" }"#, &keys);
    call(r#"{ "tool": "process", "action": "paste", "sessionId": "<id>", "text": "line1\nline2\n" }"#, &keys);
    drover.await_status(&keys, "succeeded");
    assert_eq!(drover.read("typed"), "\x03\r\x1b[200~line1\nline2\n\x1b[201~");

    let slow = &text(&slow["sessionId"]);
    drover.await_status(slow, "succeeded");
    let polled = call(r#"{ "tool": "process", "action": "poll", "sessionId": "<id>" }"#, slow);
    assert_holds(&polled, json!({ "status": "completed", "exitCode": 0, "aggregated": "done\n" }));
}

#[test]
fn a_foreground_result_says_how_the_command_ended() {
    let drover = Drover::on_nats("[exec]\nbackground_ms = 100000");
    let exec = |command: &str| drover.tool(json!({ "tool": "exec", "command": command }));
    assert_holds(&exec("true"), json!({ "status": "completed", "exitCode": 0, "text": "(no output)" }));
    assert_holds(
        &exec("echo no >&2; exit 3"),
        json!({ "status": "completed", "exitCode": 3, "aggregated": "no\n", "text": "no\n\nProcess exited with code 3." }),
    );
    assert_holds(&exec("no-such-program"), json!({ "status": "failed", "failureKind": "shell-command-not-found" }));
    assert_holds(&exec("/dev/null"), json!({ "status": "failed", "failureKind": "shell-not-executable" }));
    assert_holds(&exec("kill -9 $$"), json!({ "status": "failed", "failureKind": "signal", "exitSignal": "SIGKILL" }));
    let late = drover.tool(json!({ "tool": "exec", "command": "sleep 600", "timeout": 0.2 }));
    assert_holds(&late, json!({ "status": "failed", "failureKind": "overall-timeout", "timedOut": true }));

    assert_eq!(drover.run(&["exec", "--", "echo out; exit 7"]).expect(7), "out");
    drover.run(&["exec", "--timeout", "200ms", "--", "sleep 600"]).expect_error(124, "timed out");
    assert_eq!(drover.listed(&[]), [""; 0], "only backgrounded commands are sessions");
}

#[test]
fn workdir_env_and_pty_reach_the_command() {
    let drover = Drover::on_nats("[exec]\nbackground_ms = 100000");
    std::fs::create_dir(drover.work().join("sub")).unwrap();
    let command = "echo $PWD $WORD $OPENCLAW_SHELL; test -t 0 && stty size";
    let mut call = json!({ "tool": "exec", "command": command, "workdir": "sub", "env": { "WORD": "سلام" } });
    let said = format!("{}/sub سلام exec", drover.work().display());
    assert_holds(&drover.tool(call.clone()), json!({ "aggregated": format!("{said}\n"), "exitCode": 1 }));
    call["pty"] = json!(true);
    assert_holds(&drover.tool(call.clone()), json!({ "aggregated": format!("{said}\r\n30 120\r\n"), "exitCode": 0 }));
    call["workdir"] = json!("absent");
    assert!(text(&drover.tool(call)["text"]).contains("absent does not exist"));
}

#[test]
fn a_backgrounded_command_has_the_configured_timeout_unless_it_names_its_own() {
    let drover = Drover::on_nats("[exec]\ntimeout_sec = 1\nbackground_ms = 10");
    let start = |timeout: Value| {
        let reply = drover.tool(json!({ "tool": "exec", "command": gate("end"), "timeout": timeout }));
        text(&reply["sessionId"])
    };
    let (endless, longer, inheriting) = (start(json!(0)), start(json!(600)), start(Value::Null));
    drover.await_status(&inheriting, "timed_out");
    assert_holds(&drover.show(&endless), json!({ "endedAt": null, "timeoutMs": null }));
    assert_holds(&drover.show(&longer), json!({ "endedAt": null, "timeoutMs": 600_000 }));
}

#[test]
fn a_yield_gives_the_session_and_the_tail() {
    let drover = Drover::on_nats("");
    let line = format!("echo $$ > pid; seq 1 1000; {}", gate("end"));
    // The run id makes each call a repeat of the first.
    let call = json!({ "tool": "exec", "command": line, "yieldMs": 10, "runId": "once" });
    let reply =
        eventually("the tail", || Some(drover.tool(call.clone())).filter(|it| text(&it["tail"]).ends_with("1000\n")));
    let all = numbers(1, 1000);
    assert_holds(&reply, json!({ "status": "running", "pid": drover.pid_in("pid"), "tail": all[all.len() - 2000..] }));
    assert_eq!(drover.show(&text(&reply["sessionId"]))["timeoutMs"], 1_800_000);
    assert!(drover.run(&["exec", "--yield-ms", "10", "--", &gate("end")]).expect(75).contains("session 2"));
}

#[test]
fn without_the_process_tool_exec_waits_for_the_end() {
    let call = json!({ "tool": "exec", "command": "cat; sleep 0.3; echo end", "background": true, "yieldMs": 10 });
    for (config, args) in [("", &["tool", "--no-process"][..]), ("[exec]\nallow_process = false", &["tool"])] {
        let drover = Drover::on_nats(config);
        let reply = drover.run_with_stdin(args, call.to_string()).json();
        assert_holds(&reply, json!({ "status": "completed", "aggregated": "end\n" }));
        let refused = drover.run_with_stdin(args, r#"{"tool":"process","action":"list"}"#).json();
        assert_eq!(refused["error"]["code"], "forbidden");
    }
}

#[test]
fn the_callers_variables_override_the_configuration() {
    let config = "background_ms = 100000\nmax_output_chars = 2000\npending_max_output_chars = 3000\ncleanup_ms = 1";
    let drover = Drover::on_nats(&format!("[exec]\n{config}"));
    let with = |variables: &str, command: &str| drover.shell(&format!("{variables} drover --json {command}")).json();
    let all = numbers(1, 5000);
    for (variables, kept) in [
        ("", 2000),
        ("PI_BASH_MAX_OUTPUT_CHARS=1500", 1500),
        ("PI_BASH_MAX_OUTPUT_CHARS=1500 OPENCLAW_BASH_MAX_OUTPUT_CHARS=1", 1000),
    ] {
        let reply = with(variables, "exec -- seq 1 5000");
        assert_holds(&reply, json!({ "aggregated": all[all.len() - kept..], "truncated": true }));
    }

    let line = format!("exec -- 'seq 1 5000; {}'", gate("end"));
    let kept = with("PI_BASH_YIELD_MS=10 PI_BASH_JOB_TTL_MS=600000", &line);
    let (kept, brief) = (text(&kept["sessionId"]), drover.background(&[], "true"));
    drover.open_gate("end");
    drover.await_status(&kept, "succeeded");
    until("the brief session to leave the list", || drover.listed(&[]) == [&*kept]);
    drover.run(&["process", "poll", &brief]).expect_error(1, "tasks show");
    assert_eq!(drover.show(&brief)["status"], "succeeded");

    assert_holds(&with("", &format!("process poll {kept}")), json!({ "aggregated": all[..3000], "more": true }));
    let poll = with("OPENCLAW_BASH_PENDING_MAX_OUTPUT_CHARS=1000", &format!("process poll {kept}"));
    assert_eq!(poll["aggregated"], all[3000..4000]);
    assert!(text(&with("PI_BASH_YIELD_MS=soon", "exec -- true")["error"]["message"]).contains("PI_BASH_YIELD_MS"));
}

#[test]
fn an_interrupt_in_the_foreground_ends_the_command() {
    let drover = Drover::on_nats("");
    let exec = drover.start(&["exec", "--yield-ms", "100000", "--", "echo $$ > pid; exec sleep 600"]);
    let pid = drover.pid_in("pid");
    exec.signal(Signal::INT);
    exec.finish().expect_interrupt();
    assert!(!is_alive(pid));
}

#[test]
fn a_malformed_call_is_told_what_is_wrong() {
    let drover = Drover::on_nats("");
    for (call, cause) in [
        ("", "malformed"),
        (r#"{"tool":"exce"}"#, "\"exec\" or \"process\""),
        (r#"{"tool":"exec"}"#, "command"),
        (r#"{"tool":"exec","command":" "}"#, "empty"),
        (r#"{"tool":"exec","command":"true","yeildMs":1}"#, "yieldMs"),
        (r#"{"tool":"exec","command":"true","timeout":-1}"#, "negative"),
        (r#"{"tool":"exec","command":"true","host":"sandbox"}"#, "policy"),
        (r#"{"tool":"process","action":"pol","sessionId":"1"}"#, "poll"),
        (r#"{"tool":"process","action":"poll"}"#, "sessionId"),
        (r#"{"tool":"process","action":"poll","sessionId":99}"#, "no session found"),
        (r#"{"tool":"process","action":"paste","sessionId":"1"}"#, "text"),
    ] {
        let ran = drover.run_with_stdin(&["tool"], call);
        assert!(ran.code == 1 && ran.json()["status"] == "failed", "{call}: {ran:?}");
        assert!(text(&ran.json()["text"]).contains(cause), "{call}: {ran:?}");
    }
    assert_eq!(drover.tasks().len(), 0);
}

#[test]
fn interrupting_an_exec_spares_the_task_that_unique_found() {
    let drover = Drover::on_nats("");
    let id = drover.submit(&["--unique", "key"], &gate("go"));
    drover.await_status(&id, "running");
    let exec = drover.start(&["exec", "--unique", "key", "--yield-ms", "100000", "--", "true"]);
    until("it to handle signals", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", exec.pid())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
        u64::from_str_radix(caught, 16).unwrap() & (1 << (Signal::TERM.as_raw() - 1)) != 0
    });
    exec.signal(Signal::TERM);
    exec.finish().expect_error(125, "was there already, and goes on");
    drover.open_gate("go");
    drover.await_status(&id, "succeeded");
}
