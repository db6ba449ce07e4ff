//! Timing, interleaving and percentiles. Times are in seconds.

use std::process::Command;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Full,
    /// For trying the benchmark itself.
    Quick,
}

impl Scale {
    pub fn pick<T>(self, full: T, quick: T) -> T {
        if self == Self::Full { full } else { quick }
    }

    /// How often work that takes seconds is repeated.
    pub fn long_rounds(self) -> usize {
        self.pick(5, 1)
    }

    /// How often work that takes milliseconds is repeated.
    pub fn short_rounds(self) -> usize {
        self.pick(200, 1)
    }
}

#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// By nearest rank. `None` if there are no samples.
    pub fn percentile(&self, percent: usize) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
    }

    pub fn median(&self) -> Option<f64> {
        self.percentile(50)
    }

    /// Of `count` things done in each sample's time, how many a second.
    pub fn rate(&self, count: usize) -> Option<f64> {
        self.median().map(|seconds| count as f64 / seconds)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

/// The sides take turns, and each round starts with another, so that a machine's drift falls on all alike.
/// A peer that is not installed gives `None`.
pub fn interleave<const N: usize>(rounds: usize, sides: [&mut dyn FnMut() -> Option<f64>; N]) -> [Samples; N] {
    let mut samples: [Samples; N] = std::array::from_fn(|_| Samples::default());
    for round in 0..rounds {
        for side in (0..N).map(|turn| (round + turn) % N) {
            samples[side].0.extend(sides[side]());
        }
    }
    samples
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let outcome = work();
    (began.elapsed().as_secs_f64(), outcome)
}

/// The time of a whole process, which must succeed, and its stdout. It blocks where the tests' `Running` polls.
pub fn timed_process(command: &mut Command) -> (f64, String) {
    let (seconds, output) = timed(|| command.output().unwrap());
    assert!(output.status.success(), "{command:?}: {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    (seconds, String::from_utf8_lossy(&output.stdout).into_owned())
}
