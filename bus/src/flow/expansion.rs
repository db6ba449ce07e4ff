//! Shell-style variables in an argument's default: `$NAME`, `${NAME}`, `${NAME:-word}` and its relatives, and a
//! leading `~`. No shell runs, and a variable's value is never expanded again.

use super::LARGEST_VALUE;
use super::reference::word;
use crate::text::shorten;
use std::collections::BTreeMap;

const MAX_DEPTH: usize = 32;

/// Environment variables by name. One that is absent is unset.
pub type Variables = BTreeMap<String, String>;

#[derive(Default)]
pub struct Template(Vec<Part>);

enum Part {
    Text(String),
    Variable { name: String, modifier: Option<Modifier> },
}

struct Modifier {
    operator: Operator,
    /// Written with a colon: an empty variable counts as unset.
    is_empty_unset: bool,
    word: Template,
}

enum Operator {
    /// `-` or `=`
    UseDefault,
    /// `+`
    UseAlternative,
    /// `?`
    Require,
}

impl Template {
    /// The error names the construct that is not supported.
    pub fn parse(text: &str) -> Result<Self, String> {
        Parser { rest: text }.parse_template(0)
    }

    pub fn list_variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for part in &self.0 {
            if let Part::Variable { name, modifier } = part {
                names.push(name.as_str());
                names.extend(modifier.iter().flat_map(|modifier| modifier.word.list_variables()));
            }
        }
        names
    }

    /// `byte_count` sums the substituted values over several calls, so that repeated variables cannot exhaust memory.
    pub fn expand_variables(&self, variables: &Variables, byte_count: &mut usize) -> Result<String, String> {
        let mut expanded = String::new();
        for part in &self.0 {
            let (name, modifier) = match part {
                Part::Text(text) => {
                    expanded += text;
                    continue;
                }
                Part::Variable { name, modifier } => (name, modifier),
            };
            let is_empty_unset = modifier.as_ref().is_some_and(|modifier| modifier.is_empty_unset);
            let value = variables.get(name).filter(|value| !(is_empty_unset && value.is_empty()));
            match (modifier, value) {
                (Some(Modifier { operator: Operator::UseDefault, word, .. }), None)
                | (Some(Modifier { operator: Operator::UseAlternative, word, .. }), Some(_)) => {
                    expanded += &word.expand_variables(variables, byte_count)?;
                }
                (Some(Modifier { operator: Operator::Require, word, .. }), None) => {
                    let message = shorten(&word.expand_variables(variables, byte_count)?, 200);
                    let separator = if message.is_empty() { "" } else { ": " };
                    return Err(format!("the variable {name} is unset or empty{separator}{message}"));
                }
                (_, Some(value)) => {
                    *byte_count += value.len();
                    if *byte_count > LARGEST_VALUE {
                        return Err(format!("with the variable {name} the defaults exceed the limit of 16 MiB"));
                    }
                    expanded += value;
                }
                (_, None) => {}
            }
        }
        Ok(expanded)
    }

    fn push_char(&mut self, character: char) {
        match self.0.last_mut() {
            Some(Part::Text(text)) => text.push(character),
            _ => self.0.push(Part::Text(character.into())),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn take_char_if(&mut self, is_expected: impl Fn(char) -> bool) -> Option<char> {
        let character = self.rest.chars().next().filter(|character| is_expected(*character))?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take_name(&mut self) -> Option<String> {
        let name = word(self.rest, "_");
        if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        self.rest = &self.rest[name.len()..];
        Some(name.to_owned())
    }

    /// At a `depth` above 0 it is the word of `${NAME:-word}`, and ends with the closing brace.
    fn parse_template(&mut self, depth: usize) -> Result<Template, String> {
        if depth > MAX_DEPTH {
            return Err(format!("`${{…}}` nests more than {MAX_DEPTH} deep"));
        }
        let (mut template, is_nested, mut is_quoted) = (Template::default(), depth > 0, false);
        template.0.extend(self.parse_tilde(is_nested));
        while let Some(character) = self.take_char_if(|_| true) {
            match character {
                '}' if is_nested && !is_quoted => return Ok(template),
                '"' if is_nested => is_quoted = !is_quoted,
                '\\' => {
                    let escaped = self.take_char_if(|next| "$`".contains(next) || (is_nested && "}\"".contains(next)));
                    template.push_char(escaped.unwrap_or('\\'));
                }
                '`' => return Err("command substitution with backticks is not supported".into()),
                '$' => match self.take_char_if(|next| "({$".contains(next)) {
                    Some('(') => return Err("command substitution with `$(…)` is not supported".into()),
                    Some('{') => template.0.push(self.parse_braced_variable(depth)?),
                    Some(_) => template.0.push(Part::Text("$$".into())),
                    None => match self.take_name() {
                        Some(name) => template.0.push(Part::Variable { name, modifier: None }),
                        None => template.push_char('$'),
                    },
                },
                _ => template.push_char(character),
            }
        }
        if is_nested { Err("`${` has no closing `}`".into()) } else { Ok(template) }
    }

    /// `~` is `${HOME:?}`, since an empty value would turn `~/x` into `/x`.
    fn parse_tilde(&mut self, is_nested: bool) -> Option<Part> {
        if self.rest.starts_with("\\~") {
            self.rest = &self.rest[1..];
            return None;
        }
        let is_alone = |rest: &&str| rest.is_empty() || rest.starts_with('/') || (is_nested && rest.starts_with('}'));
        self.rest = self.rest.strip_prefix('~').filter(is_alone)?;
        let modifier = Modifier { operator: Operator::Require, is_empty_unset: true, word: Template::default() };
        Some(Part::Variable { name: "HOME".into(), modifier: Some(modifier) })
    }

    /// Follows `${`.
    fn parse_braced_variable(&mut self, depth: usize) -> Result<Part, String> {
        let start = self.rest;
        let unsupported = || {
            let written = shorten(start.split_inclusive('}').next().unwrap_or_default(), 50);
            format!("the expansion `${{{written}` is not supported")
        };
        let name = self.take_name().ok_or_else(unsupported)?;
        let is_empty_unset = self.take_char_if(|next| next == ':').is_some();
        let operator = match self.take_char_if(|_| true) {
            Some('}') if !is_empty_unset => return Ok(Part::Variable { name, modifier: None }),
            Some('-' | '=') => Operator::UseDefault,
            Some('+') => Operator::UseAlternative,
            Some('?') => Operator::Require,
            _ => return Err(unsupported()),
        };
        let word = self.parse_template(depth + 1)?;
        Ok(Part::Variable { name, modifier: Some(Modifier { operator, is_empty_unset, word }) })
    }
}
