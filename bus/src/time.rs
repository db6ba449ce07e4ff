//! Instants and lengths of time, both in milliseconds.

use crate::Error;
use serde::{Deserialize, Serialize};
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};
use std::{fmt, str::FromStr};

/// Unix milliseconds on the gateway's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// `None` beyond the years that a calendar has.
    pub fn to_jiff(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_millisecond(self.0).ok()
    }

    /// In UTC, or the bare number if it is no date.
    pub fn rfc3339(self) -> String {
        self.to_jiff().map_or_else(|| self.0.to_string(), |time| time.to_string())
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add_unsigned(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub_unsigned(span.0))
    }
}

/// A length of time: milliseconds in JSON, and `500ms`, `90s` or `1h30m` where people type it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub u64);

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

impl Span {
    pub const ZERO: Self = Self(0);
    /// Far enough to mean "never", and near enough that no clock overflows.
    pub const LONGEST: Self = Self::minutes(100 * 365 * 24 * 60);

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.min(Self::LONGEST).0)
    }

    /// The two largest units, for display.
    pub fn rounded(self) -> Self {
        let finest = UNITS.windows(2).find(|pair| self.0 >= pair[0].1).map_or(1, |pair| pair[1].1);
        let finest = if self.0 >= 1000 { finest.max(1000) } else { finest };
        Self(self.0 / finest * finest)
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis() as u64)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        for (unit, size) in UNITS {
            if left >= size {
                write!(f, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refusal = || Error::invalid(format!("{text:?} is not a duration; write 500ms, 90s, 5m, 1h30m or 7d"));
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let lowered = text.trim().to_ascii_lowercase();
        // Beside hours or seconds it can only mean minutes.
        if text.contains('M') && !lowered.contains(['h', 's']) {
            let message = format!("{text:?} is ambiguous, since M may mean months; write m for minutes, or d for days");
            return Err(Error::invalid(message));
        }
        let spelled = if lowered.chars().all(is_numeric) { lowered + "s" } else { lowered };
        let (mut rest, mut total) = (spelled.as_str(), 0.0);
        while !rest.is_empty() {
            let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(refusal)?);
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            let (_, size) = UNITS.iter().find(|(known, _)| *known == unit.trim()).ok_or_else(refusal)?;
            total += number.parse::<f64>().map_err(|_| refusal())? * *size as f64;
            rest = after;
        }
        if total > Self::LONGEST.0 as f64 {
            return Err(Error::invalid(format!("{text:?} is longer than the limit of 100 years")));
        }
        // A duration too short to count must not become zero, which often means "no limit".
        Ok(Self((total.round() as u64).max(u64::from(total > 0.0))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        let cases = [("500ms", 500), ("90", 90_000), ("1.1", 1100), ("1h30m", 5_400_000), ("1H 30M", 5_400_000)];
        for (text, ms) in cases.into_iter().chain([("7d", 604_800_000), ("0", 0), ("0.0001", 1)]) {
            assert_eq!(text.parse::<Span>().unwrap(), Span(ms), "{text}");
        }
        for text in ["", "m", "-1", "5x", "1m30", "1..2s", "999999d", "nan", "6M", "1d6M", "1,000", "1,5s", "1E3"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn display_keeps_the_two_largest_units() {
        let shown = [999, 1500, 61_500, 3_725_000, 90_061_000].map(|ms| Span(ms).rounded().to_string());
        assert_eq!(shown, ["999ms", "1s", "1m1s", "1h2m", "1d1h"]);
    }
}
