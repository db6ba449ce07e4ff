//! The audit. It reports real trouble only, reads no healthy history, and names the command that clears each finding.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::flow;
use crate::ledger::trouble::{OUT_OF_ORDER, UNSTAMPED, in_trouble};
use crate::ledger::{COLUMNS, Row, Sql};
use crate::offline::Stored;
use crate::serve::Gateway;
use drover_bus::api::{Audit, AuditReport, AuditSummary, Dismiss, Finding, FindingCode, FindingKind, Severity, Tally};
use drover_bus::config::Config;
use drover_bus::task::{DeliveryStatus, Status, Task};
use drover_bus::{Error, Timestamp, to_json};
use rusqlite::Connection;
use std::sync::Arc;

const DEFAULT_LIMIT: usize = 1000;
const LARGEST_LIMIT: usize = 20_000;

/// A kind of finding, and the rows that have it: what follows FROM.
struct Check {
    code: FindingCode,
    severity: Severity,
    rows: String,
}

/// `stranded` are surroundings whose directory no worker has.
fn checks(db: &Connection, config: &Config, now: Timestamp, stranded: &[i64]) -> Result<Vec<Check>> {
    use {FindingCode::*, Severity::*};
    let (queued_before, running_before, now) =
        ((now - config.tasks.stale_queued).0, (now - config.tasks.stale_running).0, now.0);
    let quiet_since = |before: i64| format!("max(last_event_at, coalesce(dismissed_at, 0)) <= {before}");
    let lost = "status = 'lost' AND dismissed_at IS NULL";
    // A cron run that only stands for its flow is judged by that flow's findings.
    let running = "status = 'running' AND NOT (stage = 'tracked' AND pool = 'cron')";
    let mut checks = vec![
        (StaleRunning, Error, format!("tasks WHERE {running} AND {}", quiet_since(running_before))),
        (Lost, Error, in_trouble(&format!("{lost} AND coalesce(cleanup_after, 0) <= {now}"))),
        (Lost, Warn, in_trouble(&format!("{lost} AND cleanup_after > {now}"))),
        (
            DeliveryFailed,
            Warn,
            in_trouble("delivery = 'failed' AND dismissed_at IS NULL AND (notify != 'silent' OR about ->> 'wake')"),
        ),
        (MissingCleanup, Warn, in_trouble(&format!("{UNSTAMPED} AND status != 'lost'"))),
        (InconsistentTimestamps, Warn, in_trouble(OUT_OF_ORDER)),
    ];

    // A backlog that drains is no finding, and nor is one that was paused on purpose. A cancel is no sign of draining.
    let unmoved = "SELECT queue FROM counts LEFT JOIN queues ON name = queue GROUP BY queue
        HAVING sum(tasks) FILTER (WHERE status = 'queued') > 0 AND NOT coalesce(paused, 0)
           AND max(coalesce(max(entered_at) FILTER (WHERE status NOT IN ('queued', 'cancelled')), 0),
                   coalesce(changed_at, 0)) <= ?";
    let unmoved: Vec<String> = db.all(unmoved, [queued_before], |row| row.get(0))?;
    let tracked_waits = db.count(
        "SELECT sum(tasks) FROM counts WHERE queue = ? AND status = 'queued'",
        [drover_bus::task::TRACKED_QUEUE],
    )? > 0;
    if !unmoved.is_empty() || !stranded.is_empty() || tracked_waits {
        let listed = |json: String| format!("(SELECT value FROM json_each('{}'))", json.replace('\'', "''"));
        let rows = format!(
            "tasks WHERE status = 'queued' AND {} AND (stage = 'tracked' OR (stage IN ('ready', 'held') AND (queue IN {} OR surroundings IN {})))",
            quiet_since(queued_before),
            listed(to_json(&unmoved)),
            listed(to_json(&stranded)),
        );
        checks.push((StaleQueued, Warn, rows));
    }
    Ok(checks.into_iter().map(|(code, severity, rows)| Check { code, severity, rows }).collect())
}

fn finding(check: &Check, task: Task, now: Timestamp) -> Finding {
    let (id, age_ms) = (task.task_id, now.since(task.last_event_at));
    let age = age_ms.rounded();
    let maintenance = "drover tasks maintenance --apply".to_owned();
    let (cancel, dismiss) = (format!("drover tasks cancel {id}"), format!("drover tasks dismiss {id}"));
    let (detail, remedy) = match check.code {
        // A second cancel would change nothing.
        FindingCode::StaleQueued | FindingCode::StaleRunning if task.facts.cancel_requested_at.is_some() => {
            (format!("quiet for {age}, and its owner has not confirmed the cancel"), dismiss.clone())
        }
        FindingCode::StaleQueued => (format!("eligible for {age}, and its queue is not moving"), cancel),
        FindingCode::StaleRunning => (format!("no output or progress for {age}"), cancel),
        FindingCode::Lost => (task.facts.ending.error.clone().unwrap_or_default(), dismiss.clone()),
        FindingCode::DeliveryFailed => {
            let cause = task.facts.delivery_error.as_deref().unwrap_or_default();
            (format!("{cause}; `drover tasks redeliver {id}` tries again, until it is acknowledged"), dismiss.clone())
        }
        FindingCode::MissingCleanup => ("it has ended and has no cleanupAfter".into(), maintenance),
        _ => ("its times are out of order".into(), maintenance),
    };
    let (kind, severity, code) = (FindingKind::Task, check.severity, check.code);
    Finding {
        kind,
        severity,
        code,
        detail,
        dismissible: remedy == dismiss,
        remedy,
        age_ms,
        status: task.status.to_string(),
        token: id.to_string(),
        task: Some(task),
        flow: None,
    }
}

