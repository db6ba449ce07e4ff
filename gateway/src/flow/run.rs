//! A run of a workflow file: its start and its end.

use super::agenda::Work;
use super::environment::FlowEnvironment;
use super::lookup::{Handle, check_starter};
use super::steps::{ROOT, StepRow};
use super::store::{StoredFlow, check_options};
use super::values::{Role, Values};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Columns, Sql};
use crate::tasks::surroundings::{self, Interner};
use drover_bus::api::{Options, RunFlow};
use drover_bus::flow::plan::Plan;
use drover_bus::flow::{
    FILE_CONTROLLER, Flow, FlowStatus, FlowView, Origin, SourceFile, StepKind, StepStatus, Variables, check_variable,
    format_argument, text_of,
};
use drover_bus::json_numbers::are_equal;
use drover_bus::launch::Pool;
use drover_bus::session::Route;
use drover_bus::task::{NotifyPolicy, Runtime};
use drover_bus::{Error, Span, TaskId, fresh_id, to_json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;

/// What never changes about a run.
pub struct Run {
    pub key: i64,
    /// As it was when this was made.
    pub flow: Flow,
    pub plan: Plan,
    pub settings: Settings,
    pub surroundings: Option<i64>,
}

impl Run {
    pub fn get_group_timeout(&self, group: &StepRow) -> Option<Span> {
        if group.path == ROOT { self.settings.timeout_ms } else { self.plan.nodes[group.node].timeout }
    }

    pub fn format_argument(&self, value: &Value) -> String {
        if self.settings.variables.is_some() { format_argument(value) } else { text_of(value) }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub queue: Option<String>,
    pub priority: Option<i32>,
    /// The requester chose the directory, so no queue's `workdir` replaces it.
    pub has_own_workdir: bool,
    pub initiated_by: Option<String>,
    /// For the whole workflow, from each start or retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Span>,
    /// A cron job's webhook. It takes the place of the flow's origin, which is public and which tasks inherit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_route: Option<Route>,
    /// The variables that arguments' defaults name. `None` marks a flow that an earlier release started, which keeps
    /// that release's rules: defaults are literal, and the text of a list argument is JSON.
    pub variables: Option<Variables>,
}

/// A workflow that has passed its check, with its arguments.
pub struct Prepared {
    plan: Plan,
    definition: String,
    args: Value,
    variables: Variables,
}

impl Prepared {
    pub fn new(
        files: &[SourceFile],
        origin: Origin,
        given: Map<String, Value>,
        environment: &FlowEnvironment,
    ) -> Result<Self, Error> {
        let plan = drover_bus::flow::plan_of(files, origin)?;
        let variables = environment.select_variables(plan.list_default_variables(&given))?;
        let args = Value::Object(plan.files[0].expand_arguments(given, &variables)?);
        check_arguments(&args)?;
        Ok(Self { plan, definition: to_json(&files), args, variables })
    }

    /// The checks of `new` that need no environment.
    pub fn check_definition(files: &[SourceFile], origin: Origin, given: Map<String, Value>) -> Result<(), Error> {
        check_arguments(&drover_bus::flow::plan_of(files, origin)?.files[0].arguments(given)?.into())
    }
}

fn check_arguments(args: &Value) -> Result<(), Error> {
    drover_bus::flow::check_depth(args)?;
    check_variable("the JSON of the arguments", to_json(args).as_bytes())
}

impl Core {
    pub(super) fn run_of(&mut self, key: i64) -> Result<Arc<Run>> {
        if let Some(run) = self.agenda.runs.get(&key) {
            return Ok(run.clone());
        }
        let StoredFlow { flow, surroundings, .. } = StoredFlow::load(&self.db, key)?;
        let definition = Values { db: &self.db, flow: key, path: ROOT }.get(Role::Definition)?.unwrap_or_default();
        let unusable = |why: String| Error::storage(format!("its stored definition is unusable: {why}"));
        let files: Vec<SourceFile> =
            serde_json::from_slice(&definition).map_err(|cause| unusable(cause.to_string()))?;
        let plan = drover_bus::flow::plan_of(&files, Origin::Stored).map_err(|cause| unusable(cause.message))?;
        if self.db.count("SELECT max(node) FROM flow_steps WHERE flow = ?", [key])? >= plan.nodes.len() as u64 {
            return Err(unusable("it lacks some of the flow's steps".into()).into());
        }
        let settings = self.db.first("SELECT settings FROM flows WHERE key = ?", [key], |row| row.json(0))?;
        let run = Arc::new(Run { key, flow, plan, settings: settings.unwrap_or_default(), surroundings });
        self.agenda.runs.insert(key, run.clone());
        Ok(run)
    }

    /// Also returns whether the flow is new.
    fn run_flow(&mut self, request: RunFlow, prepared: Prepared, parent: Option<TaskId>) -> Result<(i64, bool)> {
        let RunFlow { run_id, mut options, caller, initiated_by, .. } = request;
        check_options(&options, &["label", "workdir", "scratch", "env", "queue", "priority"])?;
        // What would refuse every one of its tasks refuses the flow.
        let probe = self.draft(Runtime::Cli, Pool::Queue, &options, None)?.task;
        if options.session.is_none() && probe.about.requester_origin.is_none() {
            options.notify.get_or_insert(NotifyPolicy::Silent);
        }
        let stored = self.draft_run(&prepared, run_id.unwrap_or_else(fresh_id), &options, parent)?;
        let mut interner = Interner::new(caller.unwrap_or_default());
        let workdir = interner.workdir(&options, self.config.queues.get(&probe.queue))?;
        let existing = StoredFlow::by_run_id(&self.db, &stored.flow.run_id)?;
        match &existing {
            Some(existing) => check_starter(&self.db, existing.flow.parent_task_id, parent)?,
            None => self.refuse_missing_directory(workdir.as_ref(), &interner)?,
        }
        let surroundings = Some(self.all_or_nothing(|core| interner.intern(&core.db, workdir, &options.env))?);
        if let Some(existing) = existing {
            let difference = self.find_run_difference(&existing, prepared, surroundings, &options)?;
            interner.finish(&self.db)?;
            let Some(property) = difference else { return Ok((existing.key, false)) };
            let Flow { run_id, flow_id, .. } = existing.flow;
            return Err(Error::conflict(format!(
                "the run id {run_id:?} belongs to flow {flow_id}, which has {property}"
            ))
            .into());
        }
        let has_own_workdir = options.workdir.is_some() || options.scratch == Some(true);
        let Options { queue, priority, .. } = options;
        let settings = Settings { queue, priority, has_own_workdir, initiated_by, ..Settings::default() };
        self.begin_run(StoredFlow { surroundings, ..stored }, prepared, settings).map(|key| (key, true))
    }

    fn find_run_difference(
        &self,
        existing: &StoredFlow,
        prepared: Prepared,
        surroundings: Option<i64>,
        options: &Options,
    ) -> Result<Option<&'static str>> {
        let values = Values { db: &self.db, flow: existing.key, path: ROOT };
        if values.get(Role::Definition)? != Some(prepared.definition.into())
            || !values.get_json(Role::Given)?.is_some_and(|args| are_equal(&args, &prepared.args))
        {
            return Ok(Some("another workflow or other arguments"));
        }
        if self.db.value::<String>("SELECT settings ->> 'queue' FROM flows WHERE key = ?", [existing.key])?
            != options.queue
        {
            return Ok(Some("another queue"));
        }
        surroundings::find_difference(&self.db, existing.surroundings, surroundings)
    }

    pub(super) fn draft_run(
        &self,
        prepared: &Prepared,
        run_id: String,
        options: &Options,
        parent: Option<TaskId>,
    ) -> Result<StoredFlow> {
        let workflow = &prepared.plan.files[0];
        let goal = options.label.as_ref().or(workflow.name.as_ref()).unwrap_or(&workflow.path);
        self.draft_flow((FILE_CONTROLLER, goal), run_id, options, parent)
    }

    pub(super) fn begin_run(&mut self, stored: StoredFlow, prepared: Prepared, settings: Settings) -> Result<i64> {
        let settings = Settings { variables: Some(prepared.variables), ..settings };
        self.admit_flow(&stored, Some(to_json(&settings)))?;
        let StoredFlow { key, flow, surroundings } = stored;
        surroundings::count_uses(&self.db, surroundings, 1)?;
        let values = Values { db: &self.db, flow: key, path: ROOT };
        values.put(Role::Definition, prepared.definition.as_bytes())?;
        values.put_json(Role::Given, &prepared.args)?;
        StepRow::insert(&self.db, key, ROOT, (0, 0), StepKind::Workflow, &[])?;
        self.agenda.runs.insert(key, Arc::new(Run { key, flow, plan: prepared.plan, settings, surroundings }));
        self.restart_run(key).map(|()| key)
    }

    pub(super) fn restart_run(&mut self, key: i64) -> Result<()> {
        let mut root = StepRow::load(&self.db, key, ROOT)?;
        root.reset();
        root.update(&self.db)?;
        self.agenda.add(&root, Work::Start);
        // At once, so that the next request of this transaction finds the run under way.
        if self.agenda.is_advancing { Ok(()) } else { self.advance_flows() }
    }

    pub(super) fn stop_run(&mut self, key: i64) -> Result<()> {
        let (run, mut root) = (self.run_of(key)?, StepRow::load(&self.db, key, ROOT)?);
        root.facts.stopping = true;
        self.save_step(&root)?;
        self.stop_members(&run, ROOT)
    }

    pub(super) fn end_run(&mut self, root: &StepRow) -> Result<()> {
        self.agenda.runs.remove(&root.flow);
        let mut stored = StoredFlow::load(&self.db, root.flow)?;
        let status = match root.status {
            _ if stored.flow.cancel_requested_at.is_some() => FlowStatus::Cancelled,
            StepStatus::Succeeded => FlowStatus::Succeeded,
            _ => FlowStatus::Failed,
        };
        let failed =
            "flow = ? AND status = 'failed' AND facts ->> 'tolerated' IS NULL ORDER BY length(path) DESC LIMIT 1";
        let failed =
            (status == FlowStatus::Failed).then(|| StepRow::select(&self.db, failed, [root.flow])).transpose()?;
        let progress = &mut stored.flow.progress;
        progress.current_step = failed.into_iter().flatten().next().map(|step| step.path);
        (progress.wait_json, progress.error) = (None, progress.error.take().or(root.facts.error.clone()));
        self.save_flow(&mut stored, status)
    }
}

impl Serve for RunFlow {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<FlowView> {
        let (files, args, parent) = (std::mem::take(&mut self.files), std::mem::take(&mut self.args), call.from_task);
        let environment = FlowEnvironment::from_request(&self);
        let preparing = tokio::task::spawn_blocking(move || Prepared::new(&files, Origin::New, args, &environment));
        let prepared = preparing.await.map_err(|_| Error::unavailable("the gateway is stopping"))??;
        let (key, created) = call.writer.call(move |core| core.run_flow(self, prepared, parent)).await?;
        let view = call.flow_when(Handle::Stored(key), Flow::is_at_rest).await.map_err(Fault::after_commit)?;
        Ok(FlowView { created: Some(created), ..view })
    }
}
