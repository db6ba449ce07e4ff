//! Cron: schedules, slots, delivery and crontabs.

mod changes;
mod delivery;
mod import;
mod jobs;
mod slots;

use drover_tests::*;

/// Adds a job, and returns its id.
#[track_caller]
fn add(drover: &Drover, flags: &[&str]) -> String {
    let job = drover.json(&[&["cron", "add"], flags].concat());
    job["id"].as_str().unwrap_or_else(|| panic!("{job}")).to_owned()
}

/// Oldest first.
fn runs(drover: &Drover, job: &str) -> Vec<Value> {
    let runs = drover.json(&["cron", "runs", "--id", job, "--limit", "1000"]);
    runs["entries"].as_array().unwrap().iter().rev().cloned().collect()
}

fn count(drover: &Drover, job: &str, status: &str) -> usize {
    runs(drover, job).iter().filter(|run| run["status"] == status).count()
}
