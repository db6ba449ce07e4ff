//! Taking typed values from a YAML mapping. What is wrong is noted with its place, and reading goes on.

use super::plan::Text;
use super::yaml::{Entry, Position, Shape, Yaml};
use super::{Origin, Problem};
use crate::api::Severity;
use crate::text::shorten;
use crate::{Error, Span};
use serde_json::Value;
use std::cell::RefCell;
use std::str::FromStr;

const MOST_PROBLEMS: usize = 50;

/// Where one file's problems are collected.
#[derive(Clone, Copy)]
pub struct Notes<'a> {
    pub file: &'a str,
    pub problems: &'a RefCell<Vec<Problem>>,
    pub origin: Origin,
}

impl Notes<'_> {
    pub fn add(self, severity: Severity, Position { line, column }: Position, message: impl AsRef<str>) {
        if !self.is_full_of(severity) {
            let (file, message) = (self.file.to_owned(), shorten(message.as_ref(), 500));
            self.problems.borrow_mut().push(Problem {
                severity,
                file,
                line: line.max(1),
                column: column.max(1),
                message,
            });
        }
    }

    pub fn error(self, at: Position, message: impl AsRef<str>) {
        self.add(Severity::Error, at, message);
    }

    /// For what an earlier release accepted.
    pub fn reject_if_new(self, at: Position, message: impl AsRef<str>) {
        if self.origin == Origin::New {
            self.error(at, message);
        }
    }

    pub fn is_full(self) -> bool {
        self.is_full_of(Severity::Error)
    }

    pub fn is_full_of(self, severity: Severity) -> bool {
        self.problems.borrow().iter().filter(|problem| problem.severity == severity).count() >= MOST_PROBLEMS
    }

    /// A value that steps are given. A number whose text would change on the way is refused.
    pub fn data(self, yaml: &Yaml) -> Value {
        match &yaml.shape {
            Shape::Scalar(value) => {
                if let Some(written) = &yaml.odd_spelling {
                    let (written, read) = (shorten(written, 50), shorten(&super::text_of(value), 50));
                    self.error(yaml.at, format!("`{written}` would become the number {read}; put it in quotes"));
                }
                value.clone()
            }
            Shape::List(items) => items.iter().map(|item| self.data(item)).collect(),
            Shape::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), self.data(&entry.value))).collect(),
        }
    }

    /// `what` names the value in a message.
    pub fn text(self, what: &str, yaml: &Yaml) -> Option<Text> {
        let text = match &yaml.shape {
            Shape::Scalar(Value::String(text)) if !text.contains('\0') => text.clone(),
            Shape::Scalar(Value::Bool(flag)) => flag.to_string(),
            Shape::Scalar(Value::Number(_)) => super::text_of(&self.data(yaml)),
            _ => {
                self.error(yaml.at, format!("{what} must be text without a NUL; put it in quotes"));
                return None;
            }
        };
        Some(Text { text, at: yaml.at })
    }
}

/// The candidate that `word` is a slip of the fingers for.
pub fn likely<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| shorten(text, 100).to_lowercase().replace(['_', '-', ' '], "");
    let allowed = match word.len() {
        ..=2 => 0,
        3..=5 => 1,
        _ => 2,
    };
    crate::nearest(word, candidates).filter(|near| strsim::damerau_levenshtein(&plain(word), &plain(near)) <= allowed)
}

pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    likely(word, candidates).map_or_default(|near| format!("; did you mean `{near}`?"))
}

