//! The text of notices, in OpenClaw's forms.

use drover_bus::task::{Status, Task};
use drover_bus::text::{last_chars, one_line, shorten};

/// How much of an agent's answer a notice holds.
pub const LONGEST_RESULT: usize = 16_000;

fn title(task: &Task) -> String {
    shorten(&one_line(task.title()), 200)
}

pub fn change(task: &Task, what: &str, detail: Option<&str>) -> String {
    let detail = detail.map_or_default(|detail| format!(" {detail}"));
    format!("Background task {what}: {} (task {}).{detail}", title(task), task.task_id)
}

pub fn end(task: &Task) -> String {
    let word = match task.status {
        Status::Succeeded => "done",
        Status::TimedOut => "timed out",
        status => status.as_str(),
    };
    let ending = &task.facts.ending;
    let detail = if task.status == Status::Succeeded { &ending.terminal_summary } else { &ending.error };
    change(task, word, detail.as_deref())
}

/// A run that failed is told of without its text.
pub fn agent_end(task: &Task, answer: Option<&str>) -> String {
    let Some(answer) = answer.map(str::trim) else { return end(task) + &denials(task) };
    let result = match shorten(answer, LONGEST_RESULT) {
        _ if answer.is_empty() => "(no reply)".into(),
        cut if cut.len() < answer.len() => format!("{cut}\n[`drover tasks answer {}` has all of it]", task.task_id),
        whole => whole,
    };
    format!("{}\n{result}{}", change(task, "done", None), denials(task))
}

pub fn denials(task: &Task) -> String {
    task.facts.agent.denied.iter().map(|action| format!("\nPermission denied: {action}")).collect()
}

pub fn exec_end(task: &Task, output: &[u8]) -> String {
    let ending = &task.facts.ending;
    let word = crate::process::status_of(task);
    let how = match (&ending.exit_signal, ending.exit_code) {
        _ if task.status == Status::TimedOut => "timed out".to_owned(),
        (Some(signal), _) => format!("signal {signal}"),
        (None, Some(code)) => format!("code {code}"),
        (None, None) => task.status.to_string(),
    };
    let said = one_line(last_chars(&String::from_utf8_lossy(output), 400));
    let snippet = if said.is_empty() {
        ending.error.as_deref().filter(|_| ending.exit_code.is_none())
    } else {
        Some(last_chars(&said, 180))
    };
    let snippet = snippet.map_or_default(|snippet| format!(" :: {snippet}"));
    format!("Exec {word} ({}, {how}){snippet}", task.task_id)
}
