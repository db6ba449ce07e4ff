//! Flows in the audit and the sweep.

use super::store::StoredFlow;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use crate::tasks::surroundings;
use drover_bus::api::{Finding, FindingCode, FindingKind, Severity, SweptFlows};
use drover_bus::config::Config;
use drover_bus::flow::{FILE_CONTROLLER, Flow};
use drover_bus::{Span, Timestamp};
use rusqlite::Connection;

const CANCEL_ALLOWANCE: Span = Span::minutes(5);
/// A flow may have many steps, so few are pruned in one commit.
const STEP: usize = 50;

const IDLE: &str = "NOT EXISTS (SELECT 1 FROM flow_tasks WHERE flow = key AND active = 1)";
const LIVE: &str = "ended_at IS NULL";
const OUT_OF_ORDER: &str = "key IN (SELECT key FROM flows INDEXED BY flows_out_of_order WHERE updated_at < created_at OR ended_at < updated_at)";

/// Whether a flow that has not ended holds the task `t`.
pub const HELD_BY_FLOW: &str =
    "EXISTS (SELECT 1 FROM flow_tasks CROSS JOIN flows ON key = flow WHERE task_id = t.id AND flows.ended_at IS NULL)";

/// Each kind of finding, with the condition on `flows` for it. A flow is not stale while it has an active
/// task or a timer, since the task has findings of its own.
pub fn checks(config: &Config, now: Timestamp) -> Vec<(FindingCode, Severity, String)> {
    use {FindingCode::*, Severity::*};
    let (stale_before, cancelled_before) = ((now - config.tasks.stale_running).0, (now - CANCEL_ALLOWANCE).0);
    let stale = format!(
        "{LIVE} AND updated_at <= {stale_before} AND cancel_requested_at IS NULL AND {IDLE}
         AND NOT EXISTS (SELECT 1 FROM flow_steps WHERE flow = key AND status = 'delayed')
         AND NOT EXISTS (SELECT 1 FROM flow_tasks CROSS JOIN tasks ON tasks.id = task_id
                         WHERE flow = key AND tasks.ended_at > {stale_before})"
    );
    let unlinked = format!(
        "{stale} AND controller_id != '{FILE_CONTROLLER}' AND NOT EXISTS (SELECT 1 FROM flow_tasks WHERE flow = key)
         AND coalesce(progress -> 'waitJson', progress -> 'blockedTaskId', progress -> 'blockedSummary') IS NULL"
    );
    let blocked_task = "CAST(progress ->> 'blockedTaskId' AS INTEGER)";
    let foreign_block = format!(
        "{LIVE} AND {blocked_task} IS NOT NULL
         AND NOT EXISTS (SELECT 1 FROM flow_tasks WHERE task_id = {blocked_task} AND flow = key)"
    );
    vec![
        (RestoreFailed, Error, format!("status = 'lost' AND controller_id = '{FILE_CONTROLLER}'")),
        (StaleRunning, Error, format!("status = 'running' AND {stale}")),
        (StaleWaiting, Warn, format!("status = 'waiting' AND {stale}")),
        (StaleBlocked, Warn, format!("status = 'blocked' AND {stale}")),
        (CancelStuck, Warn, format!("{LIVE} AND cancel_requested_at <= {cancelled_before} AND {IDLE}")),
        (MissingLinkedTasks, Error, format!("status = 'running' AND {unlinked}")),
        (MissingLinkedTasks, Warn, format!("status != 'running' AND {unlinked}")),
        (BlockedTaskMissing, Warn, foreign_block),
        (InconsistentTimestamps, Warn, OUT_OF_ORDER.to_owned()),
    ]
}

/// The oldest `limit` flows that meet `condition`, as findings.
pub fn findings(
    db: &Connection,
    (code, severity, condition): &(FindingCode, Severity, String),
    limit: usize,
    now: Timestamp,
) -> Result<Vec<Finding>> {
    let finding = |StoredFlow { flow, .. }| {
        let (code, severity, age_ms) = (*code, *severity, now.since(flow.updated_at));
        let (detail, remedy) = explain(code, &flow, age_ms.rounded());
        let (kind, status, token) = (FindingKind::TaskFlow, flow.status.to_string(), flow.flow_id.to_string());
        Finding {
            kind,
            severity,
            code,
            detail,
            remedy,
            dismissible: false,
            age_ms,
            status,
            token,
            task: None,
            flow: Some(flow),
        }
    };
    let oldest = StoredFlow::select(db, &format!("{condition} ORDER BY updated_at LIMIT {limit}"), [])?;
    Ok(oldest.into_iter().map(finding).collect())
}

