//! JSON numbers keep every digit through every interface.

use super::*;

/// Beyond 64 bits, beyond 128 bits, longer than an f64, and beyond its range.
const NUMBERS: &str =
    "[18446744073709551617,-1234567890123456789012345678901234567890123,0.1234567890123456789012345,1e+999]";

fn parse_numbers() -> Value {
    serde_json::from_str(NUMBERS).unwrap()
}

/// Compares text, so that the test's own parser cannot hide rounding.
#[track_caller]
fn assert_exact(actual: &Value) {
    assert_eq!(actual.to_string(), NUMBERS);
}

#[test]
fn arguments_literals_and_results_are_exact() {
    let drover = local("");
    drover.write("numbers", NUMBERS);
    drover.write("child.yaml", "steps: [{id: print, run: 'echo [${list}]'}]");
    drover.write(
        "flow.yaml",
        format!(
            "args: {{given: {{}}, preset: {{default: {NUMBERS}}}}}\nsteps:\n\
             - {{id: read, run: cat numbers}}\n\
             - {{id: all, parallel: {{branches: [\
                {{id: given, run: 'echo [${{given}}]'}}, {{id: preset, run: 'echo [${{preset}}]'}},\
                {{id: literal, run: cat, stdin: {NUMBERS}}}, {{id: piped, run: cat, stdin: $read.json}},\
                {{id: nested, workflow: child.yaml, workflow_args: {{list: {NUMBERS}}}}},\
                {{id: variable, run: 'echo [$A,$B,$C,$read.json.3]', env: {{A: 18446744073709551617, B: $read.json.1, C: 0.1234567890123456789012345}}}},\
                {{id: wrong, run: echo 1, when: $read.json.0 == 18446744073709551616 || $read.json.2 <= 0.1234567890123456789012344}}]}}}}"
        ),
    );
    let args = format!(r#"{{"given": {NUMBERS}}}"#);
    let flow = drover.json(&["flow", "run", "flow.yaml", "--args-json", &args, "--wait"]);
    let results = flow["output"][0].as_object().unwrap_or_else(|| panic!("{flow:#}"));
    assert_eq!(Vec::from_iter(results.keys()), ["given", "preset", "literal", "piped", "nested", "variable"]);
    results.values().for_each(assert_exact);
    assert!(drover.ok(&["flow", "show", "f1"]).contains(NUMBERS));

    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "flow.yaml", "--args-json", &args]);
    drover.ok(&["restart"]);
    assert_exact(&drover.json(&["cron", "get", "job"])["payload"]["args"]["given"]);
    drover.ok(&["cron", "run", "job"]);
    assert_exact(&drover.at_rest("f2")["output"][0]["given"]);
}

#[test]
fn gates_and_their_schemas_are_exact() {
    let drover = local("");
    let schema = format!(
        "{{anyOf: [{{const: {NUMBERS}}}, {{type: integer, minimum: 18446744073709551617, multipleOf: 3}},\
         {{type: number, minimum: 0, maximum: 0.1234567890123456789012345}}]}}"
    );
    let flow = drover.run_flow(&format!(
        "- {{id: confirm, run: 'echo \"{NUMBERS}\"', approval: true}}\n\
         - {{id: preset, input: {{prompt: p, responseSchema: {schema}, defaults: {NUMBERS}}}}}\n\
         - {{id: given, input: {{prompt: p, responseSchema: {schema}}}}}"
    ));
    assert_exact(&flow["gates"][0]["items"]);
    assert_exact(&flow["waitJson"]["items"]);
    assert_exact(&drover.json(&["flow", "approve", "f1", "--wait"])["gates"][0]["defaults"]);
    drover.ok(&["flow", "approve", "f1"]);
    assert_eq!(drover.ok(&["flow", "output", "f1", "preset"]), NUMBERS);
    let nearly_equal = NUMBERS.replace("617", "616");
    for invalid in
        [&nearly_equal, "18446744073709551615", "18446744073709551617", "0.1234567890123456789012346", "1e999999999"]
    {
        drover.run(&["flow", "approve", "f1", "--response-json", invalid]).expect_error(1, "fits its schema");
    }
    let flow = drover.json(&["flow", "approve", "f1", "--response-json", "18446744073709551618", "--wait"]);
    assert_eq!(flow["output"].to_string(), "[18446744073709551618]");
}

#[test]
fn managed_state_is_exact_over_the_cli_nats_http_and_events() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), "");
    let _gateway = drover.start_gateway();
    let (mut client, mut events) = (server.client(), server.client());
    events.subscribe("drover.flow.>");
    let created =
        client.request("flow.create", json!({ "controllerId": "c", "goal": "g", "stateJson": parse_numbers() }));
    assert_exact(&created["stateJson"]);
    assert_exact(&events.message().1["flow"]["stateJson"]);

    drover.ok(&["flow", "wait", "f1", "--revision", "0", "--state-json", "1.50", "--wait-json", NUMBERS]);
    let flow = drover.flow("f1");
    assert_exact(&flow["waitJson"]);
    assert_eq!(flow["stateJson"].to_string(), "1.50");

    let payload = json!({ "kind": "command", "argv": ["true"], "env": 0.5 });
    let job = json!({ "schedule": { "kind": "every", "everyMs": 60_000 }, "payload": payload });
    let reply = client.request_raw("cron.add", &json!({ "v": 1, "params": job }).to_string());
    assert_contains(&reply["error"]["message"], "must be objects");

    let drover = local("");
    let _gateway = drover.start_gateway();
    let web = Web::open(&drover, &[]);
    web.call("flow.create", json!({ "controllerId": "c", "goal": "g", "stateJson": parse_numbers() }));
    assert_exact(&web.call("flow.show", json!({ "lookup": "f1" }))["stateJson"]);
}

#[test]
fn durations_take_fractions_in_the_configuration_and_in_a_batch() {
    let drover = local("[tasks]\nretention = 3600.5\n");
    drover.write("batch", "{\"command\": \"true\", \"timeout\": 600.50}\n{\"command\": \"true\", \"timeout\": 1e3}\n");
    drover.ok(&["submit", "--batch-json", "batch", "--wait"]);
    let task = drover.show("1");
    assert_eq!([&task["timeoutMs"], &drover.show("2")["timeoutMs"]], [600_500, 1_000_000]);
    assert_eq!(number(&task["cleanupAfter"]) - number(&task["endedAt"]), 3_600_500);
}
