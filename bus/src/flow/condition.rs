//! A step's `when`. From loosest to tightest: `||`, `&&`, one comparison, `!`, parentheses.

use super::Reference;
use super::plan::Text;
use super::reference::word;
use crate::json_numbers::{Decimal, are_equal};
use crate::text::shorten;
use serde_json::Value;
use std::cmp::Ordering;

const DEEPEST: usize = 32;

pub struct Condition {
    pub(super) source: Text,
    root: Term,
}

enum Term {
    Any(Vec<Term>),
    All(Vec<Term>),
    Not(Box<Term>),
    Compare(&'static str, Box<[Term; 2]>),
    Step { id: String, path: String },
    Literal(Value),
}

/// `None` is a value that is missing, which equals only another missing one.
type Operand = Option<Value>;

impl Condition {
    pub(super) fn parse(source: Text) -> Result<Self, String> {
        let mut parser = Parser { rest: source.text.trim(), depth: 0 };
        let root = parser.any()?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("`&&`, `||` or the end"));
        }
        Ok(Self { source, root })
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut terms = vec![&self.root];
        std::iter::from_fn(move || {
            let term = terms.pop()?;
            match term {
                Term::Any(parts) | Term::All(parts) => terms.extend(parts),
                Term::Not(inner) => terms.push(inner),
                Term::Compare(_, sides) => terms.extend(sides.iter()),
                Term::Step { .. } | Term::Literal(_) => {}
            }
            Some(term)
        })
    }

    pub(super) fn references(&self) -> Vec<Reference<'_>> {
        self.terms()
            .filter_map(
                |term| if let Term::Step { id, path } = term { Some(Reference::Step { id, path }) } else { None },
            )
            .collect()
    }

    pub(super) fn literals(&self) -> impl Iterator<Item = &Value> {
        self.terms().filter_map(|term| if let Term::Literal(value) = term { Some(value) } else { None })
    }

    /// Each step whose stdout is tested for equality with a literal, and that literal.
    pub(super) fn stdout_tests(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.terms().filter_map(|term| {
            let Term::Compare("==" | "!=", sides) = term else { return None };
            match &**sides {
                [Term::Step { id, path }, Term::Literal(value)] | [Term::Literal(value), Term::Step { id, path }] => {
                    (path == "stdout").then_some((id.as_str(), value))
                }
                _ => None,
            }
        })
    }

    /// `value_of` is given a step's id and a path. It is not asked for what cannot change the answer.
    pub fn holds<E>(&self, value_of: &impl Fn(&str, &str) -> Result<Operand, E>) -> Result<bool, E> {
        self.root.is_true(value_of)
    }
}

impl Term {
    /// As in JavaScript: an empty list or object is true.
    fn is_true<E>(&self, value_of: &impl Fn(&str, &str) -> Result<Operand, E>) -> Result<bool, E> {
        Ok(match self.value(value_of)? {
            None | Some(Value::Null) => false,
            Some(Value::Bool(flag)) => flag,
            Some(Value::Number(number)) => Decimal::parse(number.as_str()).is_none_or(|number| !number.is_zero()),
            Some(Value::String(text)) => !text.is_empty(),
            Some(_) => true,
        })
    }

    fn value<E>(&self, value_of: &impl Fn(&str, &str) -> Result<Operand, E>) -> Result<Operand, E> {
        let has = |parts: &[Term], wanted| {
            parts.iter().try_fold(false, |has, part| Ok(has || part.is_true(value_of)? == wanted))
        };
        let answer = match self {
            Self::Step { id, path } => return value_of(id, path),
            Self::Literal(value) => return Ok(Some(value.clone())),
            Self::Any(parts) => has(parts, true)?,
            Self::All(parts) => !has(parts, false)?,
            Self::Not(inner) => !inner.is_true(value_of)?,
            Self::Compare(operator, sides) => compare(operator, sides[0].value(value_of)?, sides[1].value(value_of)?),
        };
        Ok(Some(answer.into()))
    }
}

