//! The large things that a flow keeps: its definition, its arguments, and its steps' results.

use super::steps::StepRow;
use crate::fault::{Fault, Result};
use crate::ledger::Sql;
use drover_bus::flow::{LARGEST_VALUE, StepStatus, check_depth, parse_json, text_of};
use drover_bus::{Error, ErrorCode, to_json};
use rusqlite::Connection;
use serde_json::Value;

/// Stored in place of JSON that exceeds a limit, and followed by the cause. No JSON starts with it.
const OMITTED_PREFIX: &str = "!";

drover_bus::words! {
    Role as "role" {
        Definition = "definition",
        /// A workflow's arguments, or a round's item.
        Given = "given",
        Stdout = "stdout",
        /// Stored only where it is not just the stdout, parsed.
        Json = "json",
        Response = "response",
        Subject = "subject",
    }
}

/// The values of one step.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub db: &'a Connection,
    pub flow: i64,
    pub path: &'a str,
}

impl<'a> Values<'a> {
    pub fn of(db: &'a Connection, step: &'a StepRow) -> Self {
        Self { db, flow: step.flow, path: &step.path }
    }

    pub fn put(self, role: Role, data: &[u8]) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO flow_values VALUES (?, ?, ?, ?)";
        self.db.run(sql, (self.flow, self.path, role.as_str(), data)).map(drop)
    }

    pub fn put_json(self, role: Role, value: &Value) -> Result<()> {
        check_depth(value)?;
        let text = to_json(value);
        check_size(text.len())?;
        self.put(role, text.as_bytes())
    }

    /// For a value that perhaps no step reads. If it exceeds a limit, reading it fails instead of storing it.
    pub fn put_or_omit(self, role: Role, value: Result<Value>) -> Result<()> {
        match catch_too_large(value.and_then(|value| self.put_json(role, &value)))? {
            Ok(()) => Ok(()),
            Err(cause) => self.put(role, format!("{OMITTED_PREFIX}{cause}").as_bytes()),
        }
    }

    pub fn get(self, role: Role) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT data FROM flow_values WHERE flow = ? AND path = ? AND role = ?";
        self.db.value(sql, (self.flow, self.path, role.as_str()))
    }

    pub fn get_json(self, role: Role) -> Result<Option<Value>> {
        let Some(data) = self.get(role)? else { return Ok(None) };
        if let Some(cause) = data.strip_prefix(OMITTED_PREFIX.as_bytes()).map(String::from_utf8_lossy) {
            let noun = if role == Role::Subject { "subject" } else { "result" };
            return Err(Error::too_large(format!("the {noun} of step `{}` was not stored: {cause}", self.path)).into());
        }
        let damaged = |why| Error::storage(format!("the stored {role} of step {:?} is damaged: {why}", self.path));
        Ok(Some(parse_json(&data).map_err(damaged)?))
    }

    pub fn stdout(self) -> Result<Vec<u8>> {
        match self.get(Role::Stdout)? {
            Some(stdout) => Ok(stdout),
            None => Ok(self.get_json(Role::Json)?.as_ref().map_or_default(text_of).into()),
        }
    }

    /// The inner error says why the output is not JSON.
    pub fn json(self) -> Result<Result<Value, String>> {
        match self.get_json(Role::Json)? {
            Some(value) => Ok(Ok(value)),
            None => Ok(parse_json(&self.get(Role::Stdout)?.unwrap_or_default())),
        }
    }

    /// Its JSON, or else its response, or else its stdout. `None` if it has nothing.
    pub fn result(self) -> Result<Option<Value>> {
        if let Some(value) = self.json()?.ok().map_or_else(|| self.get_json(Role::Response), |json| Ok(Some(json)))? {
            return Ok(Some(value));
        }
        let stdout = self.stdout()?;
        Ok((!stdout.is_empty()).then(|| String::from_utf8_lossy(&stdout).into()))
    }
}

pub fn check_size(bytes: usize) -> Result<(), Error> {
    (bytes <= LARGEST_VALUE).ok_or_else(|| Error::too_large("its value is over the limit of 16 MiB"))
}

/// The inner error is the message of a size or depth limit.
pub fn catch_too_large<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(Fault::Refused(Error { code: ErrorCode::TooLarge, message, .. })) => Ok(Err(message)),
        outcome => outcome.map(Ok),
    }
}

/// The result of the last member that succeeded, of those before `position`.
pub fn last_result(db: &Connection, flow: i64, group: &str, position: u32) -> Result<Option<Value>> {
    let last = "flow = ? AND parent = ? AND position < ? AND status = ? ORDER BY position DESC LIMIT 1";
    let step = StepRow::select(db, last, (flow, group, position, StepStatus::Succeeded.as_str()))?.pop();
    step.map_or(Ok(None), |step| Values::of(db, &step).result())
}

pub fn as_items(json: Option<Value>) -> Vec<Value> {
    match json {
        Some(Value::Array(items)) => items,
        json => Vec::from_iter(json),
    }
}
