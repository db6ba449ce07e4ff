//! Expressions copied from a web page.

use super::{Schedule, cron, ms};

#[test]
fn unicode_spaces_separate_fields_and_zero_width_characters_are_removed() {
    for expr in [
        "30\u{a0}2\u{a0}*\u{a0}*\u{a0}*",
        "\u{feff}30\u{202f}2\u{2009}*\u{3000}* \u{a0}*\u{200b}",
        "3\u{200b}0 \u{2060} 2 * * \u{200e}*",
    ] {
        assert_eq!(Schedule::from_expr(expr, Some("UTC"), None), cron("30 2 * * *", "UTC"));
        // An API client's expression does not pass through `from_expr`.
        let timetable = cron(expr, "UTC").compile("job").unwrap();
        assert_eq!(timetable.next_after(ms("2030-01-01T00:00Z")), Some(ms("2030-01-01T02:30Z")));
    }
    assert_eq!(Schedule::from_expr("\u{200b}@reboot\u{a0}", None, None), Schedule::Boot);
}

#[test]
fn a_soft_hyphen_is_rejected_by_name() {
    let error = Schedule::from_expr("1\u{ad}5 * * * *", None, None).compile("job").unwrap_err();
    assert!(error.contains("U+00AD (soft hyphen)"), "{error}");
}
