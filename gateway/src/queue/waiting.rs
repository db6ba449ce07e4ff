//! Saying what a queued task is waiting for.

use super::eligibility::DependencyKind;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Row, Stage};
use crate::serve::Gateway;
use crate::tasks::{Owner, Work, surroundings};
use drover_bus::task::{Status, Task, WAITING_FOR_SLOT, WAITING_FOR_START};
use drover_bus::text::{one_line, shorten};
use drover_bus::{TaskId, Timestamp};

impl Gateway {
    pub async fn explained(&self, task: Task) -> Result<Task> {
        Ok(self.all_explained(vec![task]).await?.swap_remove(0))
    }

    /// Fills in `waitingFor` for the queued ones, and for agents that wait for a person.
    pub async fn all_explained(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        for task in &mut tasks {
            task.waiting_for = crate::agent::pending_permission(task).map(|asked| {
                let (id, left) = (task.task_id, asked.expires_at.since(Timestamp::now()).rounded());
                let action = shorten(&one_line(&asked.action), 200);
                format!("approval of {action} (`drover approvals allow {id}`), which expires in {left}")
            });
        }
        let is_queued = |task: &&mut Task| task.status == Status::Queued;
        let ids: Vec<_> = tasks.iter_mut().filter(is_queued).map(|task| task.task_id).collect();
        if ids.is_empty() {
            return Ok(tasks);
        }
        let reasons =
            self.writer.call(|core| ids.into_iter().map(|id| core.waiting_for(id)).collect::<Result<Vec<_>>>());
        // A ledger that cannot be written can still be read, if without reasons.
        for (task, reason) in tasks.iter_mut().filter(is_queued).zip(reasons.await.unwrap_or_default()) {
            task.waiting_for = Some(reason);
        }
        Ok(tasks)
    }
}

impl Core {
    fn waiting_for(&self, id: TaskId) -> Result<String> {
        let Some(row) = Row::find(&self.db, id)? else { return Ok(WAITING_FOR_START.into()) };
        let left = row.due_at.map_or_default(|due| due.since(self.now).rounded());
        Ok(match row.stage {
            Some(Stage::Blocked) => self.needs(&row)?,
            Some(Stage::Delayed) if row.task.attempt > 1 => format!("its retry, in {left}"),
            Some(Stage::Delayed) => format!("its delay to end, in {left}"),
            Some(Stage::Approval) => format!("approval (`drover approvals allow {id}`), which expires in {left}"),
            Some(Stage::Tracked) => "its owner to start it".into(),
            Some(Stage::Ready) => self.get_pending_reason(&row)?,
            Some(Stage::Held) | None => match row.task.worker_id.as_ref().and_then(|id| self.roster.get(id)) {
                Some(worker) if !worker.is_online() => {
                    format!("worker {}, which has it and is not being heard", worker.id)
                }
                _ => WAITING_FOR_START.into(),
            },
        })
    }

    fn needs(&self, row: &Row) -> Result<String> {
        let (mut to_succeed, mut to_end) = (Vec::new(), Vec::new());
        let needed = self.still_needed(row.id(), 6)?;
        for (id, kind) in needed.iter().take(5) {
            if *kind == DependencyKind::End { &mut to_end } else { &mut to_succeed }.push(id.to_string());
        }
        let mut others = (needed.len() > 5).then_some(" and others");
        let kinds = [(to_succeed, "succeed"), (to_end, "end")].into_iter().filter(|(ids, _)| !ids.is_empty());
        let parts =
            kinds.map(|(ids, end)| format!("task {}{} to {end}", ids.join(", "), others.take().unwrap_or_default()));
        Ok(parts.collect::<Vec<_>>().join(", and "))
    }

    fn get_pending_reason(&self, row: &Row) -> Result<String> {
        const ENVIRONMENT_HINT: &str = "`drover resume --with-my-env` or `--with-minimal-env` chooses another";
        let queue = &row.task.queue;
        let setting = self.queues.get(queue);
        let is_unserved = self.roster.list_serving(queue).next().is_none();
        let drained = self.roster.list_eligible(queue).find(|worker| worker.is_online() && worker.draining);
        let pinned_to = surroundings::load_shared(&self.db, row.surroundings)?.pinned_to;
        let is_home_unserved =
            pinned_to.is_some_and(|home| self.roster.list_serving(queue).all(|worker| worker.home != home));
        Ok(if setting.paused && setting.follows_restore {
            format!(
                "queue {queue}, which is paused since a restore (`drover resume`, or `drover queue resume {queue}`)"
            )
        } else if setting.paused {
            format!("queue {queue}, which is paused (`drover queue resume {queue}`)")
        } else if self.recovery.lacks_environment(&self.db, row.surroundings)? {
            format!("its caller's environment, which a backup does not hold ({ENVIRONMENT_HINT})")
        } else if let Some(drained) = drained.filter(|_| is_unserved) {
            format!("a worker; {0} is draining (`drover workers resume {0}`)", drained.id)
        } else if self.roster.available().next().is_none() {
            "a worker; none is online and taking work (`drover up`, or `drover worker`)".into()
        } else if is_unserved {
            let reservation = self.roster.list_reserving(queue).next().map_or_default(|worker| {
                format!("; {0} reserves it and is offline (`drover workers rm {0}` releases it)", worker.id)
            });
            format!("a worker that serves queue {queue} (`drover worker --queue {queue}`){reservation}")
        } else if is_home_unserved && row.get_work() == Work::Command {
            format!("a worker that has the environment of its first attempt ({ENVIRONMENT_HINT})")
        } else if is_home_unserved {
            "a worker of the host that ran it or its session before".into()
        } else if row.surroundings.is_some_and(|lane| self.roster.list_serving(queue).all(|worker| worker.lacks(lane)))
        {
            let directory = row.task.about.workdir.as_deref().unwrap_or_default();
            let agent = row.task.about.agent_run.as_ref().and(row.task.agent_id.as_ref());
            let agent = agent.map_or_default(|agent| format!("the agent {agent} and "));
            let hint = match row.get_owner() {
                Owner::CronRun { job_id } => format!("use `drover cron edit {job_id} --workdir DIR`"),
                _ => format!("use --workdir, --scratch, or a `workdir` under [queues.{queue}]"),
            };
            format!("a worker that has {agent}the directory {directory}; create it there, or {hint}")
        } else if let Some(limit) = setting.limit.filter(|_| self.room_in(queue) == 0) {
            format!("queue {queue}, which is at its limit of {limit}")
        } else {
            WAITING_FOR_SLOT.into()
        })
    }

    /// Surroundings whose tasks cannot move even while their queue does.
    pub fn stranded_surroundings(&self) -> Vec<i64> {
        let lacked: std::collections::HashSet<_> = self.roster.available().flat_map(|worker| worker.lacked()).collect();
        let nobody_has = |lane: &i64| self.roster.available().all(|worker| worker.lacks(*lane));
        lacked.into_iter().filter(nobody_has).collect()
    }
}
