//! A task in a row, in a line, and in full.

use super::{Table, fields, from_now, time};
use drover_bus::Timestamp;
use drover_bus::task::{Attempt, Leftover, Status, Task};
use drover_bus::text::{inert, one_line, shorten};

/// What the task is, and the latest word on it.
pub fn summary(task: &Task) -> String {
    let ending = &task.facts.ending;
    let detail = match task.status {
        Status::Running if task.waiting_for.is_none() => task.facts.progress_summary.clone(),
        Status::Queued | Status::Running => task.waiting_for.as_ref().map(|reason| format!("waiting for {reason}")),
        _ => ending.error.clone().or(ending.terminal_summary.clone()),
    };
    let title = shorten(&one_line(task.title()), 80);
    detail.map_or(title.clone(), |detail| format!("{title} — {}", shorten(&one_line(&detail), 120)))
}

fn duration(task: &Task) -> Option<String> {
    task.started_at.map(|started| task.ended_at.unwrap_or_else(Timestamp::now).since(started).rounded().to_string())
}

pub fn headline(task: &Task) -> String {
    let took = duration(task).filter(|_| task.status.is_final()).map_or_default(|took| format!(" after {took}"));
    inert(&format!("task {} {}{took}: {}", task.task_id, task.status, summary(task)))
}

/// `wide` adds the run id and the child session, in full, so that either can be pasted back.
pub fn task_table(tasks: &[Task], wide: bool) -> String {
    let cells = |task: &Task| {
        let delivery = task.delivery_status.as_str().replace("not_applicable", "-");
        [task.task_id.to_string(), task.runtime.to_string(), task.status.to_string(), delivery]
    };
    let table = if wide {
        let row = |task: &Task| {
            let [id, kind, status, delivery] = cells(task);
            [
                id,
                kind,
                status,
                delivery,
                task.run_id.clone(),
                task.child_session_key.clone().unwrap_or("-".into()),
                summary(task),
            ]
        };
        Table::new(&["Task", "Kind", "Status", "Delivery", "Run", "Child Session", "Summary"], tasks.iter().map(row))
    } else {
        let row = |task: &Task| {
            let [id, kind, status, delivery] = cells(task);
            [id, kind, status, delivery, from_now(task.created_at), duration(task).unwrap_or("-".into()), summary(task)]
        };
        Table::new(&["Task", "Kind", "Status", "Delivery", "Created", "Time", "Summary"], tasks.iter().map(row))
    };
    table.or("No tasks.")
}

pub fn note_unique(task: &Task) {
    super::note(format!(
        "task {} has this unique key and is still {}; nothing new was queued",
        task.task_id, task.status
    ));
}

pub fn processes(left: &[Leftover]) -> String {
    left.iter().map(|left| format!("{} pid {}", left.name, left.pid)).collect::<Vec<_>>().join(", ")
}

fn attempt_line(attempt: &Attempt) -> String {
    let error = attempt.ending.error.as_ref().map_or_default(|error| format!(" ({error})"));
    let late = attempt.late_result.as_ref().map_or_default(|late| format!("; it later reported {}", late.status));
    format!("attempt {} {}{error}, {}{late}", attempt.attempt, attempt.status, time(attempt.ended_at))
}

fn usage(usage: &drover_bus::agent::Usage) -> Vec<String> {
    let counts =
        [(usage.input_tokens, "tokens in"), (usage.output_tokens, "tokens out"), (usage.context_tokens, "in context")];
    let cost = usage.cost.map(|cost| format!("{cost} {}", usage.currency.as_deref().unwrap_or_default()));
    counts.into_iter().filter_map(|(count, what)| Some(format!("{} {what}", count?))).chain(cost).collect()
}

pub fn details(task: &Task) -> String {
    let (about, facts, ending) = (&task.about, &task.facts, &task.facts.ending);
    let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let origin =
        about.requester_origin.as_ref().map(|to| format!("{} {}", to.channel, to.to.as_deref().unwrap_or_default()));
    let rows = [
        ("Task", Some(task.task_id.to_string())),
        ("Imported from", about.former_id.clone()),
        ("Status", Some(task.status.to_string())),
        ("Waiting for", task.waiting_for.clone()),
        ("Label", about.label.clone()),
        ("Agent", task.agent_id.clone().filter(|_| about.agent_run.is_some())),
        (if about.agent_run.is_some() { "Message" } else { "Command" }, Some(task.task.clone())),
        ("Directory", about.workdir.clone()),
        ("Environment", about.caller_env_lost.then(|| "not its caller's, which was left out of a backup".into())),
        ("Progress", facts.progress_summary.clone()),
        ("Result", ending.terminal_summary.clone()),
        ("Error", ending.error.clone()),
        ("Stop reason", facts.agent.stop_reason.clone()),
        ("Denied", listed(facts.agent.denied.clone())),
        ("Usage", facts.agent.usage.as_deref().map(usage).and_then(listed)),
        ("Exit code", ending.exit_code.map(|code| code.to_string())),
        ("Signal", ending.exit_signal.clone()),
        ("Output", (ending.output_bytes > 0).then(|| format!("{} bytes", ending.output_bytes))),
        ("Result files", listed(facts.result_files.clone())),
        ("Left running", Some(processes(&ending.survivors)).filter(|list| !list.is_empty())),
        ("Ended with it", Some(processes(&ending.killed_leftovers)).filter(|list| !list.is_empty())),
        ("Late result", facts.late_result.as_deref().map(attempt_line)),
        ("Created", Some(time(task.created_at))),
        ("Started", task.started_at.map(time)),
        ("Ended", task.ended_at.map(time)),
        ("Time", duration(task)),
        ("Timeout", about.timeout_ms.map(|timeout| timeout.to_string())),
        ("Cancel asked", facts.cancel_requested_at.map(time)),
        ("Kept until", task.cleanup_after.map(time)),
        (
            "Kind",
            Some(about.task_kind.iter().fold(task.runtime.to_string(), |runtime, kind| format!("{runtime} ({kind})"))),
        ),
        ("Run", Some(task.run_id.clone())),
        ("Queue", Some(task.queue.clone())),
        ("Priority", (about.priority != 0).then(|| about.priority.to_string())),
        ("After", listed(about.after.iter().map(ToString::to_string).collect())),
        ("Parent", task.parent_task_id.map(|parent| parent.to_string())),
        ("Retry of", about.retry_of.map(|first| first.to_string())),
        ("Retried by", task.facts.retried_by.map(|retry| retry.to_string())),
        ("Worker", task.worker_id.as_ref().map(ToString::to_string)),
        ("Pid", facts.pid.map(|pid| pid.to_string())),
        ("Session", Some(task.requester_session_key.clone()).filter(|key| !key.is_empty())),
        ("Child session", task.child_session_key.clone()),
        ("Channel", origin),
        ("Notify", Some(task.notify_policy.to_string())),
        (
            "Delivery",
            Some(
                facts
                    .delivery_error
                    .iter()
                    .fold(task.delivery_status.to_string(), |status, why| format!("{status}: {why}")),
            ),
        ),
        ("Attempt", (task.attempt > 1).then(|| task.attempt.to_string())),
    ];
    fields(rows.into_iter().chain(facts.attempts.iter().map(|attempt| ("Earlier", Some(attempt_line(attempt))))))
}
