//! Whether each agent can be started where it is configured.

use super::Check;
use drover_bus::api::{MissingAgent, Worker, WorkerExamination};
use drover_bus::config::Config;
use std::collections::BTreeSet;

fn remedy(agent: &MissingAgent) -> String {
    format!("install it, or give its full path as `command` under [agents.{}], and run `drover restart`", agent.name)
}

/// Those of this config.toml. A run that is spawned here has this shell's PATH.
pub fn configured(config: &Config) -> Vec<Check> {
    let missing = |agent: &MissingAgent| {
        Check::error("agents", format!("{} runs {}, which is not installed", agent.name, agent.program), remedy(agent))
    };
    let mut checks: Vec<_> = drover_worker::missing_agents(config).iter().map(missing).collect();
    if checks.is_empty() {
        let names = config.agents.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let detail = if names.is_empty() { "none is configured here".into() } else { format!("installed: {names}") };
        checks.push(Check::ok("agents", detail));
    }
    checks
}

/// Those that the workers have. A heartbeat, or a run from another host, has its worker's PATH.
pub fn on_workers(config: &Config, workers: &[Worker], asked: &[WorkerExamination]) -> Vec<Check> {
    let mut checks = Vec::new();
    for (worker, host) in asked.iter().filter_map(|asked| Some((&asked.worker, asked.host.as_ref()?))) {
        checks.extend(host.missing_agents.iter().map(|agent| {
            let detail = format!("worker {worker} does not find {}, which {} runs", agent.program, agent.name);
            Check::warn("agents", detail, remedy(agent))
        }));
    }
    let offered: BTreeSet<_> =
        workers.iter().filter(|worker| worker.online).flat_map(|worker| &worker.profile.agents).collect();
    let wanted: BTreeSet<_> = config
        .agents
        .keys()
        .chain(&config.default_agent)
        .chain(config.heartbeats.values().flat_map(|beat| &beat.agent))
        .collect();
    checks.extend(wanted.difference(&offered).map(|name| {
        let remedy = format!("have [agents.{name}] in a worker's config.toml, and run `drover restart` there");
        Check::warn("agents", format!("no worker has {name}"), remedy)
    }));
    checks
}
