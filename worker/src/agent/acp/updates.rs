//! What an agent tells of its turn, put into the transcript.

use crate::agent::transcript::Transcript;
use agent_client_protocol::v1::schema::{
    ContentBlock, Plan, PlanEntryStatus, SessionUpdate, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate,
    ToolKind,
};
use drover_bus::json_numbers::normalize_numbers;
use drover_bus::text::shorten;
use std::collections::HashMap;

/// An agent that never finishes its calls must not make this grow for ever.
const MOST_OPEN_CALLS: usize = 10_000;

#[derive(Default)]
struct Call {
    title: String,
    kind: ToolKind,
    input: Option<String>,
    output: String,
}

pub struct Updates {
    transcript: Transcript,
    calls: HashMap<ToolCallId, Call>,
    /// False while the agent is replaying a session that it loads.
    pub is_live: bool,
}

fn text_of(block: &ContentBlock) -> Option<&str> {
    if let ContentBlock::Text(text) = block { Some(&text.text) } else { None }
}

impl Updates {
    pub fn new(transcript: Transcript) -> Self {
        Self { transcript, calls: HashMap::new(), is_live: false }
    }

    pub fn take(&mut self, update: SessionUpdate) {
        match update {
            _ if !self.is_live => {}
            SessionUpdate::AgentMessageChunk(chunk) => match text_of(&chunk.content) {
                Some(text) => self.transcript.say(text, chunk.message_id.map(|id| id.to_string())),
                None => self.transcript.note("left out", "content that is not text"),
            },
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.transcript.think(text_of(&chunk.content).unwrap_or_default())
            }
            SessionUpdate::ToolCall(call) => self.on_call(call.into()),
            SessionUpdate::ToolCallUpdate(update) => self.on_call(update),
            SessionUpdate::Plan(plan) => self.on_plan(&plan),
            SessionUpdate::UsageUpdate(usage) => self.transcript.count(|counted| {
                (counted.context_tokens, counted.context_size) = (Some(usage.used), Some(usage.size));
                if let Some(cost) = usage.cost {
                    (counted.cost, counted.currency) = (Some(cost.amount), Some(shorten(&cost.currency, 16)));
                }
            }),
            _ => {}
        }
    }

    /// Some agents update a call that they never announced.
    fn on_call(&mut self, update: ToolCallUpdate) {
        let (known, fields) = (self.calls.remove(&update.tool_call_id), update.fields);
        let is_new = known.is_none();
        let mut call = known.unwrap_or_else(|| Call { title: "a tool".into(), ..Call::default() });
        let is_over = matches!(fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        let title = fields.title.map(|title| shorten(&title, 20_000)).filter(|title| *title != call.title);
        let is_news = is_new || (title.is_some() && !is_over);
        call.title = title.unwrap_or(call.title);
        call.kind = fields.kind.unwrap_or(call.kind);
        let is_something = |input: &serde_json::Value| input.as_object().is_none_or(|input| !input.is_empty());
        if let Some(mut input) = fields.raw_input.filter(is_something) {
            // Removes the `.0` that `adapt_numbers` appends.
            normalize_numbers(&mut input);
            call.input = Some(shorten(&input.to_string(), 20_000));
        }
        if let Some(content) = fields.content {
            let parts = content.iter().filter_map(|part| match part {
                ToolCallContent::Content(part) => text_of(&part.content).map(|text| shorten(text, 8000)),
                ToolCallContent::Diff(diff) => Some(format!("changes {}", diff.path.display())),
                _ => None,
            });
            call.output = parts.collect::<Vec<_>>().join("\n");
        }
        if is_news {
            self.transcript.tool_called(&call.title);
        }
        if is_over {
            let how = if fields.status == Some(ToolCallStatus::Failed) { "tool failed" } else { "tool done" };
            self.transcript.note(how, &call.title);
            Some(call.output)
                .iter()
                .filter(|output| !output.trim().is_empty())
                .for_each(|output| self.transcript.tool_output(output));
        } else if self.calls.len() < MOST_OPEN_CALLS {
            self.calls.insert(update.tool_call_id, call);
        }
    }

    /// The call that permission is asked for, as a person must see it, and whether it only reads.
    pub fn describe(&mut self, mut update: ToolCallUpdate) -> (String, bool) {
        let id = update.tool_call_id.clone();
        update.fields.status = None;
        self.on_call(update);
        let Some(call) = self.calls.get(&id) else { return ("a tool".into(), false) };
        let input = call.input.as_ref().map_or_default(|input| format!(" {input}"));
        (format!("{}{input}", call.title), matches!(call.kind, ToolKind::Read | ToolKind::Search))
    }

    fn on_plan(&self, plan: &Plan) {
        let mark = |status: &PlanEntryStatus| match status {
            PlanEntryStatus::Completed => 'x',
            PlanEntryStatus::InProgress => '>',
            _ => ' ',
        };
        let lines: Vec<_> =
            plan.entries.iter().map(|entry| format!("[{}] {}", mark(&entry.status), entry.content)).collect();
        self.transcript.note("plan", &lines.join("\n"));
        let with = |status| plan.entries.iter().filter(move |entry| entry.status == status);
        let current = with(PlanEntryStatus::InProgress).chain(with(PlanEntryStatus::Pending)).next();
        let current = current.map_or_default(|entry| format!(": {}", entry.content));
        self.transcript.progress(&format!(
            "{} of {} steps done{current}",
            with(PlanEntryStatus::Completed).count(),
            lines.len()
        ));
    }
}
