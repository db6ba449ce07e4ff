//! The times that `--at` accepts.

use super::ms;
use crate::schedule::{parse_instant, read_instant};

const NOW: &str = "2027-01-02T00:00Z";

#[test]
fn an_offset_counts_first_then_the_zone_then_utc() {
    let new_york = Some("America/New_York");
    for (text, tz, expected) in [
        ("2027-06-01T09:00:00", None, "2027-06-01T09:00Z"),
        (" 2027-06-01 09:00 ", new_york, "2027-06-01T13:00Z"),
        ("2027-06-01t09:00:00.250z", new_york, "2027-06-01T09:00:00.25Z"),
        ("2027-06-01T09:00+0200", new_york, "2027-06-01T07:00Z"),
        ("2027-06-01T09:00[Asia/Tokyo]", new_york, "2027-06-01T00:00Z"),
        ("2027-06-01", new_york, "2027-06-01T04:00Z"),
        ("2027-03-14T02:00", new_york, "2027-03-14T07:00Z"),
        ("2027-03-14T02:30", new_york, "2027-03-14T07:00Z"),
        ("2027-11-07T01:30", new_york, "2027-11-07T05:30Z"),
        ("2027-01-01T23:59", None, "2027-01-01T23:59Z"),
    ] {
        assert_eq!(parse_instant(text, tz, ms(NOW)), Ok(ms(expected)), "{text}");
    }
}

#[test]
fn a_time_that_is_past_far_off_or_unclear_is_refused() {
    for (text, tz, expected) in [
        ("2027-01-02T08:00", Some("Asia/Tokyo"), "in the past (read as 2027-01-01T23:00:00Z)"),
        ("2207-01-02", None, "10 years"),
        ("2027-02-30", None, "cannot read"),
        ("01/02/2028", None, "write it like"),
        ("2027-06-01T09:00Z", Some("Asia/Tokio"), "Asia/Tokyo"),
    ] {
        let message = parse_instant(text, tz, ms(NOW)).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(read_instant("1970-01-01", None), Ok(0));
}
