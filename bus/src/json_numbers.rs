//! JSON numbers of any precision. With serde_json's `arbitrary_precision`, a `Number` is its text, so:
//!
//! - `==` on values compares text. `are_equal` and `Decimal` compare numerically.
//! - serde buffers the input of flattened, tagged and untagged types, and a number that is not a 64-bit integer enters
//!   that buffer as a map. An `f64` in such a type needs `deserialize_optional_f64`.
//! - `serde_json::from_value` cannot put an integer of 65 to 128 bits in that buffer. `deserialize_value` can.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};
use std::cmp::Ordering;

/// The only key of the map that stands for a number in serde's buffer.
pub const BUFFERED_NUMBER_KEY: &str = "$serde_json::private::Number";

/// The exact value `0.<digits> × 10^exponent`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    is_negative: bool,
    /// Without leading or trailing zeros, and so empty for zero.
    digits: String,
    exponent: i128,
}

impl Decimal {
    /// Accepts JSON's syntax, and also `+1`, `01`, `.5` and `5.`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i128::from(exponent.parse::<i64>().ok()?);
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (integer, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [integer, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = digits.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        Some(Self {
            is_negative: mantissa.starts_with('-'),
            digits: significant.trim_end_matches('0').to_owned(),
            exponent: exponent + significant.len() as i128 - fraction.len() as i128,
        })
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// `None` outside the range in which JavaScript prints no exponent.
    fn format_plain(&self) -> Option<String> {
        let (sign, digits) = (if self.is_negative { "-" } else { "" }, &self.digits);
        let width = self.exponent.unsigned_abs() as usize;
        match self.exponent {
            _ if self.is_zero() => Some("0".into()),
            -5..=0 => Some(format!("{sign}0.{}{digits}", "0".repeat(width))),
            1..=21 if digits.len() <= width => Some(format!("{sign}{digits:0<width$}")),
            1..=21 => Some(format!("{sign}{}.{}", &digits[..width], &digits[width..])),
            _ => None,
        }
    }

    pub fn to_number(&self) -> Option<Number> {
        let sign = if self.is_negative { "-" } else { "" };
        self.format_plain().unwrap_or_else(|| format!("{sign}0.{}e{}", self.digits, self.exponent)).parse().ok()
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let get_sign = |decimal: &Self| if decimal.is_negative { -1 } else { i8::from(!decimal.is_zero()) };
        let magnitude = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        get_sign(self).cmp(&get_sign(other)).then(if self.is_negative { magnitude.reverse() } else { magnitude })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The same value as Lobster prints it: `2.50` as `2.5`, `2.0` as `2`, and `1e3` as `1000`. Nothing is rounded.
pub fn format_number(number: &Number) -> String {
    match number.as_str() {
        text if text.contains('e') => {
            Decimal::parse(text).and_then(|decimal| decimal.format_plain()).unwrap_or_else(|| text.to_owned())
        }
        text if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        text => text.to_owned(),
    }
}

/// Calls `visit` on each value that is neither an array nor an object.
pub fn visit_scalars(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_scalars(item, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| visit_scalars(member, visit)),
        scalar => visit(scalar),
    }
}

/// Applies `format_number` at every depth.
pub fn normalize_numbers(value: &mut Value) {
    visit_scalars(value, &mut |scalar| {
        if let Value::Number(number) = scalar
            && number.as_str().contains(['.', 'e'])
            && let Ok(normalized) = format_number(number).parse()
        {
            *number = normalized;
        }
    });
}

/// Deep and strict about types, but 1 equals 1.0.
pub fn are_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(one), Value::Number(other)) if one != other => {
            Decimal::parse(one.as_str()).is_some_and(|one| Some(one) == Decimal::parse(other.as_str()))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| are_equal(a, b))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, a)| other.get(key).is_some_and(|b| are_equal(a, b)))
        }
        _ => left == right,
    }
}

pub fn deserialize_optional_f64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let to_f64 = |number: Number| number.as_f64().ok_or_else(|| D::Error::custom("the number is out of range for f64"));
    Option::<Number>::deserialize(deserializer)?.map(to_f64).transpose()
}

/// Replaces `serde_json::from_value`, whose error for a fraction in an integer field is only "invalid number".
pub fn deserialize_value<T: DeserializeOwned>(value: impl Into<Value>) -> serde_json::Result<T> {
    let text = value.into().to_string();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|failure| {
        let (cause, path) = (failure.inner(), failure.path());
        // The position is in text that the user never saw.
        let position = format!(" at line {} column {}", cause.line(), cause.column());
        let message = describe_error(cause).trim_suffix(&position).to_owned();
        let needs_path = message.starts_with("invalid ") && path.iter().next().is_some();
        serde_json::Error::custom(if needs_path { format!("{message}, in `{path}`") } else { message })
    })
}

/// serde reports a buffered number that does not fit an integer field as a map.
pub fn describe_error(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    let expects_integer = |expected: &&str| ["u32", "u64", "i32", "i64"].iter().any(|name| expected.starts_with(name));
    match message.strip_prefix("invalid type: map, expected ").filter(expects_integer) {
        Some(expected) => format!("invalid type: fraction, oversized integer or map, expected {expected}"),
        None => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cron::Payload;
    use crate::schedule::Schedule;
    use serde_json::json;

    #[test]
    fn decimals_are_ordered_exactly() {
        let ascending = "-1e999 -10 -9.99999999999999999999 -1e-999 0 1e-999 .1 0.10000000000000000001 +2. \
            9007199254740992 9007199254740993.0 18446744073709551616 18446744073709551617 1e999";
        let decimals: Vec<_> = ascending.split(' ').map(|text| Decimal::parse(text).unwrap()).collect();
        assert!(decimals.is_sorted_by(|one, other| one < other), "{decimals:#?}");
        for (one, other) in [("1", "1.00"), ("-0.0", "0e5"), ("0120", "1.2E+2"), ("0.05", "5e-2")] {
            assert_eq!(Decimal::parse(one).unwrap(), Decimal::parse(other).unwrap());
        }
        for text in ["", "-", ".", "1e", "e1", "--1", "1.2.3", "1,000", "inf", "NaN"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn formatting_keeps_the_value() {
        let cases = "2.50=2.5 20.0=20 100=100 1E3=1000 -1.25e1=-12.5 1e-6=0.000001 1e-7=1e-7 1e21=1e+21 0e9=0 \
            1.2345678901234567890123e2=123.45678901234567890123 1.0e999=1.0e+999";
        for (text, expected) in cases.split(' ').filter_map(|case| case.split_once('=')) {
            assert_eq!(format_number(&text.parse().unwrap()), expected);
        }
    }

    #[test]
    fn a_tagged_type_takes_any_number_and_names_a_fraction_in_an_integer_field() {
        let args: Value = serde_json::from_str(r#"{"n": 18446744073709551617, "f": 0.10}"#).unwrap();
        let payload: Payload = deserialize_value(json!({ "kind": "flow", "args": args })).unwrap();
        assert!(crate::to_json(&payload).contains(r#"{"n":18446744073709551617,"f":0.10}"#));
        let error = deserialize_value::<crate::api::Options>(json!({ "retries": 2.5 })).err().unwrap();
        assert_eq!(error.to_string(), "invalid type: floating point `2.5`, expected u32, in `retries`");
        let error = deserialize_value::<Schedule>(json!({ "kind": "every", "everyMs": 1.5 })).unwrap_err();
        assert_eq!(error.to_string(), "invalid type: fraction, oversized integer or map, expected u64");
    }
}
