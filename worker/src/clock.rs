//! Time as the worker and its keepers share it: since boot, so that setting the clock bends no duration.

use drover_bus::Span;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Milliseconds since boot.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    pub fn now() -> Self {
        #[cfg(target_os = "linux")]
        let time = clock_gettime(ClockId::Boottime);
        #[cfg(not(target_os = "linux"))]
        let time = clock_gettime(ClockId::Monotonic);
        Self(time.tv_sec * 1000 + time.tv_nsec / 1_000_000)
    }

    pub fn age(self) -> Span {
        Self::now().since(self)
    }

    pub fn since(self, earlier: Self) -> Span {
        Span((self.0 - earlier.0).max(0) as u64)
    }
}

/// In Unix milliseconds.
pub fn booted_at() -> i64 {
    drover_bus::Timestamp::now().0 - Moment::now().0
}
