//! What drover adds to an agent's tool call, and to an agent's whole run.

use crate::deployment::{Deployment, TRUE};
use crate::instant_agent;
use crate::measure::{Scale, interleave, timed};
use crate::report::{Bar, Line, Unit};
use crate::rpc::Peer;
use drover_tests::{Bus, json};
use std::process::Command;

pub fn measure(scale: Scale) -> Vec<Line> {
    let (own, rounds) = (std::env::current_exe().unwrap(), scale.short_rounds());
    let deployment = Deployment::up(Bus::Nats, &instant_agent::config());
    let mut server = Peer::mcp(&deployment.drover);

    let mut exec = || {
        let (seconds, reply) =
            timed(|| server.request("tools/call", json!({ "name": "exec", "arguments": { "command": TRUE } })));
        assert_eq!(reply["structuredContent"]["exitCode"], 0);
        Some(seconds)
    };
    let mut through_drover = || {
        let (seconds, answer) = deployment.timed(&["agent", "--message", "hello"]);
        assert_eq!(answer.trim(), instant_agent::ANSWER);
        Some(seconds)
    };
    let mut directly = || {
        let (seconds, end) = timed(|| {
            let mut agent = Peer::start(Command::new(&own).arg(instant_agent::ARGUMENT));
            ["initialize", "session/new", "session/prompt"].map(|method| agent.request(method, json!({})))
        });
        assert_eq!(end[2]["stopReason"], "end_turn");
        Some(seconds)
    };
    let [calls, turns, bare, runs] = interleave(
        rounds,
        [&mut exec, &mut through_drover, &mut directly, &mut || Some(deployment.time_one_command())],
    );
    deployment.assert_succeeded(3 * rounds);
    let added = turns.median().zip(bare.median()).map(|(turn, bare)| turn - bare);
    let line = |work: &str, figure| Line::new(work, Unit::Seconds, figure).against("`drover run`, p50", runs.median());
    vec![
        line("An MCP `exec` of `/bin/true`, p50", calls.median()).bar(Bar::RatioAtMost(1.0)).goal(0.5),
        line("What `drover agent` adds to an instant ACP agent's whole run, p50", added)
            .bar(Bar::RatioAtMost(3.0))
            .goal(1.5),
    ]
}
