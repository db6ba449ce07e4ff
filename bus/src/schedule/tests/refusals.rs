//! A bad schedule is refused with the place and the cause.

use super::{Schedule, cron};

#[track_caller]
fn assert_refused(schedule: Schedule, expected: &str) {
    let message = schedule.compile("job").unwrap_err();
    assert!(message.contains(expected), "{schedule:?}: {message}");
}

#[test]
fn a_bad_expression_names_its_field() {
    for (expr, expected) in [
        ("", "has 0"),
        ("* * * *", "has 4"),
        ("0 0 0 * * * 2030", "has 7"),
        ("60 * * * * *", r#"second field "60": 60 is outside 0-59"#),
        ("99999999999999999999 * * * *", "is outside 0-59"),
        ("*/0 * * * *", r#"minute field "*/0": the step"#),
        ("1,,2 * * * *", "a value is missing"),
        ("0 24 * * *", r#"hour field "24""#),
        ("0 22-2 * * *", "write 22-23,0-2"),
        ("0 0 0 * *", "0 is outside 1-31"),
        ("0 0 15W * *", r#"day-of-month field "15W""#),
        ("0 0 * ju *", r#"month field "ju""#),
        ("0 0 * * 8", r#"day-of-week field "8""#),
        ("0 0 * * mön", "a name such as Mon"),
        ("0 0 * * 1#6", "1-5 or L"),
        ("@dayly", "use @hourly, @daily"),
        ("@reboot", "boot"),
    ] {
        assert_refused(cron(expr, "UTC"), expected);
    }
}

#[test]
fn an_expression_that_never_fires_is_refused() {
    for expr in ["0 0 30 2 *", "0 0 31 4,6 *", "0 0 1 * +mon#2"] {
        assert_refused(cron(expr, "Europe/Berlin"), "never fires: no date");
    }
    assert_refused(cron("* 2 * 3 sun#2", "America/New_York"), "always skip that time");
    cron("0 0 30 2 mon", "UTC").compile("job").unwrap();
}

#[test]
fn an_unknown_zone_gets_the_nearest_place() {
    for (tz, expected) in [
        ("America/New_Yrok", "did you mean America/New_York?"),
        ("new york", "did you mean America/New_York?"),
        ("Europe/Tokyo", "did you mean Asia/Tokyo?"),
        ("GMT+2", "use an IANA name"),
        ("PDT", "use an IANA name"),
        ("Etc/Unknown", "unknown time zone"),
        ("", "use an IANA name"),
    ] {
        assert_refused(cron("@daily", tz), expected);
    }
}

#[test]
fn numbers_out_of_range_are_refused() {
    assert_refused(Schedule::Every { every_ms: 0, anchor_ms: None }, "above zero");
    assert_refused(Schedule::Every { every_ms: u64::MAX, anchor_ms: None }, "100 years");
    assert_refused(Schedule::Every { every_ms: 1, anchor_ms: Some(i64::MIN) }, "anchorMs");
    assert_refused(Schedule::from_expr("@daily", None, Some(u64::MAX)), "stagger");
    assert_refused(Schedule::At { at: "soon".into() }, "cannot read the time");
}

#[test]
fn a_misspelt_key_is_not_dropped() {
    let read = serde_json::from_str::<Schedule>(r#"{"kind":"cron","expr":"@daily","timezone":"Asia/Tokyo"}"#);
    assert!(read.unwrap_err().to_string().contains("unknown field `timezone`"));
}
