//! The exec tool: run a command, and wait for it until it yields to the background.

use super::sessions;
use super::view::{state_in_words, view};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::tasks::lookup;
use drover_bus::api::{Exec, ProcessReply, Submit};
use drover_bus::config::ExecConfig;
use drover_bus::launch::Pool;
use drover_bus::task::{DeliveryStatus, NotifyPolicy, Status, Task};
use drover_bus::{Error, Span, TaskId, Timestamp, fresh_id};
use std::time::Duration;
use tokio::time::Instant;

pub const TAIL_CHARS: usize = 2000;
const SHORTEST_YIELD: Span = Span(10);
const LONGEST_YIELD: Span = Span::seconds(120);
/// A backgrounded command is given this long to start, so that the reply can carry its pid.
const START_ALLOWANCE: Duration = Duration::from_millis(250);

impl Core {
    fn exec(&mut self, request: Exec, config: &ExecConfig, parent: Option<TaskId>) -> Result<TaskId> {
        let Exec { task, mut options, caller, .. } = request;
        let yields_after = match request.yield_ms.unwrap_or(config.background_ms) {
            _ if request.synchronous || !config.allow_process => None,
            _ if request.background => Some(Span::ZERO),
            after => Some(after.clamp(SHORTEST_YIELD, LONGEST_YIELD)),
        };
        options.timeout_ms.get_or_insert(Span::seconds(config.timeout_sec));
        // Nobody could ever write to a command that never yields.
        options.stdin.get_or_insert(yields_after.is_some());
        if config.notify_on_exit && options.wake != Some(true) {
            options.notify.get_or_insert(NotifyPolicy::DoneOnly);
        }
        let submit = Submit { tasks: vec![task], options, caller, will_wait: !request.background, ..Submit::default() };
        let submitted = self.submit(submit, Pool::Exec, parent)?;
        let id = submitted.task_ids.iter().next().ok_or_else(|| Error::invalid("there is no command"))?;
        self.list_process(id, yields_after.map(|after| self.now + after), config.cleanup_ms)?;
        Ok(id)
    }
}

impl Serve for Exec {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<ProcessReply> {
        let config = call.config.exec.overridden(self.limits);
        let (parent, for_core, background) = (call.from_task, config.clone(), self.background);
        let run_id = self.task.run_id.get_or_insert_with(fresh_id).clone();
        let id = call.check_own(call.writer.call(move |core| core.exec(self, &for_core, parent)).await?)?;
        let mut reply = wait_for_yield(call, id, background, config).await.map_err(Fault::after_commit)?;
        if call.read(|db| lookup::by_run_id(db, &run_id))? != Some(id) {
            reply.created = Some(false);
            reply.text = format!("[drover: task {id} has this unique key, so nothing new was started]\n{}", reply.text);
        }
        Ok(reply)
    }
}

async fn wait_for_yield(call: &Call, id: TaskId, background: bool, config: ExecConfig) -> Result<ProcessReply> {
    let yields_at = call.read(|db| sessions::yields_at(db, id))?;
    let has_yielded = || yields_at.is_some_and(|at| at <= Timestamp::now());
    // The extra millisecond puts the wall clock past the yield when the wait ends.
    let yields = yields_at.map(|at| Instant::now() + Span(at.since(Timestamp::now()).0 + 1).duration());
    let deadline = yields.map_or(call.deadline, |yields| yields.min(call.deadline));
    let mut task = call.task_when(id, deadline, |task| task.status.is_final()).await?;
    if task.status.is_final() && !(background && has_yielded()) {
        return finished(call, task, &config).await;
    }
    if has_yielded() && task.status == Status::Queued {
        task = call.task_when(id, Instant::now() + START_ALLOWANCE, |task| task.status != Status::Queued).await?;
    }
    if task.status.is_final() && task.started_at.is_none() {
        return finished(call, task, &config).await;
    }
    running(call, task, &config, !has_yielded()).await
}

async fn finished(call: &Call, task: Task, config: &ExecConfig) -> Result<ProcessReply> {
    let id = task.task_id;
    if task.delivery_status != DeliveryStatus::NotApplicable {
        call.writer.call(move |core| core.consume_notice(id)).await?;
    }
    let reading = call.read_end(id, config.max_output_chars).await?;
    let mut process = view(&task, &reading.latest.chunk, config);
    process.truncated = Some(reading.starts_late || reading.cut);
    let mut text = if reading.text.is_empty() { "(no output)".to_owned() } else { reading.text.clone() };
    if reading.starts_late {
        text.insert_str(0, &format!("[drover: earlier output left out; `drover tasks logs {id}` has it]\n"));
    }
    if task.status != Status::Succeeded {
        text = format!("{}\n\n{}", text.trim_end(), state_in_words(&process));
    }
    Ok(ProcessReply { process, text, aggregated: Some(reading.text), ..ProcessReply::default() })
}

/// Says `running` even if a backgrounded command has just ended: its result comes by poll or by notice.
async fn running(call: &Call, mut task: Task, config: &ExecConfig, pending: bool) -> Result<ProcessReply> {
    let id = task.task_id;
    let reading = call.read_end(id, TAIL_CHARS).await.ok();
    if task.status.is_final() {
        (task.status, task.ended_at) = (Status::Running, None);
    }
    let task = call.explained(task).await?;
    let mut process = view(&task, &reading.as_ref().map_or_default(|read| read.latest.chunk.clone()), config);
    process.tail = Some(reading.map_or_default(|reading| reading.text));
    let state = match (&task.waiting_for, task.facts.pid) {
        (Some(reason), _) => format!("Command waiting for {reason} (session {id})."),
        (None, Some(pid)) => format!("Command still running (session {id}, pid {pid})."),
        (None, None) => format!("Command starting (session {id})."),
    };
    let text = format!("{state} Use process (list/poll/log/write/kill/clear/remove) for follow-up.");
    Ok(ProcessReply { process, text, pending, ..ProcessReply::default() })
}
