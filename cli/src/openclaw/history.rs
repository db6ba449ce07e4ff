//! The jobs' run logs. In drover a run is a task, so an entry adds to its task, or becomes one if that was pruned.

use super::database::Record;
use super::jobs::usable_id;
use crate::render::counted;
use drover_bus::api::{FormerJob, FormerTask, ImportReport, RecordKind};
use drover_bus::cron::RunStatus;
use drover_bus::json_numbers::deserialize_value;
use drover_bus::task::{DeliveryStatus, NotifyPolicy, Runtime, Status};
use drover_bus::{Span, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    ts: Timestamp,
    job_id: String,
    status: RunStatus,
    error: Option<String>,
    summary: Option<String>,
    run_id: Option<String>,
    run_at_ms: Option<Timestamp>,
    duration_ms: Option<Span>,
    session_key: Option<String>,
    delivery_status: Option<String>,
    delivery_error: Option<String>,
    #[serde(default)]
    diagnostics: Value,
}

impl Entry {
    fn began(&self) -> Timestamp {
        self.run_at_ms.unwrap_or(self.ts)
    }

    fn task_status(&self) -> Status {
        match self.status {
            RunStatus::Ok => Status::Succeeded,
            _ if self.error.as_ref().is_some_and(|error| error.contains("job execution timed out")) => Status::TimedOut,
            _ => Status::Failed,
        }
    }

    fn as_task(&self, run_id: String, name: &str) -> FormerTask {
        let delivery_status = match self.delivery_status.as_deref() {
            Some("delivered") => DeliveryStatus::Delivered,
            Some("not-delivered") if self.delivery_error.is_some() => DeliveryStatus::Failed,
            _ => DeliveryStatus::NotApplicable,
        };
        FormerTask {
            id: run_id.clone(),
            aliases: Vec::new(),
            run_id: Some(run_id),
            runtime: Runtime::Cron,
            status: Status::Running,
            task: name.into(),
            task_kind: None,
            label: Some(name.into()),
            source_id: Some(usable_id(&self.job_id)),
            owner_key: String::new(),
            child_session_key: self.session_key.clone(),
            agent_id: None,
            parent_task_id: None,
            parent_flow_id: None,
            notify_policy: NotifyPolicy::Silent,
            delivery_status,
            requester_origin: None,
            scheduled_at: Some(self.began()),
            created_at: self.began(),
            started_at: Some(self.began()),
            ended_at: None,
            last_event_at: None,
            exit_code: None,
            error: None,
            delivery_error: None,
            progress_summary: None,
            terminal_summary: None,
        }
    }

    fn add_to(self, task: &mut FormerTask) {
        // The log has the result even where a crash kept it from the task.
        if !task.status.is_final() || task.status == Status::Lost {
            task.status = self.task_status();
            task.ended_at = Some(self.duration_ms.map_or(self.ts, |took| self.began() + took));
            (task.error, task.terminal_summary) = (self.error, self.summary);
        }
        let steps = self.diagnostics["entries"].as_array().into_iter().flatten();
        task.exit_code = steps.filter_map(|step| step["exitCode"].as_i64()?.try_into().ok()).next_back();
        task.delivery_error = self.delivery_error;
        task.scheduled_at.take_if(|_| self.run_id.as_ref().is_some_and(|run_id| run_id.starts_with("manual:")));
        task.aliases.extend(self.run_id);
    }
}

pub fn merge(entries: Vec<Record>, tasks: &mut Vec<FormerTask>, jobs: &mut [FormerJob], report: &mut ImportReport) {
    let run_of = |(index, task): (usize, &FormerTask)| {
        let job = task.source_id.clone().filter(|_| task.runtime == Runtime::Cron)?;
        Some(((job, task.started_at.unwrap_or(task.created_at)), index))
    };
    let mut runs: HashMap<_, _> = tasks.iter().enumerate().filter_map(run_of).collect();
    let mut jobs: HashMap<_, _> = jobs.iter_mut().map(|job| (job.spec.id.clone(), job)).collect();
    let (mut homeless, mut never_ran) = (BTreeMap::<String, u64>::new(), HashSet::new());
    for record in entries {
        let job = record.get("jobId").and_then(Value::as_str).unwrap_or("without an id").to_owned();
        let has_usage = ["model", "provider", "usage"].iter().any(|name| record.contains_key(*name));
        let entry: Entry = match deserialize_value(record) {
            Ok(entry) => entry,
            Err(cause) => {
                report.leave_out(RecordKind::Job, &job, format!("a run that drover cannot read: {cause}"));
                continue;
            }
        };
        let (run_id, key) = (format!("cron:{job}:{}", entry.began().0), (usable_id(&job), entry.began()));
        let job = jobs.get_mut(&key.0);
        if entry.status == RunStatus::Skipped {
            // A skipped run is no task here, and OpenClaw's task for it would read as a success.
            never_ran.extend(runs.get(&key).map(|index| tasks[*index].id.clone()));
            let reason = entry.error.or(entry.summary).unwrap_or("OpenClaw skipped it".into());
            match job {
                Some(job) => job.skipped.push((key.1, reason)),
                None => *homeless.entry(entry.job_id).or_default() += 1,
            }
            continue;
        }
        let index = match runs.get(&key) {
            Some(index) => *index,
            None => {
                tasks.push(entry.as_task(run_id.clone(), job.map_or(&entry.job_id, |job| &job.spec.name)));
                *runs.entry(key).or_insert(tasks.len() - 1)
            }
        };
        if has_usage {
            report.leave_out(RecordKind::Task, &tasks[index].id, "its model and its token usage");
        }
        tasks[index].aliases.push(run_id);
        entry.add_to(&mut tasks[index]);
        tasks[index].aliases.dedup();
    }
    for task in tasks.extract_if(.., |task| never_ran.contains(&task.id)) {
        report.leave_out(RecordKind::Task, &task.id, "all of it, since its run was skipped");
    }
    for (job, count) in homeless {
        let runs = counted(count, "skipped run");
        report.leave_out(RecordKind::Job, &job, format!("{runs}, since the job itself is not imported"));
    }
}
