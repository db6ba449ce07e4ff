//! Reading JSON replies, and asserting on them.

use crate::Value;

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// One string field of each item.
#[track_caller]
pub fn each(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap_or_else(|| panic!("{items} is not a list")).iter().map(|item| text(&item[field])).collect()
}

/// Asserts the fields that `expected` has, at any depth. A null stands for an absent field.
#[track_caller]
pub fn assert_holds(actual: &Value, expected: Value) {
    fn holds(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&actual[key], value)),
            (Value::Array(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(one, other)| holds(one, other))
            }
            _ => actual == expected,
        }
    }
    assert!(holds(actual, &expected), "expected {expected}\nin {actual:#}");
}

#[track_caller]
pub fn assert_contains(actual: &Value, part: &str) {
    assert!(actual.as_str().is_some_and(|actual| actual.contains(part)), "expected {part:?} in {actual}");
}
