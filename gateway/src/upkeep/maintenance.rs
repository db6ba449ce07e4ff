//! Running the sweep: on its timer, and when an operator asks.

use super::audit::counts_only;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Checkpoint, Row, Sql};
use crate::serve::Gateway;
use crate::tasks::summary;
use drover_bus::Span;
use drover_bus::api::{
    Diagnosis, Diagnostics, Maintain, Maintenance, MaintenanceMode, MaintenanceReport, SweepDecision, SweepReason,
};
use std::sync::Arc;
use tokio::time::Instant;

const FIRST_SWEEP: Span = Span::seconds(5);
const MOST_DIAGNOSES: usize = 1000;

pub async fn sweep_for_ever(gateway: Arc<Gateway>) {
    let interval = gateway.config.tasks.sweep_interval;
    tokio::time::sleep(interval.min(FIRST_SWEEP).duration()).await;
    loop {
        // The writer has logged a failure, and the next sweep tries again.
        if let Ok((swept, _)) = gateway.sweep(None).await
            && swept.tasks.reconciled > 0
        {
            tracing::warn!("{} tasks were not heard of for the grace, and are lost", swept.tasks.reconciled);
        }
        let _ = gateway.writer.checkpoint(Checkpoint::Passive).await;
        tokio::time::sleep(interval.duration()).await;
    }
}

impl Gateway {
    /// Also returns whether the deadline left some of it undone.
    async fn sweep(&self, deadline: Option<Instant>) -> Result<(Maintenance, bool)> {
        let mut total = Maintenance::default();
        loop {
            let (step, more) = self.writer.call(Core::sweep_step).await?;
            total.add(&step);
            if !more || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok((total, more));
            }
        }
    }
}

impl Core {
    /// Why each task that looks stale is kept, or would be called lost.
    fn diagnose(&self) -> Result<Diagnostics> {
        let settings = &self.config.tasks;
        let mut ids = self.leases.expired(Span(2 * settings.heartbeat().0).min(settings.lost_grace));
        let quiet = "SELECT id FROM tasks WHERE status = 'running' AND last_event_at <= ?";
        ids.extend(self.db.task_ids(quiet, [(self.now - settings.stale_running).0])?);
        ids.sort();
        ids.dedup();
        let diagnose = |id| {
            let task = Row::load(&self.db, id)?.task;
            let (decision, reason) = match self.leases.silence(id) {
                silence if silence >= settings.lost_grace => (SweepDecision::WouldReconcile, SweepReason::OwnerUnheard),
                silence if silence > settings.heartbeat() => (SweepDecision::Retained, SweepReason::LostGracePending),
                _ => (SweepDecision::Retained, SweepReason::OwnerHeard),
            };
            Ok(Diagnosis {
                task_id: id,
                age_ms: self.now.since(task.last_event_at),
                run_id: task.run_id,
                runtime: task.runtime,
                status: task.status,
                decision,
                reason,
            })
        };
        Ok(Diagnostics {
            stale_running_tasks: ids.into_iter().take(MOST_DIAGNOSES).map(diagnose).collect::<Result<_>>()?,
        })
    }
}

impl Serve for Maintain {
    async fn serve(self, call: &Call) -> Result<MaintenanceReport> {
        let audit_before = call.audit(counts_only()).await?.summary;
        let diagnostics = call.writer.call(|core| core.diagnose()).await?;
        let (maintenance, more) = match self.apply {
            true => call.sweep(Some(call.deadline)).await?,
            false => (call.writer.call(|core| core.preview_sweep()).await?, false),
        };
        if self.apply && !more {
            call.writer.checkpoint(Checkpoint::Truncate).await?;
        }
        Ok(MaintenanceReport {
            mode: if self.apply { MaintenanceMode::Apply } else { MaintenanceMode::Preview },
            maintenance,
            tasks: call.read(summary)?,
            diagnostics,
            audit_before,
            audit_after: call.audit(counts_only()).await?.summary,
            more,
        })
    }
}
