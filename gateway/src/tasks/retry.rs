//! Running a finished task's work again, through the task's owner.

use super::admission::check_run_id;
use super::{Owner, Work, lookup, stdin, surroundings};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use drover_bus::api::Retry;
use drover_bus::cron::session_of_copy;
use drover_bus::launch::{Launch, Pool};
use drover_bus::task::{Facts, Status, Task};
use drover_bus::{Error, TaskId, to_json};
use rusqlite::Connection;

/// The newest copy in the chain of retries that `id` belongs to, or else `id` itself.
pub fn find_latest_retry(db: &Connection, id: TaskId) -> Result<TaskId> {
    let sql = "SELECT max(task_id) FROM task_retries
        WHERE root_id = coalesce((SELECT root_id FROM task_retries WHERE task_id = ?1), ?1)";
    Ok(db.value(sql, [id.0])?.map_or(id, TaskId))
}

fn load_repeatable_launch(db: &Connection, row: &Row) -> Result<Launch> {
    let id = row.id();
    let reason = match (row.load_launch(db)?, row.get_owner()) {
        (Some(_), _) if stdin::has_streamed_input(db, id)? => {
            format!("cannot be retried: {}; run the command again with its input", stdin::NOT_KEPT)
        }
        (Some(mut launch), _) => {
            // Its attached caller has gone, and had sent nothing.
            launch.stdin &= !std::mem::take(&mut launch.attached);
            return Ok(launch);
        }
        (None, Owner::CronRun { job_id }) => {
            format!("has no command to copy; `drover cron run {job_id}` runs its job again")
        }
        (None, _) => "ran outside drover, which cannot start it again".into(),
    };
    Err(Error::conflict(format!("task {id} {reason}")).into())
}

/// The copy of an isolated cron run has a session of its own, as every run of its job does.
fn isolate_session(copy: &mut Row, launch: &mut Launch, original: TaskId) {
    let id = copy.id();
    if let Some(key) = &mut copy.task.child_session_key
        && let Some(new_key) = session_of_copy(key, original, id)
    {
        launch.turn.iter_mut().for_each(|turn| turn.session_key = new_key.clone());
        *key = new_key;
    }
}

impl Core {
    /// Returns the task that runs the work again. A request with the same `run_id` gets the same one.
    pub fn retry_task(&mut self, id: TaskId, run_id: String) -> Result<TaskId> {
        check_run_id(&run_id)?;
        let original = Row::load(&self.db, id)?;
        if let Some(copy) = lookup::by_run_id(&self.db, &run_id)? {
            // A session key or a mirrored flow resolves to the copy itself once that exists.
            return match Row::load(&self.db, copy)?.task.about.retry_of {
                Some(source) if source == id || copy == id => Ok(copy),
                _ => Err(Error::conflict(format!("the run id {run_id:?} belongs to task {copy}")).into()),
            };
        }
        match original.get_owner() {
            Owner::FlowStep { flow_id, path } => self.retry_step(flow_id, path, id, &run_id),
            Owner::Heartbeat => {
                Err(Error::conflict(format!("task {id} is a heartbeat turn, which has no retry")).into())
            }
            Owner::ManagedFlow { flow_id } => {
                self.ensure_flow_accepts_tasks(flow_id)?;
                self.copy_task(original, run_id)
            }
            Owner::Caller | Owner::CronRun { .. } => self.copy_task(original, run_id),
        }
    }

