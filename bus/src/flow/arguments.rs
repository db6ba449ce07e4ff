//! A workflow's arguments: their declarations, their defaults, and their text.

use super::expansion::{Template, Variables};
use super::fields::Fields;
use super::plan::{Action, Plan, Workflow};
use super::yaml::{Shape, Yaml};
use super::{Reference, arg_variable, text_of};
use crate::api::Severity;
use crate::{Error, Result};
use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashSet};

/// Each name with its default, which is written as `name: VALUE` or `name: {default: VALUE}`.
pub(super) fn read_declarations(workflow: &Fields) -> Vec<(String, Option<Value>)> {
    let (notes, entries) = (workflow.notes, workflow.map("args").map_or(&[][..], |args| args.entries));
    let names: HashSet<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
    let read_default = |name: &str, yaml: &Yaml| {
        let default = notes.data(yaml);
        for text in list_strings(&default) {
            match Template::parse(text) {
                Ok(template) => {
                    for other in
                        template.list_variables().iter().filter(|other| **other != name && names.contains(*other))
                    {
                        let message = format!("in a default, `{other}` is an environment variable, not the argument");
                        notes.add(Severity::Warn, yaml.at, message);
                    }
                }
                Err(cause) => notes.reject_if_new(
                    yaml.at,
                    format!(
                        "the default of `{name}`: {cause}; pass the value with --arg, or escape it with a backslash"
                    ),
                ),
            }
        }
        default
    };
    let mut declarations = Vec::new();
    for entry in entries {
        let default = match entry.value.shape {
            Shape::Map(_) => Fields::of(notes, "an argument", &entry.value).and_then(|fields| {
                let default = fields.get("default");
                fields.finish();
                default
            }),
            _ => Some(&entry.value).filter(|value| !value.is_null()),
        };
        declarations.push((entry.key.clone(), default.map(|yaml| read_default(&entry.key, yaml))));
    }
    declarations
}

/// The strings of a default that are expanded. Those in a mapping are data.
fn list_strings(default: &Value) -> Vec<&str> {
    match default {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        _ => Vec::new(),
    }
}

fn expand_default(default: &mut Value, variables: &Variables, byte_count: &mut usize) -> Result<(), String> {
    match default {
        // Only a stored definition has text that does not parse, which keeps its literal meaning.
        Value::String(text) if let Ok(template) = Template::parse(text) => {
            *text = template.expand_variables(variables, byte_count)?
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| expand_default(item, variables, byte_count))?,
        _ => {}
    }
    Ok(())
}

impl Workflow {
    /// The defaults, overlaid with `given`. Refuses what would otherwise run with an empty or a forgotten value.
    pub fn arguments(&self, given: Map<String, Value>) -> Result<Map<String, Value>> {
        let is_written = |name: &str| self.text.contains(&Reference::Arg(name).to_string());
        let declared = || self.args.iter().map(|(name, _)| name.as_str());
        for name in given.keys().filter(|name| !declared().any(|known| known == *name)) {
            let is_read = |variable: &str| self.text.contains(variable);
            if !self.args.is_empty()
                && !is_written(name)
                && !is_read(&arg_variable(name))
                && !is_read("LOBSTER_ARGS_JSON")
            {
                let known = declared().collect::<Vec<_>>().join(", ");
                return Err(Error::invalid(format!("{} has no argument `{name}`; it has: {known}", self.path)));
            }
        }
        let mut args: Map<_, _> =
            self.args.iter().filter_map(|(name, default)| Some((name.clone(), default.clone()?))).collect();
        args.extend(given);
        match declared().find(|name| !args.contains_key(*name) && is_written(name)) {
            Some(name) => Err(Error::invalid(format!("{} needs a value for its argument `{name}`", self.path))),
            None => Ok(args),
        }
    }

    /// As `arguments`, with `variables` expanded in the defaults. The values in `given` are data.
    pub fn expand_arguments(&self, given: Map<String, Value>, variables: &Variables) -> Result<Map<String, Value>> {
        let given_names: HashSet<_> = given.keys().cloned().collect();
        let (mut args, mut byte_count) = (self.arguments(given)?, 0);
        for (name, default) in args.iter_mut().filter(|(name, _)| !given_names.contains(*name)) {
            expand_default(default, variables, &mut byte_count)
                .map_err(|cause| Error::invalid(format!("{}: the default of `{name}`: {cause}", self.path)))?;
        }
        Ok(args)
    }
}

impl Plan {
    /// The variables named by the defaults that a run with the arguments `given` can use, in nested workflows too.
    pub fn list_default_variables(&self, given: &Map<String, Value>) -> BTreeSet<String> {
        let mut calls = BTreeSet::from([(0, given.keys().collect::<BTreeSet<_>>())]);
        for node in &self.nodes[1..] {
            if let Action::Workflow { file, args } = &node.action {
                calls.insert((*file, args.iter().map(|(name, _)| name).collect()));
            }
        }
        let mut used_defaults = BTreeSet::new();
        for (file, given_names) in calls {
            let args = self.files[file].args.iter().enumerate();
            used_defaults
                .extend(args.filter(|(_, (name, _))| !given_names.contains(name)).map(|(index, _)| (file, index)));
        }
        let defaults = used_defaults.into_iter().filter_map(|(file, index)| self.files[file].args[index].1.as_ref());
        let mut names = BTreeSet::new();
        for template in defaults.flat_map(list_strings).filter_map(|text| Template::parse(text).ok()) {
            names.extend(template.list_variables().into_iter().map(str::to_owned));
        }
        names
    }
}

/// As `text_of`, but a list is its items joined by commas, as in Lobster.
pub fn format_argument(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(format_argument).collect::<Vec<_>>().join(","),
        value => text_of(value),
    }
}
