//! Requests that an agent's policy leaves to a person. A run has one at a time, and its deadline is the task's timer.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::delivery::{Entry, Kind, wording};
use crate::fault::Result;
use crate::ledger::Row;
use drover_bus::agent::Permission;
use drover_bus::api::AskPermission;
use drover_bus::session::check_name;
use drover_bus::task::{NotifyPolicy, Runtime, Status, Task};
use drover_bus::text::{one_line, shorten};
use drover_bus::{Error, Span, TaskId};

const LONGEST_ACTION: usize = 20_000;

pub fn pending_permission(task: &Task) -> Option<&Permission> {
    task.facts.agent.permission.as_deref().filter(|asked| asked.allowed.is_none() && task.status == Status::Running)
}

impl Core {
    fn ask_permission(&mut self, id: TaskId, request: AskPermission) -> Result<()> {
        let mut row = Row::load(&self.db, id)?;
        let task = &mut row.task;
        if task.status != Status::Running {
            return Err(Error::conflict(format!("task {id} is {}, so nobody is asked", task.status)).into());
        }
        if task.facts.agent.permission.as_ref().is_some_and(|known| known.request_id == request.request_id) {
            return Ok(());
        }
        let (patience, action) = (request.expires_ms.min(Span::LONGEST), shorten(&request.action, LONGEST_ACTION));
        let detail = format!(
            "The agent asks for: {}. Answer within {patience} with `drover approvals allow {id}` or `deny {id}`.",
            shorten(&one_line(&action), 500)
        );
        let asked =
            Permission { request_id: request.request_id, action, expires_at: self.now + patience, allowed: None };
        row.due_at = Some(asked.expires_at);
        (task.facts.agent.permission, task.last_event_at) = (Some(Box::new(asked)), self.now);
        self.wake_at(row.due_at);
        if let Some(session) = task.about.agent_run.as_ref().and_then(|run| run.heartbeat_of.as_deref()) {
            let text = format!("A heartbeat turn of {session} needs approval. {detail}");
            self.post(&mut Entry::new(session, Kind::Personal, text, None), None)?;
        } else if task.notify_policy != NotifyPolicy::Silent || task.runtime != Runtime::Cli {
            // Silence about the result is no reason to let a run wait unseen. A caller that waits is told directly.
            let text = wording::change(task, "needs approval", Some(&detail));
            let first = self.first_of_line(task)?;
            let mut entry = Entry::about(&first, Kind::Personal, text);
            entry.notice.task_id = Some(id);
            if let Some(session) = crate::agent::session_of(&first).filter(|_| first.is_heartbeat()) {
                entry.session = session.to_owned();
            }
            self.post(&mut entry, None)?;
        }
        self.amend(&mut row)
    }

    /// An agent cannot approve for its child, so the request goes to whoever started the first of them.
    fn first_of_line(&self, task: &Task) -> Result<Task> {
        let mut first = task.clone();
        for id in crate::tasks::lookup::lineage(&self.db, task.task_id)? {
            first = Row::find(&self.db, id)?
                .map(|row| row.task)
                .filter(|above| above.about.agent_run.is_some())
                .unwrap_or(first);
        }
        Ok(first)
    }

    /// `request` keeps a repeated answer from deciding the agent's next request unseen.
    pub fn decide_permission(&mut self, row: &mut Row, request: Option<&str>, allow: bool) -> Result<()> {
        let (id, is_pending) = (row.id(), pending_permission(&row.task).is_some());
        let is_meant = |asked: &&mut Box<Permission>| request.is_none_or(|request| request == asked.request_id);
        match row.task.facts.agent.permission.as_mut().filter(is_meant) {
            Some(asked) if is_pending => asked.allowed = Some(allow),
            Some(asked) if asked.allowed == Some(allow) => return Ok(()),
            _ => return Err(Error::conflict(format!("task {id} no longer waits for that approval")).into()),
        }
        (row.due_at, row.task.last_event_at) = (None, self.now);
        self.amend(row)
    }
}

impl Serve for AskPermission {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Permission> {
        check_name("request id", &self.request_id, 256)?;
        let (id, request_id) = (call.turn()?.task_id, self.request_id.clone());
        call.writer.call(move |core| core.ask_permission(id, self)).await?;
        let task = call.task_when(id, call.deadline, |task| pending_permission(task).is_none()).await?;
        let asked = task.facts.agent.permission.filter(|asked| asked.request_id == request_id);
        Ok(*asked.ok_or_else(|| Error::conflict("the request was withdrawn"))?)
    }
}
