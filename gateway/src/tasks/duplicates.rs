//! Finding the task that makes a new one needless: the same run id, or an active task with the same unique key.

use super::{lookup, surroundings};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Sql};
use drover_bus::launch::Launch;
use drover_bus::task::Task;
use drover_bus::{Error, TaskId};

impl Core {
    /// `launch` is `None` for tracked work. A run id that names different work is a conflict.
    pub fn find_duplicate(&self, new: &Row, launch: Option<&Launch>) -> Result<Option<TaskId>> {
        let Some(id) = lookup::by_run_id(&self.db, &new.task.run_id)? else {
            // A task that is being cancelled will not do the work.
            return Ok(self.list_unique_key_holders(&new.task, false)?.pop());
        };
        match self.find_difference(&Row::load(&self.db, id)?, new, launch)? {
            None => Ok(Some(id)),
            Some(property) => {
                let run_id = &new.task.run_id;
                Err(Error::conflict(format!("the run id {run_id:?} belongs to task {id}, which has {property}")).into())
            }
        }
    }

    /// The active tasks with the session and the unique key of `task`, that are or are not being cancelled.
    pub fn list_unique_key_holders(&self, task: &Task, is_cancelling: bool) -> Result<Vec<TaskId>> {
        let Some(key) = &task.unique_key else { return Ok(Vec::new()) };
        let sql = "SELECT id FROM tasks INDEXED BY tasks_unique
            WHERE session_key = ? AND unique_key = ? AND unique_key IS NOT NULL AND stage IS NOT NULL
            AND (facts ->> 'cancelRequestedAt' NOT NULL) = ?";
        self.db.task_ids(sql, (&task.requester_session_key, key, is_cancelling))
    }

    fn find_difference(&self, old: &Row, new: &Row, launch: Option<&Launch>) -> Result<Option<&'static str>> {
        let old_launch = old.load_launch(&self.db)?;
        let launches = [old_launch.as_ref(), launch];
        let [old_command, new_command] = launches.map(|launch| Some((&launch?.command, launch?.elevated)));
        let [old_turn, new_turn] = launches.map(|launch| launch?.turn.as_deref());
        let [old_message, new_message] = [old_turn, new_turn].map(|turn| Some(&turn?.message));
        // An empty name leaves the choice of the agent to the gateway.
        let has_other_agent =
            old_turn.zip(new_turn).is_some_and(|(old, new)| !new.agent.is_empty() && old.agent != new.agent);
        let differences = [
            (
                old.task.task != new.task.task || old_command != new_command || old_message != new_message,
                "another command",
            ),
            (has_other_agent, "another agent"),
            (old.task.queue != new.task.queue, "another queue"),
            (old.task.about.workdir != new.task.about.workdir, "another directory"),
        ];
        match differences.into_iter().find(|(is_different, _)| *is_different) {
            Some((_, property)) => Ok(Some(property)),
            None => surroundings::find_difference(&self.db, old.surroundings, new.surroundings),
        }
    }
}