pub fn audit(db: &Connection, config: &Config, filters: Audit, stranded: &[i64]) -> Result<AuditReport> {
    let now = Timestamp::now();
    let limit = filters.limit.unwrap_or(DEFAULT_LIMIT).min(LARGEST_LIMIT);
    let (mut tasks, mut task_flows) = (Tally::of(&FindingCode::OF_TASKS), Tally::of(&FindingCode::OF_FLOWS));
    let (mut filtered_count, mut findings) = (0, Vec::new());
    // Says whether any of the rows are to be shown.
    let mut count = |tally: &mut Tally, code, severity, rows: &str| -> Result<bool> {
        // These texts hold the time, so caching their statements would only push others out.
        let count: i64 = db.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0))?;
        tally.add(code, severity, count as u64);
        let is_wanted = filters.code.is_none_or(|c| c == code) && filters.severity.is_none_or(|s| s == severity);
        filtered_count += if is_wanted { count as u64 } else { 0 };
        Ok(is_wanted && count > 0 && limit > 0)
    };
    for check in checks(db, config, now, stranded)? {
        if count(&mut tasks, check.code, check.severity, &check.rows)? {
            let sql = format!("SELECT {COLUMNS} FROM {} ORDER BY last_event_at, id LIMIT {limit}", check.rows);
            for row in db.prepare(&sql)?.query_map([], Row::read)? {
                findings.push(finding(&check, row?.task, now));
            }
        }
    }
    for check in flow::upkeep::checks(config, now) {
        if count(&mut task_flows, check.0, check.1, &format!("flows WHERE {}", check.2))? {
            findings.extend(flow::upkeep::findings(db, &check, limit, now)?);
        }
    }
    let task_id = |finding: &Finding| finding.task.as_ref().map(|task| task.task_id);
    findings.sort_by_key(|finding| (finding.severity, std::cmp::Reverse(finding.age_ms), task_id(finding)));
    findings.truncate(limit);
    let summary = AuditSummary { combined: tasks.totals.and(task_flows.totals), tasks, task_flows };
    Ok(AuditReport {
        count: summary.combined.total,
        filtered_count,
        displayed: findings.len(),
        filters,
        summary,
        findings,
    })
}

pub fn counts_only() -> Audit {
    Audit { limit: Some(0), ..Audit::default() }
}

impl Gateway {
    pub async fn audit(self: &Arc<Self>, filters: Audit) -> Result<AuditReport> {
        let stranded = self.writer.call(|core| Ok(core.stranded_surroundings())).await.unwrap_or_default();
        self.scan(move |db, config| audit(db, config, filters, &stranded)).await
    }
}

impl Stored for Audit {
    fn read(self, db: &Connection, config: &Config) -> Result<AuditReport> {
        audit(db, config, self, &[])
    }
}

impl Serve for Audit {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<AuditReport> {
        let mut report = call.audit(self).await?;
        let explained =
            call.all_explained(report.findings.iter().filter_map(|finding| finding.task.clone()).collect()).await?;
        for (finding, task) in report.findings.iter_mut().filter(|finding| finding.task.is_some()).zip(explained) {
            let is_stuck = finding.code == FindingCode::StaleQueued && task.facts.cancel_requested_at.is_none();
            if let Some(reason) = task.waiting_for.as_ref().filter(|_| is_stuck) {
                finding.detail = format!("eligible for {}; waiting for {reason}", finding.age_ms.rounded());
            }
            finding.task = Some(task);
        }
        Ok(report)
    }
}

impl Serve for Dismiss {
    /// For an active task the staleness clock starts again.
    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        let dismiss = move |core: &mut Core| {
            let mut row = Row::load(&core.db, id)?;
            let task = &mut row.task;
            if task.status.is_final() && task.status != Status::Lost && task.delivery_status != DeliveryStatus::Failed {
                return Err(Error::conflict(format!("task {id} has no finding to dismiss")).into());
            }
            task.dismissed_at = Some(core.now);
            core.amend(&mut row).map(|()| row.task)
        };
        call.writer.call(dismiss).await
    }
}
