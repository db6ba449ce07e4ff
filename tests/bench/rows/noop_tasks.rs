//! The gateway's own rates, with no process behind a task. Each round starts from an empty store on both sides.

use crate::measure::{Scale, interleave};
use crate::noop::Noop;
use crate::peers::bullmq;
use crate::report::{Bar, Line, Unit, grouped};
use crate::worker::CONCURRENCY;

pub fn lifetimes(scale: Scale) -> Vec<Line> {
    let ours = |count| {
        let noop = Noop::start();
        let _worker = noop.start_worker();
        noop.time_lifetimes(count)
    };
    let work = format!("submitted, assigned, started and ended, {CONCURRENCY} at a time, with nothing spawned");
    compare(scale, scale.pick(50_000, 1_000), &work, ours, bullmq::time_lifetimes)
}

pub fn queueing(scale: Scale) -> Vec<Line> {
    let ours = |count| Noop::start().time_queueing(count);
    compare(scale, scale.pick(100_000, 2_000), "queued in one batch", ours, bullmq::time_queueing)
}

fn compare(
    scale: Scale,
    count: usize,
    work: &str,
    ours: fn(usize) -> f64,
    theirs: fn(usize) -> Option<f64>,
) -> Vec<Line> {
    let [ours, theirs] = interleave(scale.long_rounds(), [&mut || Some(ours(count)), &mut || theirs(count)]);
    vec![
        Line::new(format!("{} tasks {work}", grouped(count)), Unit::PerSecond, ours.rate(count))
            .against("BullMQ `addBulk`, Redis `appendfsync always`", theirs.rate(count))
            .bar(Bar::RatioAtLeast(2.0))
            .goal(4.0),
    ]
}
