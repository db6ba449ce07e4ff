//! Checking a person's input or an agent's answer against a JSON Schema. No schema is fetched from elsewhere.

use crate::text::shorten;
use serde_json::Value;

pub fn check(schema: &Value) -> Result<(), String> {
    jsonschema::validator_for(schema).map(drop).map_err(|cause| cause.to_string())
}

/// Says where `value` first departs from the schema.
pub fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).map_err(|cause| cause.to_string())?;
    validator.validate(value).map_err(|cause| match cause.instance_path().to_string().as_str() {
        "" => shorten(&cause.to_string(), 300),
        path => shorten(&format!("at {path}, {cause}"), 300),
    })
}
