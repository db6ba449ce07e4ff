//! Flows that a caller's own controller drives: making them, changing them by revision, and adding tasks.

use super::lookup::{Handle, check_starter, not_found};
use super::store::{StoredFlow, check_options};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use drover_bus::api::{ChangeFlow, CreateFlow, FlowAction, FlowChanged, FlowRefusal, Options};
use drover_bus::flow::{FILE_CONTROLLER, Flow, FlowProgress, FlowStatus};
use drover_bus::session::{check_name, in_full};
use drover_bus::task::Task;
use drover_bus::{Error, FlowId, TaskId, fresh_id, to_json};
use std::borrow::Cow;

/// All of it goes into each event of the flow.
const LARGEST_PROGRESS: usize = 256 << 10;

fn check_progress(progress: &FlowProgress) -> Result<(), Error> {
    progress.current_step.as_deref().map(|step| check_name("step", step, 1000)).transpose()?;
    progress.state_json.iter().chain(&progress.wait_json).try_for_each(drover_bus::flow::check_depth)?;
    if to_json(progress).len() > LARGEST_PROGRESS {
        return Err(Error::too_large("a flow's state, wait and summary hold at most 256 KiB together"));
    }
    Ok(())
}

fn refusal(flow: &Flow) -> Option<FlowRefusal> {
    match flow {
        _ if flow.controller_id.is_none() || flow.is_from_file() => Some(FlowRefusal::NotManaged),
        _ if flow.status.is_final() => Some(FlowRefusal::Terminal),
        _ => flow.cancel_requested_at.map(|_| FlowRefusal::CancelRequested),
    }
}

fn find_membership_problem(flow: &Flow) -> Option<&'static str> {
    refusal(flow).map(|refusal| match refusal {
        FlowRefusal::NotManaged => "takes no tasks from outside",
        FlowRefusal::CancelRequested => "is being cancelled",
        _ => "has ended",
    })
}

/// Returns the new status.
fn apply(change: ChangeFlow, flow: &mut Flow) -> Result<FlowStatus, Error> {
    let is_blocked = change.blocked_task_id.is_some() || change.blocked_summary.is_some();
    let status = match (change.action, change.status) {
        (FlowAction::Resume, Some(status @ (FlowStatus::Queued | FlowStatus::Running))) => status,
        (_, Some(_)) => return Err(Error::invalid("only `resume` takes a status, which is queued or running")),
        (FlowAction::Update, None) => flow.status,
        (FlowAction::Wait, None) if is_blocked => FlowStatus::Blocked,
        (FlowAction::Wait, None) => FlowStatus::Waiting,
        (FlowAction::Resume, None) => FlowStatus::Queued,
        (FlowAction::Finish, None) => FlowStatus::Succeeded,
        (FlowAction::Fail, None) => FlowStatus::Failed,
    };
    if is_blocked && !matches!(change.action, FlowAction::Wait | FlowAction::Fail) {
        return Err(Error::invalid("only `wait` and `fail` take a blocked task or a summary"));
    }
    let progress = &mut flow.progress;
    if change.action != FlowAction::Update {
        (progress.blocked_task_id, progress.blocked_summary) = (change.blocked_task_id, change.blocked_summary);
        progress.wait_json.take_if(|_| change.action != FlowAction::Wait);
    }
    progress.current_step = change.current_step.unwrap_or(progress.current_step.take());
    progress.state_json = change.state_json.unwrap_or(progress.state_json.take());
    progress.wait_json = change.wait_json.unwrap_or(progress.wait_json.take());
    check_progress(progress).map(|()| status)
}

impl Core {
    fn create_flow(&mut self, request: CreateFlow, parent: Option<TaskId>) -> Result<Flow> {
        let CreateFlow { controller_id, goal, status, current_step, state_json, wait_json, run_id, options } = request;
        check_options(&options, &[])?;
        check_name("controller id", &controller_id, 256)?;
        if controller_id == FILE_CONTROLLER {
            return Err(Error::invalid(format!("the controller id {FILE_CONTROLLER} is drover's own")).into());
        }
        if goal.trim().is_empty() || status.is_some_and(FlowStatus::is_final) {
            return Err(Error::invalid("a new flow needs a goal, and a status that is not final").into());
        }
        let mut stored = self.draft_flow((&controller_id, &goal), run_id.unwrap_or_else(fresh_id), &options, parent)?;
        if let Some(StoredFlow { flow, .. }) = StoredFlow::by_run_id(&self.db, &stored.flow.run_id)? {
            check_starter(&self.db, flow.parent_task_id, parent)?;
            if (&flow.controller_id, &flow.goal) == (&stored.flow.controller_id, &stored.flow.goal) {
                return Ok(flow);
            }
            let message =
                format!("the run id {:?} belongs to flow {}, which has another goal", flow.run_id, flow.flow_id);
            return Err(Error::conflict(message).into());
        }
        stored.flow.status = status.unwrap_or_default();
        stored.flow.progress = FlowProgress { current_step, state_json, wait_json, ..FlowProgress::default() };
        check_progress(&stored.flow.progress)?;
        self.admit_flow(&stored, None).map(|()| stored.flow)
    }