pub struct Fields<'a> {
    pub notes: Notes<'a>,
    pub at: Position,
    pub entries: &'a [Entry],
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> Fields<'a> {
    pub fn of(notes: Notes<'a>, what: &str, yaml: &'a Yaml) -> Option<Self> {
        let Shape::Map(entries) = &yaml.shape else {
            notes.error(yaml.at, format!("{what} must be a mapping of keys to values"));
            return None;
        };
        Some(Self { notes, at: yaml.at, entries, asked: RefCell::new(vec!["description"]) })
    }

    /// A key whose value is null counts as absent.
    pub fn get(&self, key: &'static str) -> Option<&'a Yaml> {
        self.asked.borrow_mut().push(key);
        self.entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// Which of two keys for one setting to read. As in Lobster, the first wins if both are given.
    pub fn either(&self, first: &'static str, second: &'static str) -> &'static str {
        match (self.get(first), self.get(second)) {
            (None, _) => return second,
            (_, Some(ignored)) => {
                self.notes.add(Severity::Warn, ignored.at, format!("`{second}` is ignored, since `{first}` is given"))
            }
            _ => {}
        }
        first
    }

    pub fn text(&self, key: &'static str) -> Option<Text> {
        self.notes.text(&format!("`{key}`"), self.get(key)?)
    }

    pub fn string(&self, key: &'static str) -> Option<String> {
        self.text(key).map(|text| text.text)
    }

    pub fn json(&self, key: &'static str) -> Option<Value> {
        self.get(key).map(|yaml| self.notes.data(yaml))
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, key: &'static str) -> Option<T> {
        let Text { text, at } = self.text(key)?;
        text.trim().parse().map_err(|cause: Error| self.notes.error(at, cause.message)).ok()
    }

    pub fn parse_duration(&self, key: &'static str) -> Option<Span> {
        let yaml = self.get(key)?;
        let text = yaml.odd_spelling.clone().or_else(|| self.string(key))?;
        // In a stored definition `6M` means minutes.
        let text = if self.notes.origin == Origin::Stored { text.to_ascii_lowercase() } else { text };
        text.parse().map_err(|cause: Error| self.notes.error(yaml.at, format!("`{key}`: {}", cause.message))).ok()
    }

    fn checked<T>(&self, key: &'static str, expected: &str, read: impl FnOnce(&'a Yaml) -> Option<T>) -> Option<T> {
        let yaml = self.get(key)?;
        let value = read(yaml);
        if value.is_none() {
            self.notes.error(yaml.at, format!("`{key}` must be {expected}"));
        }
        value
    }

    pub fn flag(&self, key: &'static str) -> Option<bool> {
        self.checked(key, "true or false", |yaml| yaml.to_json().as_bool())
    }

    pub fn number(&self, key: &'static str, least: u32, most: u32) -> Option<u32> {
        let read = |yaml: &Yaml| u32::try_from(yaml.to_json().as_u64()?).ok().filter(|n| (least..=most).contains(n));
        self.checked(key, &format!("a whole number from {least} to {most}, in digits only, without quotes"), read)
    }

    pub fn millis(&self, key: &'static str, least: u32) -> Option<Span> {
        self.number(key, least, i32::MAX as u32).map(|millis| Span(millis.into()))
    }

    pub fn list(&self, key: &'static str) -> Option<&'a [Yaml]> {
        self.checked(key, "a list", |yaml| if let Shape::List(items) = &yaml.shape { Some(&**items) } else { None })
    }

    pub fn map(&self, key: &'static str) -> Option<Self> {
        Self::of(self.notes, &format!("`{key}`"), self.get(key)?)
    }

    pub fn missing(&self, message: &str) {
        self.notes.error(self.at, message);
    }

    /// Lobster ignores unknown keys. One that is nearly a known key is refused: a misspelt `approval` must not run.
    pub fn finish(self) {
        let asked = self.asked.into_inner();
        for Entry { key, at, .. } in self.entries.iter().filter(|entry| !asked.contains(&entry.key.as_str())) {
            match likely(key, asked.iter().copied()) {
                Some(near) => self.notes.error(*at, format!("unknown key `{key}`; did you mean `{near}`?")),
                None if key.starts_with("x-") => {}
                None => {
                    self.notes.add(Severity::Warn, *at, format!("the key `{key}` has no meaning here, and is ignored"))
                }
            }
        }
    }
}
