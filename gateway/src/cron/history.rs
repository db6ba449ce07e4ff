//! Reading what became of a job's slots.

use super::store::StoredJob;
use crate::api::{Call, Serve};
use crate::fault::{Fault, Result};
use crate::ledger::{COLUMNS, Columns, Row, Sql};
use crate::offline::Stored;
use crate::tasks::listing::page_size;
use crate::tasks::tails;
use drover_bus::api::{ListRuns, Runs};
use drover_bus::config::Config;
use drover_bus::cron::{RunAction, RunDelivery, RunEntry, RunStatus};
use drover_bus::task::{DeliveryStatus, Task};
use drover_bus::text::last_chars;
use drover_bus::{Error, ErrorCode, Timestamp};
use rusqlite::Connection;

/// The end of what a run printed.
pub fn output_of(db: &Connection, task: &Task, chars: usize) -> Result<Option<String>> {
    if task.about.agent_run.is_some() || task.about.task_kind.as_deref() == Some(crate::tasks::FLOW_TASK_KIND) {
        return Ok(task.facts.ending.terminal_summary.clone());
    }
    let Some(tail) = tails::load(db, task.task_id, task.attempt)? else { return Ok(None) };
    let text = String::from_utf8_lossy(&tail.data.0);
    let (text, kept) = (text.trim(), last_chars(text.trim(), chars));
    let cut = if kept.len() < text.len() || tail.offset > 0 { "…" } else { "" };
    Ok((!kept.is_empty()).then(|| format!("{cut}{kept}")))
}

/// Newest first. `params` are the job, those of `condition`, and the limit.
pub fn runs_of(db: &Connection, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Task>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM tasks WHERE pool = 'cron' AND source_id = ? AND {condition} ORDER BY id DESC LIMIT ?"
    );
    db.all(&sql, params, |row| Ok(Row::read(row)?.task))
}

pub fn duration(task: &Task) -> Option<drover_bus::Span> {
    Some(task.ended_at?.since(task.started_at?))
}

fn blank_entry(job: &str, ts: Timestamp, status: RunStatus) -> RunEntry {
    let action =
        if matches!(status, RunStatus::Queued | RunStatus::Running) { RunAction::Started } else { RunAction::Finished };
    RunEntry { ts, job_id: job.to_owned(), action, status, ..RunEntry::default() }
}

fn run_entry(db: &Connection, job: &str, task: Task) -> Result<RunEntry> {
    let delivery = match task.delivery_status {
        DeliveryStatus::Delivered | DeliveryStatus::SessionQueued => RunDelivery::Delivered,
        DeliveryStatus::Failed => RunDelivery::NotDelivered,
        DeliveryStatus::Pending => RunDelivery::Unknown,
        DeliveryStatus::NotApplicable => RunDelivery::NotRequested,
    };
    let status = RunStatus::from(&task);
    Ok(RunEntry {
        reason: task.facts.cancel_reason.clone().filter(|_| status == RunStatus::Skipped),
        scheduled_at: task.about.scheduled_at,
        task_id: Some(task.task_id),
        task_status: Some(task.status),
        run_at_ms: task.started_at,
        duration_ms: duration(&task),
        exit_code: task.facts.ending.exit_code,
        summary: output_of(db, &task, 2000)?,
        delivery_status: Some(delivery),
        delivery_error: task.facts.delivery_error,
        late_status: task.facts.late_result.map(|late| late.status),
        run_id: Some(task.run_id),
        session_key: task.child_session_key,
        error: task.facts.ending.error.filter(|_| status != RunStatus::Skipped),
        ..blank_entry(job, task.ended_at.unwrap_or(task.created_at), status)
    })
}

impl Stored for ListRuns {
    fn read(self, db: &Connection, _: &Config) -> Result<Runs> {
        let job = match StoredJob::resolve(db, &self.job) {
            Err(Fault::Refused(missing)) if missing.code == ErrorCode::NotFound => None,
            job => Some(job?),
        };
        let id = job.as_ref().map_or_else(|| id_of_removed(db, &self.job), |job| Ok(job.spec.id.clone()))?;
        let end = self.end();
        let limit = page_size(self.limit.unwrap_or(end) as usize, end.saturating_sub(self.offset) as usize)?;
        let mut entries = Vec::new();
        let runs = match &self.run_id {
            Some(run_id) => runs_of(db, "run_id = ?", (&id, run_id, 1))?,
            None => runs_of(db, "true", (&id, end + 1))?,
        };
        for task in runs {
            entries.push((task.about.scheduled_at.unwrap_or(task.created_at), run_entry(db, &id, task)?));
        }
        let gaps = "SELECT last_slot, first_slot, status, reason FROM cron_gaps WHERE job_id = ? ORDER BY last_slot DESC LIMIT ?";
        entries.extend(db.all(gaps, (&id, if self.run_id.is_some() { 0 } else { end + 1 }), |row| {
            let slot = Timestamp(row.get(0)?);
            let scheduled_from = row.time(1)?.filter(|first| *first != slot);
            Ok((
                slot,
                RunEntry {
                    scheduled_at: Some(slot),
                    scheduled_from,
                    reason: row.get(3)?,
                    ..blank_entry(&id, slot, row.parsed(2)?)
                },
            ))
        })?);
        entries.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let (job_name, next_run_at_ms) = job.map_or((None, None), |job| (Some(job.spec.name), job.next_at));
        let has_more = entries.len() > end as usize;
        let entries =
            entries.into_iter().map(|(_, entry)| RunEntry { job_name: job_name.clone(), next_run_at_ms, ..entry });
        Ok(Runs { has_more, entries: entries.skip(self.offset as usize).take(limit).collect() })
    }
}

/// Runs carry their job's id and name, and may outlast the record of its removal.
fn id_of_removed(db: &Connection, name: &str) -> Result<String> {
    if let Some(id) = super::removal::find_removed_job_id(db, name)? {
        return Ok(id);
    }
    let sql = "WITH RECURSIVE jobs (id) AS (
            VALUES ('') UNION SELECT (SELECT min(source_id) FROM tasks WHERE pool = 'cron' AND source_id > jobs.id) FROM jobs)
        SELECT source_id FROM jobs JOIN tasks t ON t.id = (SELECT max(id) FROM tasks WHERE pool = 'cron' AND source_id = jobs.id)
        WHERE source_id = ?1 OR about ->> 'label' = ?1 ORDER BY t.id DESC";
    db.value(sql, [name])?
        .ok_or_else(|| Error::not_found(format!("there is no cron job {name:?}, and no run of one")).into())
}

impl Serve for ListRuns {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<Runs> {
        self.job = call.own_job(&self.job)?;
        let mut runs = call.scan(|db, config| self.read(db, config)).await?;
        for entry in runs.entries.iter_mut().filter(|entry| entry.status == RunStatus::Queued) {
            let waiting = call.task(entry.task_id.unwrap_or_default()).await?.waiting_for;
            entry.reason = waiting.map(|reason| format!("waiting for {reason}"));
        }
        runs.has_more |= call.cut_to_fit(&mut runs.entries);
        Ok(runs)
    }
}
