//! Warnings about what is valid, but will not do what it seems to.

use super::fields::Notes;
use super::plan::{Action, Name, Plan, Source};
use super::{Reference, links};
use crate::api::Severity;
use serde_json::Value;

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(members) => members.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub fn note(plan: &Plan, index: usize, notes: Notes) {
    let node = &plan.nodes[index];
    let warn = |reference: Reference, at, why: &str| {
        let written = reference.to_string();
        if !notes.is_full_of(Severity::Warn) {
            notes.add(Severity::Warn, links::locate(plan, index, at, &written), format!("`{written}`: {why}"));
        }
    };
    let unreplaced = |value: &Value, at, why: &str| {
        let references = strings(value).into_iter().flat_map(Reference::all);
        references.filter(|reference| plan.knows(index, *reference)).for_each(|reference| warn(reference, at, why));
    };
    let mut values: Vec<_> = node.approval.iter().flat_map(|approval| approval.items.iter().flatten()).collect();
    if let Action::Input(question) = &node.action {
        values.extend(&question.defaults);
    }
    values.extend(
        node.sources()
            .into_iter()
            .filter_map(|source| if let Source::Literal(value) = source { Some(value) } else { None }),
    );
    for value in values {
        unreplaced(
            value,
            node.at,
            "it is not replaced here, inside data; have a step print the JSON, and refer to that",
        );
    }
    let Some(when) = &node.when else { return };
    for value in when.literals() {
        unreplaced(
            value,
            when.source.at,
            "it is not replaced inside a condition's quotes; test a step's result instead",
        );
    }
    for (id, value) in when.stdout_tests() {
        let Some((.., Name::Step { node: named, .. })) = plan.find(index, id) else { continue };
        let Action::Command(command) = &plan.nodes[*named].action else { continue };
        let may_omit_newline = ["printf", "echo -n", "tr -d"].iter().any(|way| command.text.contains(way));
        let why = match value {
            Value::String(text) if text.is_empty() || text.ends_with('\n') || may_omit_newline => continue,
            Value::String(_) => "it keeps its last newline, so it may never equal this; print it with `printf %s`",
            Value::Null => continue,
            _ => "it is text, so it never equals a number, true or false; compare `.json`",
        };
        warn(Reference::Step { id, path: "stdout" }, when.source.at, why);
    }
}