fn compare(operator: &str, left: Operand, right: Operand) -> bool {
    let number = |operand: &Operand| match operand.as_ref()? {
        Value::String(text) => Decimal::parse(text.trim()),
        value => Decimal::parse(value.as_number()?.as_str()),
    };
    let order = || Some(number(&left)?.cmp(&number(&right)?));
    let is_equal = || left.as_ref().zip(right.as_ref()).map_or(left == right, |(left, right)| are_equal(left, right));
    match operator {
        "==" => is_equal(),
        "!=" => !is_equal(),
        "<=" => order().is_some_and(Ordering::is_le),
        ">=" => order().is_some_and(Ordering::is_ge),
        "<" => order().is_some_and(Ordering::is_lt),
        _ => order().is_some_and(Ordering::is_gt),
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

type Parsed = Result<Term, String>;

impl Parser<'_> {
    fn skip(&mut self, length: usize) {
        self.rest = self.rest[length..].trim_start();
    }

    fn takes(&mut self, token: &str) -> bool {
        self.rest.starts_with(token).then(|| self.skip(token.len())).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("it ends where {what} is expected"),
            rest => format!("expected {what} at `{}`", shorten(rest, 30)),
        }
    }

    fn chain(&mut self, token: &str, part: fn(&mut Self) -> Parsed, join: fn(Vec<Term>) -> Term) -> Parsed {
        let mut parts = vec![part(self)?];
        while self.takes(token) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn any(&mut self) -> Parsed {
        self.chain("||", |parser| parser.chain("&&", Self::comparison, Term::All), Term::Any)
    }

    fn comparison(&mut self) -> Parsed {
        let left = self.operand(false)?;
        match ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|operator| self.takes(operator)) {
            Some(operator) => Ok(Term::Compare(operator, Box::new([left, self.operand(true)?]))),
            None => Ok(left),
        }
    }

    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        let term = if self.depth > DEEPEST { Err(format!("it nests more than {DEEPEST} deep")) } else { inner(self) };
        self.depth -= 1;
        term
    }

    /// On the right of a comparison a bare word is a string.
    fn operand(&mut self, takes_words: bool) -> Parsed {
        if self.takes("!") {
            return Ok(Term::Not(Box::new(self.nested(|parser| parser.operand(takes_words))?)));
        }
        if self.takes("(") {
            let inner = self.nested(Self::any)?;
            return if self.takes(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let (term, length) = match Reference::at_start(self.rest) {
            Some((Reference::Step { id, path }, length)) => (Term::Step { id: id.into(), path: path.into() }, length),
            Some((arg, _)) => return Err(format!("`{arg}` cannot stand here; print it in a step, and test that step")),
            None => {
                let literal = quoted(self.rest).or_else(|| bare(self.rest, takes_words));
                let (value, length) =
                    literal.ok_or_else(|| self.expected("a reference such as $step.json, or a value"))?;
                (Term::Literal(value), length)
            }
        };
        self.skip(length);
        Ok(term)
    }
}

fn quoted(text: &str) -> Option<(Value, usize)> {
    let (mut chars, mut string) = (text.char_indices(), String::new());
    let (_, quote) = chars.next().filter(|(_, c)| matches!(c, '"' | '\''))?;
    loop {
        match chars.next()? {
            (at, c) if c == quote => return Some((string.into(), at + 1)),
            (_, '\\') => string.push(chars.next()?.1),
            (_, c) => string.push(c),
        }
    }
}

fn bare(text: &str, takes_words: bool) -> Option<(Value, usize)> {
    let token = word(text, "_-.");
    let is_word = token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let value = match serde_json::from_str(token) {
        Ok(value) => value,
        Err(_) if is_word => takes_words.then(|| token.into())?,
        Err(_) => Decimal::parse(token)?.to_number()?.into(),
    };
    Some((value, token.len()))
}
