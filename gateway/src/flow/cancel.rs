//! Cancelling a flow: a stored intent that stops its tasks, and ends the flow when the last of them has ended.

use super::lookup::Handle;
use super::store::StoredFlow;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::Sql;
use drover_bus::api::{CancelFlow, FlowCancelled};
use drover_bus::flow::FlowStatus;

impl Core {
    fn is_past_cancelling(&self, stored: &StoredFlow) -> Result<bool> {
        let status = stored.flow.status;
        Ok(status.is_final() && status != FlowStatus::Lost && self.run_that_retries(stored)?.is_none())
    }

    pub(super) fn cancel_flow(&mut self, key: i64, why: &str) -> Result<()> {
        let mut stored = StoredFlow::load(&self.db, key)?;
        let status = stored.flow.status;
        // A lost task may yet be running somewhere.
        let lost = "SELECT id FROM flow_tasks CROSS JOIN tasks ON id = task_id WHERE flow = ? AND status = 'lost'";
        let reason = format!("flow {} was cancelled", stored.flow.flow_id);
        for task in self.db.task_ids(lost, [key])?.into_iter().chain(stored.active_tasks(&self.db)?).rev() {
            self.cancel_because(task, Some(&reason))?;
        }
        if self.is_past_cancelling(&stored)? || stored.flow.cancel_requested_at.is_some() {
            return Ok(());
        }
        (stored.flow.cancel_requested_at, stored.flow.progress.error) = (Some(self.now), Some(why.to_owned()));
        self.save_flow(&mut stored, if status.is_final() { FlowStatus::Cancelled } else { status })?;
        match stored.flow.is_from_file() && !status.is_final() {
            true => self.contain(key, |core| core.stop_run(key)),
            false => self.conclude_cancel(key),
        }
    }

    /// A flow at a gate has no task through which a stop would reach it.
    pub fn cancel_flows_of(&mut self, session: &str) -> Result<()> {
        let sql = "SELECT key FROM flows WHERE owner_key = ? AND owner_key != '' AND ended_at IS NULL";
        let keys: Vec<i64> = self.db.all(sql, [session], |row| row.get(0))?;
        keys.into_iter().try_for_each(|key| self.cancel_flow(key, "its session was stopped"))
    }

    /// Ends a flow whose cancel has nothing left to wait for.
    pub(super) fn conclude_cancel(&mut self, key: i64) -> Result<()> {
        let mut stored = StoredFlow::load(&self.db, key)?;
        let flow = &stored.flow;
        if flow.cancel_requested_at.is_none() || flow.status.is_final() || stored.has_active_task(&self.db)? {
            return Ok(());
        }
        stored.flow.progress.wait_json = None;
        self.save_flow(&mut stored, FlowStatus::Cancelled)
    }
}

impl Serve for CancelFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<FlowCancelled> {
        let handle = call.own_flow(&self.lookup)?;
        let cancel = move |core: &mut Core| {
            let has_ended = matches!(handle.flow(&core.db)?.status, FlowStatus::Succeeded | FlowStatus::Failed);
            // Where nothing is cancelled, the reply will say so.
            match handle {
                Handle::Stored(key) if has_ended && core.is_past_cancelling(&StoredFlow::load(&core.db, key)?)? => {
                    Ok(())
                }
                Handle::Stored(key) => core.cancel_flow(key, "Cancelled by operator."),
                Handle::Mirror(_) if has_ended => Ok(()),
                Handle::Mirror(task) => core.cancel(task),
            }
        };
        call.writer.call(cancel).await?;
        let flow = call.flow_when(handle, |flow| flow.status.is_final()).await.map_err(Fault::after_commit)?;
        let reason = match flow.flow.status {
            FlowStatus::Cancelled => None,
            ended if ended.is_final() => {
                let active = flow.tasks.iter().filter(|task| !task.status.is_final()).take(10);
                let left =
                    active.map(|task| format!("; task {0} goes on until `drover tasks cancel {0}`", task.task_id));
                Some(format!("it had already ended: {ended}{}", left.collect::<String>()))
            }
            _ => Some("the cancel is stored, and the flow ends when its last active task does".into()),
        };
        Ok(FlowCancelled { found: true, cancelled: reason.is_none(), reason, flow })
    }
}
