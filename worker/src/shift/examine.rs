//! What the worker says of its host when `drover doctor` asks.

use super::Shift;
use crate::program;
use drover_bus::api::{Disk, HostState, MissingAgent};
use drover_bus::config::{AgentConfig, Config};
use drover_bus::link::Message;
use drover_bus::{Timestamp, encode_reply};
use rustix::fs::Access;
use std::path::Path;

/// Looks on this process's PATH, unless the agent sets its own.
pub fn missing_agents(config: &Config) -> Vec<MissingAgent> {
    let missing = |(name, agent): (&String, &AgentConfig)| {
        let program = agent.command.first()?;
        // Where a relative path leads depends on each run's directory.
        if program.contains('/') && Path::new(program).is_relative() {
            return None;
        }
        let search_path = agent.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let found = program::find(program.as_ref(), search_path.as_deref(), Path::new("/"));
        let can_run = found.is_ok_and(|path| path.is_file() && rustix::fs::access(&path, Access::EXEC_OK).is_ok());
        (!can_run).then(|| MissingAgent { name: name.clone(), program: program.clone() })
    };
    config.agents.iter().filter_map(missing).collect()
}

impl Shift<'_> {
    pub(super) fn describe_host(&self, question: &Message) {
        let Some(reply_to) = question.reply.clone() else { return };
        let missing_agents = missing_agents(&self.worker.settings.config);
        let state = HostState { now: Timestamp::now(), disk: Disk::under(&self.logs), missing_agents };
        self.link.publish(reply_to, encode_reply(&Ok(state)));
    }
}
