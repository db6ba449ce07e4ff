//! The audit and the summary of the ledger, in OpenClaw's shapes.

use crate::Span;
use crate::flow::Flow;
use crate::task::{Runtime, Status, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

words! {
    Severity as "severity" {
        Error = "error",
        Warn = "warn",
    }
}

words! {
    FindingKind as "finding kind" {
        Task = "task",
        TaskFlow = "task_flow",
    }
}

words! {
    FindingCode as "finding code" {
        StaleQueued = "stale_queued",
        StaleRunning = "stale_running",
        Lost = "lost",
        DeliveryFailed = "delivery_failed",
        MissingCleanup = "missing_cleanup",
        InconsistentTimestamps = "inconsistent_timestamps",
        RestoreFailed = "restore_failed",
        StaleWaiting = "stale_waiting",
        StaleBlocked = "stale_blocked",
        CancelStuck = "cancel_stuck",
        MissingLinkedTasks = "missing_linked_tasks",
        BlockedTaskMissing = "blocked_task_missing",
    }
}

impl FindingCode {
    pub const OF_TASKS: [Self; 6] = {
        use FindingCode::*;
        [StaleQueued, StaleRunning, Lost, DeliveryFailed, MissingCleanup, InconsistentTimestamps]
    };
    pub const OF_FLOWS: [Self; 8] = {
        use FindingCode::*;
        [
            RestoreFailed,
            StaleRunning,
            StaleWaiting,
            StaleBlocked,
            CancelStuck,
            MissingLinkedTasks,
            BlockedTaskMissing,
            InconsistentTimestamps,
        ]
    };
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub severity: Option<Severity>,
    pub code: Option<FindingCode>,
    /// 1,000 if unset.
    pub limit: Option<usize>,
}

operation!(Audit => AuditReport, "task.audit");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditReport {
    pub count: u64,
    pub filtered_count: u64,
    pub displayed: usize,
    pub filters: Audit,
    pub summary: AuditSummary,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub total: u64,
    pub warnings: u64,
    pub errors: u64,
}

impl Totals {
    pub fn and(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            warnings: self.warnings + other.warnings,
            errors: self.errors + other.errors,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    #[serde(flatten)]
    pub totals: Totals,
    pub by_code: BTreeMap<FindingCode, u64>,
}

impl Tally {
    pub fn of(codes: &[FindingCode]) -> Self {
        Self { totals: Totals::default(), by_code: codes.iter().map(|code| (*code, 0)).collect() }
    }

    pub fn add(&mut self, code: FindingCode, severity: Severity, count: u64) {
        *self.by_code.entry(code).or_default() += count;
        self.totals.total += count;
        match severity {
            Severity::Error => self.totals.errors += count,
            Severity::Warn => self.totals.warnings += count,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditSummary {
    #[serde(flatten)]
    pub tasks: Tally,
    pub task_flows: Tally,
    pub combined: Totals,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub code: FindingCode,
    pub detail: String,
    /// The command that clears the finding.
    pub remedy: String,
    /// The remedy is `task.dismiss`.
    #[serde(default)]
    pub dismissible: bool,
    pub age_ms: Span,
    pub status: String,
    /// The id of the task or the flow.
    pub token: String,
    pub task: Option<Task>,
    pub flow: Option<Flow>,
}

/// Takes note of a task's findings, so that the audit stops showing them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dismiss {
    pub lookup: String,
}

operation!(Dismiss => Task, "task.dismiss");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub total: u64,
    pub active: u64,
    pub terminal: u64,
    /// Failed, timed-out and lost tasks. For the whole ledger, those that were retried as another task are left out.
    pub failures: u64,
    pub by_status: BTreeMap<Status, u64>,
    pub by_runtime: BTreeMap<Runtime, u64>,
}

impl Summary {
    pub fn of(counts: impl IntoIterator<Item = (Runtime, Status, u64)>) -> Self {
        let mut by_status: BTreeMap<_, _> = Status::ALL.iter().map(|status| (*status, 0)).collect();
        let mut by_runtime: BTreeMap<_, _> = Runtime::ALL.iter().map(|runtime| (*runtime, 0)).collect();
        for (runtime, status, count) in counts {
            *by_status.entry(status).or_default() += count;
            *by_runtime.entry(runtime).or_default() += count;
        }
        let sum = |counted: fn(Status) -> bool| by_status.iter().filter(|(s, _)| counted(**s)).map(|(_, n)| n).sum();
        let (total, terminal, failures): (u64, u64, u64) =
            (sum(|_| true), sum(Status::is_final), sum(Status::is_failure));
        Self { total, active: total - terminal, terminal, failures, by_status, by_runtime }
    }

    pub fn count(&self, status: Status) -> u64 {
        self.by_status.get(&status).copied().unwrap_or(0)
    }
}
