//! `drover wait`, with a progress bar on a terminal.

use super::submit::{is_notable, needs_operator};
use super::workflow_wait::{list_running_workflows, wait_for_workflows};
use crate::app::{App, Source, note_outage};
use crate::{OWN_FAILURE, render};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, AcknowledgeResults, IdRanges, Waited};
use drover_bus::task::{Status, Task};
use drover_bus::{Client, Span, TaskId};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use tokio::time::Instant;

pub const STILL_RUNNING: u8 = 75;
const REDRAW: Span = Span(200);
/// A gateway that restarts forgets who was waiting, so nobody waits long on one request.
pub(super) const HOLD: Span = Span::seconds(2);

#[derive(Args)]
pub struct Wait {
    /// Task ids, run ids or session keys
    #[arg(value_name = "LOOKUP", required_unless_present = "all")]
    lookups: Vec<String>,
    /// Wait for every task and workflow that is active now and for what they start, and report unawaited failures
    #[arg(long)]
    all: bool,
    /// Give up after this long, with exit code 75; the tasks go on
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    total: u64,
    active: u64,
    #[serde(skip_serializing_if = "drover_bus::is_default")]
    missing: u64,
    by_status: BTreeMap<Status, u64>,
    pub tasks: Vec<Task>,
}

impl From<Waited> for Outcome {
    fn from(Waited { total, active, missing, by_status, tasks, .. }: Waited) -> Self {
        Self { total, active, missing, by_status, tasks }
    }
}

fn counts(by_status: &BTreeMap<Status, u64>) -> String {
    by_status.iter().map(|(status, count)| format!("{count} {status}")).collect::<Vec<_>>().join(", ")
}

impl Outcome {
    /// Names what did not succeed, and returns the exit code: that of the first such task.
    pub fn conclude(&self, app: &App) -> u8 {
        let mut unsuccessful = self.tasks.iter().filter(|task| task.status != Status::Succeeded);
        if !app.json {
            unsuccessful.clone().take(10).for_each(|task| render::note(render::headline(task)));
            if let Some(task) = unsuccessful.clone().find(|task| task.facts.ending.output_bytes > 0) {
                render::note(format!("`drover tasks logs {}` has its output", task.task_id));
            }
            if self.total > 1 {
                render::note(format!("{} tasks: {}", self.total, counts(&self.by_status)));
            }
        }
        if self.missing > 0 {
            let count = render::counted(self.missing, "task");
            render::note(format!(
                "the result of {count} is unknown: pruned during the wait, or not in a restored ledger"
            ));
        }
        match unsuccessful.next() {
            _ if self.active > 0 => STILL_RUNNING,
            Some(task) => task.shell_code(),
            None if self.missing > 0 => OWN_FAILURE,
            None => 0,
        }
    }
}

impl Wait {
    pub async fn run(self, app: &App) -> Result<u8> {
        let mut request =
            api::Wait { lookups: self.lookups, all: self.all, descendants: self.all, ..api::Wait::default() };
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout.duration());
        let flow_ids = if self.all { list_running_workflows(app).await? } else { Vec::new() };
        let mut told = false;
        let outcome = loop {
            let source = app.source().await?;
            if let Source::Gateway(client) = &source {
                break until_ended(client, request, deadline).await?;
            }
            let waited = source.read(request.clone()).await?;
            if waited.active == 0 || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break waited.into();
            }
            request = api::Wait { task_ids: waited.task_ids, descendants: self.all, ..api::Wait::default() };
            // After a clean `down` nothing is coming back. After a crash something may be.
            if app.endpoint().is_none() && !app.is_up() {
                return Err(app.not_up().into());
            }
            if !std::mem::replace(&mut told, true) {
                note_outage(&app.not_up());
            }
            tokio::time::sleep(REDRAW.duration()).await;
        };
        let flow_code = if outcome.active == 0 { wait_for_workflows(app, flow_ids, deadline).await? } else { 0 };
        let code = Some(outcome.conclude(app)).filter(|code| *code != 0).unwrap_or(flow_code);
        app.print(&outcome, |_| String::new()).map(|()| code)
    }
}

pub async fn until_ended(client: &Client, mut request: api::Wait, deadline: Option<Instant>) -> Result<Outcome> {
    let is_watched = std::io::stderr().is_terminal();
    let (mut bar, mut last, mut told) = (None::<ProgressBar>, None::<Waited>, None);
    let waited = loop {
        let left = deadline.map(|deadline| Span::from(deadline.saturating_duration_since(Instant::now())));
        request.hold_ms = left.unwrap_or(HOLD).min(if is_watched || last.is_none() { REDRAW } else { HOLD });
        let waited = match (last.take(), deadline) {
            // Until the lookups are resolved, a gateway that does not answer may be one that never existed.
            (None, _) if request.task_ids.0.is_empty() => client.call(&request).await?,
            (Some(last), Some(deadline)) => {
                let asking = client.call_until_answered(&request, note_outage);
                tokio::time::timeout_at(deadline + REDRAW.duration(), asking).await.unwrap_or(Ok(last))?
            }
            _ => client.call_until_answered(&request, note_outage).await?,
        };
        if waited.active == 0 || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break waited;
        }
        request =
            api::Wait { task_ids: waited.task_ids.clone(), descendants: request.descendants, ..api::Wait::default() };
        let is_relevant = |reason: &&String| needs_operator(reason) || (is_watched && is_notable(reason));
        if let Some(reason) = waited.tasks.first().and_then(|task| task.waiting_for.as_ref()).filter(is_relevant) {
            note_new_reason(&mut told, waited.tasks[0].task_id, reason);
        }
        if is_watched && waited.total > 1 {
            let bar = bar.get_or_insert_with(|| progress_bar(waited.total));
            bar.set_position(waited.total - waited.active);
            bar.set_message(counts(&waited.by_status));
        }
        last = Some(waited);
    };
    bar.iter().for_each(ProgressBar::finish_and_clear);
    if waited.active == 0 && waited.by_status.keys().any(|status| *status != Status::Succeeded) {
        acknowledge_results(client, waited.task_ids.clone()).await;
    }
    Ok(waited.into())
}

/// If this fails, as it does for a viewer, a later `wait --all` only reports the same failures again.
pub async fn acknowledge_results(client: &Client, task_ids: IdRanges) {
    let _ = client.call_once(&AcknowledgeResults { task_ids }).await;
}

/// Prints why a task is queued, unless `last_kind` shows that the same has been said.
pub fn note_new_reason(last_kind: &mut Option<String>, id: TaskId, reason: &str) {
    // What follows a comma may be a countdown.
    let kind = reason.split(',').next().unwrap_or_default();
    if last_kind.replace(kind.to_owned()).as_deref() != Some(kind) {
        render::note(format!("task {id} is waiting for {reason}"));
    }
}

fn progress_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30.green} {pos}/{len}, {eta} left: {wide_msg}");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
