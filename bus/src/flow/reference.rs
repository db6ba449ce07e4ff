//! `${arg}` and `$step.field.path`: finding them in text, and writing their values as text.

use crate::json_numbers::format_number;
use crate::{Error, Result};
use serde_json::Value;

words! {
    /// What a step's result holds.
    Field as "field" {
        Id = "id",
        Stdout = "stdout",
        Json = "json",
        Approved = "approved",
        ApprovedBy = "approvedBy",
        InitiatedBy = "initiatedBy",
        Response = "response",
        Subject = "subject",
        Skipped = "skipped",
        Error = "error",
        ErrorMessage = "errorMessage",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reference<'a> {
    Arg(&'a str),
    Step { id: &'a str, path: &'a str },
}

impl std::fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Arg(name) => write!(f, "${{{name}}}"),
            Self::Step { id, path } => write!(f, "${id}.{path}"),
        }
    }
}

/// The run of letters, digits and `others` at the start of `text`.
pub(super) fn word<'a>(text: &'a str, others: &str) -> &'a str {
    &text[..text.find(|c: char| !c.is_ascii_alphanumeric() && !others.contains(c)).unwrap_or(text.len())]
}

impl<'a> Reference<'a> {
    /// The reference that `text` starts with, and its length. Its last key takes in all that could be part of a key,
    /// since only the value can tell where that ends.
    pub fn at_start(text: &'a str) -> Option<(Self, usize)> {
        let rest = text.strip_prefix('$')?;
        if let Some(inside) = rest.strip_prefix('{') {
            let name = word(inside, "_-");
            return (!name.is_empty() && inside[name.len()..].starts_with('}'))
                .then(|| (Self::Arg(name), name.len() + 3));
        }
        let id = word(rest, "_-");
        let rest = rest[id.len()..].strip_prefix('.')?;
        let field = word(rest, "_");
        let is_in_key =
            |c: char| c.is_ascii_alphanumeric() || "_.-:@/".contains(c) || !(c.is_ascii() || c.is_whitespace());
        let dotted = match matches!(field, "json" | "response" | "subject") && rest[field.len()..].starts_with('.') {
            true => &rest[..rest.find(|c| !is_in_key(c)).unwrap_or(rest.len())],
            false => word(rest, "_."),
        };
        let path = dotted.split("..").next().unwrap_or_default().trim_end_matches('.');
        let is_whole = !id.is_empty() && !path.is_empty() && !path.starts_with('.');
        is_whole.then(|| (Self::Step { id, path }, id.len() + path.len() + 2))
    }

    pub(super) fn all(text: &'a str) -> impl Iterator<Item = Self> {
        text.match_indices('$').filter_map(|(at, _)| Some(Self::at_start(&text[at..])?.0))
    }

    /// How many bytes it takes where it is written.
    pub(super) fn length(self) -> usize {
        self.to_string().len()
    }

    /// The name, if `text` is one reference to an argument.
    pub fn parse_whole_arg(text: &'a str) -> Option<&'a str> {
        match Self::at_start(text.trim())? {
            (Self::Arg(name), length) if length == text.trim().len() => Some(name),
            _ => None,
        }
    }

    /// Text that is one reference to a step stands for the value itself, and not for its text.
    pub fn whole(text: &'a str) -> Option<Self> {
        let (reference, length) = Self::at_start(text.trim())?;
        (length == text.trim().len() && matches!(reference, Self::Step { .. })).then_some(reference)
    }
}

/// Replaces each reference that `value_of` knows, in one pass, so that a value is never read as a reference.
/// `value_of` shortens a reference whose end proves to be plain text.
pub fn fill<'a>(
    text: &'a str,
    mut value_of: impl FnMut(&mut Reference<'a>) -> Result<Option<Vec<u8>>>,
) -> Result<Vec<u8>> {
    let (mut filled, mut copied) = (Vec::new(), 0);
    for (at, _) in text.match_indices('$') {
        let Some((mut reference, _)) = Reference::at_start(&text[at..]) else { continue };
        let Some(value) = value_of(&mut reference)? else { continue };
        filled.extend(text[copied..at].bytes().chain(value));
        copied = at + reference.length();
        if filled.len() > super::LARGEST_VALUE {
            return Err(Error::too_large(format!("with `{reference}` the text is longer than the limit of 16 MiB")));
        }
    }
    filled.extend(text[copied..].bytes());
    Ok(filled)
}

/// A string as it is, null as nothing, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) => format_number(number),
        value => value.to_string(),
    }
}

/// The environment variable that carries an argument.
pub fn arg_variable(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("LOBSTER_ARG_{}", words.join("_").to_ascii_uppercase())
}
