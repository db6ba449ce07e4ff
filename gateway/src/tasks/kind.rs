//! What a task is, and who controls its retry and its cancel.

use crate::ledger::Row;
use drover_bus::FlowId;
use drover_bus::launch::Pool;

/// The `taskKind` of a cron run that starts a flow.
pub const FLOW_TASK_KIND: &str = "flow";
/// The `taskKind` of a cron run that posts an event.
pub const EVENT_TASK_KIND: &str = "systemEvent";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Command,
    AgentTurn,
    /// A cron run that is active for as long as its flow is.
    Flow,
    /// A cron run that posts a text to an inbox.
    Event,
    /// It runs outside drover, or was imported.
    Tracked,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner<'a> {
    Caller,
    FlowStep { flow_id: &'a FlowId, path: &'a str },
    ManagedFlow { flow_id: &'a FlowId },
    CronRun { job_id: &'a str },
    Heartbeat,
}

impl Row {
    pub fn get_work(&self) -> Work {
        self.classify_task().0
    }

    pub fn get_owner(&self) -> Owner<'_> {
        self.classify_task().1
    }

    pub fn is_cron_run(&self) -> bool {
        matches!(self.get_owner(), Owner::CronRun { .. })
    }

    fn classify_task(&self) -> (Work, Owner<'_>) {
        let (about, source_id) = (&self.task.about, self.task.source_id.as_deref());
        let work = match (self.pool, about.task_kind.as_deref()) {
            _ if about.agent_run.is_some() => Work::AgentTurn,
            _ if self.surroundings.is_some() => Work::Command,
            (Pool::Cron, Some(FLOW_TASK_KIND)) => Work::Flow,
            (Pool::Cron, Some(EVENT_TASK_KIND)) => Work::Event,
            _ => Work::Tracked,
        };
        let owner = match (&about.parent_flow_id, source_id) {
            _ if self.task.is_heartbeat() => Owner::Heartbeat,
            _ if self.pool == Pool::Cron => Owner::CronRun { job_id: source_id.unwrap_or_default() },
            // Tracked work may set any source id.
            (Some(flow_id), Some(path)) if work != Work::Tracked => Owner::FlowStep { flow_id, path },
            (Some(flow_id), _) => Owner::ManagedFlow { flow_id },
            (None, _) => Owner::Caller,
        };
        (work, owner)
    }
}
