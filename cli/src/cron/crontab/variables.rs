//! The `NAME=value` lines of a crontab. Each holds for the jobs below it, and nothing in it is expanded.

use drover_bus::schedule::{Schedule, find_zone};

use super::{BLANKS, invisible};
use crate::cron::daemon::{Daemon, Dialect, Environment};

const QUOTES: [char; 2] = ['"', '\''];

pub(super) struct Variables {
    pub env: Environment,
    /// From cronie's RANDOM_DELAY.
    pub stagger_ms: Option<u64>,
    zone: Option<String>,
    dialect: Dialect,
    key_zone: Option<String>,
    key_stagger_ms: Option<u64>,
}

impl Variables {
    pub fn new(daemon: &Daemon) -> Self {
        let (env, stagger_ms, dialect) = (daemon.env.clone(), daemon.stagger_ms, daemon.dialect);
        Self { env, stagger_ms, zone: None, dialect, key_zone: None, key_stagger_ms: None }
    }

    pub fn shell(&self) -> &str {
        &self.env["SHELL"]
    }

    pub fn path(&self) -> &str {
        &self.env["PATH"]
    }

    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref()
    }

    pub fn build_key_schedule(&self, schedule: &Schedule) -> Schedule {
        match schedule {
            Schedule::Cron { expr, .. } => Schedule::from_expr(expr, self.key_zone.as_deref(), self.key_stagger_ms),
            other => other.clone(),
        }
    }

    pub fn assign(&mut self, line: &str, warnings: &mut Vec<String>) -> Result<(), String> {
        let normalized = invisible::normalize_assignment(line, warnings);
        let (name, value) = split_assignment(&normalized)?;
        // Stored declaration keys were computed without normalization, and must still match.
        match split_assignment(line.trim_start()).unwrap_or((name, value)) {
            ("CRON_TZ", zone) => self.key_zone = (!zone.is_empty()).then(|| zone.to_owned()),
            ("RANDOM_DELAY", minutes) => self.key_stagger_ms = parse_random_delay(minutes).unwrap_or_default(),
            _ => {}
        }
        match name {
            "SHELL" if value.is_empty() => return Err("SHELL is empty; name a shell, or remove the line".into()),
            "CRON_TZ" | "RANDOM_DELAY" if self.dialect == Dialect::Debian => warnings.push(format!(
                "{name} does not change schedules, as under Debian's cron; to apply it, use --dialect cronie or generic"
            )),
            "CRON_TZ" if value.is_empty() => self.zone = None,
            "CRON_TZ" => self.zone = find_zone(value).map(|_| Some(value.to_owned()))?,
            "RANDOM_DELAY" => match parse_random_delay(value) {
                Ok(stagger_ms) => self.stagger_ms = stagger_ms,
                Err(error) if self.dialect == Dialect::Cronie && value.parse::<i64>().is_ok() => {
                    warnings.push(format!("the jobs below have no delay, as under cronie: {error}"));
                    self.stagger_ms = None;
                }
                Err(error) => return Err(error),
            },
            "LOGNAME" | "USER" if name == "LOGNAME" || self.dialect == Dialect::Cronie => {
                warnings.push(format!("{name} is ignored, as under cron: it is always the user's name"));
                return Ok(());
            }
            "MAILTO" if !value.is_empty() => warnings.push(format!(
                "MAILTO is not kept: drover sends no mail to {value}; see `drover cron runs`, or set a failure alert"
            )),
            "TZ" if self.dialect == Dialect::Debian => {
                warnings.push("TZ reaches the commands but does not change schedules, as under Debian's cron".into());
            }
            "TZ" if self.zone().is_none() => {
                warnings.push("TZ reaches the commands but does not move their times; CRON_TZ does".into());
            }
            "PATH" | "HOME" | "SHELL" if value.split(':').any(|part| part.starts_with(['$', '~'])) => {
                warnings.push(format!("{name} is kept as written: like cron, drover expands neither $ nor ~ in it"));
            }
            _ => {}
        }
        self.env.insert(name.to_owned(), value.to_owned());
        Ok(())
    }
}

/// The stagger in milliseconds for a RANDOM_DELAY of `value` minutes.
pub fn parse_random_delay(value: &str) -> Result<Option<u64>, String> {
    match value.parse::<u64>() {
        Ok(minutes @ 0..=1440) => Ok((minutes > 0).then_some(minutes * 60_000)),
        _ if value.is_empty() => Ok(None),
        _ => Err(format!("RANDOM_DELAY is {value:?}; give minutes from 0 to 1440")),
    }
}

fn split_assignment(line: &str) -> Result<(&str, &str), String> {
    let Some((name, value)) = line.split_once('=') else {
        return Err("neither a job (five time fields and a command), NAME=value nor a # comment".into());
    };
    let (name, value) = (name.trim_matches(BLANKS), value.trim_matches(BLANKS));
    if name.is_empty() || (name.contains(BLANKS) && !name.starts_with(QUOTES)) {
        return Err(format!("{name:?} is not a variable's name; write NAME=value, with no `export` before it"));
    }
    match (unquote(name), unquote(value)) {
        (Some(name), Some(value)) if !name.is_empty() => Ok((name, value)),
        _ => Err(format!("bad quotes in {name}: they must enclose the whole value, with nothing after them")),
    }
}

/// Quotes count only round the whole text, and there are no escapes inside them.
fn unquote(text: &str) -> Option<&str> {
    match text.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => text[1..].strip_suffix(quote).filter(|inside| !inside.contains(quote)),
        None => Some(text),
    }
}
