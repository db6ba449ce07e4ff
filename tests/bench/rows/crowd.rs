//! Many commands at once: the memory that each costs, and whether a terminal stays responsive among them.

use crate::deployment::{Deployment, Gateway, caller, task};
use crate::measure::{Samples, Scale, timed};
use crate::report::{Bar, Line, Unit, grouped};
use crate::usage::{MB, Memory};
use drover_bus::api::{Exec, Options, Read, Write};
use drover_bus::fleet::Input;
use drover_bus::output::{Position, Window};
use drover_bus::task::Status;
use drover_bus::{Blob, Span, TaskId};
use drover_tests::{Bus, PATIENCE, until};
use std::time::Duration;

/// Together these outlast a heartbeat interval, so that the heartbeat of a crowded worker falls among them.
/// They also fit one line of a terminal, so that `cat` adds nothing to the echo.
const KEYSTROKES: u64 = 1_000;
const BETWEEN_KEYSTROKES: Duration = Duration::from_millis(6);

pub fn measure(scale: Scale) -> Vec<Line> {
    let count = scale.pick(1_000, 20);
    let deployment = Deployment::up(Bus::Nats, "");
    let gateway = deployment.connect();
    let exec = |argv: &[&str], pty| {
        let (options, caller) = (Options { pty: Some(pty), ..Options::default() }, caller(&deployment.drover));
        let request = Exec { task: task(argv), options, caller, background: true, ..Exec::default() };
        gateway.call(&request).process.session_id.unwrap()
    };
    let await_running = |count| until("the commands to run", || gateway.count(Status::Running) == count);

    let before = Memory::Private.total(&deployment.parts());
    for _ in 0..count {
        exec(&["sleep", "600"], false);
    }
    await_running(count);
    let each = (Memory::Private.total(&deployment.parts()) - before) / count as f64;

    let terminal = exec(&["cat"], true);
    await_running(count + 1);
    let echoes: Samples = (0..scale.pick(KEYSTROKES, 20)).map(|typed| time_echo(&gateway, terminal, typed)).collect();
    assert_eq!(gateway.count(Status::Running), count + 1);
    vec![
        Line::new(format!("Private memory for each of {} commands running at once", grouped(count)), Unit::Bytes, each)
            .bar(Bar::AtMost(0.6 * MB))
            .goal(0.3 * MB),
        Line::new("A keystroke's echo meanwhile, p99", Unit::Seconds, echoes.percentile(99))
            .bar(Bar::AtMost(0.010))
            .goal(0.002),
    ]
}

/// `offset` keys have been typed and echoed so far.
fn time_echo(gateway: &Gateway, terminal: TaskId, offset: u64) -> f64 {
    std::thread::sleep(BETWEEN_KEYSTROKES);
    let (key, hold_ms) = (Blob(vec![b'a' + (offset % 26) as u8]), Span::from(PATIENCE));
    let input = Input { writer: "bench".into(), offset, data: key.clone(), ..Input::default() };
    let write = Write { attempt: None, lookup: terminal.to_string(), input, hold_ms };
    let window = Window::at(Position::Offset(offset));
    let read = Read { lookup: terminal.to_string(), window, hold_ms, ..Read::default() };
    let (seconds, (written, output)) = timed(|| (gateway.call(&write), gateway.call(&read)));
    assert!(written.taken && output.chunk.data == key, "the echo of key {offset} is {:?}", output.chunk);
    seconds
}
