//! Queueing commands: one, or a batch.

use super::admission::{check_run_id, recorded_text};
use super::surroundings::Interner;
use super::{deadlock, stdin};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::Row;
use drover_bus::api::{LARGEST_BATCH, NewTask, Options, Submit, Submitted};
use drover_bus::launch::{Command, Launch, Pool};
use drover_bus::task::{Runtime, Task};
use drover_bus::{Error, Span, TaskId, fresh_id, to_json};

/// What tasks with the same options have in common, worked out once for a whole batch.
struct Template {
    row: Row,
    launch: Launch,
    after: Vec<String>,
    delay: Option<Span>,
    is_stdin_piped: bool,
}

impl Core {
    pub fn submit(&mut self, request: Submit, pool: Pool, parent: Option<TaskId>) -> Result<Submitted> {
        if request.tasks.len() > LARGEST_BATCH {
            return Err(Error::too_large(format!("a batch holds at most {LARGEST_BATCH} tasks; split it")).into());
        }
        let parent = parent.map(|id| Row::load(&self.db, id)).transpose()?.map(|row| row.task);
        self.all_or_nothing(|core| {
            let Submit { tasks, batch_id, options, caller, will_wait, .. } = request;
            let mut interner = Interner::new(caller.unwrap_or_default());
            let (mut submitted, mut shared) = (Submitted::default(), None);
            for (index, mut new) in tasks.into_iter().enumerate() {
                let mut add = || {
                    let own;
                    let template = match (new.options.take(), &mut shared) {
                        (Some(theirs), _) => {
                            own = core.template(&theirs.over(&options), pool, parent.as_ref(), &mut interner)?;
                            &own
                        }
                        (None, Some(shared)) => shared,
                        (None, none) => none.insert(core.template(&options, pool, parent.as_ref(), &mut interner)?),
                    };
                    let derived = || batch_id.as_ref().map_or_else(fresh_id, |batch| format!("{batch}:{}", index + 1));
                    let run_id = new.run_id.take().unwrap_or_else(derived);
                    core.add_command(template, &mut new, run_id, &mut interner)
                };
                let (id, is_new) = add().map_err(|fault| fault.at_index(index))?;
                submitted.task_ids.push(id);
                submitted.created += usize::from(is_new);
            }
            if let Some(parent) = parent.as_ref().filter(|_| will_wait || options.attached == Some(true)) {
                deadlock::ensure_wait_can_end(&core.db, &core.queues, parent.task_id, &submitted.task_ids)?;
            }
            interner.finish(&core.db)?;
            Ok(submitted)
        })
    }

    fn template(
        &mut self,
        options: &Options,
        pool: Pool,
        parent: Option<&Task>,
        interner: &mut Interner,
    ) -> Result<Template> {
        let mut row = self.draft(Runtime::Cli, pool, options, parent)?;
        let is_set = |flag: Option<bool>| flag.unwrap_or(false);
        if options.pty_size.is_some() && !is_set(options.pty) {
            return Err(Error::invalid("a terminal size has no effect without `pty`").into());
        }
        let pty = is_set(options.pty).then(|| options.pty_size.unwrap_or_default().check()).transpose()?;
        let launch = Launch {
            timeout_ms: options.timeout_ms.filter(|timeout| *timeout > Span::ZERO),
            pty,
            stdin: is_set(options.stdin),
            attached: is_set(options.attached),
            elevated: is_set(options.elevated),
            kill_leftovers: is_set(options.kill_leftovers),
            retried: row.task.about.retries > 0,
            ..Launch::of(Command::Argv(Vec::new()))
        };
        let (after, delay) = (options.after.clone().unwrap_or_default(), options.delay_ms);
        let workdir = interner.workdir(options, self.config.queues.get(&row.task.queue))?;
        // An earlier task may yet make the directory.
        if after.is_empty() && delay.is_none() {
            self.refuse_missing_directory(workdir.as_ref(), interner)?;
        }
        let about = &mut row.task.about;
        about.task_kind = Some("exec".into());
        about.workdir = workdir.as_ref().map(|path| path.to_string_lossy().into_owned());
        (about.timeout_ms, about.pty) = (launch.timeout_ms, pty.is_some());
        row.surroundings = Some(interner.intern(&self.db, workdir, &options.env)?);
        self.remember_session(&row.task)?;
        Ok(Template { row, launch, after, delay, is_stdin_piped: is_set(options.stdin_piped) })
    }

    fn add_command(
        &mut self,
        template: &Template,
        new: &mut NewTask,
        run_id: String,
        interner: &mut Interner,
    ) -> Result<(TaskId, bool)> {
        check_run_id(&run_id)?;
        let launch = Launch { command: new.take_command()?, ..template.launch.clone() };
        let mut row = template.row.clone();
        (row.task.run_id, row.task.task) = (run_id, recorded_text(&launch.command.display()));
        if let Some(id) = self.find_duplicate(&row, Some(&launch))? {
            return Ok((id, false));
        }
        row.task.task_id = self.next_task_id();
        interner.count_use(row.surroundings);
        let not_before = template.delay.map(|delay| self.now + delay);
        let failed_need = self.set_initial_state(&mut row, &template.after, Vec::new(), not_before)?;
        self.admit(&mut row, Some(&to_json(&launch)))?;
        if template.is_stdin_piped {
            stdin::record_piped_input(&self.db, row.id())?;
        }
        if row.task.about.pty && row.pool != Pool::Exec {
            self.list_process(row.id(), Some(self.now), self.config.exec.cleanup_ms)?;
        }
        if let Some(end) = failed_need {
            self.finish_alone(&mut row, end)?;
        }
        Ok((row.id(), true))
    }
}

impl Serve for Submit {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Submitted> {
        let (parent, single, held) = (call.from_task, self.tasks.len() == 1, self.hold_ms > Span::ZERO);
        let mut submitted = call.writer.call(move |core| core.submit(self, Pool::Queue, parent)).await?;
        let Some(id) = submitted.task_ids.iter().next().filter(|_| single) else { return Ok(submitted) };
        let task =
            call.task_when(id, call.deadline, |task| task.status.is_final()).await.map_err(Fault::after_commit)?;
        if held && task.status.is_final() && call.check_own(id).is_ok() {
            // Without it the caller reads the output with a request of its own.
            submitted.output = call.first_output(task.clone()).await.ok();
        }
        submitted.task = Some(call.explained(task).await?);
        Ok(submitted)
    }
}
