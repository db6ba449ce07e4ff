//! A workflow of many steps in a row, each committed before the next begins.

use crate::deployment::{Deployment, workflow};
use crate::measure::{Scale, interleave};
use crate::peers::lobster;
use crate::report::{Bar, Line, Unit, grouped};
use drover_tests::Bus;

pub fn measure(scale: Scale) -> Vec<Line> {
    let (deployment, rounds) = (Deployment::up(Bus::Nats, ""), scale.long_rounds());
    let (steps, many) = scale.pick((200, 2000), (10, 20));
    let time = |steps| {
        deployment.drover.write("flow.yaml", workflow(steps, "true"));
        Some(deployment.timed(&["flow", "run", "flow.yaml", "--wait"]).0)
    };
    let [ours, theirs, long] = interleave(
        rounds,
        [&mut || time(steps), &mut || lobster::time_run(&workflow(steps, "true")), &mut || time(many)],
    );
    deployment.assert_succeeded(rounds * (steps + many));
    vec![
        Line::new(format!("A flow of {steps} `true` steps in a row, whole process"), Unit::PerSecond, ours.rate(steps))
            .against("Lobster, which saves none of them", theirs.rate(steps))
            .bar(Bar::RatioAtLeast(2.0))
            .goal(4.0),
        Line::new(format!("The same with {} steps", grouped(many)), Unit::PerSecond, long.rate(many))
            .against(format!("{steps} steps"), ours.rate(steps)),
    ]
}
