//! Lobster, which runs a workflow in one process and saves it only at a gate.

use super::{installed, on_path};
use crate::measure::timed_process;
use drover_tests::Drover;

pub fn time_run(workflow: &str) -> Option<f64> {
    let (node, modules) = (on_path("node")?, installed("node_modules", "@clawdbot/lobster")?);
    let place = Drover::on_nats("");
    place.write("flow.yaml", workflow);
    let args = ["run", "--mode", "tool", "--file", "flow.yaml"];
    let (seconds, printed) = timed_process(place.program(node).arg(modules.join(".bin/lobster")).args(args));
    assert!(printed.contains(r#""status": "ok""#), "{printed}");
    Some(seconds)
}
