//! When a job is due.

use super::set;
use anyhow::Result;
use clap::Args;
use drover_bus::cron::JobSpec;
use drover_bus::schedule::{Schedule, normalize_spaces, parse_instant};
use drover_bus::{Error, Span, Timestamp};

#[derive(Args)]
#[group(skip)]
pub struct When {
    /// Once: at an ISO time (with an offset or --tz, unless the local zone is UTC), or after a duration such as 20m
    #[arg(long, value_name = "TIME", group = "when", allow_hyphen_values = true)]
    pub at: Option<String>,
    /// At this interval, from now
    #[arg(long, value_name = "DURATION", group = "when")]
    pub every: Option<Span>,
    /// By a cron expression of 5 fields, 6 with seconds, or a name such as @daily
    #[arg(long, value_name = "EXPR", group = "when")]
    pub cron: Option<String>,
    /// An IANA time zone [default: the gateway's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Start later than each slot, by a fixed amount below this
    #[arg(long, value_name = "DURATION", conflicts_with = "exact")]
    stagger: Option<Span>,
    /// No stagger, which is the default
    #[arg(long)]
    exact: bool,
    /// Remove a one-shot job once it has succeeded, which is the default
    #[arg(long, conflicts_with = "keep_after_run")]
    delete_after_run: bool,
    /// Keep a one-shot job, disabled
    #[arg(long)]
    keep_after_run: bool,
}

/// The schedule for a time, or for a delay from now.
pub fn once_at(at: &str, zone: Option<&str>) -> Result<Schedule, Error> {
    let now = Timestamp::now();
    // A bare number is seconds everywhere else, but here it could be a year or a date.
    let instant = match at.trim_start_matches('+').parse::<Span>() {
        Ok(ahead) if at.ends_with(char::is_alphabetic) => now + ahead,
        Err(error) if at.ends_with('M') && !at.contains(':') => return Err(error),
        _ => Timestamp(parse_instant(at, zone, now.0).map_err(Error::invalid)?),
    };
    Ok(Schedule::At { at: format!("{:.3}", instant.to_jiff().unwrap_or_default()) })
}

impl When {
    pub fn apply(mut self, spec: &mut JobSpec) -> Result<()> {
        if let Some(at) = self.at {
            spec.schedule = once_at(normalize_spaces(&at).trim(), self.tz.take().as_deref())?;
        } else if let Some(every) = self.every {
            spec.schedule = Schedule::Every { every_ms: every.0, anchor_ms: None };
        } else if let Some(expr) = self.cron {
            spec.schedule = match &spec.schedule {
                Schedule::Cron { tz, stagger_ms, .. } => Schedule::from_expr(&expr, tz.as_deref(), *stagger_ms),
                _ => Schedule::from_expr(&expr, None, None),
            };
        }
        match &mut spec.schedule {
            Schedule::Cron { tz, stagger_ms, .. } => {
                set(tz, self.tz);
                *stagger_ms =
                    self.stagger.map(|stagger| stagger.0).or(*stagger_ms).filter(|stagger| *stagger > 0 && !self.exact);
            }
            _ if self.tz.is_some() || self.stagger.is_some() => {
                return Err(Error::invalid("--tz goes with --cron or --at, and --stagger with --cron").into());
            }
            _ => {}
        }
        if self.delete_after_run && !matches!(spec.schedule, Schedule::At { .. }) {
            return Err(Error::invalid("--delete-after-run applies only to a one-shot job, which --at makes").into());
        }
        set(
            &mut spec.delete_after_run,
            (self.delete_after_run || self.keep_after_run).then_some(self.delete_after_run),
        );
        spec.schedule.compile(&spec.id).map_err(Error::invalid)?;
        Ok(())
    }
}
