//! JSON5, with a depth limit and exact numbers, both of which the parser lacks.

use drover_bus::fresh_id;
use drover_bus::json_numbers::visit_scalars;
use serde_json::{Number, Value};

const MAX_DEPTH: usize = 100;

/// Splits `text` into strings, comments, words and single characters.
fn split_tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_$.+-".contains(c);
    std::iter::from_fn(move || {
        let mut rest = text.chars();
        match (rest.next()?, rest.clone().next()) {
            (quote @ ('"' | '\''), _) => {
                while let Some(inside) = rest.next().filter(|inside| *inside != quote) {
                    if inside == '\\' {
                        rest.next();
                    }
                }
            }
            ('/', Some('/')) => drop(rest.find(|end| ['\n', '\r', '\u{2028}', '\u{2029}'].contains(end))),
            ('/', Some('*')) => rest = rest.as_str()[1..].split_once("*/").map_or("", |(_, after)| after).chars(),
            (first, _) if is_in_word(first) => rest = rest.as_str().trim_start_matches(is_in_word).chars(),
            _ => {}
        }
        let token;
        (token, text) = text.split_at(text.len() - rest.as_str().len());
        Some(token)
    })
}

pub fn parse_json5(text: &str) -> Result<Value, String> {
    // The parser would round these numbers, so they pass through it as strings with a unique prefix.
    let (prefix, mut quoted, mut depth) = (fresh_id(), String::with_capacity(text.len()), 0);
    for token in split_tokens(text) {
        match token {
            "[" | "{" if depth == MAX_DEPTH => return Err(format!("it nests over {MAX_DEPTH} levels")),
            "[" | "{" => depth += 1,
            "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        match token.parse::<Number>() {
            Ok(number) if !number.is_i64() => quoted += &format!("\"{prefix}{number}\""),
            _ => quoted += token,
        }
    }
    // The error for `text` has the right column.
    let mut value =
        json5::from_str(&quoted).map_err(|cause| json5::from_str::<Value>(text).err().unwrap_or(cause).to_string())?;
    visit_scalars(&mut value, &mut |scalar| {
        if let Some(number) = scalar.as_str().and_then(|text| text.strip_prefix(&prefix)?.parse().ok()) {
            *scalar = Value::Number(number);
        }
    });
    Ok(value)
}
