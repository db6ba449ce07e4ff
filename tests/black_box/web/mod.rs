//! HTTP: the API, its guards, the event stream, metrics and the dashboard.

mod api;
mod dashboard;
mod events;
mod guards;
mod listing;
mod metrics;
mod openapi;

use drover_tests::*;

/// Queues a shell line over HTTP, and returns its task id.
#[track_caller]
fn submit(web: &Web, line: &str) -> String {
    let submitted = web.call("task.submit", json!({ "tasks": [{ "command": line }], "options": { "scratch": true } }));
    submitted["task"]["taskId"].as_str().unwrap().to_owned()
}

/// A gateway with no worker, so nothing that is submitted runs.
fn lone_gateway(config: &str) -> (Drover, Running, Web) {
    let drover = Drover::new(Bus::Socket, config);
    let gateway = drover.start_gateway();
    let web = Web::open(&drover, &[]);
    (drover, gateway, web)
}
