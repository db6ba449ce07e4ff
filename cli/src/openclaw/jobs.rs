//! Cron jobs. drover's have the same shape, so each part keeps the fields that drover knows, and the rest is reported.

use super::database::Record;
use super::old_spellings::modernise;
use super::source::leave_out_fields;
use super::tasks::text_of;
use drover_bus::Timestamp;
use drover_bus::api::{FormerJob, ImportReport, RecordKind};
use drover_bus::cron::JobSpec;
use drover_bus::json_numbers::deserialize_value;
use drover_bus::session::agent_of;
use drover_bus::session::key_of;
use drover_bus::text::{one_line, shorten};
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

const JOB: &[&str] = &[
    "id",
    "name",
    "description",
    "declarationKey",
    "enabled",
    "deleteAfterRun",
    "schedule",
    "sessionTarget",
    "sessionKey",
    "wakeMode",
    "payload",
    "delivery",
    "failureAlert",
];

/// The fields that drover knows of a part of a job, by the part's name or its kind.
fn known_fields(part: &str) -> Option<&'static [&'static str]> {
    Some(match part {
        "at" => &["kind", "at"],
        "every" => &["kind", "everyMs", "anchorMs"],
        "cron" => &["kind", "expr", "tz", "staggerMs"],
        "systemEvent" => &["kind", "text"],
        "agentTurn" => &["kind", "message", "timeoutSeconds"],
        "command" => {
            &["kind", "argv", "cwd", "env", "input", "timeoutSeconds", "noOutputTimeoutSeconds", "outputMaxBytes"]
        }
        "delivery" => &["mode", "channel", "to", "threadId"],
        "failureAlert" => &["after", "cooldownMs", "channel", "to"],
        _ => return None,
    })
}

/// An id that someone typed may hold what drover's cannot.
pub fn usable_id(id: &str) -> String {
    id.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}

/// By usable id, also of the jobs that will be left out. Of two with one id, the first counts.
pub fn names(records: &[Record]) -> HashMap<String, String> {
    let named = |job: &Record| {
        let id = text_of(job.get("id").or(job.get("jobId"))?)?;
        Some((usable_id(&id), shorten(&one_line(job.get("name")?.as_str()?), 100)))
    };
    records.iter().rev().filter_map(named).collect()
}

/// Where work runs that names no directory.
pub struct Places {
    pub home: PathBuf,
    /// For agents' turns.
    pub workspace: PathBuf,
}

pub fn convert(records: Vec<Record>, places: &Places, report: &mut ImportReport) -> Vec<FormerJob> {
    let (mut jobs, mut seen) = (Vec::new(), HashSet::new());
    for mut job in records {
        job.retain(|_, value| !value.is_null());
        modernise(&mut job);
        let old_id = job.get("id").or(job.get("name")).and_then(text_of).unwrap_or("without an id".into());
        let id = usable_id(&old_id);
        job.insert("id".into(), id.clone().into());
        match former(job, places) {
            Ok(_) if !seen.insert(id.clone()) => {
                report.leave_out(RecordKind::Job, &old_id, "a second job with this id")
            }
            Ok((job, rest)) => {
                leave_out_fields(&rest, "", RecordKind::Job, &id, report);
                if id != old_id {
                    report.warn(RecordKind::Job, &old_id, format!("its id is now {id}"));
                }
                jobs.push(job);
            }
            Err(why) => report.leave_out(RecordKind::Job, &old_id, format!("all of it, since {why}")),
        }
    }
    jobs
}

/// Also returns the fields that have no place.
fn former(mut job: Record, places: &Places) -> Result<(FormerJob, Record), String> {
    if job.contains_key("trigger") {
        return Err("it runs only when its trigger script says so, and drover has no triggers".into());
    }
    let time = |value: Option<&Value>| value?.as_i64().map(Timestamp);
    let [created_at, updated_at] = ["createdAtMs", "updatedAtMs"].map(|name| time(job.remove(name).as_ref()));
    let state = job.remove("state").unwrap_or_default();
    if job.get("failureAlert").is_some_and(|alert| *alert == false) {
        job.remove("failureAlert");
    }
    if job.get("sessionTarget").is_some_and(|target| target == "current") {
        let session = job.get("sessionKey").and_then(Value::as_str);
        job.insert("sessionTarget".into(), session.map_or("isolated".into(), |key| format!("session:{key}")).into());
    }
    // Here a job's agent is the one that its session belongs to.
    if let Some(agent) = job.get("agentId").and_then(text_of) {
        let key = job.entry("sessionKey").or_insert(key_of(Some(&agent), "main").into());
        if key.as_str().and_then(agent_of) == Some(&agent) {
            job.remove("agentId");
        }
    }

    let mut rest = Record::new();
    keep_only(&mut job, JOB, "", &mut rest);
    for name in ["schedule", "payload", "delivery", "failureAlert"] {
        let Some(Value::Object(part)) = job.get_mut(name) else { continue };
        let kind = part.get("kind").and_then(Value::as_str).unwrap_or(name);
        let known = known_fields(kind).ok_or_else(|| format!("drover has no {name} of the kind {kind:?}"))?;
        keep_only(part, known, &format!("{name}."), &mut rest);
        mend_values(part, places);
    }
    let mut spec: JobSpec = deserialize_value(job).map_err(|cause| format!("drover cannot read it: {cause}"))?;
    spec.name = one_line(&spec.name);
    let failures = state["consecutiveErrors"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0);
    let alerted_at = time(state.get("lastFailureAlertAtMs"));
    Ok((FormerJob { spec, created_at, updated_at, failures, alerted_at, skipped: Vec::new() }, rest))
}

fn keep_only(part: &mut Record, known: &[&str], prefix: &str, rest: &mut Record) {
    for (name, value) in std::mem::take(part).into_iter().filter(|(_, value)| !value.is_null()) {
        match known.contains(&name.as_str()) {
            true => part.insert(name, value),
            false => rest.insert(format!("{prefix}{name}"), value),
        };
    }
}

/// Values that JavaScript is looser about.
fn mend_values(part: &mut Record, places: &Places) {
    let base = match part.get("kind").and_then(Value::as_str) {
        Some("command") => Some(&places.home),
        Some("agentTurn") => Some(&places.workspace),
        _ => None,
    };
    if let Some(base) = base {
        let cwd = base.join(part.get("cwd").and_then(Value::as_str).unwrap_or_default());
        part.insert("cwd".into(), cwd.components().as_path().to_string_lossy().into());
    }
    for (name, value) in part {
        match (name.as_str(), value.as_f64()) {
            ("to" | "threadId", Some(_)) => *value = text_of(value).into(),
            // Zero or less is no timeout.
            ("timeoutSeconds" | "noOutputTimeoutSeconds", Some(seconds)) => *value = (seconds.ceil() as u64).into(),
            _ => {}
        }
    }
}
