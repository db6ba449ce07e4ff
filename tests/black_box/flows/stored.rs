//! Flows and jobs that an earlier release stored, with definitions that a new run may not have.

use super::*;

const DEFINITION: &str = "args: {day: {default: $(date)}, list: {default: [a, b]}}\nsteps:\n\
    - {id: a, run: test -e ok.gate, timeout: 6M, retry: {delay_ms: 1,000}, queue: 'fast '}\n\
    - {id: b, run: 'printf \"%s \" ${day} ${list}', cwd: 'dir '}";
const VALID_DEFINITION: &str = "args: {day: {default: \\$(date)}, list: {default: [a, b]}}\nsteps:\n\
    - {id: a, run: test -e ok.gate}\n- {id: b, run: 'true'}";

#[test]
fn a_stored_flow_retries_and_a_stored_job_runs() {
    let drover = local("");
    drover.shell("mkdir 'dir '").expect(0);
    drover.write("flow.yaml", VALID_DEFINITION);
    assert_failed(&drover.json(&["flow", "run", "flow.yaml", "--wait"]), "step `a` failed");
    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "flow.yaml"]);
    drover.ok(&["down"]);
    let files = json!([{ "path": "flow.yaml", "text": DEFINITION }]).to_string();
    let db = drover.sql();
    db.execute("UPDATE flow_values SET data = ? WHERE role = 'definition'", [files.as_bytes()]).unwrap();
    db.execute("UPDATE flows SET settings = json_remove(settings, '$.variables')", []).unwrap();
    db.execute("UPDATE cron_jobs SET spec = json_set(spec, '$.payload.files', json(?))", [&files]).unwrap();
    drop(db);

    drover.open_gate("ok");
    drover.ok(&["up", "--detach"]);
    let flow = drover.json(&["flow", "retry", "f1", "--wait"]);
    assert_eq!(flow["output"], json!([r#"$(date) ["a","b"] "#]), "{flow:#}");
    assert_holds(&flow["tasks"][1], json!({ "timeoutMs": 360_000, "queue": "fast" }));

    drover.ok(&["cron", "disable", "job"]);
    drover.ok(&["cron", "enable", "job"]);
    drover.ok(&["cron", "run", "job"]);
    assert_eq!(drover.at_rest("f2")["output"], json!(["$(date) a,b "]));

    let files: Value = serde_json::from_str(&files).unwrap();
    let job =
        json!({ "schedule": { "kind": "every", "everyMs": 60_000 }, "payload": { "kind": "flow", "files": files } });
    let web = Web::open(&drover, &[]);
    web.post("cron.add", job).expect_error(400, "M may mean months");
    web.post("flow.run", json!({ "files": files })).expect_error(400, "M may mean months");
}
