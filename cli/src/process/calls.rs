//! The arguments of the exec and process tools, in OpenClaw's JSON. The comments describe them to a model.

use super::actions;
use drover_bus::api::{self, Action, NewTask, Options};
use drover_bus::json_numbers::deserialize_value;
use drover_bus::with_nearest_key;
use drover_bus::{Blob, Error, OsText, Span, fresh_id};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub fn malformed(cause: serde_json::Error) -> Error {
    Error::invalid(format!("the tool call is malformed: {}", with_nearest_key(&cause.to_string())))
}

pub fn parse_call<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, Error> {
    deserialize_value(arguments).map_err(malformed)
}

/// Run a shell command. If it takes more than ten seconds it goes on in the background: you get a sessionId for the
/// process tool, and a notice in your inbox when it ends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExecCall {
    command: String,
    /// Go to the background after this many milliseconds.
    yield_ms: Option<f64>,
    /// Go to the background at once.
    background: Option<bool>,
    /// In seconds: 1800 if unset, and 0 is never.
    timeout: Option<f64>,
    /// Give it a terminal, for interactive programs.
    pty: Option<bool>,
    workdir: Option<String>,
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    env: Option<BTreeMap<String, OsText>>,
    /// Leave the worker's sandbox, where that is allowed.
    elevated: Option<bool>,
    #[schemars(skip)]
    host: Option<String>,
    #[schemars(skip)]
    run_id: Option<String>,
    label: Option<String>,
    #[schemars(skip)]
    security: Option<String>,
    #[schemars(skip)]
    ask: Option<String>,
}

drover_bus::words! {
    Verb as "action" {
        List = "list",
        Poll = "poll",
        Log = "log",
        Write = "write",
        SendKeys = "send-keys",
        Submit = "submit",
        Paste = "paste",
        Kill = "kill",
        Clear = "clear",
        Remove = "remove",
    }
}

/// Read, type into or end a command that exec left in the background. poll gives new output and the exit status, log
/// pages through all output, write and send-keys give input, and submit presses Enter.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProcessCall {
    #[schemars(with = "Verb")]
    action: String,
    session_id: Option<LooseId>,
    /// For write.
    data: Option<String>,
    /// For write: close stdin afterwards.
    eof: Option<bool>,
    /// For send-keys: names such as Enter, Up and C-c.
    keys: Option<Vec<String>>,
    hex: Option<Vec<String>>,
    literal: Option<String>,
    /// For paste.
    text: Option<String>,
    bracketed: Option<bool>,
    /// For log: the first line, from 0. The last lines if unset.
    offset: Option<u64>,
    limit: Option<u64>,
    /// For log: what the terminal shows now.
    screen: Option<bool>,
    /// How long a poll waits, in milliseconds.
    timeout: Option<f64>,
}

/// Models give an id as a number or as a string.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an id is a string or a number")]
#[schemars(with = "String", inline, description = "")]
pub enum LooseId {
    Text(String),
    Number(u64),
}

impl LooseId {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

pub fn needs(field: &str) -> Error {
    Error::invalid(format!("this action needs `{field}`"))
}

pub fn milliseconds(name: &str, amount: Option<f64>, unit: f64) -> Result<Option<Span>, Error> {
    match amount {
        Some(amount) if amount < 0.0 => Err(Error::invalid(format!("{name} cannot be negative"))),
        amount => Ok(amount.map(|amount| Span((amount * unit).ceil() as u64).min(Span::LONGEST))),
    }
}

impl ExecCall {
    pub fn into_request(self, session: Option<String>, synchronous: bool) -> Result<api::Exec, Error> {
        // Ignoring these would run a command with less care than the caller asked for.
        if self.host.as_deref().is_some_and(|host| host != "auto" && host != "gateway")
            || self.security.as_deref().is_some_and(|security| security != "full")
            || self.ask.as_deref().is_some_and(|ask| ask != "off")
        {
            return Err(Error::invalid(
                "a call cannot choose `host`, `security` or `ask`; each worker's [exec] policy decides",
            ));
        }
        let options = Options {
            timeout_ms: milliseconds("timeout", self.timeout, 1000.0)?,
            workdir: self.workdir.filter(|workdir| !workdir.is_empty()).map(Into::into),
            env: self.env.unwrap_or_default(),
            pty: self.pty,
            elevated: self.elevated,
            label: self.label,
            session,
            ..Options::default()
        };
        let task = NewTask {
            command: Some(self.command.into()),
            run_id: self.run_id.or_else(|| Some(fresh_id())),
            ..NewTask::default()
        };
        let (yield_ms, background) = (milliseconds("yieldMs", self.yield_ms, 1.0)?, self.background.unwrap_or(false));
        Ok(api::Exec { task, options, yield_ms, background, synchronous, ..Default::default() })
    }
}

impl ProcessCall {
    pub fn into_request(mut self, session: Option<String>) -> Result<api::Process, Error> {
        let id = self.session_id.take().as_ref().map(LooseId::text);
        let wait = milliseconds("timeout", self.timeout, 1.0)?.unwrap_or_default();
        actions::request(session, id, self.into_action()?, wait)
    }

    fn into_action(self) -> Result<Action, Error> {
        Ok(match self.action.parse()? {
            Verb::List => Action::List,
            Verb::Poll => Action::Poll,
            Verb::Log if self.screen == Some(true) => Action::Screen,
            Verb::Log => Action::Log { offset: self.offset, limit: self.limit },
            Verb::Write if self.data.is_none() && self.eof != Some(true) => return Err(needs("data")),
            Verb::Write => {
                Action::Write { data: Blob(self.data.unwrap_or_default().into()), eof: self.eof.unwrap_or(false) }
            }
            Verb::SendKeys => Action::SendKeys {
                literal: self.literal.unwrap_or_default(),
                hex: self.hex.unwrap_or_default(),
                keys: self.keys.unwrap_or_default(),
            },
            Verb::Submit => Action::Submit,
            Verb::Paste => Action::Paste {
                text: self.text.ok_or_else(|| needs("text"))?,
                bracketed: self.bracketed.unwrap_or(true),
            },
            Verb::Kill => Action::Kill,
            Verb::Clear => Action::Clear,
            Verb::Remove => Action::Remove,
        })
    }
}
