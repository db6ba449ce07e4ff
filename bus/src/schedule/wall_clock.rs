//! Finds the instants at which a zone's clocks match an expression, across the changes of those clocks.
//!
//! A fixed time is due when the clocks first reach or pass it: right after a gap, and on the first pass through a
//! repeated hour. A wildcard time is due whenever the clocks show it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::expression::Expression;

/// The rarest date, 29 February on a given weekday, comes back within 40 years.
const SEARCH_YEARS: i16 = 41;
/// More than any two offsets differ by.
const WIDEST_CHANGE_SECONDS: i64 = 3 * 86_400;

/// The first slot at or after `from`, which is a whole second.
pub(super) fn first_slot(expression: &Expression, zone: &TimeZone, mut from: Timestamp) -> Option<Timestamp> {
    let last_year = Offset::UTC.to_datetime(from).year() + SEARCH_YEARS;
    // Each turn searches one stretch of constant offset.
    loop {
        let offset = zone.to_offset(from);
        let earliest = if expression.fixed_time { first_unreached(zone, from)? } else { offset.to_datetime(from) };
        let slot = offset.to_timestamp(expression.first_from(earliest, last_year)?).ok()?.max(from);
        let Some(change) = zone.following(from).next().map(|change| change.timestamp()).filter(|at| *at <= slot) else {
            return Some(slot);
        };
        // A change far from both ends can only bring times that were just searched, so a rare date skips those.
        let far = change.as_second() - from.as_second() > WIDEST_CHANGE_SECONDS;
        from = if far { change.max(shifted(slot, -WIDEST_CHANGE_SECONDS)?) } else { change };
    }
}

/// The earliest calendar time that the zone's clocks had neither shown nor passed before `now`.
fn first_unreached(zone: &TimeZone, now: Timestamp) -> Option<DateTime> {
    let shown = zone.to_datetime(now);
    let Some(change) = zone.preceding(shifted(now, 1)?).next().map(|change| change.timestamp()) else {
        return Some(shown);
    };
    let left_off = zone.to_offset(shifted(change, -1)?).to_datetime(change);
    Some(if change == now { left_off } else { left_off.max(shown) })
}

fn shifted(instant: Timestamp, seconds: i64) -> Option<Timestamp> {
    Timestamp::from_second(instant.as_second() + seconds).ok()
}
