//! Tests of schedules through their public interface, and the shorthand that they share.

mod instants;
mod invisible;
mod oracle;
mod refusals;
mod slots;
mod words;

use jiff::Timestamp;

use super::Schedule;

fn ms(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_millisecond()
}

fn cron(expr: &str, tz: &str) -> Schedule {
    Schedule::Cron { expr: expr.into(), tz: Some(tz.into()), stagger_ms: None }
}