    fn change_flow(&mut self, handle: Handle, mut change: ChangeFlow) -> Result<FlowChanged> {
        let flow = handle.flow(&self.db)?;
        if change.session.as_deref().is_some_and(|session| in_full(session) != flow.owner_key) {
            return Err(not_found(&change.lookup).into());
        }
        let refused =
            |code, flow| Ok(FlowChanged { applied: false, code: Some(code), flow: None, current: Some(flow) });
        let Handle::Stored(key) = handle else { return refused(FlowRefusal::NotManaged, flow) };
        let (mut stored, request_id) = (StoredFlow::load(&self.db, key)?, change.request_id.take());
        if !stored.has_served(&self.db, request_id.as_deref())? {
            let is_stale = change.expected_revision != flow.revision && !flow.is_from_file();
            if let Some(code) = is_stale.then_some(FlowRefusal::RevisionConflict).or(refusal(&flow)) {
                return refused(code, flow);
            }
            let status = apply(change, &mut stored.flow)?;
            stored.note_served(&self.db, request_id.as_deref())?;
            self.save_flow(&mut stored, status)?;
        }
        Ok(FlowChanged { applied: true, code: None, flow: Some(stored.flow), current: None })
    }

    /// The options of a new task, with the owner and origin of the flow that they name, and that flow's own id.
    pub fn within_flow<'a>(&self, options: &'a Options, parent: Option<&Task>) -> Result<Cow<'a, Options>> {
        let Some(name) = options.flow.as_deref().filter(|_| !self.agenda.is_advancing) else {
            return Ok(Cow::Borrowed(options));
        };
        let flow = Handle::resolve(&self.db, name)?.flow(&self.db)?;
        check_starter(&self.db, flow.parent_task_id, parent.map(|task| task.task_id))?;
        let is_another_owner = options.session.as_deref().is_some_and(|session| in_full(session) != flow.owner_key);
        let problem = find_membership_problem(&flow).or(is_another_owner.then_some("belongs to another session"));
        if let Some(problem) = problem {
            return Err(Error::conflict(format!("flow {} {problem}, so the task was not added", flow.flow_id)).into());
        }
        let mut options = options.clone();
        options.flow = Some(flow.flow_id.to_string());
        options.session = Some(flow.owner_key).filter(|key| !key.is_empty());
        if let Some(origin) = flow.requester_origin.filter(|_| options.channel.is_none() && options.to.is_none()) {
            (options.channel, options.to, options.thread_id) = (Some(origin.channel), origin.to, origin.thread_id);
        }
        Ok(Cow::Owned(options))
    }

    pub fn ensure_flow_accepts_tasks(&self, flow_id: &FlowId) -> Result<()> {
        let stored = StoredFlow::select(&self.db, "id = ?", [flow_id.as_str()])?.pop();
        match stored.map_or(Some("has been pruned"), |stored| find_membership_problem(&stored.flow)) {
            Some(problem) => {
                Err(Error::conflict(format!("its flow {flow_id} {problem}, so the task was not retried")).into())
            }
            None => Ok(()),
        }
    }

    pub fn link_to_flow(&self, row: &Row) -> Result<()> {
        let Some(flow) = &row.task.about.parent_flow_id else { return Ok(()) };
        let sql = "INSERT INTO flow_tasks SELECT ?, key, 1, NULL FROM flows WHERE id = ?";
        self.db.run(sql, (row.id().0, flow.as_str())).map(drop)
    }
}

impl Serve for CreateFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Flow> {
        let parent = call.from_task;
        call.writer.call(move |core| core.create_flow(self, parent)).await
    }
}

impl Serve for ChangeFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<FlowChanged> {
        let handle = call.own_flow(&self.lookup)?;
        call.writer.call(move |core| core.change_flow(handle, self)).await
    }
}
