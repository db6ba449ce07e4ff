//! Making the task of a step.

use super::agent;
use super::run::Run;
use super::scope::{Datum, Inherited, Scope};
use super::steps::StepRow;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use crate::tasks::admission::recorded_text;
use crate::tasks::surroundings;
use drover_bus::api::Options;
use drover_bus::flow::plan::Action;
use drover_bus::flow::{bind, check_variable};
use drover_bus::launch::{Command, Launch, Pool};
use drover_bus::task::{NotifyPolicy, Runtime};
use drover_bus::text::{one_line, shorten};
use drover_bus::{Blob, Error, OsText, fresh_id, to_json};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

/// A workflow is written for one shell, whoever runs it.
const SHELL: &str = "/bin/sh";

impl Core {
    pub(super) fn launch_step(&mut self, run: &Run, step: &mut StepRow) -> Result<()> {
        let (node, scope) = (&run.plan.nodes[step.node], Scope::of(self, run, step)?);
        let (mut inherited, stdin) = (scope.inherited()?, scope.value(node.stdin.as_ref())?);
        let row = match &node.action {
            Action::Command(command) => {
                let bound = scope.with_text(|text_of| bind(&command.text, text_of))?;
                let variable = |(name, value): (String, _)| (name.into(), OsStringExt::from_vec(value));
                inherited
                    .env
                    .extend(bound.variables.into_iter().map(variable).map(|(name, value)| (name, OsText(value))));
                let input_bytes = (!matches!(stdin, Datum::Nothing)).then(|| Blob(stdin.into_bytes()));
                let launch = Launch {
                    timeout_ms: node.timeout,
                    stdin: input_bytes.is_some(),
                    input_bytes,
                    captured: true,
                    retried: node.retry.attempts > 1,
                    ..Launch::of(Command::Argv(vec![SHELL.into(), "-c".into(), "--".into(), bound.script.into()]))
                };
                let mut row = self.draft_step(run, step, Runtime::Cli, inherited)?;
                (row.task.task, row.task.about.task_kind) = (recorded_text(command.text.trim()), Some("exec".into()));
                row.task.about.timeout_ms = node.timeout;
                surroundings::count_uses(&self.db, row.surroundings, 1)?;
                self.enqueue(&mut row, None);
                self.admit(&mut row, Some(&to_json(&launch)))?;
                row
            }
            Action::Agent(agent) => {
                let message = agent::message(agent, &scope.filled(&agent.prompt)?, &stdin.into_bytes())?;
                let plan = self.plan_turn(agent, message, node.timeout, run.flow.parent_task_id)?;
                inherited.queue.get_or_insert_with(|| drover_bus::agent::QUEUE.into());
                // Its input may come from anywhere, so it is not given drover's tools.
                let mut row = self.draft_step(run, step, Runtime::Acp, inherited)?;
                let unpinned = row.surroundings;
                self.admit_turn(&mut row, plan)?;
                surroundings::count_uses(&self.db, unpinned, 0)?;
                row
            }
            _ => return Err(Error::invalid("this kind of step has no task").into()),
        };
        self.db.run("UPDATE flow_tasks SET step = ? WHERE task_id = ?", (&step.path, row.id().0))?;
        // The attempt before may have been lost, and be running somewhere still.
        if let Some(earlier) = step.facts.task_id.replace(row.id()) {
            self.cancel_because(earlier, Some("its step was started again"))?;
            self.link_retry(earlier, row.id())?;
        }
        self.save_step(step)
    }

    /// A task with its id and its surroundings, whose use is not yet counted.
    fn draft_step(&mut self, run: &Run, step: &StepRow, runtime: Runtime, inherited: Inherited) -> Result<Row> {
        let (flow, settings) = (&run.flow, &run.settings);
        let options = Options {
            label: Some(shorten(&format!("{}: {}", shorten(&one_line(&flow.goal), 60), step.path), 240)),
            queue: inherited.queue.or(settings.queue.clone()),
            priority: settings.priority,
            session: Some(flow.owner_key.clone()).filter(|key| !key.is_empty()),
            notify: Some(NotifyPolicy::Silent),
            flow: Some(flow.flow_id.to_string()),
            ..Options::default()
        };
        let parent = flow.parent_task_id.map(|id| Row::find(&self.db, id)).transpose()?.flatten();
        let mut row = self.draft(runtime, Pool::Queue, &options, parent.as_ref().map(|parent| &parent.task))?;
        for (name, value) in &inherited.env {
            check_variable(&format!("the variable {}", name.display()), value.bytes())?;
        }
        let queue = self.config.queues.get(&row.task.queue).filter(|_| !settings.has_own_workdir);
        let queue_workdir = queue.and_then(|queue| queue.workdir.clone()).map(OsText::from);
        let surroundings = surroundings::derive(&self.db, run.surroundings, |shared| {
            shared.env.retain(|(name, _)| !inherited.env.contains_key(name));
            shared.env.extend(inherited.env);
            shared.workdir = queue_workdir.or(shared.workdir.take());
            if let Some(cwd) = inherited.cwd {
                let path = Path::new(shared.workdir.as_deref().unwrap_or_default()).join(cwd);
                if !path.is_absolute()
                    || path.as_os_str().len() > 4096
                    || path.as_os_str().as_encoded_bytes().contains(&0)
                {
                    return Err(Error::invalid(
                        "its `cwd` is too long, holds a NUL, or is relative to a scratch directory",
                    ));
                }
                shared.workdir = Some(path.components().as_path().into());
            }
            row.task.about.workdir = shared.workdir.as_ref().map(|path| path.to_string_lossy().into_owned());
            Ok(())
        })?;
        (row.surroundings, row.task.about.requester_origin) = (surroundings, flow.requester_origin.clone());
        if let Some(previous) = step.facts.task_id.map(|id| Row::find(&self.db, id)).transpose()?.flatten() {
            row.surroundings = self.pin_environment(surroundings, &previous, previous.task.status)?;
            if row.surroundings != surroundings {
                surroundings::count_uses(&self.db, surroundings, 0)?;
            }
        }
        (row.task.task_id, row.task.run_id, row.task.source_id) =
            (self.next_task_id(), fresh_id(), Some(step.path.clone()));
        Ok(row)
    }
}
