//! Mixed work with a short retention, for long enough to see whether anything keeps growing.

use crate::deployment::{Deployment, batch};
use crate::instant_agent;
use crate::measure::{Samples, Scale};
use crate::report::{Bar, Line, Unit};
use crate::usage::Memory;
use drover_tests::{Bus, Web};
use std::path::Path;
use std::time::{Duration, Instant};

const CONFIG: &str =
    "[tasks]\nretention = '20s'\nsweep_interval = '5s'\n[subagents]\nsession_ttl = '20s'\n[exec]\ncleanup_ms = 20000\n";
const ROUND: Duration = Duration::from_secs(1);

const WORK: &str = r#"set -e
drover submit --batch-json batch --wait >/dev/null
drover submit --wait -- 'seq 100000'
drover submit --wait --scratch -- 'echo made >file'
drover run --retries 1 --retry-delay 10ms -- false || true
drover tasks cancel "$(drover submit -- sleep 60)"
drover exec --pty --background --session "soak:$$" -- 'echo hello' || [ $? = 75 ]
drover tasks answer --wait "$(drover spawn --session "soak:$$" hello)"
drover agent --session "chat:$$" --message hello
drover flow run flow.yaml --wait
drover session inbox "soak:$$" --wait
drover session list --json | jq -r '.sessions[] | select(.notices > 0) | .sessionKey' | while read -r key; do
    drover session ack "$key" $(drover session inbox "$key" --json | jq -r '.notices[].noticeId')
done"#;

/// The bytes and the number of files under a path.
fn stored(path: &Path) -> (f64, f64) {
    let Ok(entries) = std::fs::read_dir(path) else {
        return (path.metadata().map_or(0, |file| file.len()) as f64, 1.0);
    };
    entries.flatten().map(|entry| stored(&entry.path())).fold((0.0, 1.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
}

pub fn measure(scale: Scale) -> Vec<Line> {
    let deployment = Deployment::up(Bus::Nats, &(instant_agent::config() + CONFIG));
    let (drover, state) = (&deployment.drover, deployment.drover.state());
    drover.write("batch", batch(100));
    drover.write("flow.yaml", "steps:\n- { id: a, run: echo a }\n- { id: b, run: cat, stdin: $a.stdout }\n");
    drover.ok(&["cron", "add", "--every", "1s", "--command", "date"]);
    let (web, roles) = (Web::open(drover, &[]), ["/gateway/pid", "/workers/0/pid"].map(|pid| drover.pid(pid)));
    let descriptors =
        || roles.iter().map(|pid| std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64).sum();
    let gauges: [(&str, Unit, &dyn Fn() -> f64); 7] = [
        ("The gateway's memory", Unit::Bytes, &|| Memory::Anonymous.total(&roles[..1])),
        ("The worker's memory", Unit::Bytes, &|| Memory::Anonymous.total(&roles[1..])),
        ("Their descriptors", Unit::Count, &descriptors),
        ("The ledger", Unit::Bytes, &|| stored(&drover.ledger()).0),
        ("Its WAL", Unit::Bytes, &|| stored(&drover.ledger().with_extension("sqlite-wal")).0),
        ("The worker's logs and journals", Unit::Bytes, &|| stored(&state.join("workers")).0),
        ("Their files", Unit::Count, &|| stored(&state.join("workers")).1),
    ];
    let (began, length) = (Instant::now(), Duration::from_secs(scale.pick(20 * 60, 20)));
    let mut readings = Vec::new();
    while began.elapsed() < length {
        let next = Instant::now() + ROUND;
        drover.shell(WORK).expect(0);
        web.get("/metrics").text(200);
        readings.push(gauges.map(|(_, _, read)| read()));
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
    assert_eq!(drover.json(&["tasks", "audit"])["count"], 0);
    let quarter = |gauge: usize, nth: usize| {
        let part = &readings[readings.len() * (nth - 1) / 4..readings.len() * nth / 4];
        part.iter().map(|reading| reading[gauge]).collect::<Samples>().median()
    };
    let line = |(gauge, (what, unit, _)): (usize, (&str, Unit, _))| {
        Line::new(format!("{what}, in the last quarter of {} rounds", readings.len()), unit, quarter(gauge, 4))
            .against("in the second", quarter(gauge, 2))
            .bar(Bar::RatioAtMost(1.2))
    };
    gauges.into_iter().enumerate().map(line).collect()
}
