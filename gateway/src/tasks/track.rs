//! Work that runs elsewhere. Its owner creates the record, renews its lease, and reports the end.

use super::admission::{check_run_id, recorded_text};
use super::cancel::why_cancelled;
use super::{End, Work};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Stage};
use drover_bus::api::{Lease, Options, Track, TrackFinish, TrackHeartbeat};
use drover_bus::launch::Pool;
use drover_bus::session::{agent_of, check_key, check_name, in_full};
use drover_bus::task::{Ending, Status, TRACKED_QUEUE, Task};
use drover_bus::text::{short_line, shorten};
use drover_bus::{Error, Span, TaskId, fresh_id};
use tokio::time::Instant;

fn check(request: &Track) -> Result<(), Error> {
    if request.task.trim().is_empty() {
        return Err(Error::invalid("`task` is empty; say what the work is"));
    }
    request.child_session_key.as_deref().map(check_key).transpose()?;
    for (what, name) in
        [("task kind", &request.task_kind), ("source id", &request.source_id), ("agent id", &request.agent_id)]
    {
        name.as_deref().map(|name| check_name(what, name, 256)).transpose()?;
    }
    let Options {
        label,
        timeout_ms,
        workdir,
        unique,
        session,
        notify,
        channel,
        to,
        thread_id,
        wake,
        result_files,
        flow,
        ..
    } = request.options.clone();
    let known = Options {
        label,
        timeout_ms,
        workdir,
        unique,
        session,
        notify,
        channel,
        to,
        thread_id,
        wake,
        result_files,
        flow,
        ..Options::default()
    };
    if known != request.options {
        return Err(Error::invalid(
            "drover does not start tracked work, so it takes no queue, retry or launch options",
        ));
    }
    Ok(())
}

impl Core {
    fn track(&mut self, request: Track, parent: Option<TaskId>) -> Result<Task> {
        check(&request)?;
        let parent = parent.map(|id| Row::load(&self.db, id)).transpose()?.map(|row| row.task);
        let mut row = self.draft(request.runtime, Pool::Queue, &request.options, parent.as_ref())?;
        let task = &mut row.task;
        (task.run_id, task.task) = (request.run_id.unwrap_or_else(fresh_id), recorded_text(&request.task));
        check_run_id(&task.run_id)?;
        let childs_agent = request.child_session_key.as_deref().and_then(agent_of).map(str::to_owned);
        task.agent_id = request.agent_id.or(childs_agent).or(task.agent_id.take());
        task.child_session_key = request.child_session_key.as_deref().map(in_full).map(str::to_owned);
        (task.queue, task.source_id) = (TRACKED_QUEUE.into(), request.source_id);
        task.about.task_kind = request.task_kind;
        task.about.timeout_ms = request.options.timeout_ms.filter(|timeout| *timeout > Span::ZERO);
        task.about.workdir = request.options.workdir.map(|path| shorten(&path.to_string_lossy(), 4096));
        if let Some(id) = self.find_duplicate(&row, None)? {
            return Ok(Row::load(&self.db, id)?.task);
        }
        if let Some(id) = self.list_unique_key_holders(&row.task, true)?.pop() {
            return Err(Error::conflict(format!("task {id} has that unique key, and is still being cancelled")).into());
        }
        (row.task.task_id, row.stage) = (self.next_task_id(), Some(Stage::Tracked));
        self.remember_session(&row.task)?;
        self.admit(&mut row, None)?;
        self.leases.grant_tracked(row.id());
        if !request.queued && self.start(&mut row, self.now, None)? {
            row.update(&self.db)?;
        }
        Ok(row.task)
    }

    fn tracked(&self, id: TaskId) -> Result<Row> {
        let row = Row::load(&self.db, id)?;
        let reporter = match row.get_work() {
            Work::Command | Work::AgentTurn => "run by a worker, which alone reports on it",
            Work::Tracked if !row.is_cron_run() => return Ok(row),
            Work::Tracked | Work::Flow | Work::Event => "a cron run, which the gateway alone reports on",
        };
        Err(Error::conflict(format!("task {id} is {reporter}")).into())
    }

    fn renew_tracked(&mut self, id: TaskId, request: &TrackHeartbeat) -> Result<()> {
        let mut row = self.tracked(id)?;
        self.leases.renew_tracked(id);
        if !request.queued && self.start(&mut row, self.now, request.pid)? {
            row.update(&self.db)?;
        }
        Ok(())
    }

    fn finish_tracked(&mut self, id: TaskId, request: TrackFinish) -> Result<Task> {
        if !request.status.is_final() || request.status == Status::Lost {
            return Err(Error::invalid("a task finishes as succeeded, failed, timed_out or cancelled").into());
        }
        let mut row = self.tracked(id)?;
        let line = |text: Option<String>| text.map(|text| short_line(&text, 2000));
        let ending = Ending {
            exit_code: request.exit_code,
            exit_signal: line(request.exit_signal),
            error: line(request.error),
            terminal_summary: line(request.terminal_summary),
            ..Ending::default()
        };
        let mut end = End { status: request.status, at: self.now - request.age_ms, ending };
        let was_cancelled = row.task.facts.cancel_requested_at.is_some();
        if was_cancelled && end.status == Status::Succeeded {
            // The operator's word outranks a later success, which is kept beside it.
            let cancelled = End::because(Status::Cancelled, end.at, why_cancelled(&row.task));
            self.finish(&mut row, cancelled)?;
        } else if was_cancelled && end.status == Status::Cancelled {
            end.ending.error.get_or_insert_with(|| why_cancelled(&row.task));
        }
        if !row.task.status.is_final() {
            self.finish(&mut row, end)?;
        } else if row.task.status != end.status && row.task.facts.late_result.is_none() {
            self.keep_late_result(&mut row, end)?;
        }
        Ok(row.task)
    }
}

fn lease(call: &Call, task: Task) -> Lease {
    Lease {
        heartbeat_ms: call.config.tasks.heartbeat(),
        cancel_requested: task.facts.cancel_requested_at.is_some(),
        task,
    }
}

impl Serve for Track {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Lease> {
        let parent = call.from_task;
        Ok(lease(call, call.writer.call(move |core| core.track(self, parent)).await?))
    }
}

impl Serve for TrackHeartbeat {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Lease> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.renew_tracked(id, &self)).await?;
        let deadline = call.deadline.min(Instant::now() + call.config.tasks.heartbeat().duration());
        Ok(lease(call, call.task_when(id, deadline, |task| task.facts.cancel_requested_at.is_some()).await?))
    }
}

impl Serve for TrackFinish {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.finish_tracked(id, self)).await
    }
}
