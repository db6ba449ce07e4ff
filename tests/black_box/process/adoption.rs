//! A command outlives its worker, and the next worker takes it over.

use super::calls::{Calls, numbers};
use drover_tests::*;
use std::io::Write;
use std::process::Stdio;

/// Writes before, during and after the absence of its worker, and then needs input.
fn start_talker(drover: &Drover) -> String {
    let line = format!("seq 1 9000; {}; seq 9001 50000; touch written; read code; echo $code; exit $code", gate("go"));
    let id = drover.background(&[], &line);
    drover.await_log(&id, "9000\n");
    id
}

fn let_it_write(drover: &Drover) {
    drover.open_gate("go");
    until("the output", || drover.work().join("written").exists());
}

fn assert_carries_on(drover: &Drover, id: &str) {
    drover.await_log(id, "50000\n");
    drover.ok(&["process", "write", id, "42\n"]);
    assert_holds(&drover.await_status(id, "failed"), json!({ "exitCode": 42, "attempt": 1 }));
    assert!(drover.log(id) == numbers(1, 50_000) + "42\n");
}

#[test]
fn a_command_goes_on_while_no_worker_runs() {
    for signal in [Signal::KILL, Signal::TERM] {
        let server = NatsServer::start("");
        let drover = Drover::using(&server.url(), "");
        let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
        let (talker, ender) =
            (start_talker(&drover), drover.background(&[], &format!("{}; echo bye; exit 6", gate("go"))));
        let pid = drover.await_status(&ender, "running")["pid"].as_u64().unwrap() as u32;
        worker.signal(signal);
        until("the worker to go", || !is_alive(worker.pid()));
        let_it_write(&drover);
        until("the other command to end", || !is_alive(pid));
        let _worker = drover.start_worker(&[]);
        assert_carries_on(&drover, &talker);
        let (output, last) = drover.drain(&ender);
        assert_eq!((output.as_str(), &last["exitCode"]), ("bye\n", &json!(6)));
    }
}

#[test]
fn a_terminal_and_the_place_of_the_last_poll_survive_both_supervisors() {
    let drover = Drover::on_nats("");
    let id = drover.terminal(r#"echo first; read word; echo "got $word""#);
    drover.await_screen(&id, "first");
    assert_eq!(drover.act(&id, "poll", json!({}))["aggregated"].as_str().unwrap().trim_end(), "first");
    for role in ["/workers/0/pid", "/gateway/pid"] {
        let old = drover.pid(role);
        send_signal(old, Signal::KILL);
        until("its successor", || drover.pid(role) != old);
    }
    assert_eq!(drover.await_screen(&id, "first"), "first");
    drover.type_line(&id, "it");
    assert_eq!(drover.drain(&id).0.trim_start(), "it\r\ngot it\r\n");
}

#[test]
fn a_command_goes_on_through_an_upgrade() {
    let drover = Drover::on_nats("");
    let install = format!("cp {} new && mv new drover", get_binary_path().display());
    drover.shell(&format!("{install} && ./drover up --detach")).expect(0);
    let (id, old) = (start_talker(&drover), drover.pid("/workers/0/pid"));
    drover.shell(&install).expect(0);
    assert_eq!(drover.ok(&["run", "--", "echo between"]), "between", "a keeper starts though its binary is gone");
    drover.shell("./drover restart").expect(0);
    let new = drover.pid("/workers/0/pid");
    assert_ne!(new, old);
    assert_eq!(std::fs::read_link(format!("/proc/{new}/exe")).unwrap(), drover.work().join("drover"));
    let_it_write(&drover);
    assert_carries_on(&drover, &id);
}

#[test]
fn a_filter_loses_and_repeats_no_byte_when_its_worker_goes() {
    let drover = Drover::on_nats("");
    let mut run = Running::start(drover.command(&["run", "--", "cat"]).stdin(Stdio::piped()));
    let (mut stdin, part) = (run.stdin(), numbers(1, 150_000));
    for signal in [Signal::KILL, Signal::TERM] {
        stdin.write_all(part.as_bytes()).unwrap();
        let worker = drover.pid("/workers/0/pid");
        send_signal(worker, signal);
        stdin.write_all(part.as_bytes()).unwrap();
        until("the next worker", || drover.pid("/workers/0/pid") != worker);
    }
    drop(stdin);
    let ran = run.finish();
    assert!(ran.code == 0 && ran.stdout == part.repeat(4), "{} bytes; {}", ran.stdout.len(), ran.stderr);
}

#[test]
fn a_foreground_exec_waits_out_a_gateway_restart() {
    let drover = Drover::on_nats("");
    let line = format!("echo $$ >> pid; {}; echo end; exit 3", gate("end"));
    let exec = drover.start(&["exec", "--yield-ms", "100000", "--", &line]);
    let (pid, gateway) = (drover.pid_in("pid"), drover.pid("/gateway/pid"));
    send_signal(gateway, Signal::KILL);
    drover.open_gate("end");
    assert_eq!(exec.finish().expect(3), "end");
    assert_eq!(drover.read("pid"), format!("{pid}\n"));
}