    /// A final status never changes, so the retry is a new task.
    fn copy_task(&mut self, original: Row, run_id: String) -> Result<TaskId> {
        let (id, latest) = (original.id(), Row::load(&self.db, find_latest_retry(&self.db, original.id())?)?);
        if !latest.task.status.is_final() {
            let subject =
                if latest.id() == id { format!("task {id}") } else { format!("its retry, task {},", latest.id()) };
            return Err(Error::conflict(format!("{subject} is still {}; cancel it first", latest.task.status)).into());
        }
        let mut launch = load_repeatable_launch(&self.db, &original)?;
        let after = self.resolve_retry_dependencies(&original)?;
        let mut copy = original.clone();
        let task = &mut copy.task;
        (task.run_id, task.status, task.attempt, task.created_at) = (run_id, Status::Queued, 1, self.now);
        (task.started_at, task.ended_at, task.cleanup_after, task.dismissed_at) = (None, None, None, None);
        (task.about.retry_of, task.about.after, task.about.scheduled_at) = (Some(id), Vec::new(), None);
        task.worker_id = None;
        task.facts = Facts { result_files: original.task.facts.result_files.clone(), ..Facts::default() };
        let root_id = *task.about.retry_root.get_or_insert(id);
        crate::delivery::expect_delivery(task);
        if let Some(duplicate) = self.find_duplicate(&copy, Some(&launch))? {
            return Ok(duplicate);
        }
        if let Some(run) = &copy.task.about.agent_run {
            let no_agent = || Error::conflict(format!("task {id} had no agent; spawn it again, and name one"));
            copy.task.agent_id.as_ref().ok_or_else(no_agent)?;
            self.check_limits(&copy.task, run.depth, copy.task.parent_task_id.is_some())?;
        }
        let predecessors = match original.get_owner() {
            Owner::CronRun { job_id } => self.apply_overlap_policy_to_copy(job_id)?,
            _ => Vec::new(),
        };
        copy.task.task_id = self.next_task_id();
        if let Owner::CronRun { job_id } = original.get_owner() {
            isolate_session(&mut copy, &mut launch, id);
            self.snapshot_job_for_copy(job_id, copy.id())?;
        }
        copy.surroundings = self.pin_environment(original.surroundings, &original, original.task.status)?;
        surroundings::count_uses(&self.db, copy.surroundings, 1)?;
        // No dependency has failed, so neither call returns an end.
        match copy.task.agent_id.clone().filter(|_| copy.get_work() == Work::AgentTurn) {
            Some(agent) => self.place_turn(&mut copy, &agent, &after, predecessors, None, true)?,
            None => self.set_initial_state(&mut copy, &after, predecessors, None)?,
        };
        self.db.run("INSERT INTO task_retries VALUES (?, ?)", [copy.id().0, root_id.0])?;
        self.link_retry(id, copy.id())?;
        if latest.id() != id {
            self.link_retry(latest.id(), copy.id())?;
        }
        self.admit(&mut copy, Some(&to_json(&launch)))?;
        if copy.pool == Pool::Exec || copy.task.about.pty {
            self.list_process(copy.id(), Some(self.now), self.config.exec.cleanup_ms)?;
        }
        Ok(copy.id())
    }

    /// The latest retry of each dependency, none of which has failed.
    fn resolve_retry_dependencies(&self, original: &Row) -> Result<Vec<String>> {
        let task = &original.task;
        let has_started = task.started_at.is_some() || task.attempt > 1;
        let mut after = Vec::new();
        // A cron run waits only as its job's overlap policy says.
        for dependency in task.about.after.iter().filter(|_| !original.is_cron_run()) {
            let needed = find_latest_retry(&self.db, *dependency)?;
            let problem = match Row::find(&self.db, needed)?.map(|row| row.task.status) {
                Some(Status::Succeeded | Status::Queued | Status::Running) => {
                    after.push(needed.to_string());
                    continue;
                }
                // It had succeeded, or the original would not have started.
                None if has_started => continue,
                None => "has been pruned, so its result is unknown; submit the command again".into(),
                Some(status) => format!("ended as {status}; retry that first"),
            };
            return Err(
                Error::conflict(format!("task {} depends on task {needed}, which {problem}", task.task_id)).into()
            );
        }
        Ok(after)
    }

    /// Records that `retry` runs the work of the finished task `id` again. A lost task may still be running, and is stopped.
    pub fn link_retry(&mut self, id: TaskId, retry: TaskId) -> Result<()> {
        let Some(mut row) = Row::find(&self.db, id)?.filter(|row| row.task.status.is_final()) else { return Ok(()) };
        if row.task.facts.retried_by.replace(retry).is_none() {
            self.counts.count_retried(&row.task);
        }
        if row.task.status == Status::Lost {
            row.task.facts.cancel_requested_at.get_or_insert(self.now);
            row.task.dismissed_at.get_or_insert(self.now);
            self.order_cancel(&row);
        }
        self.amend(&mut row)
    }
}

impl Serve for Retry {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        let retry = call.writer.call(move |core| core.retry_task(id, self.run_id)).await?;
        call.task(retry).await.map_err(Fault::after_commit)
    }
}
