//! Durations and sizes as they are typed in the configuration.

use crate::Span;
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a string with a unit")]
enum Typed {
    Number(f64),
    Text(String),
}

fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Typed::deserialize(deserializer)? {
        Typed::Number(number) => number.to_string(),
        Typed::Text(text) => text,
    })
}

pub fn positive_span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    let span: Span = text(deserializer)?.parse().map_err(D::Error::custom)?;
    if span == Span::ZERO { Err(D::Error::custom("this duration must be longer than zero")) } else { Ok(span) }
}

/// Zero is none.
pub fn optional_span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    let span: Span = text(deserializer)?.parse().map_err(D::Error::custom)?;
    Ok(Some(span).filter(|span| *span > Span::ZERO))
}

pub fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = text(deserializer)?;
    let bytes = parse_size::parse_size(text.trim()).ok().filter(|bytes| *bytes >= 1024);
    bytes.ok_or_else(|| D::Error::custom(format!("{text:?} is not a size of 1KiB or more, such as \"256MiB\"")))
}
