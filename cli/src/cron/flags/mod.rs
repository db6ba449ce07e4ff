//! The flags of `cron add` and `cron edit`, spelt as OpenClaw spells them.

mod news;
mod what;
mod when;

use anyhow::Result;
use clap::Args;
use drover_bus::cron::{CommandPayload, DeliveryMode, JobSpec, Missed, Overlap, Payload, fresh_job_id};
use drover_bus::schedule::{Schedule, normalize_spaces};
use drover_bus::{Error, Span};
use news::News;
use std::num::NonZeroU32;
use what::What;
use when::When;

pub use when::once_at;

#[derive(Args)]
pub struct Add {
    /// A cron expression, "every 1h", or a time; or use --cron, --every or --at
    #[arg(value_name = "SCHEDULE", conflicts_with = "when")]
    schedule: Option<String>,
    #[command(flatten)]
    flags: JobFlags,
}

#[derive(Args)]
pub struct JobFlags {
    /// [default: its command or its text]
    #[arg(long)]
    name: Option<String>,
    #[arg(long, hide = true)]
    display_name: Option<String>,
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Adding a job with a key that is in use replaces that job, and keeps its id and history
    #[arg(long, value_name = "KEY")]
    declaration_key: Option<String>,
    #[arg(long, visible_alias = "disable", conflicts_with = "enable")]
    disabled: bool,
    /// With --declaration-key, also enable a job that an operator has disabled
    #[arg(long)]
    enable: bool,
    #[command(flatten, next_help_heading = "Schedule")]
    when: When,
    #[command(flatten, next_help_heading = "Work")]
    what: What,
    #[command(flatten, next_help_heading = "Policy")]
    policy: Policy,
    #[command(flatten, next_help_heading = "Delivery")]
    news: News,
}

#[derive(Args)]
#[group(skip)]
struct Policy {
    /// For slots that passed while drover was down: once, skip or all [default: once]
    #[arg(long, value_name = "POLICY")]
    missed: Option<Missed>,
    /// Catch up no more slots than this; alone it implies `--missed all` [default: 10]
    #[arg(long, value_name = "N")]
    missed_cap: Option<NonZeroU32>,
    /// While the last run is active: skip, queue, replace or allow [default: skip]
    #[arg(long, value_name = "POLICY")]
    overlap: Option<Overlap>,
    /// The queue of its runs [default: cron]
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// Try a run again up to N times after a failure or a timeout
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The pause before the first retry [default: 1s]
    #[arg(long, value_name = "DURATION")]
    retry_delay: Option<Span>,
    /// Also try a lost run again
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    retry_lost: Option<bool>,
    /// Run only on this state directory's own workers
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    local: Option<bool>,
}

fn set<T>(field: &mut T, value: Option<impl Into<T>>) {
    if let Some(value) = value {
        *field = value.into();
    }
}

impl Add {
    pub fn into_spec(mut self) -> Result<JobSpec> {
        let when = &mut self.flags.when;
        match self.schedule.map(|typed| normalize_spaces(&typed).trim().to_owned()) {
            Some(typed) if typed.starts_with('@') || typed.split_whitespace().count() >= 4 => when.cron = Some(typed),
            Some(typed) if typed.to_lowercase().starts_with("every ") => {
                when.every = Some(typed["every ".len()..].parse()?)
            }
            typed => set(&mut when.at, typed),
        }
        if when.at.is_none() && when.every.is_none() && when.cron.is_none() {
            return Err(Error::invalid("a job needs a schedule: --cron, --every or --at").into());
        }
        let mut spec =
            JobSpec { id: fresh_job_id(), ..JobSpec::new(Schedule::Boot, Payload::Command(CommandPayload::default())) };
        if self.flags.what.message.is_some() {
            spec.delivery.mode = DeliveryMode::Announce;
        }
        self.flags.apply(&mut spec)?;
        if matches!(&spec.payload, Payload::Command(command) if command.argv.is_empty()) {
            return Err(Error::invalid(
                "a job needs something to do: --command, --command-argv, --message, --flow or --system-event",
            )
            .into());
        }
        Ok(spec)
    }
}

impl JobFlags {
    pub fn apply(self, spec: &mut JobSpec) -> Result<()> {
        set(&mut spec.name, self.name.or(self.display_name));
        set(&mut spec.description, self.description);
        set(&mut spec.declaration_key, self.declaration_key);
        set(&mut spec.enabled, (self.disabled || self.enable).then_some(self.enable));
        spec.override_enabled = self.disabled || self.enable;
        self.when.apply(spec)?;
        self.what.apply(spec)?;
        self.news.apply(spec);
        let policy = self.policy;
        set(&mut spec.missed, policy.missed);
        set(&mut spec.missed_cap, policy.missed_cap);
        if policy.missed_cap.is_some() && policy.missed.is_none() {
            spec.missed = Missed::All;
        }
        set(&mut spec.overlap, policy.overlap);
        set(&mut spec.queue, policy.queue);
        set(&mut spec.retries, policy.retries);
        set(&mut spec.retry_delay_ms, policy.retry_delay);
        set(&mut spec.retry_lost, policy.retry_lost);
        set(&mut spec.local, policy.local);
        if policy.missed_cap.is_some() && spec.missed != Missed::All {
            return Err(Error::invalid("--missed-cap applies only to `--missed all`").into());
        }
        if policy.retry_delay.is_some() && policy.retries.is_none() && spec.retries == 0 && !spec.retry_lost {
            return Err(Error::invalid("--retry-delay has no effect without --retries").into());
        }
        let has_retry_flag = policy.retries.is_some_and(|retries| retries > 0) || policy.retry_lost == Some(true);
        if has_retry_flag && matches!(spec.payload, Payload::SystemEvent { .. }) {
            return Err(Error::invalid("a system event cannot fail, so it takes no --retries or --retry-lost").into());
        }
        Ok(())
    }
}