fn explain(code: FindingCode, flow: &Flow, age: Span) -> (String, String) {
    let (id, maintenance) = (&flow.flow_id, "drover tasks maintenance --apply".to_owned());
    let cancel = format!("drover flow cancel {id}");
    match code {
        FindingCode::RestoreFailed => (flow.progress.error.clone().unwrap_or_default(), cancel),
        FindingCode::StaleWaiting if flow.is_from_file() => {
            (format!("has waited {age} for a person; see `drover flow show {id}`"), format!("drover flow reject {id}"))
        }
        FindingCode::CancelStuck => ("its cancel has no task left to wait for".into(), maintenance),
        FindingCode::MissingLinkedTasks => (format!("no task, and no reason to wait, for {age}"), cancel),
        FindingCode::BlockedTaskMissing => ("the task that it is blocked on is not one of its own".into(), cancel),
        FindingCode::InconsistentTimestamps => ("its times are out of order".into(), maintenance),
        _ => (format!("{} for {age}, with no word from its controller", flow.status), cancel),
    }
}

impl Core {
    /// The conditions for flows whose cancel is to be finished, and for those to be pruned.
    fn flows_to_sweep(&self) -> [String; 2] {
        let ended_before = (self.now - self.config.tasks.retention).0;
        [
            format!("{LIVE} AND cancel_requested_at IS NOT NULL AND {IDLE}"),
            // Retention starts anew with an import or a restore.
            format!(
                "ended_at <= {ended_before} AND {IDLE} AND NOT EXISTS (SELECT 1 FROM recovery WHERE restored_at > {ended_before})
                 AND key NOT IN (SELECT id FROM imports WHERE kind = 'flow' AND imported_at > {ended_before})"
            ),
        ]
    }

    fn flow_keys(&self, condition: &str, limit: i64) -> Result<Vec<i64>> {
        // The text may hold the time, so it is not cached.
        let mut statement = self.db.prepare(&format!("SELECT key FROM flows WHERE {condition} LIMIT {limit}"))?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn preview_flow_sweep(&self) -> Result<SweptFlows> {
        let count = |condition: &str| self.flow_keys(condition, -1).map(|keys| keys.len() as u64);
        let [stuck, old] = self.flows_to_sweep();
        Ok(SweptFlows { reconciled: count(&stuck)? + count(OUT_OF_ORDER)?, pruned: count(&old)? })
    }

    /// Also returns whether more is left to do.
    pub fn sweep_flows(&mut self) -> Result<(SweptFlows, bool)> {
        self.advance_flows()?;
        let end = "max(coalesce(ended_at, updated_at), created_at)";
        let mend =
            format!("UPDATE flows SET updated_at = {end}, ended_at = iif({LIVE}, NULL, {end}) WHERE {OUT_OF_ORDER}");
        let mended = self.db.run(&mend, [])?;
        let [stuck, old] = self.flows_to_sweep().map(|condition| self.flow_keys(&condition, STEP as i64));
        let (stuck, old) = (stuck?, old?);
        stuck.iter().try_for_each(|key| self.conclude_cancel(*key))?;
        for key in &old {
            for table in ["flow_tasks", "flow_steps", "flow_values", "flow_gates", "flow_requests"] {
                self.db.run(&format!("DELETE FROM {table} WHERE flow = ?"), [key])?;
            }
            let used = self.db.value("DELETE FROM flows WHERE key = ? RETURNING surroundings", [key])?;
            surroundings::count_uses(&self.db, used, -1)?;
        }
        let swept = SweptFlows { reconciled: (mended + stuck.len()) as u64, pruned: old.len() as u64 };
        Ok((swept, stuck.len().max(old.len()) == STEP))
    }
}
