//! The workflows that `wait --all` answers for. Their later steps are not tasks yet when the wait begins.

use super::wait::{HOLD, STILL_RUNNING};
use crate::app::{App, note_outage, own_task};
use crate::render;
use anyhow::Result;
use drover_bus::api::{ListFlows, ShowFlow};
use drover_bus::flow::{Flow, FlowStatus};
use drover_bus::{FlowId, Span};
use tokio::time::Instant;

/// Inside a task, only those that it started.
pub async fn list_running_workflows(app: &App) -> Result<Vec<FlowId>> {
    let (source, parent) = (app.source().await?, own_task().filter(|_| app.is_inside_task()));
    let is_selected = |flow: &Flow| flow.is_from_file() && (parent.is_none() || flow.parent_task_id == parent);
    let mut request = ListFlows { status: Some(FlowStatus::Running), ..ListFlows::default() };
    let mut flow_ids = Vec::new();
    loop {
        let page = source.read(request.clone()).await?;
        flow_ids.extend(page.flows.into_iter().map(|view| view.flow).filter(is_selected).map(|flow| flow.flow_id));
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Ok(flow_ids);
        }
    }
}

/// Names each that has not succeeded, and returns the exit code.
pub async fn wait_for_workflows(app: &App, flow_ids: Vec<FlowId>, deadline: Option<Instant>) -> Result<u8> {
    if flow_ids.is_empty() {
        return Ok(0);
    }
    let (client, mut code) = (app.connect().await?, 0);
    for flow_id in flow_ids {
        let flow = loop {
            let remaining = deadline.map(|deadline| Span::from(deadline.saturating_duration_since(Instant::now())));
            let request = ShowFlow { lookup: flow_id.to_string(), hold_ms: remaining.unwrap_or(HOLD).min(HOLD) };
            let reply = client.call_until_answered(&request, note_outage);
            let view = match remaining {
                Some(remaining) => tokio::time::timeout(remaining.duration() + HOLD.duration(), reply).await,
                None => Ok(reply.await),
            };
            let Ok(view) = view else { return Ok(STILL_RUNNING) };
            let flow = view?.flow;
            if flow.is_at_rest() || request.hold_ms == Span::ZERO {
                break flow;
            }
        };
        if flow.status != FlowStatus::Succeeded {
            render::note(format!("flow {flow_id} is {}; see `drover flow show {flow_id}`", flow.status));
            code = code.max(if flow.status.is_final() { 1 } else { STILL_RUNNING });
        }
    }
    Ok(code)
}
