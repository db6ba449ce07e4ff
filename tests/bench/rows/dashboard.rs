//! Whether a long history slows the dashboard, and whether an open dashboard slows the work.

use super::commands::SLOTS;
use super::history::{FEW, History};
use crate::deployment::{Deployment, batch};
use crate::measure::{Scale, interleave, timed};
use crate::report::{Bar, Line, Unit, grouped};
use drover_tests::{Bus, Running, Value, Web, json, until};
use std::process::Stdio;

/// What the page asks for before it draws the overview.
fn first_page() -> Vec<(&'static str, Value)> {
    let mut calls =
        Vec::from(["gateway.status", "approval.list", "flow.gates", "task.activity"].map(|name| (name, json!({}))));
    let statuses = [None, Some("failed"), Some("timed_out"), Some("lost")];
    calls.extend(statuses.map(|status| ("task.list", json!({ "status": status, "limit": 6 }))));
    calls
}

fn with_history(scale: Scale) -> Vec<Line> {
    let size = scale.pick(1_000_000, 2_000);
    let histories = [size, FEW].map(History::of);
    let [long, short] = histories.each_ref().map(|history| Web::open(&history.noop.drover, &[]));
    let compare = |work: &str, calls: &[(&str, Value)]| {
        let time = |web: &Web| timed(|| calls.iter().for_each(|(name, params)| drop(web.call(name, params.clone())))).0;
        let [many, few] = interleave(scale.short_rounds(), [&mut || Some(time(&long)), &mut || Some(time(&short))]);
        Line::new(format!("{work} with {} finished tasks, p50", grouped(size)), Unit::Seconds, many.median())
            .against(format!("the same with {FEW}"), few.median())
    };
    vec![
        compare("The calls behind the dashboard's first page", &first_page()).bar(Bar::RatioAtMost(1.5)).goal(1.1),
        compare("One step of a search that finds nothing", &[("task.list", json!({ "search": "absent" }))]),
    ]
}

fn while_open(scale: Scale) -> Line {
    let (count, rounds) = (scale.pick(5_000, 100), scale.long_rounds());
    let [watched, unwatched] = [(); 2].map(|()| Deployment::up(Bus::Nats, &format!("[worker]\nslots = {SLOTS}\n")));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/open.mjs");
    let mut browser = Running::start(watched.drover.program("node").arg(script).stdin(Stdio::piped()));
    until("the page", || browser.stdout().contains("open") || browser.has_exited());
    let time = |deployment: &Deployment| {
        deployment.drover.write("batch", batch(count));
        Some(deployment.timed(&["submit", "--batch-json", "batch", "--wait"]).0)
    };
    let [open, off] = interleave(rounds, [&mut || time(&watched), &mut || time(&unwatched)]);
    watched.assert_succeeded(count * rounds);
    drop(browser.stdin());
    browser.finish().expect(0);
    Line::new("Row 1 with the dashboard open, in Chromium on the same host", Unit::PerSecond, open.rate(count))
        .against("the same with HTTP off", off.rate(count))
        .bar(Bar::RatioAtLeast(0.9))
        .goal(1.0)
}

pub fn measure(scale: Scale) -> Vec<Line> {
    with_history(scale).into_iter().chain([while_open(scale)]).collect()
}
