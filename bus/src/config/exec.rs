//! The `[exec]` table: the defaults of the exec tool, which the gateway reads, and the policy, which each worker reads.

use super::units::positive_span;
use crate::{Error, Result, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

words! {
    Security as "security level" {
        Full = "full",
        Allowlist = "allowlist",
        Deny = "deny",
    }
}

words! {
    /// When a person must approve a command.
    Ask as "ask mode" {
        Off = "off",
        /// When the allowlist does not cover it.
        OnMiss = "on-miss",
        Always = "always",
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecConfig {
    pub background_ms: Span,
    pub timeout_sec: u64,
    pub cleanup_ms: Span,
    pub notify_on_exit: bool,
    pub notify_on_exit_empty_success: bool,
    pub max_output_chars: usize,
    pub pending_max_output_chars: usize,
    pub input_wait_idle_ms: Span,
    /// Without the process tool, exec never backgrounds.
    pub allow_process: bool,

    pub security: Security,
    /// Each entry is the start of an argv, split as a shell would.
    pub allowlist: Vec<String>,
    pub ask: Ask,
    #[serde(deserialize_with = "positive_span")]
    pub approval_timeout: Span,
    pub sandbox: bool,
    pub allow_elevated: bool,
}

impl Default for ExecConfig {
    fn default() -> Self {
        Self {
            background_ms: Span::seconds(10),
            timeout_sec: 1800,
            cleanup_ms: Span::minutes(30),
            notify_on_exit: true,
            notify_on_exit_empty_success: false,
            max_output_chars: 200_000,
            pending_max_output_chars: 30_000,
            input_wait_idle_ms: Span::seconds(15),
            allow_process: true,
            security: Security::Full,
            allowlist: Vec::new(),
            ask: Ask::Off,
            approval_timeout: Span::minutes(30),
            sandbox: false,
            allow_elevated: false,
        }
    }
}

/// What a caller's environment overrides, for its own calls.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ExecLimits {
    pub background_ms: Option<Span>,
    pub cleanup_ms: Option<Span>,
    pub max_output_chars: Option<usize>,
    pub pending_max_output_chars: Option<usize>,
    pub input_wait_idle_ms: Option<Span>,
}

impl ExecLimits {
    pub fn from_env() -> Result<Self> {
        let number = |names: &[&str]| {
            let set = names.iter().find_map(|name| Some((name, std::env::var(name).ok().filter(|v| !v.is_empty())?)));
            let parsed = set.map(|(name, value)| {
                value
                    .trim()
                    .parse()
                    .map_err(|_| Error::invalid(format!("{name} must be a whole number, not {value:?}")))
            });
            parsed.transpose()
        };
        let bash = |name: &str| number(&[&format!("OPENCLAW_BASH_{name}"), &format!("PI_BASH_{name}")]);
        Ok(Self {
            background_ms: bash("YIELD_MS")?.map(Span),
            cleanup_ms: bash("JOB_TTL_MS")?.map(|ms| Span(ms).clamp(Span::minutes(1), Span::minutes(180))),
            max_output_chars: bash("MAX_OUTPUT_CHARS")?.map(|chars| chars as usize),
            pending_max_output_chars: bash("PENDING_MAX_OUTPUT_CHARS")?.map(|chars| chars as usize),
            input_wait_idle_ms: number(&["OPENCLAW_PROCESS_INPUT_WAIT_IDLE_MS"])?.map(Span),
        })
    }
}

impl ExecConfig {
    pub fn overridden(&self, limits: ExecLimits) -> Self {
        let chars = |theirs: Option<usize>, ours| theirs.unwrap_or(ours).clamp(1000, 200_000);
        Self {
            background_ms: limits.background_ms.unwrap_or(self.background_ms),
            cleanup_ms: limits.cleanup_ms.unwrap_or(self.cleanup_ms),
            max_output_chars: chars(limits.max_output_chars, self.max_output_chars),
            pending_max_output_chars: chars(limits.pending_max_output_chars, self.pending_max_output_chars),
            input_wait_idle_ms: limits.input_wait_idle_ms.unwrap_or(self.input_wait_idle_ms),
            ..self.clone()
        }
    }
}
