//! What a request from inside an agent run may reach: its own session.

use super::session_of;
use crate::api::Call;
use crate::fault::Result;
use crate::ledger::Row;
use drover_bus::Error;
use drover_bus::session::canonical;
use drover_bus::task::Task;

impl Call {
    /// The agent run that the request comes from.
    pub fn turn(&self) -> Result<Task> {
        let task = self.from_task.map(|id| self.read(|db| Row::load(db, id))).transpose()?.map(|row| row.task);
        let outside = || Error::forbidden("only an agent run may ask for this, from inside").into();
        task.filter(|task| task.about.agent_run.is_some()).ok_or_else(outside)
    }

    /// The one session that the caller is confined to. `None` for an operator.
    pub fn confined_to(&self) -> Result<Option<String>> {
        let Some(caller) = self.from_task else { return Ok(None) };
        let task = self.read(|db| Row::load(db, caller))?.task;
        Ok(Some(session_of(&task).ok_or_else(|| crate::api::out_of_scope(&task))?.to_owned()))
    }

    pub fn check_session(&self, session: &str) -> Result<()> {
        match self.confined_to()? {
            Some(own) if own != canonical(session) => {
                Err(Error::forbidden(format!("an agent may act only on its own session, {own}")).into())
            }
            _ => Ok(()),
        }
    }
}
