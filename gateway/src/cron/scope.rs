//! Which jobs an agent may see and change from inside its run.

use super::store::StoredJob;
use crate::api::Call;
use crate::fault::Result;
use drover_bus::Error;
use drover_bus::cron::{JobSpec, Payload};

impl Call {
    /// What to look a job up by. An agent reaches only the jobs of its own session.
    pub(super) fn own_job(&self, name: &str) -> Result<String> {
        let Some(own) = self.confined_to()? else { return Ok(name.to_owned()) };
        Ok(self.read(|db| StoredJob::resolve_in(db, name, Some(&own)))?.spec.id)
    }

    pub(super) fn check_spec(&self, spec: &mut JobSpec) -> Result<()> {
        let Some(own) = self.confined_to()? else { return Ok(()) };
        self.check_session(spec.session_key.get_or_insert(own.clone()))?;
        self.check_session(spec.session())?;
        let known = self.read(|db| StoredJob::declared_as(db, spec))?;
        if let Some(other) = known.iter().find(|job| job.spec.session_key.as_ref() != Some(&own)) {
            return Err(Error::not_found(format!("session {own} has no cron job {:?}", other.spec.id)).into());
        }
        // A schedule would let a spawned agent start others without limit.
        let depth = self.turn()?.about.agent_run.unwrap_or_default().depth;
        if !matches!(spec.payload, Payload::SystemEvent { .. }) && depth > 0 {
            return Err(Error::forbidden("a spawned agent may not schedule work, but only reminders").into());
        }
        Ok(())
    }
}
