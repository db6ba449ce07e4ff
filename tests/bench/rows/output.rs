//! A flood of output: the time to log it, the time to read its end, and the memory that either takes.

use crate::deployment::Deployment;
use crate::measure::{Scale, interleave, timed_process};
use crate::report::{Bar, Line, Unit, grouped};
use crate::usage::{MB, Memory};
use drover_tests::Bus;
use std::collections::HashMap;
use std::fs;
use std::time::Duration;

/// With its newline. It divides the size of the output, so that the last line is whole.
const LINE_BYTES: usize = 64;
const LAST_LINES: usize = 10;
const UNCAPPED: &str = "[worker]\nmax_log_bytes = '2GiB'\nmax_total_log_bytes = '8GiB'\n";
const SAMPLING: Duration = Duration::from_millis(5);

struct Flood {
    deployment: Deployment,
    bytes: usize,
    line: String,
}

impl Flood {
    fn command(&self) -> String {
        format!("yes {} | head -c {}", self.line, self.bytes)
    }

    /// Also gives the task's id.
    fn time_logging(&self) -> (f64, String) {
        let (seconds, printed) = self.deployment.timed(&["submit", "--wait", "--", &self.command()]);
        let id = printed.trim().to_owned();
        assert_eq!(self.deployment.drover.show(&id)["outputBytes"], self.bytes);
        (seconds, id)
    }

    fn time_redirect(&self) -> f64 {
        let drover = &self.deployment.drover;
        let (seconds, _) =
            timed_process(drover.program("/bin/sh").args(["-c", &format!("{} > flood", self.command())]));
        let file = drover.work().join("flood");
        assert_eq!(fs::metadata(&file).unwrap().len(), self.bytes as u64);
        fs::remove_file(file).unwrap();
        seconds
    }

    fn time_last_lines(&self, id: &str) -> f64 {
        let (seconds, printed) = self.deployment.timed(&["tasks", "logs", id, "--tail", &LAST_LINES.to_string()]);
        assert_eq!(printed, format!("{}\n", self.line).repeat(LAST_LINES));
        seconds
    }

    /// The most that one part grew during `work`. A keeper that starts meanwhile counts from nothing.
    fn growth_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> (f64, T) {
        let sizes = || self.deployment.parts().into_iter().filter_map(|pid| Some((pid, Memory::Anonymous.of(pid)?)));
        let (before, mut most) = (sizes().collect::<HashMap<_, _>>(), 0.0);
        std::thread::scope(|scope| {
            let working = scope.spawn(work);
            while !working.is_finished() {
                std::thread::sleep(SAMPLING);
                most = sizes().map(|(pid, size)| size - before.get(&pid).unwrap_or(&0.0)).fold(most, f64::max);
            }
            (most, working.join().unwrap())
        })
    }
}

pub fn measure(scale: Scale) -> Vec<Line> {
    let mebibytes = scale.pick(1024, 8);
    let [flood, uncapped] = ["", UNCAPPED].map(|config| Flood {
        deployment: Deployment::up(Bus::Nats, config),
        bytes: mebibytes << 20,
        line: "x".repeat(LINE_BYTES - 1),
    });
    // Sampling takes CPU time, so it has a round of its own.
    let (growth, id) = flood.growth_during(|| {
        let (_, id) = flood.time_logging();
        flood.time_last_lines(&id);
        id
    });
    let [last_lines, shown] = interleave(
        scale.short_rounds(),
        [&mut || Some(flood.time_last_lines(&id)), &mut || Some(flood.deployment.timed(&["tasks", "show", &id]).0)],
    );
    let [logged, whole, redirected] = interleave(
        scale.long_rounds(),
        [&mut || Some(flood.time_logging().0), &mut || Some(uncapped.time_logging().0), &mut || {
            Some(flood.time_redirect())
        }],
    );
    let work = format!("{} MiB of output into the log, under its default cap", grouped(mebibytes));
    let times = [
        Line::new(work, Unit::Seconds, logged.median()).against("a shell redirect to a file", redirected.median()),
        Line::new("The same, with all of it kept", Unit::Seconds, whole.median())
            .against("the redirect", redirected.median()),
        Line::new(format!("Its last {LAST_LINES} lines, p50"), Unit::Seconds, last_lines.median())
            .against("`tasks show`", shown.median()),
    ];
    let memory =
        Line::new("The most that any part's memory grows meanwhile", Unit::Bytes, growth).bar(Bar::AtMost(16.0 * MB));
    times.into_iter().map(|line| line.bar(Bar::RatioAtMost(1.5)).goal(1.1)).chain([memory]).collect()
}
