//! How soon a session that waits hears of a command's end.

use crate::deployment::Deployment;
use crate::measure::{Scale, interleave};
use crate::report::{Bar, Line, Unit};
use drover_bus::fresh_id;
use drover_tests::Bus;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{SystemTime, UNIX_EPOCH};

/// The pause lets the waiter connect. The clock is read just before the exit, which errs against drover.
const COMMAND: &str = "sleep 0.03; exec date +%s.%N";

pub fn measure(scale: Scale) -> Vec<Line> {
    let deployment = Deployment::up(Bus::Nats, "");
    let rounds = scale.short_rounds();
    let [notices, runs] =
        interleave(rounds, [&mut || Some(time_notice(&deployment)), &mut || Some(deployment.time_one_command())]);
    deployment.assert_succeeded(2 * rounds);
    let line = |percent| {
        let work = format!("From a command's exit to its notice in `session inbox --wait`, p{percent}");
        Line::new(work, Unit::Seconds, notices.percentile(percent)).against("`drover run`, p50", runs.median())
    };
    vec![line(50).bar(Bar::RatioAtMost(1.0)).goal(0.5), line(99).bar(Bar::RatioAtMost(3.0))]
}

fn time_notice(deployment: &Deployment) -> f64 {
    let (drover, session) = (&deployment.drover, fresh_id());
    let mut waiter = drover
        .command(&["session", "inbox", &session, "--wait", "--timeout", "60s"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(waiter.stdout.take().unwrap());
    let (_, id) = deployment.timed(&["submit", "--session", &session, "--notify", "done_only", "--", COMMAND]);
    let mut notice = String::new();
    printed.read_line(&mut notice).unwrap();
    let heard = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    assert!(waiter.wait().unwrap().success(), "no notice came: {notice}");
    heard - drover.ok(&["tasks", "logs", id.trim()]).parse::<f64>().unwrap()
}
