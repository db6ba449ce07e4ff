//! Rewrites the numbers that the ACP library cannot read under `arbitrary_precision`. It parses a line into a `Value`,
//! and that into flattened and tagged types: see `drover_bus::json_numbers`.

use drover_bus::json_numbers::visit_scalars;
use serde_json::Value;

/// The length of the shortest integers that exceed 64 bits, without a sign.
const MIN_OVERSIZED_DIGITS: usize = 19;

pub fn adapt_numbers(line: String) -> String {
    let has_long_number =
        || line.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|run| run.len() >= MIN_OVERSIZED_DIGITS);
    if !line.contains("\"cost\"") && !has_long_number() {
        return line;
    }
    let Ok(mut message) = serde_json::from_str::<Value>(&line) else { return line };
    // An integer of 65 to 128 bits would invalidate the whole message. With `.0` it has the same value, and passes.
    visit_scalars(&mut message, &mut |scalar| {
        if let Value::Number(number) = scalar
            && !(number.is_i64() || number.is_u64())
            && let Ok(fraction) = format!("{number}.0").parse()
        {
            *number = fraction;
        }
    });
    // The cost would be dropped unless it is in an f64's shortest notation, which `0.10` and `1e-05` are not.
    if let Some(amount) = message.pointer_mut("/params/update/cost/amount") {
        *amount = amount.as_f64().into();
    }
    message.to_string()
}
