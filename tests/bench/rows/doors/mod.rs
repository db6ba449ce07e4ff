//! Each operation through each door that users call, on a small deployment and on a large one.

mod probes;
mod stage;

use crate::measure::{Scale, interleave, timed, timed_process};
use crate::report::{Line, Unit};
use drover_tests::{Value, json};
use probes::PROBES;
use stage::{LARGE, SMALL, Stage};

type Door = fn(&mut Stage, &str) -> f64;

fn named(stage: &mut Stage, call: &str) -> (String, Value) {
    let call = stage.fill(call);
    let (name, params) = call.split_once(' ').unwrap_or((&call, "{}"));
    (name.to_owned(), serde_json::from_str(params).unwrap())
}

fn by_cli(stage: &mut Stage, line: &str) -> f64 {
    let line = stage.fill(line);
    timed_process(&mut stage.noop.drover.command(&line.split(' ').collect::<Vec<_>>())).0
}

fn by_nats(stage: &mut Stage, call: &str) -> f64 {
    let (name, params) = named(stage, call);
    timed(|| stage.noop.gateway.ask(&name, params)).0
}

fn by_http(stage: &mut Stage, call: &str) -> f64 {
    let (name, params) = named(stage, call);
    timed(|| stage.web.call(&name, params)).0
}

fn by_mcp(stage: &mut Stage, call: &str) -> f64 {
    let (name, arguments) = named(stage, call);
    let (seconds, reply) = timed(|| stage.mcp.request("tools/call", json!({ "name": name, "arguments": arguments })));
    assert_eq!(reply["isError"], false, "{call}: {reply}");
    seconds
}

pub fn measure(scale: Scale) -> Vec<Line> {
    let (mut large, mut small) = (Stage::build(scale.pick(&LARGE, &SMALL)), Stage::build(&SMALL));
    let mut lines = Vec::new();
    for [cli, call, tool] in PROBES {
        let doors: [(_, Door, _); 4] =
            [("CLI", by_cli, cli), ("NATS", by_nats, call), ("HTTP", by_http, call), ("MCP", by_mcp, tool)];
        for (door, time, what) in doors.into_iter().filter(|(_, _, what)| !what.is_empty()) {
            let [many, few] = interleave(
                scale.pick(21, 1),
                [&mut || Some(time(&mut large, what)), &mut || Some(time(&mut small, what))],
            );
            lines.push(
                Line::new(format!("{door}: `{what}`"), Unit::Seconds, many.median()).against("small", few.median()),
            );
        }
    }
    lines
}
