//! A task, told in the words of OpenClaw's exec and process tools.

use drover_bus::Timestamp;
use drover_bus::api::{ExitReason, FailureKind, ProcessStatus, ProcessView};
use drover_bus::config::ExecConfig;
use drover_bus::output::Chunk;
use drover_bus::task::{Status, Task};

const LONGEST_TARGET: usize = 48;

/// Why the command counts as failed. An ordinary non-zero exit does not.
fn failure_kind(task: &Task) -> Option<FailureKind> {
    let ending = &task.facts.ending;
    match (task.status, ending.exit_code) {
        (Status::Queued | Status::Running | Status::Succeeded, _) => None,
        (Status::TimedOut, _) => Some(FailureKind::OverallTimeout),
        (Status::Failed, Some(126)) => Some(FailureKind::ShellNotExecutable),
        (Status::Failed, Some(127)) => Some(FailureKind::ShellCommandNotFound),
        (Status::Failed, Some(_)) => None,
        (Status::Failed, None) if ending.exit_signal.is_some() => Some(FailureKind::Signal),
        (Status::Failed | Status::Cancelled | Status::Lost, _) => Some(FailureKind::Aborted),
    }
}

pub fn status_of(task: &Task) -> ProcessStatus {
    match failure_kind(task) {
        _ if !task.status.is_final() => ProcessStatus::Running,
        Some(_) => ProcessStatus::Failed,
        None => ProcessStatus::Completed,
    }
}

/// The command's first word and its first operand: `npm run build` is `npm run`.
fn name_of(command: &str) -> String {
    let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
    let Some((verb, rest)) = words.split_first() else { return String::new() };
    let Some(target) = rest.iter().find(|word| !word.starts_with('-')).or(rest.first()) else { return verb.clone() };
    let chars: Vec<char> = target.chars().collect();
    if chars.len() <= LONGEST_TARGET {
        return format!("{verb} {target}");
    }
    let (start, end) = (&chars[..LONGEST_TARGET / 2], &chars[chars.len() - LONGEST_TARGET / 2 + 1..]);
    format!("{verb} {}…{}", String::from_iter(start), String::from_iter(end))
}

/// `latest` is a chunk just read, which knows the state of the command's input.
pub fn view(task: &Task, latest: &Chunk, config: &ExecConfig) -> ProcessView {
    let (ending, now) = (&task.facts.ending, Timestamp::now());
    let ran = task.started_at.map(|started| task.ended_at.unwrap_or(now).since(started));
    let view = ProcessView {
        status: status_of(task),
        session_id: Some(task.task_id),
        task_status: Some(task.status),
        waiting_for: task.waiting_for.clone(),
        name: Some(name_of(&task.task)),
        command: Some(task.task.clone()),
        cwd: task.about.workdir.clone(),
        started_at: task.started_at.or(Some(task.created_at)),
        runtime_ms: ran.or(Some(Default::default())),
        shell_code: Some(task.shell_code()),
        ..ProcessView::default()
    };
    if !task.status.is_final() {
        let is_idle = latest.idle_ms.is_some_and(|idle| idle >= config.input_wait_idle_ms);
        return ProcessView {
            pid: task.facts.pid,
            stdin_writable: Some(latest.stdin_writable),
            waiting_for_input: Some(latest.stdin_writable && is_idle),
            idle_ms: latest.idle_ms,
            last_output_at: latest.idle_ms.map(|idle| now - idle),
            ..view
        };
    }
    let exit_reason = match task.status {
        Status::TimedOut => ExitReason::OverallTimeout,
        Status::Cancelled => ExitReason::ManualCancel,
        Status::Lost => ExitReason::Lost,
        _ if task.started_at.is_none() => ExitReason::SpawnError,
        _ if ending.exit_signal.is_some() => ExitReason::Signal,
        _ => ExitReason::Exit,
    };
    let failure = failure_kind(task);
    ProcessView {
        ended_at: task.ended_at,
        duration_ms: view.runtime_ms,
        exit_code: ending.exit_code,
        exit_signal: ending.exit_signal.clone(),
        exit_reason: Some(exit_reason),
        failure_kind: failure,
        timed_out: failure.map(|_| task.status == Status::TimedOut),
        error: failure.and(ending.error.clone()),
        ..view
    }
}

/// One sentence on where the process stands.
pub fn state_in_words(view: &ProcessView) -> String {
    match (&view.waiting_for, &view.error, view.status) {
        (Some(reason), ..) => format!("Process not started yet: waiting for {reason}."),
        (_, _, ProcessStatus::Running) if view.waiting_for_input == Some(true) => {
            let idle = view.idle_ms.unwrap_or_default().rounded();
            format!("Process still running. It has been quiet for {idle}, and may be waiting for input.")
        }
        (_, _, ProcessStatus::Running) => "Process still running.".into(),
        _ if view.task_status == Some(Status::Cancelled) => "Process was killed.".into(),
        (_, Some(error), _) => format!("Process failed: {}.", error.trim_end_matches('.')),
        _ => format!("Process exited with code {}.", view.exit_code.unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::name_of;

    #[test]
    fn a_name_is_the_verb_and_its_first_operand() {
        assert_eq!(name_of("npm run build"), "npm run");
        assert_eq!(name_of("grep -r 'two words' ."), "grep two words");
        assert_eq!(name_of("ls -la"), "ls -la");
        assert_eq!(name_of("echo 'open"), "echo 'open");
        assert_eq!(name_of(&format!("cat {}", "x".repeat(99))).chars().count(), 4 + 48);
    }
}
