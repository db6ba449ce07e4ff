//! The rate of short commands, beside a runner that records nothing.

use crate::deployment::{Deployment, TRUE, batch};
use crate::measure::{Scale, interleave, timed_process};
use crate::peers::hyperqueue::{self, Cluster};
use crate::report::{Bar, Line, Unit, grouped};
use drover_tests::Bus;
use std::fs::File;

pub const SLOTS: usize = 4;

pub fn measure(scale: Scale) -> Vec<Line> {
    let (count, rounds) = (scale.pick(5_000, 100), scale.long_rounds());
    let deployment = Deployment::up(Bus::Nats, &format!("[worker]\nslots = {SLOTS}\n"));
    let drover = &deployment.drover;
    drover.write("batch", batch(count));
    drover.write("words", "x\n".repeat(count));
    let time_xargs = || {
        let words = File::open(drover.work().join("words")).unwrap();
        // Given an argument, `true` loads the locale, which drover's side would not pay for.
        timed_process(
            drover.program("xargs").args([&format!("-P{SLOTS}"), "-n1", TRUE]).env("LC_ALL", "C").stdin(words),
        )
        .0
    };
    let [ours, xargs, journalled, embedded] = interleave(
        rounds,
        [
            &mut || Some(deployment.timed(&["submit", "--batch-json", "batch", "--wait"]).0),
            &mut || Some(time_xargs()),
            &mut || Some(Cluster::start(SLOTS)?.time_commands(count)),
            &mut || hyperqueue::time_embedded(count, SLOTS),
        ],
    );
    deployment.assert_succeeded(count * rounds);
    let line = |work: &str| Line::new(work, Unit::PerSecond, ours.rate(count));
    vec![
        line(&format!("{} `{TRUE}` by `submit --batch-json --wait`, {SLOTS} slots", grouped(count)))
            .against(format!("`xargs -P{SLOTS} -n1`"), xargs.rate(count))
            .bar(Bar::RatioAtLeast(0.9))
            .goal(1.2),
        line("The same").against(hyperqueue::JOURNALLED, journalled.rate(count)),
        line("The same").against(hyperqueue::EMBEDDED, embedded.rate(count)),
    ]
}
