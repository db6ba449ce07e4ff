//! A checked schedule, which answers when its next and its latest slots are. Times are Unix milliseconds.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ring::digest::{SHA256, digest};

use super::expression::Expression;
use super::{Schedule, find_zone, read_instant, wall_clock};

/// 2027-01-01. Searching from a fixed day gives the same verdict on an expression whenever it is compiled.
const PROBE_MS: i64 = 1_798_761_600_000;
/// A hundred years. Anything longer is a mistake in the unit.
const LONGEST_MS: u64 = 36_525 * 86_400_000;

/// The slots of one job. It holds the zone's rules as they were when it was compiled.
#[derive(Clone, Debug)]
pub struct Timetable(Slots);

#[derive(Clone, Debug)]
enum Slots {
    None,
    Once(i64),
    Grid { anchor: i64, interval: i64 },
    Calendar { expression: Expression, zone: TimeZone, delay: i64 },
}

impl Timetable {
    pub(super) fn new(schedule: &Schedule, job_id: &str) -> Result<Self, String> {
        match schedule {
            Schedule::Boot => Ok(Self(Slots::None)),
            Schedule::At { at } => Ok(Self(Slots::Once(read_instant(at, None)?))),
            Schedule::Every { every_ms, anchor_ms } => Self::grid(*every_ms, anchor_ms.unwrap_or(0)),
            Schedule::Cron { expr, tz, stagger_ms } => {
                Self::calendar(expr, tz.as_deref(), stagger_delay(job_id, stagger_ms.unwrap_or(0))?)
            }
        }
    }

    fn grid(every_ms: u64, anchor: i64) -> Result<Self, String> {
        if !(1..=LONGEST_MS).contains(&every_ms) {
            return Err(format!("bad interval of {every_ms} ms: it must be above zero and at most 100 years"));
        }
        if Timestamp::from_millisecond(anchor).is_err() {
            return Err(format!("bad anchorMs {anchor}: give a time in Unix milliseconds"));
        }
        Ok(Self(Slots::Grid { anchor, interval: every_ms as i64 }))
    }

    fn calendar(expr: &str, tz: Option<&str>, delay: i64) -> Result<Self, String> {
        let expression = Expression::parse(expr)?;
        let zone = tz.map_or_else(|| Ok(TimeZone::system()), find_zone)?;
        let fires_in = |zone: &TimeZone| next_match(&expression, zone, PROBE_MS).is_some();
        if fires_in(&zone) {
            Ok(Self(Slots::Calendar { expression, zone, delay }))
        } else if fires_in(&TimeZone::UTC) {
            Err(format!("{expr:?} never fires: the zone's clocks always skip that time; choose another hour"))
        } else {
            Err(format!("{expr:?} never fires: no date fits its day-of-month, month and day-of-week fields"))
        }
    }

    /// How much later than its expression's time each slot is.
    pub fn get_stagger_delay(&self) -> crate::Span {
        crate::Span(if let Slots::Calendar { delay, .. } = self.0 { delay as u64 } else { 0 })
    }

    /// The first slot strictly after `unix_ms`.
    pub fn next_after(&self, unix_ms: i64) -> Option<i64> {
        let slot = match self.0 {
            Slots::None => return None,
            Slots::Once(at) => at,
            Slots::Grid { anchor, .. } if unix_ms < anchor => anchor,
            Slots::Grid { anchor, interval } => {
                unix_ms.checked_add(interval - unix_ms.checked_sub(anchor)? % interval)?
            }
            Slots::Calendar { ref expression, ref zone, delay } => {
                next_match(expression, zone, unix_ms.saturating_sub(delay))? + delay
            }
        };
        (slot > unix_ms && slot <= Timestamp::MAX.as_millisecond()).then_some(slot)
    }

    /// The latest slot in `(after_ms, until_ms]`. It bisects, so the number of slots in between does not matter.
    pub fn last_until(&self, after_ms: i64, until_ms: i64) -> Option<i64> {
        let next = |unix_ms| self.next_after(unix_ms).filter(|slot| *slot <= until_ms);
        let mut latest = next(after_ms)?;
        // A clock that keeps up has one slot to find.
        if next(latest).is_none() {
            return Some(latest);
        }
        // No slot lies in (bound, until_ms].
        let mut bound = until_ms.min(Timestamp::MAX.as_millisecond());
        while latest < bound {
            let middle = latest + (bound - latest) / 2;
            match next(middle) {
                Some(slot) => latest = slot,
                None => bound = middle,
            }
        }
        Some(latest)
    }
}

/// Expressions have no slots before 1970.
fn next_match(expression: &Expression, zone: &TimeZone, after_ms: i64) -> Option<i64> {
    let from = Timestamp::from_second((after_ms.div_euclid(1000) + 1).max(0)).ok()?;
    wall_clock::first_slot(expression, zone, from).map(Timestamp::as_millisecond)
}

/// The same formula as OpenClaw's, so that a job which keeps its id keeps its times.
fn stagger_delay(job_id: &str, stagger_ms: u64) -> Result<i64, String> {
    match stagger_ms {
        0 => Ok(0),
        1..=LONGEST_MS => {
            let hash = digest(&SHA256, job_id.as_bytes());
            let leading = hash.as_ref().iter().take(4).fold(0, |sum, byte| sum << 8 | u64::from(*byte));
            Ok((leading % stagger_ms) as i64)
        }
        _ => Err(format!("bad stagger of {stagger_ms} ms: it must be at most 100 years")),
    }
}
