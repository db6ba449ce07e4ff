//! The time of one `drover run`, as a whole process, on each transport.

use crate::deployment::{Deployment, TRUE};
use crate::measure::{Samples, Scale, interleave};
use crate::peers::spooler::Spooler;
use crate::report::{Bar, Line, Unit};
use drover_tests::Bus;

pub fn measure(scale: Scale) -> Vec<Line> {
    let rounds = scale.short_rounds();
    let deployments = [Bus::Nats, Bus::Socket].map(|bus| Deployment::up(bus, ""));
    let spooler = Spooler::start();
    let [over_nats, on_socket, spooled] = interleave(
        rounds,
        [&mut || Some(deployments[0].time_one_command()), &mut || Some(deployments[1].time_one_command()), &mut || {
            spooler.as_ref().map(Spooler::time_one_command)
        }],
    );
    deployments.iter().for_each(|deployment| deployment.assert_succeeded(rounds));
    let line = |transport: &str, ours: Samples| {
        Line::new(format!("`drover run -- {TRUE}` {transport}, whole process, p50"), Unit::Seconds, ours.median())
            .against("`tsp -n -f`", spooled.median())
    };
    vec![
        line("over NATS", over_nats).bar(Bar::RatioAtMost(3.5)).goal(2.0),
        line("on the socket", on_socket).bar(Bar::RatioAtMost(2.5)).goal(1.5),
    ]
}
