//! A state that the real OpenClaw wrote reads here as it did there.

use super::*;

#[test]
#[ignore = "needs real samples in the folder that DROVER_SAMPLES names"]
fn the_sample_agrees_with_what_openclaw_printed() {
    let sample = real_samples("openclaw");
    let list = |envelope: Value, name: &str| envelope[name].as_array().unwrap().clone();
    let saved = |file: &str, name| {
        list(
            serde_json::from_slice(&std::fs::read(sample.join(format!("outputs/{file}.json"))).unwrap()).unwrap(),
            name,
        )
    };
    // With no worker, a slot that happens to fall in this test runs nothing.
    let drover = Drover::new(Bus::Socket, "");
    let _gateway = drover.start_gateway();
    let report = drover.json(&["import", "openclaw", sample.to_str().unwrap(), "--enable"]);
    assert_eq!((added(&report), remarks(&report, "leftOut")), ([11, 0, 8], vec![]));

    let (ours, theirs) = (drover.tasks(), saved("tasks-list", "tasks"));
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_holds(ours, without(theirs, &["taskId", "cleanupAfter"]));
        assert_eq!(&drover.show(theirs["taskId"].as_str().unwrap()), ours);
    }

    let jobs = list(drover.json(&["cron", "list", "--all"]), "jobs");
    for theirs in saved("cron-list-all", "jobs") {
        let ours = jobs.iter().find(|job| job["id"] == theirs["id"]).unwrap();
        assert_holds(ours, without(&theirs, &["state"]));
        for name in ["lastRunAtMs", "lastRunStatus", "lastError", "lastDurationMs"] {
            assert_eq!(ours["state"][name], theirs["state"][name], "{name} of {ours}");
        }
        assert_eq!(ours["state"]["consecutiveErrors"], theirs["state"]["consecutiveErrors"].as_u64().unwrap_or(0));
    }

    for job in ["echo", "fail"] {
        let (ours, theirs) =
            (list(drover.json(&["cron", "runs", job]), "entries"), saved(&format!("cron-runs-{job}"), "entries"));
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(theirs) {
            for name in ["status", "error", "summary", "runAtMs", "durationMs", "jobName", "deliveryStatus"] {
                assert_eq!(ours[name], theirs[name], "{name} of {ours}");
            }
            assert_eq!(drover.show(theirs["runId"].as_str().unwrap())["taskId"], ours["taskId"]);
        }
    }
    assert_eq!(drover.json(&["tasks", "audit"])["count"], 0);
}
