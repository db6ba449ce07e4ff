//! A job as its user gave it: its defaults, and the checks that need no ledger.

use super::slots::MOST_CAUGHT_UP;
use crate::flow::Prepared;
use drover_bus::api::NewTask;
use drover_bus::cron::{CommandPayload, FlowPayload, JobSpec, Payload, SessionTarget, fresh_job_id};
use drover_bus::flow::Origin;
use drover_bus::json_numbers::BUFFERED_NUMBER_KEY;
use drover_bus::schedule::Schedule;
use drover_bus::session::{check_key, check_name, ensure_trimmed};
use drover_bus::text::{one_line, shorten};
use drover_bus::{Error, Span, Timestamp, to_json};

const SHORTEST_INTERVAL: Span = Span::seconds(1);
const LARGEST_JOB: usize = 256 * 1024;

/// Fills in what was left to defaults, so that a job's JSON says all that it does.
pub(super) fn complete(spec: &mut JobSpec, now: Timestamp) {
    let (what, target) = match &spec.payload {
        Payload::SystemEvent { text } => (text.clone(), SessionTarget::Main),
        Payload::Command(command) => (command.display(), SessionTarget::Isolated),
        Payload::AgentTurn(turn) => (turn.message.clone(), SessionTarget::Isolated),
        Payload::Flow(flow) => (flow.display(), SessionTarget::Isolated),
    };
    if spec.id.is_empty() {
        spec.id = fresh_job_id();
    }
    if spec.name.is_empty() {
        spec.name = shorten(&one_line(&what), 60);
    } else if !spec.name.trim().is_empty() {
        spec.name = spec.name.trim().to_owned();
    }
    spec.session_target.get_or_insert(target);
    match &mut spec.schedule {
        Schedule::Every { anchor_ms, .. } => _ = anchor_ms.get_or_insert(now.0),
        Schedule::At { .. } => _ = spec.delete_after_run.get_or_insert(true),
        Schedule::Cron { .. } | Schedule::Boot => {}
    }
}

pub(super) fn check(spec: &JobSpec) -> Result<(), Error> {
    match &spec.payload {
        Payload::SystemEvent { text } if text.trim().is_empty() => {
            return Err(Error::invalid("the event's text is empty"));
        }
        Payload::SystemEvent { .. } if spec.is_isolated() => {
            return Err(Error::invalid("a system event needs a session to go to: main or session:<id>"));
        }
        Payload::AgentTurn(turn) if turn.message.trim().is_empty() => {
            return Err(Error::invalid("the message is empty"));
        }
        Payload::SystemEvent { .. } | Payload::AgentTurn(_) | Payload::Flow(_) => {}
        Payload::Command(command) => {
            NewTask { argv: Some(command.argv.iter().map(Into::into).collect()), ..NewTask::default() }
                .take_command()?;
            if command.display().trim().is_empty() {
                return Err(Error::invalid("the command is empty"));
            }
        }
    }
    spec.id.parse::<drover_bus::WorkerId>()?;
    check_name("job's name", &spec.name, 1000)?;
    spec.declaration_key.as_deref().map(|key| check_name("declaration key", key, 256)).transpose()?;
    check_key(spec.session())?;
    if matches!(spec.schedule, Schedule::Every { every_ms, .. } if every_ms < SHORTEST_INTERVAL.0) {
        return Err(Error::invalid("a job runs at most once a second"));
    }
    if spec.missed_cap.is_some_and(|cap| cap.get() > MOST_CAUGHT_UP) {
        return Err(Error::too_large(format!("at most {MOST_CAUGHT_UP} missed slots are caught up")));
    }
    if to_json(spec).len() > LARGEST_JOB {
        return Err(Error::too_large("the job is larger than 256 KiB; put its command in a script"));
    }
    let has_numeric_args = matches!(&spec.payload, Payload::Flow(flow) if flow.args.contains_key(BUFFERED_NUMBER_KEY));
    if has_numeric_args
        || whereabouts(spec).and_then(|job| job.env).is_some_and(|env| env.contains_key(BUFFERED_NUMBER_KEY))
    {
        return Err(Error::invalid("the payload's `args` and `env` must be objects, not numbers"));
    }
    if let Payload::Flow(flow) = &spec.payload {
        Prepared::check_definition(&flow.files, Origin::Stored, flow.args.clone())?;
    }
    Ok(())
}

/// The checks that a stored job may not pass, and that must not keep it from being disabled or edited otherwise.
pub(super) fn check_changed_fields(spec: &mut JobSpec, old: Option<&JobSpec>) -> Result<(), Error> {
    let get_names = |spec: &JobSpec| {
        [
            ("queue", spec.queue.clone()),
            ("declaration key", spec.declaration_key.clone()),
            ("session key", Some(spec.session().to_owned())),
        ]
    };
    for field in get_names(spec).into_iter().filter(|field| old.is_none_or(|old| !get_names(old).contains(field))) {
        field.1.map(|name| ensure_trimmed(field.0, &name)).transpose()?;
    }
    if let Payload::Flow(flow) = &spec.payload
        && !old.is_some_and(|old| matches!(&old.payload, Payload::Flow(old) if old.files == flow.files))
    {
        Prepared::check_definition(&flow.files, Origin::New, flow.args.clone())?;
    }
    if spec.delete_after_run == Some(true) && !matches!(spec.schedule, Schedule::At { .. }) {
        if old.is_none_or(|old| old.delete_after_run != Some(true)) {
            return Err(Error::invalid("deleteAfterRun applies only to a one-shot job"));
        }
        spec.delete_after_run = None;
    }
    Ok(())
}

/// What decides the surroundings of a job's runs.
#[derive(PartialEq)]
pub(super) struct Whereabouts<'a> {
    pub cwd: Option<&'a str>,
    pub env: Option<&'a std::collections::BTreeMap<String, String>>,
    pub local: bool,
}

pub(super) fn whereabouts(spec: &JobSpec) -> Option<Whereabouts<'_>> {
    let env = match &spec.payload {
        Payload::SystemEvent { .. } => return None,
        Payload::Command(CommandPayload { env, .. }) | Payload::Flow(FlowPayload { env, .. }) => Some(env),
        Payload::AgentTurn(_) => None,
    };
    Some(Whereabouts { cwd: spec.payload.cwd(), env, local: spec.local })
}
