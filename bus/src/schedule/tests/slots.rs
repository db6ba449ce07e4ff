//! The slots of each kind of schedule, on worked examples.

use super::{Schedule, cron, ms};

const NEW_YORK: &str = "America/New_York";

#[track_caller]
fn assert_slots(expr: &str, tz: &str, from: &str, expected: &[&str]) {
    let timetable = cron(expr, tz).compile("job").unwrap();
    let mut now = ms(from);
    for slot in expected {
        now = timetable.next_after(now).unwrap();
        let found = jiff::Timestamp::from_millisecond(now).unwrap();
        assert_eq!(now, ms(slot), "{expr} in {tz}: expected {slot}, found {found}");
    }
}

/// Checks the first midnights in January 2027 after the 2nd, a Saturday.
#[track_caller]
fn assert_days(expr: &str, days: &[u8]) {
    let slots: Vec<_> = days.iter().map(|day| format!("2027-01-{day:02}T00:00Z")).collect();
    assert_slots(expr, "UTC", "2027-01-02T00:00Z", &slots.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn weekdays_by_number_and_by_name_are_the_same() {
    for expr in ["0 17 * * 1-5", "0 17 * * mon-fri", " 00\t17  * *  Monday-FRI ", "0 0 17 ? jan-DEC 1,tues,3-5"] {
        assert_slots(expr, "UTC", "2027-01-07T17:00Z", &["2027-01-08T17:00Z", "2027-01-11T17:00Z"]);
    }
}

#[test]
fn sunday_is_zero_or_seven() {
    for expr in ["0 0 * * 0", "0 0 * * 7", "0 0 * * Sun", "0 0 * * 0-0", "0 0 * * 7-7", "@weekly", "@WEEKLY"] {
        assert_days(expr, &[3, 10, 17]);
    }
    for expr in ["0 0 * * 6-7", "0 0 * * sat-sun", "0 0 * * 6,0"] {
        assert_days(expr, &[3, 9, 10, 16]);
    }
}

#[test]
fn day_fields_are_ored_unless_one_starts_with_a_star() {
    assert_days("0 0 */2 * 1", &[11, 25]);
    assert_days("0 0 13 * 5", &[8, 13, 15]);
    assert_days("0 0 1-31/2 * 1", &[3, 4, 5, 7]);
    assert_days("0 0 8-14 * */7", &[10]);
    assert_days("0 0 31 * 0-6", &[3, 4, 5]);
}

#[test]
fn openclaws_day_extensions_work() {
    assert_days("0 0 8-14 * +fri", &[8]);
    assert_days("0 0 * * fri#2,1L,tue#L", &[8, 25, 26]);
    assert_slots("0 0 L * *", "UTC", "2028-01-31T00:00Z", &["2028-02-29T00:00Z", "2028-03-31T00:00Z"]);
}

#[test]
fn steps_restart_with_their_field() {
    assert_slots("*/45 * * * *", "UTC", "2027-01-02T00:00Z", &["2027-01-02T00:45Z", "2027-01-02T01:00Z"]);
    assert_slots("*/90 * * * *", "UTC", "2027-01-02T00:00Z", &["2027-01-02T01:00Z", "2027-01-02T02:00Z"]);
    assert_slots("5/30 * * * *", "UTC", "2027-01-02T00:05Z", &["2027-01-02T00:35Z", "2027-01-02T01:05Z"]);
}

#[test]
fn a_sixth_field_is_seconds() {
    let slots = ["2027-01-02T00:00:20Z", "2027-01-02T00:00:40Z", "2027-01-02T00:01:00Z"];
    assert_slots("*/20 * * * * *", "UTC", "2027-01-02T00:00:19.999Z", &slots);
}

#[test]
fn the_rarest_date_is_found() {
    assert_slots("0 0 29 2 */7", NEW_YORK, "2088-03-01T00:00Z", &["2128-02-29T05:00Z"]);
}

#[test]
fn a_change_of_the_clocks_years_away_is_honoured() {
    assert_slots("30 2 14 3 */7", NEW_YORK, "2022-01-01T00:00Z", &["2027-03-14T07:00Z", "2032-03-14T07:00Z"]);
    assert_slots("*/60 1 7 11 */7", NEW_YORK, "2022-01-01T00:00Z", &["2027-11-07T05:00Z", "2027-11-07T06:00Z"]);
}

#[test]
fn a_fixed_time_in_a_skipped_hour_runs_once_after_the_gap() {
    for expr in ["30 2 * * *", "30,45 2 * * *"] {
        assert_slots(expr, NEW_YORK, "2027-03-13T12:00Z", &["2027-03-14T07:00Z", "2027-03-15T06:30Z"]);
    }
    assert_slots("30 2 * * *", "america/new_york", "2027-03-14T06:59:59.999Z", &["2027-03-14T07:00Z"]);
    assert_slots("30 2,14 * * *", NEW_YORK, "2027-03-14T00:00Z", &["2027-03-14T07:00Z", "2027-03-14T18:30Z"]);
    assert_slots("0 9 * * *", "Pacific/Apia", "2011-12-29T20:00Z", &["2011-12-30T10:00Z", "2011-12-30T19:00Z"]);
}

#[test]
fn a_fixed_time_in_a_repeated_hour_runs_the_first_time() {
    assert_slots("30 1 * * *", NEW_YORK, "2027-11-06T12:00Z", &["2027-11-07T05:30Z", "2027-11-08T06:30Z"]);
    assert_slots("30 1 * * *", NEW_YORK, "2027-11-07T06:10Z", &["2027-11-08T06:30Z"]);
}

#[test]
fn wildcard_times_follow_real_time() {
    assert_slots("30 * * * *", NEW_YORK, "2027-03-14T06:00Z", &["2027-03-14T06:30Z", "2027-03-14T07:30Z"]);
    assert_slots("@hourly", NEW_YORK, "2027-11-07T04:30Z", &["2027-11-07T05:00Z", "2027-11-07T06:00Z"]);
    assert_slots("*/30 2 * * *", NEW_YORK, "2027-03-14T00:00Z", &["2027-03-15T06:00Z"]);
}

#[test]
fn a_stagger_delays_every_slot_by_the_hash_of_the_id() {
    // SHA-256("abc") starts with ba7816bf.
    let slot = ms("2027-01-02T01:00Z") + 0xba78_16bf_i64 % 300_000;
    let timetable = Schedule::from_expr("0 * * * *", Some("UTC"), Some(300_000)).compile("abc").unwrap();
    assert_eq!(timetable.next_after(slot - 1), Some(slot));
    assert_eq!(timetable.next_after(slot), Some(slot + 3_600_000));
}

#[test]
fn an_interval_keeps_to_its_grid() {
    let timetable = Schedule::Every { every_ms: 100, anchor_ms: Some(1005) }.compile("job").unwrap();
    let slots = [0, 1005, 1104, 1105].map(|now| timetable.next_after(now).unwrap());
    assert_eq!(slots, [1005, 1105, 1105, 1205]);
    assert_eq!(timetable.last_until(0, 1_000_000_000_004), Some(999_999_999_905));
    assert_eq!(timetable.last_until(1005, 1104), None);
}

#[test]
fn a_one_shot_has_one_slot_and_boot_has_none() {
    let at = ms("2035-06-01T09:00Z");
    let once = Schedule::At { at: "2035-06-01T09:00:00.000Z".into() }.compile("job").unwrap();
    assert_eq!((once.next_after(at - 1), once.next_after(at)), (Some(at), None));
    assert_eq!((once.last_until(0, at), once.last_until(0, at - 1)), (Some(at), None));
    assert_eq!(Schedule::from_expr(" @Reboot", None, None).compile("job").unwrap().next_after(0), None);
}

#[test]
fn the_latest_of_a_billion_slots_is_found() {
    let timetable = cron("* * * * * *", NEW_YORK).compile("job").unwrap();
    assert_eq!(timetable.last_until(0, ms("2027-11-07T06:00:00.5Z")), Some(ms("2027-11-07T06:00Z")));
}

#[test]
fn a_clock_at_the_ends_of_time_overflows_nothing() {
    let every = Schedule::Every { every_ms: 7, anchor_ms: Some(-5) };
    for schedule in [every, Schedule::from_expr("0 0 * * *", Some(NEW_YORK), Some(1000))] {
        let timetable = schedule.compile("job").unwrap();
        assert_eq!(timetable.next_after(i64::MAX), None);
        assert!(timetable.last_until(i64::MIN, i64::MAX) > Some(ms("9999-01-01T00:00Z")));
    }
}

#[test]
fn json_has_openclaws_shape() {
    for json in [
        r#"{"kind":"at","at":"2035-06-01T09:00:00.000Z"}"#,
        r#"{"kind":"every","everyMs":1000}"#,
        r#"{"kind":"every","everyMs":1000,"anchorMs":5}"#,
        r#"{"kind":"cron","expr":"@daily"}"#,
        r#"{"kind":"cron","expr":"0 * * * *","tz":"UTC","staggerMs":0}"#,
        r#"{"kind":"boot"}"#,
    ] {
        let schedule: Schedule = serde_json::from_str(json).unwrap();
        schedule.compile("job").unwrap();
        assert_eq!(serde_json::to_string(&schedule).unwrap(), json);
    }
}
