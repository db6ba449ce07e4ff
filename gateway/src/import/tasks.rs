//! An imported task, which is stored as finished work that ran elsewhere.

use super::{Name, check_record, find_former};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::admission::{check_run_id, recorded_text};
use crate::tasks::{lookup, tails};
use drover_bus::api::{FormerTask, ImportReport, Options, RecordKind};
use drover_bus::launch::Pool;
use drover_bus::output::Tail;
use drover_bus::task::{DeliveryStatus, Runtime, Status, TRACKED_QUEUE};
use drover_bus::{Blob, FlowId, TaskId, fresh_id};

pub const WAS_ACTIVE: &str = "it was still active when it was imported";

impl Core {
    /// A refusal leaves nothing behind.
    pub(super) fn add_former_task(&mut self, former: FormerTask, report: &mut ImportReport) -> Result<()> {
        let times = [Some(former.created_at), former.started_at, former.ended_at, former.last_event_at];
        let keys =
            [&former.child_session_key, &former.agent_id, &former.source_id, &former.task_kind].map(Option::as_ref);
        let keys = keys.into_iter().chain(former.aliases.iter().map(Some));
        check_record(&former.id, keys, times.into_iter().chain([former.scheduled_at]))?;
        let pool = if former.runtime == Runtime::Cron { Pool::Cron } else { Pool::Queue };
        let session = Some(former.owner_key).filter(|key| !key.is_empty());
        let options = Options { session, queue: Some(TRACKED_QUEUE.into()), ..Options::default() };
        let mut row = self.draft(former.runtime, pool, &options, None)?;
        let flow = self.flow_of_former(former.parent_flow_id.as_deref())?;
        let parent = former.parent_task_id.map(|parent| find_former(&self.db, Name::Task, &parent)).transpose()?;

        let mut was_cut = false;
        let mut kept = |text: String| {
            let recorded = recorded_text(&text);
            was_cut |= recorded != text;
            recorded
        };
        let task = &mut row.task;
        task.run_id = self.free_run_id([former.run_id.as_ref(), Some(&former.id)])?;
        (task.task_id, task.task, task.status) = (self.next_task_id(), kept(former.task), former.status);
        (task.source_id, task.child_session_key) = (former.source_id, former.child_session_key);
        (task.agent_id, task.parent_task_id) = (former.agent_id, parent.flatten().map(TaskId));
        (task.notify_policy, task.delivery_status) = (former.notify_policy, former.delivery_status);
        let (about, facts) = (&mut task.about, &mut task.facts);
        (about.task_kind, about.label) = (former.task_kind, former.label.map(&mut kept));
        (about.requester_origin, about.scheduled_at) = (former.requester_origin, former.scheduled_at);
        (about.former_id, about.parent_flow_id) = (Some(former.id.clone()), flow.as_ref().map(|(_, id)| id.clone()));
        facts.progress_summary = former.progress_summary.map(&mut kept);
        facts.delivery_error = former.delivery_error.map(&mut kept);
        facts.ending.terminal_summary = former.terminal_summary.map(&mut kept);
        (facts.ending.error, facts.ending.exit_code) = (former.error.map(&mut kept), former.exit_code);

        task.created_at = times.into_iter().flatten().min().unwrap_or(former.created_at);
        task.last_event_at = times.into_iter().flatten().max().unwrap_or(former.created_at);
        task.started_at = former.started_at;
        task.ended_at = former.ended_at.or(Some(task.last_event_at)).max(task.started_at);
        task.cleanup_after = Some(self.now + self.config.tasks.retention);
        if !task.status.is_final() {
            (task.status, task.facts.ending.error) = (Status::Lost, Some(WAS_ACTIVE.into()));
            report.lost += 1;
        }
        if task.delivery_status == DeliveryStatus::Pending {
            task.delivery_status = DeliveryStatus::NotApplicable;
            report.leave_out(RecordKind::Task, &former.id, "its notice, which had not been sent");
        }
        if was_cut {
            report.leave_out(RecordKind::Task, &former.id, "text past 2,000 characters");
        }

        self.store_finished(&mut row)?;
        if let Some((key, _)) = flow {
            self.db.run("INSERT INTO flow_tasks (task_id, flow, active) VALUES (?, ?, 0)", [row.id().0, key])?;
        }
        former.aliases.iter().chain([&former.id]).try_for_each(|name| self.remember(Name::Task, name, row.id().0))
    }

    fn store_finished(&mut self, row: &mut Row) -> Result<()> {
        // A job's history shows the end of each run's output, of which the summary is all that is left.
        if let Some(output) = row.task.facts.ending.terminal_summary.clone().filter(|_| row.pool == Pool::Cron) {
            row.task.facts.ending.output_bytes = output.len() as u64;
            tails::store(&self.db, row.id(), 1, &Tail { data: Blob(output.into()), ..Tail::default() })?;
        }
        self.counts.enter(&row.task);
        row.insert(&self.db, None)?;
        row.update(&self.db)
    }

    /// The first that is a run id, and that no task has.
    fn free_run_id(&self, wanted: [Option<&String>; 2]) -> Result<String> {
        for run_id in wanted.into_iter().flatten().filter(|run_id| check_run_id(run_id).is_ok()) {
            if lookup::by_run_id(&self.db, run_id)?.is_none() {
                return Ok(run_id.clone());
            }
        }
        Ok(fresh_id())
    }

    fn flow_of_former(&self, former: Option<&str>) -> Result<Option<(i64, FlowId)>> {
        let key = former.map(|former| find_former(&self.db, Name::Flow, former)).transpose()?.flatten();
        self.db.first("SELECT key, id FROM flows WHERE key = ?", [key], |row| Ok((row.get(0)?, row.parsed(1)?)))
    }
}
