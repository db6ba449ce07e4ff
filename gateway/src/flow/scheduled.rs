//! Cron runs whose work is a flow. The run's task goes to no worker: it is running for as long as its flow is.

use super::environment::FlowEnvironment;
use super::run::{Prepared, Settings};
use super::steps::{Halt, ROOT, StepRow, has_failed_as};
use super::store::StoredFlow;
use super::values::{catch_too_large, last_result};
use crate::core::Core;
use crate::delivery::is_adhoc;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql, Stage};
use crate::tasks::cancel::why_cancelled;
use crate::tasks::{End, Work};
use drover_bus::api::Options;
use drover_bus::flow::{FlowStatus, Origin, text_of};
use drover_bus::task::{Ending, NotifyPolicy, Status};
use drover_bus::text::shorten;
use drover_bus::{Error, TaskId};

pub fn is_scheduled(row: &Row) -> bool {
    row.get_work() == Work::Flow
}

fn has_failed(own: &StoredFlow) -> bool {
    matches!(own.flow.status, FlowStatus::Failed | FlowStatus::Lost)
}

impl Core {
    /// The cron run whose own flow this is.
    fn find_run_of_flow(&self, stored: &StoredFlow) -> Result<Option<Row>> {
        let Some(parent) = stored.flow.parent_task_id else { return Ok(None) };
        let is_own = self.find_flow_of_run(parent)?.is_some_and(|own| own.key == stored.key);
        Ok(Row::find(&self.db, parent)?.filter(|run| is_own && is_scheduled(run)))
    }

    /// The cron run that is going to retry this flow.
    pub(super) fn run_that_retries(&self, stored: &StoredFlow) -> Result<Option<TaskId>> {
        let run = self.find_run_of_flow(stored)?.filter(|run| has_failed(stored) && run.stage.is_some());
        Ok(run.map(|run| run.id()))
    }

    /// Gives a retry of a scheduled flow an active run, so that the job's overlap policy, history and delivery apply.
    pub(super) fn attach_retry_to_run(&mut self, stored: &mut StoredFlow) -> Result<()> {
        let Some(run) = self.find_run_of_flow(stored)? else { return Ok(()) };
        if run.stage.is_some() {
            self.agenda.cron_runs.push_back(run.id());
        } else if let Some(new_run) = self.create_run_for_flow_retry(&run.task)? {
            self.db.run("UPDATE flows SET parent_task = ? WHERE key = ?", [new_run.0, stored.key])?;
            stored.flow.parent_task_id = Some(new_run);
        }
        Ok(())
    }

    fn find_flow_of_run(&self, run: TaskId) -> Result<Option<StoredFlow>> {
        Ok(StoredFlow::select(&self.db, "parent_task = ? ORDER BY key LIMIT 1", [run.0])?.pop())
    }

    /// Brings a run and its flow into line with each other, whichever of them has changed.
    pub(super) fn align_cron_run(&mut self, id: TaskId) -> Result<()> {
        let Some(mut row) = Row::find(&self.db, id)?.filter(is_scheduled) else { return Ok(()) };
        match (row.stage, self.find_flow_of_run(id)?) {
            (Some(Stage::Tracked), Some(own)) if own.flow.status.is_final() => {
                let end = self.end_of(&own)?;
                self.end_attempt(&mut row, end)
            }
            // The run was waiting for its retry.
            (Some(_), Some(own)) if own.flow.status == FlowStatus::Cancelled => {
                let end = self.end_of(&own)?;
                self.finish(&mut row, end)
            }
            (Some(Stage::Ready), own) => {
                row.stage = Some(Stage::Tracked);
                self.start(&mut row, self.now, None)?;
                row.update(&self.db)?;
                // A retry of the run goes on with its flow.
                let begun = match own {
                    Some(own) if has_failed(&own) => self.retry_flow(own.key, None),
                    // It was retried by hand, and may even be over.
                    Some(_) => {
                        self.agenda.cron_runs.push_back(id);
                        Ok(())
                    }
                    None => self.begin_scheduled(&row),
                };
                match begun {
                    Err(Fault::Refused(refusal)) => {
                        self.finish(&mut row, End::because(Status::Failed, self.now, refusal.message))
                    }
                    begun => begun,
                }
            }
            (Some(Stage::Delayed), Some(own)) if !has_failed(&own) => {
                self.enqueue(&mut row, None);
                self.amend(&mut row)
            }
            (_, Some(own)) if row.task.facts.cancel_requested_at.is_some() => {
                self.cancel_flow(own.key, &why_cancelled(&row.task))
            }
            _ => Ok(()),
        }
    }

    fn begin_scheduled(&mut self, run: &Row) -> Result<()> {
        let (job, payload, mut route) = self.flow_job(&run.task)?;
        let environment = FlowEnvironment::load_for_job(self, job.surroundings)?;
        let prepared = Prepared::new(&payload.files, Origin::Stored, payload.args, &environment)?;
        if StoredFlow::by_run_id(&self.db, &run.task.run_id)?.is_some() {
            return Err(Error::conflict("another flow has this run's id").into());
        }
        // The job's delivery tells of the end, so the flow's own route serves its gates alone.
        let options = Options {
            session: Some(job.spec.session().trim().to_owned()),
            notify: Some(NotifyPolicy::Silent),
            ..Options::default()
        };
        let mut stored = self.draft_run(&prepared, run.task.run_id.clone(), &options, Some(run.id()))?;
        let private_route = route.take_if(|route| is_adhoc(route));
        (stored.flow.requester_origin, stored.surroundings) = (route, job.surroundings);
        let settings = Settings {
            queue: job.spec.queue,
            has_own_workdir: payload.has_own_cwd,
            timeout_ms: run.task.about.timeout_ms,
            private_route,
            ..Settings::default()
        };
        self.begin_run(stored, prepared, settings).map(drop)
    }

    fn end_of(&self, StoredFlow { key, flow, .. }: &StoredFlow) -> Result<End> {
        if flow.status == FlowStatus::Succeeded {
            let output = match catch_too_large(last_result(&self.db, *key, ROOT, u32::MAX))? {
                Ok(output) => output.map(|output| shorten(text_of(&output).trim(), 4000)),
                Err(cause) => Some(format!("Flow {} succeeded, but {cause}", flow.flow_id)),
            };
            let ending = Ending { terminal_summary: output.filter(|output| !output.is_empty()), ..Ending::default() };
            return Ok(End { status: Status::Succeeded, at: self.now, ending });
        }
        // The job's retries must not start again what was stopped, or what may still be running.
        let failed_as = |status| has_failed_as(&self.db, *key, ROOT, status);
        let status = match flow.status {
            FlowStatus::Cancelled => Status::Cancelled,
            _ if failed_as(Status::Cancelled)? => Status::Cancelled,
            _ if failed_as(Status::Lost)? => Status::Lost,
            _ if StepRow::load(&self.db, *key, ROOT)?.facts.halt == Some(Halt::TimedOut) => Status::TimedOut,
            _ => Status::Failed,
        };
        Ok(End::because(
            status,
            self.now,
            format!("flow {}: {}", flow.flow_id, flow.progress.error.as_deref().unwrap_or_default()),
        ))
    }
}
