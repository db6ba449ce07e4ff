//! `drover doctor`: looks at each part, changes and starts nothing, and names the remedy for what is wrong.

mod agents;
mod fleet;
mod host;

use crate::app::App;
use anyhow::Result;
use drover_bus::text::inert;
use serde::Serialize;

drover_bus::words! {
    Verdict as "verdict" {
        Ok = "ok",
        /// Work goes on, but someone should look.
        Warn = "warn",
        Error = "error",
    }
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    status: Verdict,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Check {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Verdict::Ok, detail: detail.into(), remedy: None }
    }

    fn warn(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, status: Verdict::Warn, detail: detail.into(), remedy: Some(remedy.into()) }
    }

    fn error(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Verdict::Error, ..Self::warn(check, detail, remedy) }
    }

    fn text(&self) -> String {
        let remedy = self.remedy.as_ref().map_or_default(|remedy| format!("\n{:17}→ {}", "", inert(remedy)));
        format!("{:6} {:9} {}{remedy}", self.status, self.check, inert(&self.detail))
    }
}

#[derive(Serialize)]
struct Report {
    /// No check is an error.
    ok: bool,
    checks: Vec<Check>,
}

/// Returns the exit code.
pub async fn doctor(app: &App) -> Result<u8> {
    let app = &app.as_operator();
    let mut checks = host::examine(app);
    checks.extend(app.config().map_or_default(agents::configured));
    checks.extend(fleet::examine(&app.with_usable_config()).await);
    let report = Report { ok: checks.iter().all(|check| check.status != Verdict::Error), checks };
    app.print(&report, |report| report.checks.iter().map(Check::text).collect::<Vec<_>>().join("\n"))?;
    Ok(u8::from(!report.ok))
}
