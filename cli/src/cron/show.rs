//! Jobs and their runs, for people.

use crate::render::{self, Table, counted};
use drover_bus::Timestamp;
use drover_bus::api::{CronStatus, Runs};
use drover_bus::cron::{DeliveryMode, Job, JobSpec, Payload, RunEntry, SessionTarget};
use drover_bus::schedule::{Schedule, find_zone};
use drover_bus::text::{one_line, shorten};
use jiff::tz::TimeZone;

/// On the schedule's own wall clock.
pub fn in_zone(at: Timestamp, schedule: &Schedule) -> String {
    let named = if let Schedule::Cron { tz: Some(name), .. } = schedule { find_zone(name).ok() } else { None };
    render::wall_clock(at, named.unwrap_or_else(TimeZone::system))
}

pub fn work(spec: &JobSpec) -> String {
    match &spec.payload {
        Payload::SystemEvent { text } => format!("event: {text}"),
        Payload::Command(command) => command.display(),
        Payload::Flow(flow) => flow.display(),
        Payload::AgentTurn(turn) => format!("agent: {}", turn.message),
    }
}

fn delivery(spec: &JobSpec) -> Option<String> {
    let to = spec.delivery.to.as_deref().unwrap_or_default();
    match (spec.delivery.mode, &spec.delivery.channel) {
        (DeliveryMode::None, _) => None,
        (DeliveryMode::Webhook, _) => spec.delivery.webhook_origin().map(|origin| format!("webhook at {origin}")),
        (DeliveryMode::Announce, Some(channel)) => Some(format!("{channel} {to}")),
        (DeliveryMode::Announce, None) => Some(format!("the inbox of {}", spec.session())),
    }
}

pub fn details(job: &Job) -> String {
    let (spec, state) = (&job.spec, &job.state);
    let command = if let Payload::Command(command) = &spec.payload { Some(command) } else { None };
    let timeout = match &spec.payload {
        Payload::AgentTurn(turn) => Some(turn.timeout()),
        Payload::Flow(flow) => Some(flow.timeout()),
        _ => command.map(|command| command.timeout()),
    };
    let coming = state.next_run_at_ms.into_iter().chain(state.later_runs_at_ms.iter().copied());
    let last =
        state.last_run_at_ms.zip(state.last_run_status).map(|(at, status)| format!("{status}, {}", render::time(at)));
    let alert = spec.failure_alert.as_ref().map(|alert| {
        let to = alert.channel.as_ref().map_or_default(|channel| format!(", to {channel}"));
        format!("after {} in a row, at most every {}{to}", alert.after, alert.cooldown_ms)
    });
    let session = spec.session_target.as_ref().map(|target| match target {
        SessionTarget::Main => spec.session().to_owned(),
        target => target.to_string(),
    });
    let head = [
        ("Job", Some(spec.id.clone())),
        ("Name", Some(spec.name.clone())),
        ("Description", spec.description.clone()),
        ("Status", Some(job.status.to_string())),
        ("Schedule", Some(spec.schedule.in_words())),
    ];
    let next = coming.zip(["Next", "Then", "Then"]);
    let next =
        next.map(|(at, name)| (name, Some(format!("{} ({})", in_zone(at, &spec.schedule), render::from_now(at)))));
    let rest = [
        ("Runs", Some(work(spec))),
        ("Directory", spec.payload.cwd().map(str::to_owned)),
        (
            "Variables",
            command
                .filter(|command| !command.env.is_empty())
                .map(|command| command.env.keys().cloned().collect::<Vec<_>>().join(", ")),
        ),
        ("Timeout", timeout.map(|timeout| timeout.map_or("none".into(), |timeout| timeout.to_string()))),
        ("Session", session),
        ("Missed slots", Some(spec.missed.to_string())),
        ("Overlap", timeout.map(|_| spec.overlap.to_string())),
        ("Retries", (spec.retries > 0).then(|| spec.retries.to_string())),
        ("Queue", spec.queue.clone()),
        ("Delivery", delivery(spec)),
        ("Failure alert", alert),
        ("Last run", last),
        ("Last error", state.last_error.clone()),
    ];
    render::fields(head.into_iter().chain(next).chain(rest))
}

/// `hidden` is how many disabled jobs are left out.
pub fn job_table(jobs: &[Job], hidden: u64) -> String {
    let row = |Job { spec, state, status, .. }: &Job| {
        let when = |at: Option<Timestamp>| at.map_or("-".into(), render::from_now);
        let schedule = match &spec.schedule {
            Schedule::Cron { expr, tz, .. } => tz.iter().fold(expr.clone(), |expr, zone| format!("{expr} {zone}")),
            Schedule::Every { every_ms, .. } => format!("every {}", drover_bus::Span(*every_ms)),
            Schedule::At { at } => format!("at {at}"),
            Schedule::Boot => "@reboot".into(),
        };
        [
            spec.id.clone(),
            status.to_string(),
            schedule,
            when(state.next_run_at_ms),
            when(state.last_run_at_ms),
            spec.name.clone(),
        ]
    };
    let table = Table::new(&["Job", "Status", "Schedule", "Next", "Last", "Name"], jobs.iter().map(row)).or("No jobs.");
    if hidden > 0 { format!("{table}\n\n--all also shows {}.", counted(hidden, "disabled job")) } else { table }
}

pub fn run_table(runs: &Runs) -> String {
    let local = |at| render::wall_clock(at, TimeZone::system());
    let row = |entry: &RunEntry| {
        let slot = entry
            .scheduled_at
            .map_or_else(|| format!("{} (by hand)", local(entry.run_at_ms.unwrap_or(entry.ts))), local);
        let status =
            entry.task_status.filter(|_| entry.error.is_some()).map_or(entry.status.as_str(), |status| status.as_str());
        let stretch = entry.scheduled_from.map_or_default(|first| format!("every slot since {}: ", local(first)));
        let said = entry.reason.as_ref().or(entry.error.as_ref()).or(entry.summary.as_ref()).map_or("", String::as_str);
        let task = entry.task_id.map_or("-".into(), |id| id.to_string());
        let took = entry.duration_ms.map_or("-".into(), |took| took.rounded().to_string());
        let late = entry.late_status.map_or_default(|late| format!("(later reported as {late}) "));
        let undelivered = entry.delivery_error.as_ref().map_or_default(|error| format!("(not delivered: {error}) "));
        [slot, status.into(), task, took, stretch + &late + &undelivered + &shorten(&one_line(said), 120)]
    };
    let table =
        Table::new(&["Slot", "Status", "Task", "Time", "Detail"], runs.entries.iter().map(row)).or("No runs yet.");
    if runs.has_more { format!("{table}\n\nThere are older ones; raise --limit.") } else { table }
}

pub fn status(status: &CronStatus) -> String {
    render::fields([
        ("Clock", Some(if status.enabled { "running" } else { "stopped, since drover is not up" }.into())),
        (
            "Jobs",
            Some(format!("{}, of which {} enabled and {} running", status.jobs, status.enabled_jobs, status.running)),
        ),
        ("Next slot", status.next_wake_at_ms.map(render::time)),
    ])
}
