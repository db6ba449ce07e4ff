//! Puts a schedule into English. It describes the values that match rather than the text that was typed, so a
//! surprise such as `*/45`, which is not every 45 minutes, shows.

use jiff::Timestamp;

use super::expression::{Expression, Week};
use super::field::{DAY, Field, HOUR, MINUTE, MONTH, SECOND, Set, WEEKDAY};
use super::{Schedule, find_zone, read_instant};

/// Up to this many times of day are spelt out.
const MOST_TIMES: usize = 6;

pub(super) fn describe(schedule: &Schedule) -> String {
    match schedule {
        Schedule::Boot => "at boot".into(),
        Schedule::At { at } => {
            let instant = read_instant(at, None).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
            instant.map_or_else(|| format!("once, at {at}"), |at| at.strftime("once, at %F %T UTC").to_string())
        }
        Schedule::Every { every_ms, .. } => {
            let interval = duration(*every_ms);
            let single_unit = interval.strip_prefix("1 ").filter(|unit| !unit.contains(' '));
            format!("every {}", single_unit.unwrap_or(&interval))
        }
        Schedule::Cron { expr, tz, stagger_ms } => {
            let mut parts = Expression::parse(expr).map_or_else(|_| vec![format!("{expr:?} (invalid)")], calendar);
            parts.push(tz.as_deref().map_or_else(|| "host time zone".into(), zone_name));
            parts.extend(stagger_ms.filter(|ms| *ms > 0).map(|ms| format!("staggered by up to {}", duration(ms))));
            parts.join(", ")
        }
    }
}

fn zone_name(typed: &str) -> String {
    find_zone(typed).ok().as_ref().and_then(|zone| zone.iana_name()).unwrap_or(typed).to_owned()
}

fn calendar(expression: Expression) -> Vec<String> {
    let when = match (clock_times(&expression), days(&expression)) {
        (Some(times), days) => format!("at {times} {}", days.as_deref().unwrap_or("every day")),
        (None, Some(days)) => format!("{} {days}", rhythm(&expression)),
        (None, None) => rhythm(&expression),
    };
    let months = (expression.months.len() < 12).then(|| format!("in {}", list(runs(expression.months, &MONTH), "and")));
    [when].into_iter().chain(months).collect()
}

fn clock_times(&Expression { seconds, minutes, hours, .. }: &Expression) -> Option<String> {
    if seconds.len() > 1 || hours.len() * minutes.len() > MOST_TIMES {
        return None;
    }
    let second = seconds.first_from(1).map_or_default(|second| format!(":{second:02}"));
    let times = hours.iter().flat_map(|hour| minutes.iter().map(move |minute| (hour, minute)));
    Some(list(times.map(|(hour, minute)| format!("{hour:02}:{minute:02}{second}")).collect(), "and"))
}

fn rhythm(&Expression { seconds, minutes, hours, .. }: &Expression) -> String {
    let pace = |set, unit, field| match even_step(set, 60) {
        Some(1) => format!("every {unit}"),
        Some(step) => format!("every {step} {unit}s"),
        None => format!("at {}", numbered(set, unit, field)),
    };
    let within_hour = match (seconds.first_from(1), minutes.len()) {
        (None, _) => pace(minutes, "minute", &MINUTE),
        (_, 60) if even_step(seconds, 60).is_some() => pace(seconds, "second", &SECOND),
        (_, 60) => format!("{} of every minute", pace(seconds, "second", &SECOND)),
        _ => format!("{} of {}", pace(seconds, "second", &SECOND), numbered(minutes, "minute", &MINUTE)),
    };
    let steady = minutes.len() == 60 || (seconds.first_from(1).is_none() && even_step(minutes, 60).is_some());
    let which_hours = match even_step(hours, 24) {
        Some(1) if steady => return within_hour,
        Some(1) => "every hour".into(),
        Some(2) => "even hours".into(),
        _ => numbered(hours, "hour", &HOUR),
    };
    format!("{within_hour} {} {which_hours}", if steady { "during" } else { "of" })
}

/// None if every day matches.
fn days(expression: &Expression) -> Option<String> {
    let by_day = (expression.days.len() < 31).then(|| days_of_month(expression));
    let by_weekday = (expression.weekdays.len() < 7).then(|| weekdays(expression));
    match (by_day, by_weekday, expression.either_day) {
        (Some(days), Some(weekdays), true) => Some(format!("on {days} and also on {}", list(weekdays, "and"))),
        (Some(days), Some(weekdays), false) => Some(format!("on {days}, but only on {}", list(weekdays, "or"))),
        (Some(days), None, false) => Some(format!("on {days}")),
        (None, Some(weekdays), false) => Some(format!("on {}", list(weekdays, "and"))),
        _ => None,
    }
}

fn days_of_month(&Expression { days, last_day, .. }: &Expression) -> String {
    let mut parts = match days.len() {
        0 => vec![],
        _ if days == (1..=31).step_by(2).collect() => vec!["odd days".into()],
        _ if days == (2..=31).step_by(2).collect() => vec!["even days".into()],
        _ => vec![numbered(days, "day", &DAY)],
    };
    parts.extend(last_day.then(|| "the last day".into()));
    format!("{} of the month", list(parts, "and"))
}

fn weekdays(expression: &Expression) -> Vec<String> {
    let monthly = expression.monthly_weekdays.iter().map(|&(week, weekday)| {
        let week = match week {
            Week::Nth(nth) => ["first", "second", "third", "fourth", "fifth"][usize::from(nth - 1)],
            Week::Last => "last",
        };
        format!("the {week} {} of the month", WEEKDAY.name(weekday))
    });
    runs(expression.weekdays, &WEEKDAY).into_iter().chain(monthly).collect()
}

/// The distance between the members, if they start at zero and stay evenly spaced round the whole cycle.
fn even_step(set: Set, cycle: u8) -> Option<u8> {
    let step = set.first_from(1)?;
    (cycle.is_multiple_of(step) && set == (0..cycle).step_by(step.into()).collect()).then_some(step)
}

fn numbered(set: Set, unit: &str, field: &Field) -> String {
    format!("{unit}{} {}", if set.len() == 1 { "" } else { "s" }, list(runs(set, field), "and"))
}

/// The members by name, with three or more in a row as "first to last".
fn runs(set: Set, field: &Field) -> Vec<String> {
    let values: Vec<_> = set.iter().collect();
    let name_run = |run: &[u8]| match *run {
        [first, _, .., last] => vec![format!("{} to {}", field.name(first), field.name(last))],
        _ => run.iter().map(|value| field.name(*value)).collect(),
    };
    values.chunk_by(|a, b| a + 1 == *b).flat_map(name_run).collect()
}

fn list(mut items: Vec<String>, conjunction: &str) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

fn duration(mut ms: u64) -> String {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1000, "second"), (1, "millisecond")];
    let mut parts = Vec::new();
    for (size, unit) in units {
        match ms / size {
            0 => {}
            1 => parts.push(format!("1 {unit}")),
            count => parts.push(format!("{count} {unit}s")),
        }
        ms %= size;
    }
    if parts.is_empty() { "0 seconds".into() } else { parts.join(" ") }
}
