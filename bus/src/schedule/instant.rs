//! Reads a single moment, such as the time of a one-shot job, into Unix milliseconds.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::find_zone;

/// A script that passes the current minute must not lose a race with the clock.
const GRACE_MS: i64 = 60_000;
const TEN_YEARS_MS: i64 = 3653 * 86_400_000;

/// Reads the time of a new one-shot job: as [`read_instant`], but at most a minute past and ten years ahead.
/// A time that names no zone is ambiguous where the local zone differs from UTC.
pub fn parse_instant(text: &str, tz: Option<&str>, now_ms: i64) -> Result<i64, String> {
    let (at, local_zone) = (read_instant(text, tz)?, TimeZone::system());
    if tz.is_none() && at != read_instant_in(text, local_zone.clone())? {
        let (time, zone) = (text.trim(), local_zone.iana_name().unwrap_or("ZONE"));
        let utc_time = crate::Timestamp(at).rfc3339();
        return Err(format!(
            "{time:?} names no time zone, and the local one is not UTC; write {utc_time} for UTC, or add --tz {zone} for local time"
        ));
    }
    let ahead = at.saturating_sub(now_ms);
    if ahead < -GRACE_MS {
        let read = crate::Timestamp(at).rfc3339();
        Err(format!("{text:?} is in the past (read as {read}); give a later time, or check its offset or zone"))
    } else if ahead > TEN_YEARS_MS {
        Err(format!("{text:?} is more than 10 years ahead; check the year"))
    } else {
        Ok(at)
    }
}

/// Reads an RFC 3339 or ISO 8601 time. Its own offset or `[zone]` counts first, then `tz`, then UTC.
/// A date alone is its midnight.
pub fn read_instant(text: &str, tz: Option<&str>) -> Result<i64, String> {
    read_instant_in(text, tz.map(find_zone).transpose()?.unwrap_or(TimeZone::UTC))
}

fn read_instant_in(text: &str, default_zone: TimeZone) -> Result<i64, String> {
    let refuse = |cause: jiff::Error| {
        format!("cannot read the time {text:?}: write it like 2030-06-01T09:00 or 2030-06-01T09:00:00+02:00 ({cause})")
    };
    let pieces = Pieces::parse(text.trim()).map_err(refuse)?;
    let zone = match pieces.to_numeric_offset() {
        Some(offset) => TimeZone::fixed(offset),
        None => pieces.to_time_zone().map_err(refuse)?.unwrap_or(default_zone),
    };
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    first_reached(&zone, time).map(Timestamp::as_millisecond).map_err(refuse)
}

/// The rule for an expression's fixed times: the end of a gap, and the first pass through a repeated hour.
fn first_reached(zone: &TimeZone, time: DateTime) -> Result<Timestamp, jiff::Error> {
    let candidates = zone.to_ambiguous_timestamp(time);
    let skipped = matches!(candidates.offset(), AmbiguousOffset::Gap { .. });
    let earlier = candidates.earlier()?;
    Ok(zone.following(earlier).next().filter(|_| skipped).map_or(earlier, |change| change.timestamp()))
}
