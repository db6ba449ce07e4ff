//! Whether a long history slows the everyday queries, or swells the gateway.

use crate::measure::{Scale, interleave, timed, timed_process};
use crate::noop::Noop;
use crate::report::{Bar, Line, Unit, grouped};
use crate::usage::{MB, Memory};
use drover_bus::api::Maintain;
use drover_bus::task::Status;

pub const FEW: usize = 100;
const LARGEST_BATCH: usize = 50_000;

pub struct History {
    pub noop: Noop,
    size: usize,
    memory_before_restart: Option<f64>,
}

impl History {
    pub fn of(size: usize) -> Self {
        let mut noop = Noop::start();
        let worker = noop.start_worker();
        for done in (0..size).step_by(LARGEST_BATCH) {
            noop.time_lifetimes(LARGEST_BATCH.min(size - done));
        }
        drop(worker);
        // The gateway returns freed memory every few seconds.
        std::thread::sleep(std::time::Duration::from_secs(4));
        let memory_before_restart = Memory::Resident.of(noop.gateway_pid());
        noop.restart_gateway();
        assert_eq!(noop.gateway.count(Status::Succeeded), size);
        Self { noop, size, memory_before_restart }
    }

    /// The output must hold `expected`.
    fn time_command(&self, args: &[&str], expected: &str) -> f64 {
        let (seconds, printed) = timed_process(&mut self.noop.drover.command(args));
        assert!(printed.contains(expected), "{args:?} should show {expected:?}: {printed}");
        seconds
    }

    fn time_list(&self) -> f64 {
        self.time_command(&["tasks", "list"], &self.size.to_string())
    }

    fn time_show(&self) -> f64 {
        self.time_command(&["tasks", "show", &(self.size / 2).to_string()], "succeeded")
    }

    fn time_audit(&self) -> f64 {
        self.time_command(&["tasks", "audit", "--json"], "findings")
    }

    fn time_status(&self) -> f64 {
        self.time_command(&["status"], &self.noop.gateway_pid().to_string())
    }

    fn time_sweep(&self) -> f64 {
        let (seconds, report) = timed(|| self.noop.gateway.call(&Maintain { apply: true, ..Maintain::default() }));
        assert!(!report.more && report.tasks.total == self.size as u64, "the sweep was not idle: {report:?}");
        seconds
    }
}

pub fn measure(scale: Scale) -> Vec<Line> {
    let (long, short) = (History::of(scale.pick(1_000_000, 2_000)), History::of(FEW));
    let with = format!("with {} finished tasks", grouped(long.size));
    let compare = |work: &str, time: fn(&History) -> f64| {
        let [many, few] = interleave(scale.short_rounds(), [&mut || Some(time(&long)), &mut || Some(time(&short))]);
        Line::new(format!("{work} {with}, p50"), Unit::Seconds, many.median())
            .against(format!("the same with {FEW}"), few.median())
            .bar(Bar::RatioAtMost(1.5))
            .goal(1.1)
    };
    vec![
        compare("`tasks list`", History::time_list),
        compare("`tasks show`", History::time_show),
        compare("`tasks audit`", History::time_audit),
        compare("`status`", History::time_status),
        compare("One idle sweep", History::time_sweep),
        Line::new(
            format!("The gateway's RSS {with}, after a restart and those queries"),
            Unit::Bytes,
            Memory::Resident.of(long.noop.gateway_pid()),
        )
        .bar(Bar::AtMost(64.0 * MB)),
        Line::new(
            "The gateway's RSS 4 s after running them, before the restart",
            Unit::Bytes,
            long.memory_before_restart,
        )
        .bar(Bar::AtMost(64.0 * MB)),
    ]
}
