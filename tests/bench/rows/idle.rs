//! What a deployment costs while it has nothing to do.

use super::commands::SLOTS;
use crate::deployment::Deployment;
use crate::measure::{Scale, timed};
use crate::peers::hyperqueue::{self, Cluster};
use crate::report::{Bar, Line, Unit};
use crate::usage::{MB, Memory, cpu_seconds};
use drover_tests::Bus;
use std::thread::sleep;
use std::time::Duration;

const SETTLING: Duration = Duration::from_secs(1);

pub fn measure(scale: Scale) -> Vec<Line> {
    let (deployment, cluster) = (Deployment::up(Bus::Nats, ""), Cluster::start(SLOTS));
    let nats = deployment.drover.pid("/bus/pid");
    sleep(SETTLING);
    let parts = deployment.parts();
    assert!(parts.len() >= 3, "there should be a supervisor, a gateway and a worker");
    let used = || parts.iter().copied().map(cpu_seconds).sum::<f64>();
    let (before, span) = (used(), scale.pick(15, 1));
    let (seconds, ()) = timed(|| sleep(Duration::from_secs(span)));
    let share = (used() - before) / seconds;
    assert_eq!(deployment.parts(), parts, "a part was restarted");
    vec![
        Line::new(
            "Idle supervisor, gateway, worker and its spare keeper, PSS",
            Unit::Bytes,
            Memory::Proportional.total(&parts),
        )
        .against(hyperqueue::JOURNALLED, cluster.map(|cluster| Memory::Proportional.total(&cluster.pids())))
        .bar(Bar::AtMost(16.0 * MB))
        .goal(10.0 * MB),
        Line::new(format!("Their share of one CPU over {span} s"), Unit::Share, share).bar(Bar::AtMost(0.001)),
        Line::new("The nats-server beside them, RSS", Unit::Bytes, Memory::Resident.of(nats)),
    ]
}
