//! Parsing a step's output as JSON, and finding a part of it by path.

use super::check_depth;
use crate::json_numbers::normalize_numbers;
use crate::text::without_bom;
use serde_json::Value;

/// The error says why `bytes` are not JSON.
pub fn parse_json(bytes: &[u8]) -> Result<Value, String> {
    let text = without_bom(str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?).trim();
    if text.is_empty() {
        return Err("it is empty".into());
    }
    let mut value = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    check_depth(&value).map_err(|cause| cause.message)?;
    normalize_numbers(&mut value);
    Ok(value)
}

/// The value at `path`, which is empty or has a dot before each key, and the end of `path` that is plain text.
/// A key is the longest that exists: `.name-old` is the key `name-old`, or else `name` and the text `-old`.
pub fn find_path<'v, 'p>(mut json: &'v Value, mut path: &'p str) -> Option<(&'v Value, &'p str)> {
    while let Some(keys) = path.strip_prefix('.') {
        let written = keys.split('.').next().unwrap_or_default();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let breaks = written.rmatch_indices(|c| !is_plain(c)).map(|(at, _)| at).filter(|at| *at > 0);
        let found = [written.len()].into_iter().chain(breaks).find_map(|end| {
            let key = &written[..end];
            Some((json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?))?, end))
        });
        match found {
            Some((value, end)) => (json, path) = (value, &keys[end..]),
            None if written.starts_with(is_plain) => return None,
            None if json.is_object() && written.starts_with(|c: char| c.is_alphabetic() || c == '@') => return None,
            None => break,
        }
    }
    Some((json, path))
}
