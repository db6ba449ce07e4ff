//! Adding and changing jobs.

use super::clock::Lateness;
use super::listing::describe;
use super::removal::take_removed_job;
use super::rescheduling::{JobChange, resolve_disabled_by};
use super::spec::{Whereabouts, check, check_changed_fields, complete, whereabouts};
use super::store::StoredJob;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::tasks::surroundings::{self, Interner};
use drover_bus::api::{Caller, EditJob, ImportJobs, Imported, Options, SetJobEnabled};
use drover_bus::cron::{AgentPayload, CommandPayload, DisabledBy, FlowPayload, Job, JobSpec, Payload};
use drover_bus::launch::Pool;
use drover_bus::schedule::Schedule;
use drover_bus::task::Runtime;
use drover_bus::{Error, Span};

impl Core {
    /// Stores a new job, or the new state of `old`. It changes no task.
    fn put_job(
        &mut self,
        mut spec: JobSpec,
        caller: Option<Caller>,
        old: Option<StoredJob>,
        change: JobChange,
    ) -> Result<StoredJob> {
        let caller = spec.caller.take().or(caller).unwrap_or_default();
        // Declaring the same interval again must not move its slots.
        if let (
            Schedule::Every { every_ms, anchor_ms: anchor @ None },
            Some(Schedule::Every { every_ms: before, anchor_ms }),
        ) = (&mut spec.schedule, old.as_ref().map(|old| &old.spec.schedule))
            && every_ms == before
        {
            *anchor = *anchor_ms;
        }
        let removed = if old.is_none() { take_removed_job(&self.db, &spec)? } else { None };
        let (removed_id, removed_last_slot) = removed.unzip();
        spec.id = removed_id.unwrap_or(spec.id);
        complete(&mut spec, self.now);
        check(&spec)?;
        check_changed_fields(&mut spec, old.as_ref().map(|old| &old.spec))?;
        let disabled_by = resolve_disabled_by(&spec, old.as_ref(), change);
        (spec.enabled, spec.override_enabled) = (disabled_by.is_none(), false);
        if let Payload::Flow(flow) = &mut spec.payload {
            // An edit hands back the directory that was filled in below.
            let was_filled_in = |old: &StoredJob| matches!(&old.spec.payload, Payload::Flow(old) if !old.has_own_cwd && old.cwd == flow.cwd);
            flow.has_own_cwd = flow.cwd.is_some() && !old.as_ref().is_some_and(was_filled_in);
        }
        let mut interner = Interner::new(caller);
        if let Payload::Command(CommandPayload { cwd, .. })
        | Payload::AgentTurn(AgentPayload { cwd, .. })
        | Payload::Flow(FlowPayload { cwd, .. }) = &mut spec.payload
        {
            let options = Options { workdir: cwd.as_ref().map(Into::into), ..Options::default() };
            let workdir =
                interner.workdir(&options, spec.queue.as_ref().and_then(|queue| self.config.queues.get(queue)))?;
            *cwd = workdir.as_ref().map(surroundings::to_utf8_directory).transpose()?;
        }
        if let Some(same) = old.as_ref().filter(|old| old.spec == spec && old.disabled_by == disabled_by) {
            return Ok(same.clone());
        }
        // Turning a job off must work even if its channel has since left the configuration.
        if spec.enabled || old.is_none() {
            self.draft(Runtime::Cron, Pool::Cron, &super::runs::options(&spec), None)?;
            self.check_routes(&spec)?;
        }
        let rival =
            StoredJob::select(&self.db, "declaration_key = ? AND id != ?", (&spec.declaration_key, &spec.id))?.pop();
        if let Some(rival) = rival {
            return Err(Error::conflict(format!("job {} has that declaration key", rival.spec.id)).into());
        }

        let surroundings =
            match (whereabouts(&spec), old.as_ref().filter(|old| whereabouts(&old.spec) == whereabouts(&spec))) {
                (_, Some(unmoved)) => unmoved.surroundings,
                (place, None) => place.map(|place| self.job_surroundings(place, &mut interner)).transpose()?,
            };
        interner.count_use(surroundings);
        interner.finish(&self.db)?;
        let mut job = match old.clone() {
            Some(old) => {
                surroundings::count_uses(&self.db, old.surroundings, -1)?;
                StoredJob { spec, surroundings, disabled_by, updated_at: self.now.max(old.updated_at + Span(1)), ..old }
            }
            None => {
                StoredJob { surroundings, last_slot: removed_last_slot.flatten(), ..StoredJob::new(spec, self.now) }
            }
        };
        self.reschedule_job(&mut job, old.as_ref())?;
        self.wake_at(job.next_at);
        job.save(&self.db).map(|()| job)
    }

