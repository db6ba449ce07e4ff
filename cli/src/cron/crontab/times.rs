//! The time fields that open a job line, with the extras of cronie and the BSDs.

use drover_bus::schedule::Schedule;

use super::split_word;
use super::variables::Variables;

/// The bounds of a bare `~` in each field. Every month has the first 28 days.
const RANDOM_BOUNDS: [(u8, u8); 5] = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)];

pub(super) fn starts_job(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit() || "*@~-".contains(first))
}

/// The time fields, and the rest of the line.
pub(super) fn split(line: &str) -> Result<(&str, &str), String> {
    // Cronie's leading dash only keeps the job out of syslog.
    let line = line.trim_prefix('-');
    let count = if line.starts_with('@') { 1 } else { 5 };
    match (0..count).fold(line, |rest, _| split_word(rest).1) {
        "" => Err("the line ends early: a job is five time fields or an @-name, and then a command".into()),
        rest => Ok((line[..line.len() - rest.len()].trim_end(), rest)),
    }
}

pub(super) fn schedule(
    fields: &str,
    rest: &str,
    variables: &Variables,
    warnings: &mut Vec<String>,
) -> Result<Schedule, String> {
    let schedule = if let Some(seconds) = fields.strip_prefix('@').and_then(|name| name.parse::<u64>().ok()) {
        warnings.push(format!("cron waits {seconds} s after each run ends; drover starts a run every {seconds} s"));
        Schedule::Every { every_ms: seconds.saturating_mul(1000), anchor_ms: None }
    } else if fields.contains('~') {
        let settled = settle_random(fields, rest);
        warnings.push(format!("cron draws a new value for ~ whenever it loads the file; drover keeps \"{settled}\""));
        Schedule::from_expr(&settled, variables.zone(), variables.stagger_ms)
    } else {
        Schedule::from_expr(fields, variables.zone(), variables.stagger_ms)
    };
    schedule.compile("")?;
    Ok(schedule)
}

/// A line with seconds or a year would otherwise run at the wrong times, with a time field as its command.
pub(super) fn refuse_extra_field(word: &str) -> Result<(), String> {
    let is_weekday = || Schedule::from_expr(&format!("* * * * {word}"), Some("UTC"), None).compile("").is_ok();
    if word.is_empty() {
        return Err("the job has no command".into());
    }
    if word.starts_with('*') || word.bytes().all(|byte| byte.is_ascii_digit()) || is_weekday() {
        return Err(format!(
            "{word:?} is one time field too many: a crontab has five; for seconds, use `drover cron add --cron`"
        ));
    }
    Ok(())
}

/// Replaces each `low~high` with a value drawn from the command, so that a second import finds the same job.
/// A malformed range stays as it is, for the schedule's own check to refuse.
fn settle_random(fields: &str, command: &str) -> String {
    let draw = command.trim_end().bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let settle = |item: &str, (min, max): (u8, u8)| {
        let (low, high) = item.split_once('~')?;
        let bound = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse::<u8>().ok() };
        let low = bound(low, min)?;
        let width = bound(high, max.max(low))?.checked_sub(low)?;
        Some((u32::from(low) + draw % (u32::from(width) + 1)).to_string())
    };
    let settle_field = |(field, bounds): (&str, _)| {
        field.split(',').map(|item| settle(item, bounds).unwrap_or_else(|| item.into())).collect::<Vec<_>>().join(",")
    };
    fields.split_whitespace().zip(RANDOM_BOUNDS).map(settle_field).collect::<Vec<_>>().join(" ")
}
