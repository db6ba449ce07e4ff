//! What a job does when it runs.

use crate::launch::{Command, is_of_sh_family};
use crate::{Span, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", deny_unknown_fields)]
pub enum Payload {
    SystemEvent { text: String },
    Command(CommandPayload),
    AgentTurn(AgentPayload),
    Flow(FlowPayload),
}

impl Payload {
    /// The directory of work that has one.
    pub fn cwd(&self) -> Option<&str> {
        match self {
            Self::SystemEvent { .. } => None,
            Self::Command(CommandPayload { cwd, .. })
            | Self::AgentTurn(AgentPayload { cwd, .. })
            | Self::Flow(FlowPayload { cwd, .. }) => cwd.as_deref(),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct AgentPayload {
    pub message: String,
    pub cwd: Option<String>,
    /// 3,600 if unset, and 0 is none.
    pub timeout_seconds: Option<u64>,
}

/// A workflow, as it was when the job was given it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FlowPayload {
    pub files: Vec<crate::flow::SourceFile>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: serde_json::Map<String, serde_json::Value>,
    pub cwd: Option<String>,
    /// Set by the gateway: `cwd` was named, so no queue's `workdir` replaces it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub has_own_cwd: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// For the whole flow. None if unset or 0.
    #[serde(rename = "timeoutSeconds")]
    pub timeout_seconds: Option<u64>,
}

fn to_timeout(seconds: Option<u64>) -> Option<Span> {
    seconds.filter(|seconds| *seconds > 0).map(Span::seconds)
}

impl FlowPayload {
    pub fn timeout(&self) -> Option<Span> {
        to_timeout(self.timeout_seconds)
    }

    pub fn display(&self) -> String {
        format!("flow {}", self.files.first().map_or("", |file| &file.path))
    }
}

impl AgentPayload {
    pub fn timeout(&self) -> Option<Span> {
        to_timeout(self.timeout_seconds.or(Some(3600)))
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CommandPayload {
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Its stdin.
    pub input: Option<String>,
    /// None if unset or 0.
    pub timeout_seconds: Option<u64>,
    pub no_output_timeout_seconds: Option<u64>,
    pub output_max_bytes: Option<u64>,
}

impl CommandPayload {
    pub fn timeout(&self) -> Option<Span> {
        to_timeout(self.timeout_seconds)
    }

    /// A shell line is shown without its shell.
    pub fn display(&self) -> String {
        match self.argv.as_slice() {
            [shell, flag, line] if is_of_sh_family(shell.as_ref()) && flag == "-c" => line.clone(),
            argv => Command::Argv(argv.iter().map(Into::into).collect()).display(),
        }
    }
}
