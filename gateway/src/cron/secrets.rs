//! A job's variables and webhook URL are hidden from whoever only reads, and from tasks. An operator asks for them apart.

use super::store::StoredJob;
use crate::api::{Call, Serve};
use crate::fault::Result;
use drover_bus::api::{RevealJobs, Revealed};
use drover_bus::cron::{CommandPayload, DeliveryMode, FlowPayload, Job, JobSpec, Payload};
use std::collections::BTreeMap;

const HIDDEN: &str = "(hidden)";

fn variables(payload: &mut Payload) -> Option<&mut BTreeMap<String, String>> {
    match payload {
        Payload::Command(CommandPayload { env, .. }) | Payload::Flow(FlowPayload { env, .. }) => Some(env),
        Payload::SystemEvent { .. } | Payload::AgentTurn(_) => None,
    }
}

pub fn conceal(spec: &mut JobSpec) {
    variables(&mut spec.payload).into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
    if let Some(origin) = spec.delivery.webhook_origin() {
        spec.delivery.to = Some(format!("{origin}/{HIDDEN}"));
    }
}

/// A job that was read, changed and sent back keeps what its reader did not see.
pub fn keep_hidden(spec: &mut JobSpec, mut stored: JobSpec) {
    let mut known = variables(&mut stored.payload).map_or_default(std::mem::take);
    for (name, value) in variables(&mut spec.payload).into_iter().flatten().filter(|(_, value)| *value == HIDDEN) {
        *value = known.remove(name).unwrap_or(HIDDEN.into());
    }
    if spec.delivery.to.as_ref().is_some_and(|url| url.ends_with(HIDDEN)) {
        // As any other kind of target it would be shown.
        spec.delivery.to = stored.delivery.to.filter(|_| spec.delivery.mode == DeliveryMode::Webhook);
    }
}

impl Call {
    /// The reply to a change of `job`. Only an operator may make one from outside a task.
    pub(super) fn changed_job(&self, mut job: Job) -> Job {
        if self.from_task.is_some() {
            conceal(&mut job.spec);
        }
        job
    }
}

impl Serve for RevealJobs {
    async fn serve(self, call: &Call) -> Result<Revealed> {
        let ids = drover_bus::to_json(&self.ids);
        let jobs = call.scan(|db, _| StoredJob::select(db, "id IN (SELECT value FROM json_each(?))", [ids])).await?;
        Ok(Revealed { jobs: jobs.into_iter().map(|job| job.spec).collect() })
    }
}
