//! Task Flow: workflow files, gates, managed flows, and what crashes do to them.

mod agents;
mod arguments;
mod crashes;
mod cron;
mod failures;
mod files;
mod gates;
mod graphs;
mod large_results;
mod managed;
mod numbers;
mod stored;
mod upkeep;
mod values;

use drover_tests::*;

trait Flows {
    /// Starts a workflow of these steps, and returns the flow's id.
    fn start_flow(&self, steps: &str, flags: &[&str]) -> String;
    /// The flow once it has ended or needs a person.
    fn at_rest(&self, flow: &str) -> Value;
    fn flow(&self, flow: &str) -> Value;

    #[track_caller]
    fn run_flow(&self, steps: &str) -> Value {
        self.at_rest(&self.start_flow(steps, &[]))
    }
}

impl Flows for Drover {
    #[track_caller]
    fn start_flow(&self, steps: &str, flags: &[&str]) -> String {
        self.write("flow.yaml", format!("name: trial\nsteps:\n{steps}"));
        self.ok(&[&["flow", "run", "flow.yaml"], flags].concat())
    }

    #[track_caller]
    fn at_rest(&self, flow: &str) -> Value {
        self.json(&["flow", "show", flow, "--wait"])
    }

    #[track_caller]
    fn flow(&self, flow: &str) -> Value {
        self.json(&["tasks", "flow", "show", flow])
    }
}

/// Such as `a:succeeded b:failed`.
#[track_caller]
fn statuses(flow: &Value) -> String {
    let steps = each(&flow["steps"], "id").into_iter().zip(each(&flow["steps"], "status"));
    steps.map(|(id, status)| format!("{id}:{status}")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_failed(flow: &Value, cause: &str) {
    assert!(flow["status"] == "failed" && text(&flow["error"]).contains(cause), "expected {cause:?} in {flow:#}");
}
