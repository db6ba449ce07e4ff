//! What this worker allows a command to do. Whatever cannot be checked is refused.

mod allowlist;
mod sandbox;

use crate::wire::Sandbox;
use allowlist::Allowlist;
use drover_bus::config::{Ask, ExecConfig, Security};
use drover_bus::launch::{Command, Launch, Surroundings};
use drover_bus::{Result, Span};
use sandbox::Bubblewrap;
use std::path::Path;

pub enum Verdict {
    Run,
    /// It passed the allowlist as this argv, and must run with the worker's environment and not the caller's.
    RunListed(Command),
    /// An agent of this worker's own configuration, which must run with the worker's environment too.
    RunConfined,
    Ask(Span),
    Refuse(String),
}

pub struct Policy {
    config: ExecConfig,
    allowlist: Allowlist,
    bubblewrap: Bubblewrap,
}

impl Policy {
    pub fn new(config: &ExecConfig, state_dir: &Path) -> Result<Self> {
        Ok(Self {
            allowlist: Allowlist::new(&config.allowlist)?,
            bubblewrap: Bubblewrap::new(state_dir),
            config: config.clone(),
        })
    }

    pub fn judge(&self, launch: &Launch, surroundings: &Surroundings, approved: bool) -> Verdict {
        let ExecConfig { security, ask, approval_timeout, sandbox, allow_elevated, .. } = self.config;
        if launch.elevated && sandbox && !allow_elevated {
            return Verdict::Refuse(
                "this worker does not let elevated commands leave its sandbox ([exec] allow_elevated)".into(),
            );
        }
        if launch.turn.is_some() && self.is_sandboxed(launch) {
            return Verdict::Refuse(
                "an agent cannot run in this worker's sandbox, which has no network; see --elevated".into(),
            );
        }
        match security {
            Security::Deny => Verdict::Refuse("this worker runs no commands ([exec] security is \"deny\")".into()),
            _ if ask != Ask::Off && approved => Verdict::Run,
            _ if ask == Ask::Always => Verdict::Ask(approval_timeout),
            Security::Full => Verdict::Run,
            Security::Allowlist if launch.turn.is_some() => match surroundings.env.is_empty() {
                true => Verdict::RunConfined,
                false => Verdict::Refuse("this worker has an allowlist, so an agent takes no --env".into()),
            },
            Security::Allowlist => match self.allowlist.admit(&launch.command, surroundings) {
                Ok(command) => Verdict::RunListed(command),
                Err(_) if ask == Ask::OnMiss => Verdict::Ask(approval_timeout),
                Err(why) => Verdict::Refuse(format!("not on this worker's allowlist: {why}")),
            },
        }
    }

    /// Whether any command may be less free than the worker.
    pub fn confines(&self) -> bool {
        self.config.sandbox || self.config.security != Security::Full || self.config.ask != Ask::Off
    }

    pub fn is_sandboxed(&self, launch: &Launch) -> bool {
        self.config.sandbox && !launch.elevated
    }

    pub fn sandbox(&mut self, workdir: &Path, is_scratch: bool) -> Result<Sandbox, String> {
        self.bubblewrap.around(workdir, is_scratch)
    }
}
