//! HyperQueue. Its PyPI package embeds a server that has no journal; only the `hq` program can turn one on.

use super::{installed, on_path};
use crate::deployment::TRUE;
use crate::measure::timed_process;
use drover_tests::{Drover, Running, until};
use std::path::PathBuf;
use std::process::Command;

pub const JOURNALLED: &str = "HyperQueue, journal on (needs `hq` on the PATH)";
pub const EMBEDDED: &str = "HyperQueue from PyPI, which has no journal";

pub fn time_embedded(count: usize, slots: usize) -> Option<f64> {
    let (python, packages) = (on_path("python3")?, installed("python", "hyperqueue")?);
    let place = Drover::on_nats("");
    place.write("measure.py", include_str!("hyperqueue.py"));
    let args = ["measure.py", &count.to_string(), &slots.to_string()];
    let (_, printed) = timed_process(place.program(python).env("PYTHONPATH", packages).args(args));
    Some(printed.lines().last().unwrap().parse().unwrap())
}

/// A server with its journal on, and one worker.
pub struct Cluster {
    program: PathBuf,
    processes: Vec<Running>,
    place: Drover,
}

impl Cluster {
    pub fn start(slots: usize) -> Option<Self> {
        let mut cluster = Self { program: on_path("hq")?, processes: Vec::new(), place: Drover::on_nats("") };
        // Other programs have this name too.
        cluster
            .command(&["--help"])
            .output()
            .ok()
            .filter(|help| String::from_utf8_lossy(&help.stdout).contains("--server-dir"))?;
        cluster.start_part(&["server", "start", "--host", "127.0.0.1", "--journal", "journal"], &["server", "info"]);
        cluster.start_part(&["worker", "start", "--cpus", &slots.to_string()], &["worker", "wait", "1"]);
        Some(cluster)
    }

    fn start_part(&mut self, args: &[&str], probe: &[&str]) {
        self.processes.push(Running::start(&mut self.command(args)));
        until("HyperQueue to start", || Running::start(&mut self.command(probe)).finish().code == 0);
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.place.program(&self.program);
        command.env("HQ_SERVER_DIR", self.place.work()).args(args);
        command
    }

    pub fn pids(&self) -> Vec<u32> {
        self.processes.iter().map(Running::pid).collect()
    }

    /// `--wait` fails unless every task succeeded.
    pub fn time_commands(&self, count: usize) -> f64 {
        timed_process(&mut self.command(&["submit", "--array", &format!("1-{count}"), "--wait", "--", TRUE])).0
    }
}
