//! schemathesis against the OpenAPI document.

use super::{lone_gateway, submit};
use drover_tests::*;

/// The writes that are generated, besides every read. With no worker, no channel and no `DESTINATIONS`,
/// nothing in them can be run or called.
const CONTAINED_WRITES: &str = "task.submit task.retry task.cancel task.notify task.dismiss task.maintenance \
    queue.set worker.drain approval.decide cron.add cron.edit cron.run cron.remove flow.create flow.change flow.cancel";
const DESTINATIONS: [&str; 5] = ["delivery", "failureAlert", "channel", "to", "resultFiles"];

/// The schema gives shapes. It cannot say that a task needs one of `argv` and `command`, so acceptance is not checked.
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_schema_conformance,ignored_auth,unsupported_method";

/// Makes requests name what exists about half of the time, and keeps them from waiting.
fn aim(schema: &mut Value) {
    if let Some(hold) = schema.pointer_mut("/properties/holdMs") {
        hold["maximum"] = json!(1);
    }
    for (property, known) in [("lookup", json!(["1", "f1"])), ("job", json!(["tick"]))] {
        if let Some(name) = schema.pointer_mut(&format!("/properties/{property}")).filter(|it| it["type"] == "string") {
            *name = json!({ "anyOf": [{ "enum": known }, name] });
        }
    }
}

#[test]
fn generated_requests_get_the_documented_replies() {
    let (drover, _gateway, web) = lone_gateway("");
    submit(&web, "true");
    drover.ok(&["cron", "add", "--name", "tick", "--every", "1h", "--system-event", "tick", "--disabled"]);
    web.call("flow.create", json!({ "controllerId": "test", "goal": "be found" }));
    let mut document = web.get("/api/openapi.json").json(200);
    let is_contained = |operation: &Value| {
        operation["x-role"] == "viewer" || CONTAINED_WRITES.split(' ').any(|name| operation["operationId"] == name)
    };
    let paths = document["paths"].as_object_mut().unwrap();
    paths.retain(|path, item| path != "/api/events" && item.get("post").is_none_or(is_contained));
    let tested = paths.len();
    document["components"]["schemas"].as_object_mut().unwrap().values_mut().for_each(aim);
    for name in ["JobSpec", "Options"] {
        let properties = document["components"]["schemas"][name]["properties"].as_object_mut().unwrap();
        properties.retain(|property, _| !DESTINATIONS.contains(&property.as_str()));
    }
    drover.write("openapi.json", document.to_string());

    let mut run = drover.program(tool("python/bin/python"));
    run.args(["-m", "schemathesis.cli", "run", "openapi.json", "--url", &format!("http://{}", web.address)]);
    run.args(["--header", &format!("Authorization: Bearer {}", web.token), "--checks", CHECKS, "--no-color"]);
    run.args(["--phases", "fuzzing", "--mode", "positive", "--seed", "1", "--max-examples", "8"]);
    let report = Running::start(run.args(["--suppress-health-check", "all"])).finish().expect(0);
    assert!(report.contains(&format!("Tested: {tested}")), "{report}");
}
