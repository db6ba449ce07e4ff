//! Reading the keys of a step that hold no other steps.

use super::fields::{Fields, Notes};
use super::plan::{Action, Agent, Approval, Node, Question, Retry, Setting, Source, Text};
use super::yaml::{Shape, Yaml};
use super::{Condition, schema};
use crate::Span;
use crate::session::check_queue;
use serde_json::Value;

pub fn source(notes: Notes, yaml: &Yaml) -> Source {
    match notes.data(yaml) {
        Value::String(text) => Source::Text(Text { text, at: yaml.at }),
        value => Source::Literal(value),
    }
}

pub fn setting(fields: &Fields) -> Setting {
    let (notes, mut env) = (fields.notes, Vec::new());
    for entry in fields.map("env").map_or(&[][..], |env| env.entries) {
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
            notes.error(entry.at, format!("{:?} cannot be the name of a variable", entry.key));
        }
        env.extend(notes.text(&format!("`{}`", entry.key), &entry.value).map(|value| (entry.key.clone(), value)));
    }
    let queue = fields.text("queue").map(|Text { text, at }| {
        check_queue(text.trim()).unwrap_or_else(|cause| notes.error(at, cause.message));
        text.trim().to_owned()
    });
    let cwd = fields.text("cwd");
    // A directory's name may hold white space, so it is not trimmed. The last newline of a block scalar is ignored.
    if let Some(Text { text, at }) = cwd.as_ref().filter(|cwd| cwd.text.trim_suffix('\n') != cwd.text.trim()) {
        let advice = "remove it, or write the path as \"./ name /\" if it is part of the name";
        notes.reject_if_new(*at, format!("`cwd` {text:?} begins or ends with white space; {advice}"));
    }
    Setting { env, cwd, queue }
}

/// All of a step but its id, its place and its action.
pub fn common(fields: &Fields) -> Node {
    let when = fields.text(fields.either("when", "condition")).and_then(|text| {
        let at = text.at;
        Condition::parse(text)
            .map_err(|why| fields.notes.error(at, format!("the condition does not parse: {why}")))
            .ok()
    });
    let named_needs = fields.get("needs").map(|needs| {
        let names = if let Shape::List(names) = &needs.shape { names } else { std::slice::from_ref(needs) };
        names.iter().filter_map(|name| fields.notes.text("a step in `needs`", name)).collect()
    });
    fields.get("name");
    Node {
        setting: setting(fields),
        stdin: fields.get("stdin").map(|yaml| source(fields.notes, yaml)),
        when,
        approval: approval(fields),
        timeout: timeout(fields),
        retry: fields.map("retry").map_or_default(retry),
        on_error: fields.parsed("on_error").unwrap_or_default(),
        named_needs,
        at: fields.at,
        ..Node::default()
    }
}

pub fn timeout(fields: &Fields) -> Option<Span> {
    let (millis, span) = (fields.millis("timeout_ms", 1), fields.parse_duration("timeout"));
    if millis.is_some() && span.is_some() {
        fields.missing("give `timeout_ms` or `timeout`, not both");
    }
    millis.or(span).filter(|timeout| *timeout > Span::ZERO)
}

fn retry(fields: Fields) -> Retry {
    let retry = Retry {
        attempts: fields.number("max", 1, 100).unwrap_or(1),
        backoff: fields.parsed("backoff").unwrap_or_default(),
        delay: fields.millis("delay_ms", 0).unwrap_or(Span::seconds(1)),
        longest_delay: fields.millis("max_delay_ms", 0).unwrap_or(Span::seconds(30)),
        jitter: fields.flag("jitter").unwrap_or(false),
        lost: fields.flag("lost").unwrap_or(false),
    };
    fields.finish();
    retry
}

fn approval(step: &Fields) -> Option<Approval> {
    let Yaml { shape, at, .. } = step.get("approval")?;
    let fields = match shape {
        Shape::Scalar(Value::Bool(is_required)) => return is_required.then(Approval::default),
        Shape::Scalar(Value::String(prompt)) => {
            let is_prompt = !prompt.trim().eq_ignore_ascii_case("required");
            let approval =
                Approval { prompt: is_prompt.then(|| Text { text: prompt.clone(), at: *at }), ..Approval::default() };
            return (!prompt.trim().is_empty()).then_some(approval);
        }
        _ => step.map("approval")?,
    };
    let different = fields.flag(fields.either("require_different_approver", "requireDifferentApprover"));
    let approval = Approval {
        prompt: fields.text("prompt"),
        items: fields.list("items").map(|items| items.iter().map(|item| fields.notes.data(item)).collect()),
        preview: fields.text("preview"),
        initiated_by: fields.text(fields.either("initiated_by", "initiatedBy")),
        required_approver: fields.text(fields.either("required_approver", "requiredApprover")),
        require_different_approver: different.unwrap_or(false),
        expires: fields.parse_duration("expires"),
    };
    fields.finish();
    Some(approval)
}

fn checked_schema(fields: &Fields, key: &'static str) -> Option<Value> {
    let yaml = fields.get(key)?;
    let value = yaml.to_json();
    schema::check(&value)
        .unwrap_or_else(|why| fields.notes.error(yaml.at, format!("`{key}` is no JSON Schema: {why}")));
    Some(value)
}

pub fn input(fields: Fields) -> Option<Action> {
    let (prompt, schema) = (fields.text("prompt"), checked_schema(&fields, "responseSchema"));
    let (defaults, expires) = (fields.json("defaults"), fields.parse_duration("expires"));
    if prompt.is_none() || schema.is_none() {
        fields.missing("`input` needs a `prompt` and a `responseSchema`");
    }
    fields.finish();
    Some(Action::Input(Question { prompt: prompt?, schema: schema?, defaults, expires }))
}

pub fn agent(step: &Fields) -> Option<Action> {
    if let Shape::Scalar(_) = step.get("agent")?.shape {
        return Some(Action::Agent(Agent { prompt: step.text("agent")?, name: None, schema: None }));
    }
    let fields = step.map("agent")?;
    let (prompt, name, schema) = (fields.text("prompt"), fields.string("name"), checked_schema(&fields, "schema"));
    if prompt.is_none() {
        fields.missing("`agent` needs a `prompt`");
    }
    fields.finish();
    Some(Action::Agent(Agent { prompt: prompt?, name, schema }))
}
