//! Jobs as early releases of OpenClaw wrote them, or as people typed them, brought into today's shape.

use super::database::Record;
use drover_bus::Timestamp;
use serde_json::{Value, json};

pub fn modernise(job: &mut Record) {
    rename(job, "jobId", "id");
    if let Some(schedule) = job.get_mut("schedule") {
        modernise_schedule(schedule);
    }
    let [mut payload, mut delivery] = ["payload", "delivery"].map(|name| match job.remove(name) {
        Some(Value::Object(part)) => part,
        _ => Record::new(),
    });
    for name in ["message", "text", "model", "thinking", "timeoutSeconds"] {
        transfer(job, name, &mut payload, name);
    }
    for source in [&mut payload, &mut *job] {
        for (old, new) in [("channel", "channel"), ("provider", "channel"), ("to", "to"), ("threadId", "threadId")] {
            transfer(source, old, &mut delivery, new);
        }
        transfer(source, "bestEffortDeliver", &mut delivery, "bestEffort");
        if let Some(Value::Bool(is_wanted)) = source.remove("deliver") {
            delivery.entry("mode").or_insert(if is_wanted { "announce" } else { "none" }.into());
        }
    }
    settle_kind(&mut payload, [("message", "agentTurn"), ("text", "systemEvent"), ("argv", "command")]);
    // An isolated turn is announced unless it says otherwise.
    let is_isolated_turn = payload.get("kind").is_some_and(|kind| kind == "agentTurn")
        && job.get("sessionTarget").is_none_or(|target| target == "isolated");
    if delivery.get("mode").map_or(is_isolated_turn || delivery.contains_key("to"), |mode| mode == "deliver") {
        delivery.insert("mode".into(), "announce".into());
    }
    job.extend([("payload".into(), payload.into()), ("delivery".into(), delivery.into())]);
}

fn modernise_schedule(schedule: &mut Value) {
    if let Value::String(expr) = schedule {
        *schedule = json!({ "expr": expr });
    }
    let Some(schedule) = schedule.as_object_mut() else { return };
    rename(schedule, "cron", "expr");
    rename(schedule, "atMs", "at");
    let millis = schedule.get("at").and_then(|at| at.as_i64().or_else(|| at.as_str()?.parse().ok()));
    if let Some(at) = millis.and_then(|millis| Timestamp(millis).to_jiff()) {
        schedule.insert("at".into(), at.to_string().into());
    }
    settle_kind(schedule, [("at", "at"), ("everyMs", "every"), ("expr", "cron")]);
}

/// Spells `kind` as today, or takes it from the field that only that kind has.
fn settle_kind(part: &mut Record, kinds: [(&str, &str); 3]) {
    let is_meant = |(field, kind): &(&str, &str)| match part.get("kind").and_then(Value::as_str) {
        Some(written) => written.trim().eq_ignore_ascii_case(kind),
        None => part.contains_key(*field),
    };
    if let Some((_, kind)) = kinds.into_iter().find(is_meant) {
        part.insert("kind".into(), kind.into());
    }
}

fn rename(record: &mut Record, old: &str, new: &str) {
    if let Some(value) = record.remove(old) {
        record.entry(new).or_insert(value);
    }
}

fn transfer(from: &mut Record, old: &str, to: &mut Record, new: &str) {
    if let Some(value) = from.remove(old).filter(|value| !value.is_null()) {
        to.entry(new).or_insert(value);
    }
}
