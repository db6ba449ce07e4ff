//! What the black-box tests stand on: the built binary, real NATS servers and real processes.
//! Whatever a test starts is ended when its handle is dropped.

mod binary;
mod cluster;
mod deployment;
mod ledger;
mod nats;
mod process;
mod procfs;
mod skip;
mod values;
mod web;
mod webhook;

pub use binary::{BINARY_VARIABLE, get_binary_path};
pub use cluster::Cluster;
pub use deployment::{Bus, Drover, RARE_SWEEP, Ran, SHORT_GRACE, local};
pub use nats::{NatsClient, NatsServer, free_port};
pub use process::{Running, send_signal};
pub use procfs::{has_role, in_proc, is_alive, parent_of, processes_within, variable_of};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use skip::{report_skip, should_skip_without, should_skip_without_namespaces};
pub use values::{assert_contains, assert_holds, each, number, text};
pub use web::{Pending, Response, ServerEvent, Web};
pub use webhook::{Post, Webhook};

use std::time::{Duration, Instant};

/// Only a broken product gets near this, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Looks again and again until `look` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub fn project_file(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Debian puts `nats-server` and `ip` where only root's PATH looks.
pub fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap())
}

/// A path under what `tests/install-packages` installed, such as `python/bin/python`.
pub fn tool(path: &str) -> std::path::PathBuf {
    let tool = project_file("target/tools").join(path);
    assert!(tool.exists(), "{} is not installed; run tests/run", tool.display());
    tool
}

/// A folder of files that other programs wrote, which are not ours to ship.
#[track_caller]
pub fn real_samples(folder: &str) -> std::path::PathBuf {
    let root = std::env::var_os("DROVER_SAMPLES").expect("set DROVER_SAMPLES to the folder of samples");
    let samples = std::path::Path::new(&root).join(folder);
    assert!(samples.is_dir(), "{} is missing; check DROVER_SAMPLES", samples.display());
    samples
}

/// A shell line that waits until `Drover::open_gate` is called with the same name.
pub fn gate(name: &str) -> String {
    format!("while [ ! -e {name}.gate ]; do sleep 0.05; done")
}

/// Makes a test of each named function for each transport. The functions take a `Bus`.
#[macro_export]
macro_rules! on_both_buses {
    ($($test:ident),+ $(,)?) => {
        mod over_nats { $(#[test] fn $test() { super::$test($crate::Bus::Nats) })+ }
        mod over_the_socket { $(#[test] fn $test() { super::$test($crate::Bus::Socket) })+ }
    };
}
