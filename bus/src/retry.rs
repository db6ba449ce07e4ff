//! Growing pauses between tries. The only module that knows the `backoff` crate.

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};
use std::time::Duration;

/// Pauses that double from `first` up to `longest`, and never run out.
pub struct Pauses(ExponentialBackoff);

impl Pauses {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let mut builder = ExponentialBackoffBuilder::new();
        builder.with_initial_interval(first).with_max_interval(longest.max(first)).with_multiplier(2.0);
        Self(builder.with_randomization_factor(0.1).with_max_elapsed_time(None).build())
    }

    pub fn next_pause(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    /// The pause after this many failures, for callers that keep the count in the ledger.
    pub fn after(mut self, failures: u32) -> Duration {
        (0..failures.clamp(1, 64)).fold(Duration::ZERO, |_, _| self.next_pause())
    }

    pub async fn sleep(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}
