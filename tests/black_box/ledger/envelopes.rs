//! Scripts written for OpenClaw find every key that its real outputs have.

use drover_tests::*;
use std::collections::BTreeSet;

/// Each key's path, with the type of its value.
fn shape(value: &Value, path: &str) -> BTreeSet<String> {
    let inner = match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, value)| shape(value, &format!("{path}.{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| shape(item, &format!("{path}[]"))).collect(),
        _ => BTreeSet::new(),
    };
    &inner | &BTreeSet::from([format!("{path}: {:?}", std::mem::discriminant(value))])
}

#[test]
#[ignore = "needs real samples in the folder that DROVER_SAMPLES names"]
fn list_audit_and_maintenance_hold_every_key_of_openclaws() {
    let samples = real_samples("openclaw/outputs");
    let mut cluster = Cluster::start("");
    let id = cluster.track(json!({ "runtime": "cron", "sourceId": "job", "options": { "label": "nightly" } }));
    cluster.client.request("task.progress", json!({ "lookup": id, "text": "running" }));
    let end = json!({ "lookup": id, "status": "failed", "error": "no", "terminalSummary": "tried" });
    cluster.client.request("track.finish", end);
    for verb in ["list", "audit", "maintenance"] {
        let theirs = std::fs::read(samples.join(format!("tasks-{verb}.json"))).unwrap();
        let theirs = shape(&serde_json::from_slice(&theirs).unwrap(), "");
        let missing = &theirs - &shape(&cluster.drover.json(&["tasks", verb]), "");
        assert!(missing.is_empty(), "tasks {verb} lacks {missing:?}");
    }
}
