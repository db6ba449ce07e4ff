//! Making the task for one run of a job.

use super::clock::LONGEST_LINE;
use super::snapshot::JobSnapshot;
use super::store::StoredJob;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Stage};
use crate::tasks::admission::{check_run_id, recorded_text};
use crate::tasks::{EVENT_TASK_KIND, End, FLOW_TASK_KIND, lookup, surroundings};
use drover_bus::api::{Options, RunJob};
use drover_bus::cron::{CommandPayload, DeliveryMode, FlowPayload, JobSpec, Overlap, Payload};
use drover_bus::launch::{Command, Launch, Pool};
use drover_bus::session::Route;
use drover_bus::task::{Ending, NotifyPolicy, Runtime, Status, Task};
use drover_bus::{Error, Span, TaskId, Timestamp, fresh_id, to_json};

/// What each of the job's runs asks of the queue.
pub fn options(spec: &JobSpec) -> Options {
    let is_delivered = spec.delivery.mode != DeliveryMode::None && !spec.answers_to_inbox();
    Options {
        label: Some(spec.name.clone()),
        queue: spec.queue.as_ref().map(|queue| queue.trim().to_owned()),
        retries: Some(spec.retries),
        retry_delay_ms: spec.retry_delay_ms,
        retry_lost: Some(spec.retry_lost),
        session: (!spec.is_isolated() || spec.session_key.is_some()).then(|| spec.session().trim().to_owned()),
        notify: Some(if is_delivered { NotifyPolicy::DoneOnly } else { NotifyPolicy::Silent }),
        ..Options::default()
    }
}

fn launch(command: &CommandPayload, retried: bool) -> Launch {
    Launch {
        timeout_ms: command.timeout(),
        quiet_timeout_ms: command.no_output_timeout_seconds.filter(|seconds| *seconds > 0).map(Span::seconds),
        max_log_bytes: command.output_max_bytes,
        stdin: command.input.is_some(),
        input: command.input.clone(),
        retried,
        ..Launch::of(Command::Argv(command.argv.iter().map(Into::into).collect()))
    }
}

impl Core {
    /// Refuses, having changed nothing, if the run may not start. `room` is how many runs may wait behind an active one.
    pub fn run_job(
        &mut self,
        job: &StoredJob,
        run_id: String,
        slot: Option<Timestamp>,
        overlap: Overlap,
        room: usize,
    ) -> Result<TaskId> {
        let spec = &job.spec;
        let mut row = self.draft(Runtime::Cron, Pool::Cron, &options(spec), None)?;
        let predecessors = self.apply_overlap_policy(job, overlap, room)?;
        let id = self.next_task_id();
        self.snapshot_job(job, id)?;
        let task = &mut row.task;
        (task.task_id, task.run_id, task.source_id) = (id, run_id, Some(spec.id.clone()));
        task.about.scheduled_at = slot;
        task.child_session_key = spec.is_isolated().then(|| spec.session_of_run(None, id));

        match &spec.payload {
            Payload::SystemEvent { text } => self.run_event(job, row, text)?,
            Payload::AgentTurn(turn) => self.run_turn(job, row, turn, predecessors)?,
            Payload::Flow(flow) => {
                (task.task, task.about.workdir) = (recorded_text(&flow.display()), flow.cwd.clone());
                (task.about.task_kind, task.about.timeout_ms) = (Some(FLOW_TASK_KIND.into()), flow.timeout());
                self.set_initial_state(&mut row, &[], predecessors, None)?;
                self.admit(&mut row, None)?;
            }
            Payload::Command(command) => {
                let launch = launch(command, spec.retries > 0);
                task.task = recorded_text(&command.display());
                (task.about.task_kind, task.about.workdir) = (Some("exec".into()), command.cwd.clone());
                (task.about.timeout_ms, row.surroundings) = (launch.timeout_ms, job.surroundings);
                self.set_initial_state(&mut row, &[], predecessors, None)?;
                surroundings::count_uses(&self.db, row.surroundings, 1)?;
                self.admit(&mut row, Some(&to_json(&launch)))?;
            }
        }
        Ok(id)
    }

