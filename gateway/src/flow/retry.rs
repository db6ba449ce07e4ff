//! Retrying a flow that failed. No step whose work has succeeded runs again.

use super::lookup::Handle;
use super::steps::StepRow;
use super::store::StoredFlow;
use super::values::{Role, Values};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use drover_bus::api::RetryFlow;
use drover_bus::flow::plan::{Action, OnError};
use drover_bus::flow::{Flow, FlowStatus, FlowView, StepStatus};
use drover_bus::{Error, FlowId, TaskId, fresh_id};

impl Core {
    pub(super) fn retry_flow(&mut self, key: i64, request_id: Option<&str>) -> Result<()> {
        let mut stored = StoredFlow::load(&self.db, key)?;
        let (id, status) = (&stored.flow.flow_id, stored.flow.status);
        if stored.has_served(&self.db, request_id)? {
            return Ok(());
        } else if !stored.flow.is_from_file() {
            return Err(
                Error::conflict(format!("flow {id} has its own controller, which alone can run it again")).into()
            );
        }
        ensure_has_failed(id, status)?;
        self.run_of(key)?;
        self.ensure_no_success_repeats(&stored)?;
        self.attach_retry_to_run(&mut stored)?;
        stored.note_served(&self.db, request_id)?;
        (stored.flow.progress.error, stored.flow.cancel_requested_at) = (None, None);
        self.save_flow(&mut stored, FlowStatus::Running)?;
        self.contain(key, |core| core.restart_run(key))
    }

    /// A late success whose output is not stored can be neither reused nor repeated.
    fn ensure_no_success_repeats(&self, stored: &StoredFlow) -> Result<()> {
        let sql = "SELECT path FROM flow_steps s JOIN tasks t ON t.id = CAST(s.facts ->> 'taskId' AS INTEGER)
            WHERE flow = ? AND s.status = 'failed' AND coalesce(s.facts ->> 'hasResult', s.facts ->> 'tolerated') IS NULL
            AND t.facts ->> '$.lateResult.status' = 'succeeded' AND t.about -> 'agentRun' IS NULL";
        let Some(path) = self.db.value::<String>(sql, [stored.key])? else { return Ok(()) };
        Err(Error::conflict(format!(
            "step `{path}` of flow {} succeeded after it was lost, but its output is not stored, so a retry would run it twice",
            stored.flow.flow_id
        ))
        .into())
    }

    /// Retries the flow if that runs the step of `task` again. Returns the step's task, which is still `task` if
    /// the step has to wait for others or has a late result.
    pub fn retry_step(&mut self, flow_id: &FlowId, path: &str, task: TaskId, request_id: &str) -> Result<TaskId> {
        let pruned = || Error::conflict(format!("task {task} is a step of flow {flow_id}, which has been pruned"));
        let stored = StoredFlow::select(&self.db, "id = ?", [flow_id.as_str()])?.pop().ok_or_else(pruned)?;
        if !stored.has_served(&self.db, Some(request_id))? {
            if let Some(reason) = self.find_step_retry_blocker(&stored, path, task)? {
                return Err(Error::conflict(format!(
                    "task {task} is step `{path}` of flow {flow_id}, {reason}; see `drover flow show {flow_id}`"
                ))
                .into());
            }
            self.retry_flow(stored.key, Some(request_id))?;
        }
        Ok(StepRow::find(&self.db, stored.key, path)?.and_then(|step| step.facts.task_id).unwrap_or(task))
    }

    fn find_step_retry_blocker(&mut self, stored: &StoredFlow, path: &str, task: TaskId) -> Result<Option<String>> {
        let status = stored.flow.status;
        if !matches!(status, FlowStatus::Failed | FlowStatus::Lost) {
            return Ok(Some(format!("which is {status}, and only a flow that failed can be retried")));
        }
        let step = StepRow::find(&self.db, stored.key, path)?.filter(|step| step.facts.task_id == Some(task));
        let Some(step) = step else { return Ok(Some("and that step has been started again since".into())) };
        if step.status == StepStatus::Succeeded {
            return Ok(Some("and a step that succeeded does not run again".into()));
        }
        let is_ignored =
            step.facts.tolerated && self.run_of(stored.key)?.plan.nodes[step.node].on_error != OnError::SkipRest;
        Ok(is_ignored.then(|| "whose `on_error` let the flow continue without it".into()))
    }

    /// Stores the output of a step's task that succeeded after it was lost, so that no retry repeats its work.
    pub fn store_late_step_result(&mut self, row: &Row, output: Vec<u8>) -> Result<()> {
        let sql = "SELECT flow, step FROM flow_tasks WHERE task_id = ? AND step NOT NULL";
        let found = self.db.first(sql, [row.id().0], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        let Some((key, path)) = found else { return Ok(()) };
        self.contain(key, |core| {
            // Later steps have seen a tolerated failure as one without output.
            let is_pending = |step: &StepRow| step.facts.task_id == Some(row.id()) && !step.facts.tolerated;
            let Some(mut step) = StepRow::find(&core.db, key, &path)?.filter(is_pending) else { return Ok(()) };
            let was_cached = core.agenda.runs.contains_key(&key);
            let run = core.run_of(key)?;
            if !was_cached {
                core.agenda.runs.remove(&key);
            }
            let stdout = match &run.plan.nodes[step.node].action {
                Action::Agent(agent) => {
                    super::agent::checked(&String::from_utf8_lossy_owned(output), agent.schema.as_ref())
                        .map(String::into_bytes)
                }
                _ => Ok(output),
            };
            // An answer that does not fit its schema is a failure, which a retry may repeat.
            let Ok(stdout) = stdout else { return Ok(()) };
            Values::of(&core.db, &step).put(Role::Stdout, &stdout)?;
            step.facts.has_result = true;
            step.update(&core.db)
        })
    }

    fn retry_mirrored_flow(&mut self, task: TaskId, request_id: Option<String>) -> Result<()> {
        let run_id = request_id.map_or_else(fresh_id, |request_id| format!("retry:{request_id}"));
        if crate::tasks::lookup::by_run_id(&self.db, &run_id)?.is_some() {
            return Ok(());
        }
        let flow = Handle::Mirror(task).flow(&self.db)?;
        ensure_has_failed(&flow.flow_id, flow.status)?;
        let retry = self.retry_task(task, run_id)?;
        let is_copy = Row::load(&self.db, retry)?.task.about.retry_of == Some(task);
        Ok(is_copy.ok_or_else(|| Error::conflict(format!("task {retry} is active with the same unique key")))?)
    }
}

fn ensure_has_failed(id: &FlowId, status: FlowStatus) -> Result<(), Error> {
    matches!(status, FlowStatus::Failed | FlowStatus::Lost)
        .ok_or_else(|| Error::conflict(format!("flow {id} is {status}; only one that failed can be retried")))
}

impl Serve for RetryFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<FlowView> {
        let handle = call.own_flow(&self.lookup)?;
        let retry = move |core: &mut Core| match handle {
            Handle::Stored(key) => core.retry_flow(key, self.request_id.as_deref()),
            Handle::Mirror(task) => core.retry_mirrored_flow(task, self.request_id),
        };
        call.writer.call(retry).await?;
        call.flow_when(handle, Flow::is_at_rest).await.map_err(Fault::after_commit)
    }
}
