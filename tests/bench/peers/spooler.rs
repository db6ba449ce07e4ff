//! task-spooler, which keeps its queue in memory.

use super::on_path;
use crate::deployment::TRUE;
use crate::measure::timed_process;
use drover_tests::Drover;
use std::path::PathBuf;

pub struct Spooler {
    program: PathBuf,
    place: Drover,
}

impl Spooler {
    pub fn start() -> Option<Self> {
        let spooler = Self { program: on_path("tsp")?, place: Drover::on_nats("") };
        // Any command starts its server.
        spooler.timed(&["-l"]);
        Some(spooler)
    }

    fn timed(&self, args: &[&str]) -> (f64, String) {
        // Its socket goes in TMPDIR.
        timed_process(self.place.program(&self.program).env("TMPDIR", self.place.work()).args(args))
    }

    /// It exits as the command did, which is checked.
    pub fn time_one_command(&self) -> f64 {
        // With -n it makes no output file, whose cost would depend on what the file system did last.
        self.timed(&["-n", "-f", TRUE]).0
    }
}
