//! No false success and no second run, where features meet.

mod attempts;
mod bad_input;
mod duplicates;
mod exit_codes;
mod gateways;
mod retries;
mod routing;

use drover_tests::*;

/// Freezes the deployment's worker until the running task `id` is lost, and returns its pid.
#[track_caller]
fn freeze_worker_until_lost(drover: &Drover, id: &str) -> u32 {
    drover.await_status(id, "running");
    let worker_pid = drover.pid("/workers/0/pid");
    send_signal(worker_pid, Signal::STOP);
    drover.await_status(id, "lost");
    worker_pid
}
