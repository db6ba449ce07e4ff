//! YAML or JSON as a tree in which every key and value knows its line and column.

use crate::json_numbers::format_number;
use crate::text::shorten;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::Parser;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned};
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl From<Location> for Position {
    fn from(location: Location) -> Self {
        Self { line: location.line(), column: location.column() }
    }
}

pub struct Yaml {
    pub at: Position,
    pub shape: Shape,
    /// How a number is written in the file, if that is not how it would be passed on.
    pub odd_spelling: Option<String>,
    bytes: Range<usize>,
}

pub enum Shape {
    Scalar(Value),
    List(Vec<Yaml>),
    Map(Vec<Entry>),
}

pub struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Yaml,
}

/// YAML takes a leading `!` for a tag, and dropping that would turn a condition or a command into its opposite.
fn refuse_tags(text: &str) -> Result<(), (Position, String)> {
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let start = span.tag_start().unwrap_or(span.start);
            let at = Position { line: start.line() as u64, column: start.col() as u64 + 1 };
            return Err((at, "YAML takes a value that starts with `!` for a tag; put it in quotes".into()));
        }
    }
    Ok(())
}

impl Yaml {
    pub fn parse(text: &str) -> Result<Self, (Position, String)> {
        // The budget counts what aliases expand to, so a small file cannot grow without bound.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            budget: serde_saphyr::budget! {
                max_nodes: 200_000,
                max_total_scalar_bytes: 4 * super::LARGEST_DEFINITION,
                enforce_alias_anchor_ratio: false,
            },
        };
        let parsed = serde_saphyr::from_str_with_options::<Self>(text, options);
        if text.contains('!') && !parsed.as_ref().is_err_and(|cause| cause.budget_breach().is_some()) {
            refuse_tags(text)?;
        }
        let mut yaml = parsed.map_err(|cause| {
            let said = cause.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let why = match cause.budget_breach() {
                Some(_) => "it is nested too deeply, or its aliases expand to too much",
                None => said.split(" at line ").next().unwrap_or_default(),
            };
            (cause.location().map_or_default(Position::from), format!("this cannot be read as YAML: {why}"))
        })?;
        yaml.read_exact_numbers(text)?;
        Ok(yaml)
    }

    /// The parser rounds a number, so one in JSON's syntax is read again from `text`.
    fn read_exact_numbers(&mut self, text: &str) -> Result<(), (Position, String)> {
        match &mut self.shape {
            Shape::Scalar(Value::Number(number)) => {
                let written = text.get(self.bytes.clone()).map_or(number.as_str(), str::trim).to_owned();
                match written.parse() {
                    Ok(exact) => *number = exact,
                    Err(_) if number.as_f64().is_some() => {}
                    Err(_) => {
                        let written = shorten(&written, 50);
                        return Err((self.at, format!("`{written}` is not a JSON number; put it in quotes")));
                    }
                }
                self.odd_spelling = Some(written).filter(|written| *written != format_number(number));
                Ok(())
            }
            Shape::Scalar(_) => Ok(()),
            Shape::List(items) => items.iter_mut().try_for_each(|item| item.read_exact_numbers(text)),
            Shape::Map(entries) => entries.iter_mut().try_for_each(|entry| entry.value.read_exact_numbers(text)),
        }
    }

    /// Values such as that of `{delay_ms: 1,000}`, which YAML reads as 1 and a key `000` without a value.
    pub fn find_split_numbers(&self, text: &str) -> Vec<(Position, String)> {
        let entries = match &self.shape {
            Shape::Scalar(_) => return Vec::new(),
            Shape::List(items) => return items.iter().flat_map(|item| item.find_split_numbers(text)).collect(),
            Shape::Map(entries) => entries,
        };
        let find_split = |[Entry { value, .. }, next]: &[Entry; 2]| {
            let (written, after) = (text.get(value.bytes.clone())?, text.get(value.bytes.end..)?.strip_prefix(',')?);
            let is_digit = |c: char| c.is_ascii_digit();
            let is_split = written.ends_with(is_digit) && after.starts_with(is_digit) && next.value.is_null();
            is_split.then(|| (value.at, shorten(&format!("{written},{}", next.key), 100)))
        };
        let nested = entries.iter().flat_map(|entry| entry.value.find_split_numbers(text));
        entries.array_windows().filter_map(find_split).chain(nested).collect()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Value::Null))
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: shape, defined, .. } = Spanned::deserialize(deserializer)?;
        let [start, length] =
            [defined.span().byte_offset(), defined.span().byte_len()].map(|n| n.unwrap_or(0) as usize);
        Ok(Self { at: defined.into(), shape, odd_spelling: None, bytes: start..start + length })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        })+
    };
}

impl<'de> de::Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_str: &str);

    /// A value beyond f64 gets a placeholder, which `read_exact_numbers` replaces or rejects.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Shape, E> {
        let number = Number::from_f64(value).map_or_else(|| "1e999".parse(), Ok).map_err(E::custom)?;
        Ok(Shape::Scalar(number.into()))
    }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Shape, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Yaml>()? {
            entries.push(Entry { key: key.value, at: key.defined.into(), value });
        }
        Ok(Shape::Map(entries))
    }
}
