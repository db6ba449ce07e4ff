//! `/metrics`, as Prometheus's own Python parser reads it.

use drover_tests::*;

const PARSE: &str = "
import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
samples = [sample for family in parse(open('scrape').read()) for sample in family.samples]
json.dump({' '.join([s.name, *s.labels.values()]): s.value for s in samples}, sys.stdout)";

#[test]
fn metrics_count_what_happened() {
    let drover = Drover::new(Bus::Socket, "[worker]\nslots = 3");
    let web = Web::open(&drover, &[]);
    drover.ok(&["run", "--", "sleep 0.2"]);
    drover.run(&["run", "--retries", "1", "--", "false"]).expect(1);
    drover.ok(&["queue", "limit", "default", "2"]);
    drover.ok(&["queue", "pause", "slow"]);
    drover.submit(&["--queue", "slow"], "true");
    drover.ok(&["session", "wake", "chat", "--text", "hello"]);

    drover.write("scrape", web.get("/metrics").text(200));
    let samples = Running::start(drover.program(tool("python/bin/python")).args(["-c", PARSE])).finish().json();
    let worker = drover.json(&["workers", "list"])["workers"][0]["id"].as_str().unwrap().to_owned();
    for (name, value) in [
        ("drover_tasks_ended_total default cli succeeded", 1),
        ("drover_tasks_ended_total default cli failed", 1),
        ("drover_task_wait_seconds_count default", 3),
        ("drover_task_run_seconds_count default", 2),
        ("drover_tasks slow cli queued", 1),
        ("drover_queue_depth slow", 1),
        ("drover_queue_depth default", 0),
        ("drover_queue_paused slow", 1),
        ("drover_queue_paused default", 0),
        ("drover_workers online", 1),
        (&format!("drover_worker_slots {worker}"), 3),
        ("drover_notices outbox", 0),
        ("drover_notices inbox", 1),
    ] {
        assert_eq!(samples[name].as_f64(), Some(value.into()), "{name} in {samples:#}");
    }
    assert!(samples["drover_task_run_seconds_sum default"].as_f64() >= Some(0.2));
    assert!(samples["drover_commit_seconds_count"].as_f64() >= Some(5.0));
}
