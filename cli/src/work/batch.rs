//! Reading a batch: shell lines, or JSON Lines. Every line is checked before anything is queued.

use crate::input;
use drover_bus::api::{LARGEST_BATCH, NewTask, Options};
use drover_bus::json_numbers::{deserialize_value, format_number};
use drover_bus::link::LARGEST_MESSAGE;
use drover_bus::text::without_bom;
use drover_bus::with_nearest_key;
use drover_bus::{Error, Span};
use serde_json::{Map, Value};
use std::path::Path;

#[derive(Clone, Copy)]
pub enum Format {
    Shell,
    Json,
}

pub struct Batch {
    pub tasks: Vec<NewTask>,
    /// The line that each task came from.
    lines: Vec<usize>,
    name: String,
}

impl Batch {
    /// `-` is stdin.
    pub fn read(path: &Path, format: Format) -> Result<Self, Error> {
        let (name, bytes) = (input::name(path), input::read(path, LARGEST_MESSAGE)?);
        let mut batch = Self { tasks: Vec::new(), lines: Vec::new(), name };
        for (number, line) in (1..).zip(bytes.split(|byte| *byte == b'\n')) {
            let parsed = std::str::from_utf8(line)
                .map_err(|_| "it is not UTF-8; save the file as UTF-8".to_owned())
                .and_then(|line| parse(line, format));
            if let Some(task) = parsed.map_err(|problem| batch.refusal(number, Error::invalid(problem)))? {
                batch.tasks.push(task);
                batch.lines.push(number);
            }
            if batch.tasks.len() > LARGEST_BATCH {
                return Err(Error::too_large(format!("a batch holds at most {LARGEST_BATCH} tasks; split it")));
            }
        }
        Ok(batch)
    }

    fn refusal(&self, line: usize, cause: Error) -> Error {
        Error::new(cause.code, format!("{}, line {line}: {cause}. Nothing was queued", self.name))
    }

    /// Names the line of a task that the gateway refused.
    pub fn place(&self, refusal: Error) -> Error {
        match refusal.index.and_then(|index| self.lines.get(index)) {
            Some(line) => self.refusal(*line, refusal),
            None => refusal,
        }
    }
}

/// `None` for a blank line or a comment.
fn parse(line: &str, format: Format) -> Result<Option<NewTask>, String> {
    let line = without_bom(line).trim_end_matches('\r').trim_start();
    if line.contains('\r') {
        return Err("it holds a carriage return; save the file with LF or CRLF line ends".into());
    }
    if line.contains('\0') {
        return Err("it holds a NUL byte; save the file as UTF-8".into());
    }
    match format {
        _ if line.is_empty() || line.starts_with('#') => Ok(None),
        Format::Shell if (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 => {
            Err("it ends in a backslash, but each line is a command of its own".into())
        }
        Format::Shell => Ok(Some(NewTask { command: Some(line.into()), ..NewTask::default() })),
        Format::Json => parse_json(line).map(Some),
    }
}

fn parse_json(line: &str) -> Result<NewTask, String> {
    // Most lines are a command alone.
    if let Ok(task) = serde_json::from_str::<NewTask>(line)
        .map_err(drop)
        .and_then(|task| task.options.is_none().then_some(task).ok_or(()))
        && line.starts_with('{')
    {
        return Ok(task);
    }
    let explain =
        |cause: serde_json::Error| with_nearest_key(&cause.to_string().replace(" at line 1 column", " at column"));
    let mut fields: Map<String, Value> =
        serde_json::from_str(line).map_err(|cause| format!("it is not a JSON object: {}", explain(cause)))?;
    let own: Map<_, _> = ["argv", "command", "runId"].into_iter().filter_map(|key| fields.remove_entry(key)).collect();
    for key in ["timeout", "delay", "retryDelay"] {
        if let Some(typed) = fields.remove(key) {
            let text = match typed {
                Value::String(text) => text,
                Value::Number(number) => format_number(&number),
                other => other.to_string(),
            };
            let span: Span = text.parse().map_err(|cause| format!("{key}: {cause}"))?;
            fields.insert(format!("{key}Ms"), span.0.into());
        }
    }
    if let Some(one) = fields.get_mut("after").filter(|after| after.is_string()) {
        *one = Value::Array(vec![one.take()]);
    }
    let own_key_meant =
        |key: &String| ["argv", "command", "runId", "cmd", "args"].iter().any(|own| own.eq_ignore_ascii_case(key));
    if let Some(key) = fields.keys().find(|key| own_key_meant(key)) {
        return Err(format!("unknown key `{key}`; a task has `argv` or `command`, and may have `runId`"));
    }
    let options: Options = deserialize_value(fields).map_err(explain)?;
    Ok(NewTask { options: Some(Box::new(options)), ..deserialize_value(own).map_err(explain)? })
}
