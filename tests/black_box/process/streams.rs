//! `drover run` as a filter: stdin in, and stdout and stderr out, byte for byte.

use super::calls::{Calls, numbers};
use drover_tests::*;
use std::io::Write;
use std::process::Stdio;

on_both_buses!(binary_input_comes_back_on_both_streams);

/// Every byte value, in no short cycle.
fn noise(length: u32) -> Vec<u8> {
    (0..length).map(|at| (at.wrapping_mul(2_654_435_761) >> 17) as u8).collect()
}

fn binary_input_comes_back_on_both_streams(bus: Bus) {
    let drover = Drover::new(bus, "");
    drover.write("in", noise(2 << 20));
    drover.shell("drover run -- 'tee /dev/stderr | tr a b; exit 5' < in > out 2> err").expect(5);
    drover.shell("cmp in err && tr a b < in | cmp - out").expect(0);
}

#[test]
fn input_is_answered_before_it_ends() {
    let drover = Drover::on_nats("");
    let mut run = Running::start(drover.command(&["run", "--", "cat"]).stdin(Stdio::piped()));
    let mut stdin = run.stdin();
    stdin.write_all(b"no newline").unwrap();
    until("the echo", || run.stdout() == "no newline");
    drop(stdin);
    assert_eq!(run.finish().expect(0), "no newline");
}

#[test]
fn input_that_is_empty_or_unread_holds_nothing_up() {
    let drover = Drover::on_nats("");
    assert_eq!(drover.ok(&["run", "--", "wc -c"]), "0");
    assert_eq!(drover.shell(": | drover run -- wc -c").expect(0), "0");
    assert_eq!(drover.shell("drover run -- wc -c <&-").expect(0), "0");
    assert_eq!(drover.shell("yes | drover run -- head -n 2").expect(0), "y\ny");
    assert_eq!(drover.shell("printf ab | drover run --pty -- 'wc -c > count'").expect(0), "ab");
    assert_eq!(drover.read("count"), "2\n");
    drover.ok(&["run", "--pty", "--", "cat"]);
}

#[test]
fn a_small_max_payload_limits_nothing() {
    let server = NatsServer::start("max_payload: 65536");
    let drover = Drover::using(&server.url(), "");
    let _roles = (drover.start_gateway(), drover.start_worker(&[]));
    let input = noise(2 << 20);
    assert!(drover.run_with_stdin(&["run", "--", "cat"], input.clone()).bytes == input);

    let (id, lines) = (drover.background(&[], "cat"), numbers(1, 320_000));
    drover.await_status(&id, "running");
    drover.act(&id, "write", json!({ "data": lines, "eof": true }));
    drover.await_status(&id, "succeeded");
    assert!(text(&drover.act(&id, "log", json!({ "offset": 0 }))["aggregated"]) == lines);

    drover.run_with_stdin(&["submit", "--delay", "1h", "--batch", "-"], "true\n".repeat(10_000)).expect(0);
    assert_eq!(drover.tasks().len(), 10_002);
}
