//! Schedules in English.

use super::{Schedule, cron};

#[test]
fn expressions_read_as_what_they_do() {
    for (expr, expected) in [
        ("0 7 * * 1-5", "at 07:00 on Monday to Friday"),
        ("@daily", "at 00:00 every day"),
        ("@yearly", "at 00:00 on day 1 of the month, in January"),
        ("15 30 2,14 * * 6-7", "at 02:30:15 and 14:30:15 on Saturday and Sunday"),
        ("0 0 13 * 5", "at 00:00 on day 13 of the month and also on Friday"),
        ("0 0 13 6-8 5", "at 00:00 on day 13 of the month and also on Friday, in June to August"),
        ("0 0 */2 * 1,3", "at 00:00 on odd days of the month, but only on Monday or Wednesday"),
        ("0 0 1-31 * 1", "at 00:00 every day"),
        ("0 0 13 * 0-6", "at 00:00 every day"),
        ("0 0 15,L * *", "at 00:00 on day 15 and the last day of the month"),
        ("0 0 * * 0#2", "at 00:00 on the second Sunday of the month"),
        ("* * * * *", "every minute"),
        ("@hourly", "at minute 0 of every hour"),
        ("*/15 9-17 * * mon", "every 15 minutes during hours 9 to 17 on Monday"),
        ("*/45 * * * *", "at minutes 0 and 45 of every hour"),
        ("5 */2 * * *", "at minute 5 of even hours"),
        ("*/10 * * * * *", "every 10 seconds"),
        ("30 * * * * *", "at second 30 of every minute"),
        ("* 0,30 4 * * *", "every second of minutes 0 and 30 of hour 4"),
        ("61 * * * *", r#""61 * * * *" (invalid)"#),
    ] {
        assert_eq!(cron(expr, "america/new_york").in_words(), format!("{expected}, America/New_York"));
    }
}

#[test]
fn the_other_kinds_read_too() {
    let every = |every_ms| Schedule::Every { every_ms, anchor_ms: None };
    for (schedule, expected) in [
        (Schedule::Boot, "at boot"),
        (Schedule::At { at: "2035-06-01T11:00+02:00".into() }, "once, at 2035-06-01 09:00:00 UTC"),
        (every(3_600_000), "every hour"),
        (every(5_400_000), "every 1 hour 30 minutes"),
        (
            Schedule::from_expr("* * * * *", None, Some(30_000)),
            "every minute, host time zone, staggered by up to 30 seconds",
        ),
    ] {
        assert_eq!(schedule.in_words(), expected);
    }
}