    /// Applies `change` to a stored job, and then to its slots and its runs.
    fn change_job(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut Self, StoredJob) -> Result<StoredJob>,
    ) -> Result<StoredJob> {
        self.process_job_if_due(id)?;
        let old = StoredJob::resolve(&self.db, id)?;
        let was_enabled = old.spec.enabled;
        let job = self.all_or_nothing(|core| change(core, old))?;
        match job.disabled_by {
            Some(DisabledBy::Operator | DisabledBy::Declaration) => {
                self.stop_runs(&job, "its job was disabled", |run| run.task.about.scheduled_at.is_some())?;
            }
            None if !was_enabled => self.allow_retries(&job)?,
            None | Some(DisabledBy::Schedule) => {}
        }
        if matches!(job.spec.schedule, Schedule::Cron { .. }) && job.next_at.is_some_and(|slot| slot <= self.now) {
            self.process_due_job(job.clone(), Lateness::ShorterStagger)?;
        }
        Ok(StoredJob::find(&self.db, &job.spec.id)?.unwrap_or(job))
    }

    pub(super) fn job_surroundings(
        &self,
        Whereabouts { cwd, env, local }: Whereabouts,
        interner: &mut Interner,
    ) -> Result<i64> {
        if local && interner.home().is_none() {
            return Err(Error::invalid("a local job must be added from a state directory that has a worker").into());
        }
        let workdir = cwd.map(Into::into);
        self.refuse_missing_directory(workdir.as_ref(), interner)?;
        interner.only_at_home = local;
        interner.intern(
            &self.db,
            workdir,
            &env.into_iter().flatten().map(|(name, value)| (name.clone(), value.into())).collect(),
        )
    }

    pub fn add_job(&mut self, spec: JobSpec) -> Result<StoredJob> {
        let find_declared = |core: &Self| StoredJob::declared_as(&core.db, &spec).map(|mut jobs| jobs.pop());
        // This may complete a one-shot job, and so remove it.
        find_declared(self)?.map(|old| self.process_job_if_due(&old.spec.id)).transpose()?;
        match find_declared(self)? {
            None => self.all_or_nothing(|core| core.put_job(spec, None, None, JobChange::Declaration)),
            Some(old) if old.spec.id == spec.id => Ok(old),
            Some(StoredJob { spec: JobSpec { id, .. }, .. }) => self.change_job(&id, |core, old| {
                core.put_job(JobSpec { id: id.clone(), ..spec }, None, Some(old), JobChange::Declaration)
            }),
        }
    }

    fn import_jobs(&mut self, ImportJobs { jobs, caller }: ImportJobs) -> Result<Imported> {
        let mut imported = Imported { jobs: Vec::new(), added: 0 };
        for (index, spec) in jobs.into_iter().enumerate() {
            let old = StoredJob::declared_as(&self.db, &spec)?.pop();
            imported.added += usize::from(old.is_none());
            let spec = old.as_ref().map_or(spec.clone(), |old| spec.imported_over(&old.spec));
            let change = if old.is_some() { JobChange::Edit } else { JobChange::Declaration };
            let job = self.put_job(spec, caller.clone(), old, change).map_err(|fault| fault.at_index(index))?;
            imported.jobs.push(describe(&self.db, job)?);
        }
        Ok(imported)
    }

    fn edit_job(&mut self, EditJob { job: mut spec, updated_at_ms }: EditJob) -> Result<StoredJob> {
        let id = StoredJob::resolve(&self.db, &spec.id)?.spec.id;
        self.change_job(&id, |core, old| {
            super::secrets::keep_hidden(&mut spec, old.spec.clone());
            let stale = updated_at_ms.is_some_and(|read| read != old.updated_at).then_some(old.updated_at);
            let job = core.put_job(JobSpec { id: id.clone(), ..spec }, None, Some(old), JobChange::Edit)?;
            // A repeat of an edit that was made changes nothing, and is no conflict.
            if stale.is_some_and(|before| job.updated_at != before) {
                return Err(Fault::from(Error::conflict("the job was changed meanwhile; try again")));
            }
            Ok(job)
        })
    }

    fn set_job_enabled(&mut self, id: &str, enabled: bool) -> Result<StoredJob> {
        self.change_job(id, |core, old| {
            core.put_job(
                JobSpec { enabled, override_enabled: true, ..old.spec.clone() },
                None,
                Some(old),
                JobChange::Edit,
            )
        })
    }
}

impl Call {
    async fn commit_job_change(
        &self,
        change: impl FnOnce(&mut Core) -> Result<StoredJob> + Send + 'static,
    ) -> Result<Job> {
        let mut job = self.writer.call(|core| change(core).and_then(|job| describe(&core.db, job))).await?;
        job.warnings.extend(self.find_directory_warning(&job.spec).await);
        Ok(self.changed_job(job))
    }
}

impl Serve for JobSpec {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<Job> {
        call.check_spec(&mut self)?;
        let is_declared_enabled = self.enabled;
        let mut job = call.commit_job_change(|core| core.add_job(self)).await?;
        if is_declared_enabled && job.state.disabled_by == Some(DisabledBy::Operator) {
            let id = &job.spec.id;
            job.warnings
                .push(format!("an operator disabled this job, and it stays so until `drover cron enable {id}`"));
        }
        Ok(job)
    }
}

impl Serve for ImportJobs {
    async fn serve(self, call: &Call) -> Result<Imported> {
        call.writer.call(|core| core.all_or_nothing(|core| core.import_jobs(self))).await
    }
}

impl Serve for EditJob {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(mut self, call: &Call) -> Result<Job> {
        self.job.id = call.own_job(&self.job.id)?;
        call.check_spec(&mut self.job)?;
        call.commit_job_change(|core| core.edit_job(self)).await
    }
}

impl Serve for SetJobEnabled {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Job> {
        let name = call.own_job(&self.job)?;
        let mut spec = call.read(|db| StoredJob::resolve(db, &name))?.spec;
        call.check_spec(&mut spec)?;
        call.commit_job_change(move |core| core.set_job_enabled(&spec.id, self.enabled)).await
    }
}
