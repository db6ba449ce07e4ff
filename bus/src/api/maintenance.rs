//! The maintenance of the ledger, in OpenClaw's shapes.

use super::{AuditSummary, Summary};
use crate::task::{Runtime, Status};
use crate::{Span, TaskId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

words! {
    MaintenanceMode as "maintenance mode" {
        Preview = "preview",
        Apply = "apply",
    }
}

words! {
    SweepDecision as "decision" {
        Retained = "retained",
        WouldReconcile = "would_reconcile",
    }
}

words! {
    SweepReason as "reason" {
        OwnerHeard = "owner_heard",
        LostGracePending = "lost_grace_pending",
        OwnerUnheard = "owner_unheard",
    }
}

/// The sweeper's pass, previewed or applied. One call does a bounded amount; repeat it while `more` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Maintain {
    pub apply: bool,
    pub hold_ms: Span,
}

operation!(Maintain => MaintenanceReport, "task.maintenance", hold_ms);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceReport {
    pub mode: MaintenanceMode,
    pub maintenance: Maintenance,
    pub tasks: Summary,
    pub diagnostics: Diagnostics,
    pub audit_before: AuditSummary,
    pub audit_after: AuditSummary,
    pub more: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    pub tasks: Swept,
    pub task_flows: SweptFlows,
    pub sessions: SweptSessions,
}

impl Maintenance {
    pub fn add(&mut self, other: &Self) {
        self.tasks.reconciled += other.tasks.reconciled;
        self.tasks.recovered += other.tasks.recovered;
        self.tasks.cleanup_stamped += other.tasks.cleanup_stamped;
        self.tasks.pruned += other.tasks.pruned;
        self.task_flows.reconciled += other.task_flows.reconciled;
        self.task_flows.pruned += other.task_flows.pruned;
        self.sessions =
            SweptSessions { pruned: self.sessions.pruned + other.sessions.pruned, ..other.sessions.clone() };
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Swept {
    /// Called lost.
    pub reconciled: u64,
    /// Whose timestamps were put in order.
    pub recovered: u64,
    pub cleanup_stamped: u64,
    pub pruned: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SweptFlows {
    pub reconciled: u64,
    pub pruned: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SweptSessions {
    pub retention_ms: Span,
    pub running_cron_jobs: u64,
    pub pruned: u64,
    /// OpenClaw lists its session files here. drover's sessions are in the ledger.
    pub stores: [(); 0],
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostics {
    pub stale_running_tasks: Vec<Diagnosis>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub task_id: TaskId,
    pub run_id: String,
    pub runtime: Runtime,
    pub status: Status,
    pub decision: SweepDecision,
    pub reason: SweepReason,
    pub age_ms: Span,
}
