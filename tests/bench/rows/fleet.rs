//! The gateway with many workers, and after a crash.

use super::history::History;
use crate::measure::{Samples, Scale, interleave};
use crate::noop::Noop;
use crate::report::{Bar, Line, Unit, grouped};
use crate::worker::CONCURRENCY;

pub fn measure(scale: Scale) -> Vec<Line> {
    let (count, crowd) = (scale.pick(50_000, 2_000), scale.pick(500, 50));
    let time_with = |workers| {
        let noop = Noop::start();
        let _workers = noop.start_workers(workers);
        Some(noop.time_lifetimes(count))
    };
    let [many, one] = interleave(scale.long_rounds(), [&mut || time_with(crowd), &mut || time_with(1)]);

    let rows = scale.pick(1_000_000, 2_000);
    let mut history = History::of(rows);
    let recoveries: Samples = (0..scale.long_rounds()).map(|_| history.noop.time_recovery()).collect();
    let spread = format!(
        "{} task lifetimes over {crowd} workers, each with its own connection and {CONCURRENCY} slots",
        grouped(count)
    );
    vec![
        Line::new(spread, Unit::PerSecond, many.rate(count))
            .against("the same on one worker", one.rate(count))
            .bar(Bar::RatioAtLeast(0.7))
            .goal(0.9),
        Line::new(
            format!("From `kill -9` of the gateway to a new one's first commit, with {} tasks, p50", grouped(rows)),
            Unit::Seconds,
            recoveries.median(),
        )
        .bar(Bar::AtMost(1.0))
        .goal(0.2),
    ]
}
