//! Flows as text: a table of them, and one with its steps drawn on a timeline.

use crate::render::{self, Table};
use drover_bus::api::Flows;
use drover_bus::flow::{FlowStatus, FlowView, Gate, Step, StepStatus, text_of};
use drover_bus::text::{inert, one_line, shorten};
use drover_bus::{Span, Timestamp, to_json};

const TIMELINE_WIDTH: u64 = 20;
const LONGEST_JSON: usize = 1000;

pub fn table(page: &Flows) -> String {
    let row = |FlowView { flow, task_summary: tasks, .. }: &FlowView| {
        let active = if tasks.active > 0 { format!(" ({} active)", tasks.active) } else { String::new() };
        [
            flow.flow_id.to_string(),
            flow.sync_mode.to_string(),
            flow.status.to_string(),
            flow.revision.to_string(),
            format!("{}{active}", tasks.total),
            render::from_now(flow.updated_at),
            shorten(flow.progress.current_step.as_deref().unwrap_or("-"), 30),
            one_line(&flow.goal),
        ]
    };
    let header = &["Flow", "Mode", "Status", "Rev", "Tasks", "Updated", "Step", "Goal"];
    let more = if page.next_cursor.is_some() { "\n\nThere are older flows; --limit shows more." } else { "" };
    Table::new(header, page.flows.iter().map(row)).or("No flows.") + more
}

pub fn headline(FlowView { flow, .. }: &FlowView) -> String {
    let at = flow.progress.current_step.as_ref().map_or_default(|step| format!(" at {step}"));
    inert(&format!("Flow {}: {}{at}.", flow.flow_id, flow.status))
}

pub fn details(view: &FlowView) -> String {
    let (flow, progress) = (&view.flow, &view.flow.progress);
    let json =
        |value: &Option<serde_json::Value>| value.as_ref().map(|value| shorten(&value.to_string(), LONGEST_JSON));
    let is_driven = !flow.is_from_file();
    let record = render::fields([
        ("Flow", Some(flow.flow_id.to_string())),
        ("Goal", Some(one_line(&flow.goal))),
        ("Status", Some(flow.status.to_string())),
        ("Error", progress.error.clone()),
        ("Mode", is_driven.then(|| flow.sync_mode.to_string())),
        ("Controller", flow.controller_id.clone().filter(|_| is_driven)),
        ("Revision", is_driven.then(|| flow.revision.to_string())),
        ("Owner", Some(flow.owner_key.clone()).filter(|key| !key.is_empty())),
        ("Step", progress.current_step.clone().filter(|_| is_driven)),
        ("State", json(&progress.state_json)),
        ("Waiting for", json(&progress.wait_json).filter(|_| is_driven)),
        ("Blocked on", progress.blocked_task_id.map(|task| format!("task {task}"))),
        ("Summary", progress.blocked_summary.clone()),
        ("Created", Some(render::time(flow.created_at))),
        ("Cancel asked", flow.cancel_requested_at.map(render::time)),
        ("Ended", flow.ended_at.map(|ended| format!("after {}", ended.since(flow.created_at).rounded()))),
    ]);
    let body = if is_driven && !view.tasks.is_empty() { render::task_table(&view.tasks, false) } else { steps(view) };
    let output = view.output.as_deref().filter(|output| !output.is_empty()).map(|output| {
        let text = if let [only] = output { text_of(only) } else { to_json(&output) };
        format!("Output:\n{}", render::inert_lines(&shorten(&text, 4000)))
    });
    let is_output_omitted = flow.status == FlowStatus::Succeeded && !view.steps.is_empty() && view.output.is_none();
    let output = output.or_else(|| {
        let advice = format!("read each step's with `drover flow output {} STEP`", flow.flow_id);
        is_output_omitted.then(|| format!("The output exceeds the size limit; {advice}."))
    });
    let parts = [record, body].into_iter().chain(view.gates.iter().map(gate_text)).chain(output);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn gate_text(gate: &Gate) -> String {
    let fields = render::fields([
        ("Question", Some(one_line(&gate.prompt))),
        ("From", Some(format!("step {} of flow {}", gate.step, gate.flow_id))),
        ("Schema", gate.response_schema.as_ref().map(ToString::to_string)),
        ("Defaults", gate.defaults.as_ref().map(ToString::to_string)),
        ("Approver", gate.required_approver.clone()),
        ("Expires", gate.expires_at.map(render::time)),
        ("Answer", Some(gate.ways_to_answer())),
    ]);
    let preview = gate.preview.iter().flat_map(|preview| preview.lines());
    preview.fold(fields, |text, line| format!("{text}\n  | {}", inert(line)))
}

fn steps(view: &FlowView) -> String {
    let (began, now) = (view.flow.created_at, view.flow.ended_at.unwrap_or_else(Timestamp::now));
    let column = |at: Timestamp| (at.since(began).0 * TIMELINE_WIDTH / now.since(began).0.max(1)).min(TIMELINE_WIDTH);
    let mut previous = std::collections::HashMap::new();
    let row = |step: &Step| {
        let span = step.started_at.map(|started| (started, step.ended_at.unwrap_or(now)));
        let bar = span.map(|(started, ended)| {
            let from = column(started).min(TIMELINE_WIDTH - 1);
            " ".repeat(from as usize) + &"━".repeat(column(ended).saturating_sub(from).max(1) as usize)
        });
        let took = span.map(|(started, ended)| ended.since(started).max(Span(1)).rounded().to_string());
        let above = previous.insert(step.parent.clone(), step.id.clone());
        [
            format!("{}{} {}", "  ".repeat(step.id.matches('/').count()), mark(step.status), own_id(&step.id)),
            step.status.to_string(),
            step.task_id.map_or_default(|task| task.to_string()),
            took.unwrap_or_default(),
            bar.unwrap_or_default(),
            notes(view, step, above),
        ]
    };
    Table::new(&["Step", "Status", "Task", "Took", "Timeline", "Notes"], view.steps.iter().map(row)).or("")
}

fn own_id(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn mark(status: StepStatus) -> char {
    match status {
        StepStatus::Succeeded => '✓',
        StepStatus::Failed => '✗',
        StepStatus::Running | StepStatus::Delayed => '●',
        StepStatus::Waiting => '?',
        StepStatus::Pending => '○',
        StepStatus::Skipped | StepStatus::Cancelled => '-',
    }
}

/// A step's needs are named only where it does not simply follow the one `above` it.
fn notes(view: &FlowView, step: &Step, above: Option<String>) -> String {
    let needs: Vec<_> = step.needs.iter().map(|needed| own_id(needed)).collect();
    let needs = (!needs.is_empty() && step.needs != above.as_slice()).then(|| format!("after {}", needs.join(", ")));
    let task = step.task_id.and_then(|id| view.tasks.binary_search_by_key(&id, |task| task.task_id).ok());
    let notes = [
        needs,
        (step.attempt > 1).then(|| format!("attempt {}", step.attempt)),
        step.approved_by.as_ref().map(|name| format!("answered by {name}")),
        task.and_then(|at| view.tasks[at].waiting_for.as_ref()).map(|reason| format!("waiting for {reason}")),
        step.error.clone(),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
