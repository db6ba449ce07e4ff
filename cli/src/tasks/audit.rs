//! `drover tasks audit` and `drover tasks maintenance`.

use crate::app::App;
use crate::render::{Table, counted};
use anyhow::Result;
use clap::Args;
use drover_bus::Span;
use drover_bus::api::{self, AuditReport, Finding, FindingCode, Maintain, MaintenanceReport, Severity, Totals};
use std::num::NonZeroUsize;

#[derive(Args)]
pub struct Audit {
    /// Only warn, or only error
    #[arg(long)]
    severity: Option<Severity>,
    /// Only this kind of finding, such as stale_running, lost, delivery_failed or cancel_stuck
    #[arg(long)]
    code: Option<FindingCode>,
    /// Show at most this many findings [default: 1000]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct Maintenance {
    /// Do it; without this, only say what would be done
    #[arg(long)]
    apply: bool,
}

fn totals(totals: Totals) -> String {
    format!(
        "{} · {} · {}",
        counted(totals.total, "finding"),
        counted(totals.errors, "error"),
        counted(totals.warnings, "warning")
    )
}

impl Audit {
    pub async fn run(self, app: &App) -> Result<()> {
        let request = api::Audit { severity: self.severity, code: self.code, limit: self.limit.map(usize::from) };
        app.print(&app.source().await?.read(request).await?, audit_text)
    }
}

fn audit_text(report: &AuditReport) -> String {
    let row = |finding: &Finding| {
        let Finding { severity, code, token, age_ms, remedy, detail, .. } = finding;
        [
            severity.to_string(),
            code.to_string(),
            token.to_string(),
            age_ms.rounded().to_string(),
            remedy.clone(),
            detail.clone(),
        ]
    };
    let table = Table::new(
        &["Severity", "Finding", "Task/Flow", "Age", "Cleared by", "Detail"],
        report.findings.iter().map(row),
    );
    let shown =
        if report.displayed as u64 == report.count { String::new() } else { format!(" ({} shown)", report.displayed) };
    let empty = if report.count == 0 { "No findings." } else { "No finding matches the filters." };
    format!("{}\n\nAudit: {}{shown}", table.or(empty), totals(report.summary.combined))
}

impl Maintenance {
    pub async fn run(self, app: &App) -> Result<()> {
        let (client, request) = (app.connect().await?, Maintain { apply: self.apply, hold_ms: Span::seconds(2) });
        let mut report = client.call(&request).await?;
        while report.more {
            let next = client.call(&request).await?;
            report.maintenance.add(&next.maintenance);
            report = MaintenanceReport { maintenance: report.maintenance, audit_before: report.audit_before, ..next };
        }
        app.print(&report, |report| maintenance_text(report, self.apply))
    }
}

fn maintenance_text(report: &MaintenanceReport, applied: bool) -> String {
    let (tasks, sessions) = (report.maintenance.tasks, report.maintenance.sessions.pruned);
    let counts = format!(
        "{} called lost · {} mended · {} stamped · {} pruned, and {}; flows: {} mended · {} pruned",
        tasks.reconciled,
        tasks.recovered,
        tasks.cleanup_stamped,
        tasks.pruned,
        counted(sessions, "unused session"),
        report.maintenance.task_flows.reconciled,
        report.maintenance.task_flows.pruned,
    );
    match applied {
        true => format!("Applied: {counts}\nAudit: {}", totals(report.audit_after.combined)),
        false => format!(
            "Preview: {counts}\nAudit: {}\nNothing was changed; --apply does it.",
            totals(report.audit_before.combined)
        ),
    }
}
