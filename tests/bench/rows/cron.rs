//! How late scheduled runs start when there are many jobs.

use crate::deployment::{Deployment, Gateway, TRUE};
use crate::measure::{Samples, Scale};
use crate::report::{Bar, Line, Unit, grouped};
use drover_bus::{Span, Timestamp};
use drover_tests::{Bus, Value, eventually, json};
use futures_util::{StreamExt, stream};
use std::ops::Range;

const DUE_EACH_SECOND: i64 = 100;
const ADDED_AT_ONCE: usize = 32;

pub fn measure(scale: Scale) -> Vec<Line> {
    let (jobs, seconds) = scale.pick((10_000, 10), (200, 1));
    let spread = lateness(jobs, seconds, 1000 / DUE_EACH_SECOND);
    let together = lateness(jobs, seconds, 1000);
    let work = format!(
        "Start lateness with {} cron jobs, {DUE_EACH_SECOND} due evenly in each second, p99",
        grouped(jobs as usize)
    );
    vec![
        Line::new(work, Unit::Seconds, spread.percentile(99)).bar(Bar::AtMost(0.100)).goal(0.020),
        Line::new("The same, with each second's jobs due at one instant", Unit::Seconds, together.percentile(99))
            .bar(Bar::AtMost(0.100)),
    ]
}

/// Of every run that is due within a span of `seconds`. Due times are multiples of `step_ms`.
fn lateness(jobs: i64, seconds: i64, step_ms: i64) -> Samples {
    let deployment = Deployment::up(Bus::Nats, "");
    let gateway = deployment.connect();
    add_jobs(&deployment, &gateway, jobs, step_ms);
    // Runs that were due while jobs were being added do not count.
    let first = Timestamp::now().0 + 1000;
    let due = first..first + seconds * 1000;
    // Nothing is asked of the gateway until the last run has had its time.
    std::thread::sleep(Span::seconds(seconds as u64 + 2).duration());
    let runs = eventually("every due run to end", || {
        let runs = runs_due(&gateway, &due);
        (runs.len() as i64 >= seconds * DUE_EACH_SECOND && runs.iter().all(|run| !run["endedAt"].is_null()))
            .then_some(runs)
    });
    assert_eq!(runs.len() as i64, seconds * DUE_EACH_SECOND);
    let late = |run: &Value| {
        assert_eq!(run["status"], "succeeded", "{run}");
        (run["startedAt"].as_f64().unwrap() - run["scheduledAt"].as_f64().unwrap()) / 1000.0
    };
    runs.iter().map(late).collect()
}

fn add_jobs(deployment: &Deployment, gateway: &Gateway, jobs: i64, step_ms: i64) {
    let every_ms = jobs * 1000 / DUE_EACH_SECOND;
    // Every anchor is in the past, so the load is steady as soon as the last job is in.
    let origin = Timestamp::now().0 - every_ms;
    let add = |job: i64| {
        let anchor_ms = origin + job * 1000 / DUE_EACH_SECOND / step_ms * step_ms;
        let params = json!({
            "name": format!("job-{job}"),
            "schedule": { "kind": "every", "everyMs": every_ms, "anchorMs": anchor_ms },
            "payload": { "kind": "command", "argv": [TRUE], "cwd": deployment.drover.work() },
        });
        gateway.request("cron.add", params)
    };
    gateway.runtime.block_on(stream::iter(0..jobs).map(add).buffer_unordered(ADDED_AT_ONCE).count());
}

fn runs_due(gateway: &Gateway, due: &Range<i64>) -> Vec<Value> {
    let (mut runs, mut before) = (Vec::new(), Value::Null);
    loop {
        let params = json!({ "runtime": "cron", "limit": 1000, "before": before });
        let mut page = gateway.ask("task.list", params);
        let tasks = page["tasks"].as_array().unwrap();
        runs.extend(tasks.iter().filter(|run| due.contains(&run["scheduledAt"].as_i64().unwrap())).cloned());
        before = page["next"].take();
        if before.is_null() {
            return runs;
        }
    }
}