    /// Applies the overlap policy for a new run, and returns the runs that it must wait for.
    fn apply_overlap_policy(&mut self, job: &StoredJob, overlap: Overlap, room: usize) -> Result<Vec<TaskId>> {
        let mut active = job.active_runs(&self.db)?;
        match (overlap, active.first()) {
            (Overlap::Skip, Some(last)) => {
                return Err(Error::conflict(format!("the last run, task {last}, was still active")).into());
            }
            (Overlap::Queue, Some(_)) if active.len() > room => {
                return Err(Error::conflict(format!("{room} runs were waiting already")).into());
            }
            (Overlap::Replace, _) => {
                active
                    .iter()
                    .rev()
                    .try_for_each(|id| self.cancel_because(*id, Some("replaced by the job's next run")))?;
                active = job.active_runs(&self.db)?;
            }
            (Overlap::Allow, _) => active.clear(),
            (Overlap::Skip | Overlap::Queue, _) => {}
        }
        Ok(active)
    }

    /// The same for a copy of a run, unless its job is gone.
    pub fn apply_overlap_policy_to_copy(&mut self, job_id: &str) -> Result<Vec<TaskId>> {
        let Some(job) = StoredJob::find(&self.db, job_id)? else { return Ok(Vec::new()) };
        self.apply_overlap_policy(&job, job.spec.overlap, LONGEST_LINE)
    }

    /// A new run to account for a retry of the flow of `original`, unless its job is gone or runs no flow any more.
    pub fn create_run_for_flow_retry(&mut self, original: &Task) -> Result<Option<TaskId>> {
        let job = StoredJob::find(&self.db, original.source_id.as_deref().unwrap_or_default())?;
        let Some(job) = job.filter(|job| matches!(job.spec.payload, Payload::Flow(_))) else { return Ok(None) };
        // The flow continues at once, so it cannot wait for another run.
        if let Some(active) = job.active_runs(&self.db)?.first().filter(|_| job.spec.overlap != Overlap::Allow) {
            return Err(Error::conflict(format!(
                "cron job {:?} allows no overlap, and its run, task {active}, is active; retry when that has ended",
                job.spec.name
            ))
            .into());
        }
        let run = self.run_job(&job, format!("manual:{}:{}", job.spec.id, fresh_id()), None, Overlap::Allow, 0)?;
        self.link_retry(original.task_id, run).map(|()| Some(run))
    }

    /// The job of a run that is to start a flow, and where that flow's questions go.
    pub fn flow_job(&self, run: &Task) -> Result<(JobSnapshot, FlowPayload, Option<Route>)> {
        let job = self.find_job_snapshot(run.task_id)?.ok_or_else(|| Error::conflict("its job was removed"))?;
        let Payload::Flow(flow) = job.spec.payload.clone() else {
            return Err(Error::conflict("its job no longer runs a flow").into());
        };
        // A route that has stopped working leaves the inbox.
        let route = match self.result_route(&job.spec) {
            Err(Fault::Refused(_)) => None,
            route => route?,
        };
        Ok((job, flow, route))
    }

    /// An event needs no worker: its run begins and ends in this commit.
    fn run_event(&mut self, job: &StoredJob, mut row: Row, text: &str) -> Result<()> {
        (row.task.task, row.task.about.task_kind) = (recorded_text(text), Some(EVENT_TASK_KIND.into()));
        row.stage = Some(Stage::Tracked);
        self.admit(&mut row, None)?;
        self.start(&mut row, self.now, None)?;
        self.post_event(&job.spec, &row.task, text)?;
        self.finish(&mut row, End { status: Status::Succeeded, at: self.now, ending: Ending::default() })
    }
}

impl Serve for RunJob {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        let name = call.own_job(&self.job)?;
        let run = move |core: &mut Core| {
            let job = StoredJob::resolve(&core.db, &name)?;
            let run_id = format!("manual:{}:{}", job.spec.id, self.request_id.unwrap_or_else(fresh_id));
            check_run_id(&run_id)?;
            match lookup::by_run_id(&core.db, &run_id)? {
                Some(repeated) => Ok(repeated),
                None => core.run_job(&job, run_id, None, job.spec.overlap, LONGEST_LINE),
            }
        };
        call.task(call.writer.call(run).await?).await.map_err(Fault::after_commit)
    }
}
