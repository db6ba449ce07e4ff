//! `drover approvals`.

use crate::app::App;
use crate::flow::gate_text;
use crate::render;
use anyhow::Result;
use clap::Subcommand;
use drover_bus::api::{self, Decide, ListApprovals};
use drover_bus::text::{inert, shorten};
use drover_bus::{Client, Error, ErrorCode};

#[derive(Subcommand)]
pub enum Approvals {
    /// List the commands and agents that wait for approval
    List,
    /// Let a command run, or an agent do what it asks
    Allow { id: String },
    /// Refuse it; a command's task fails, and an agent is told and goes on
    Deny { id: String },
}

/// A long run of spaces could push the rest of a command out of sight.
fn without_gaps(command: &str) -> String {
    let runs = command.as_bytes().chunk_by(|one, next| (*one == b' ') == (*next == b' '));
    let shown = |run: &[u8]| match run {
        [b' ', ..] if run.len() > 16 => format!(" [{} spaces] ", run.len()),
        _ => String::from_utf8_lossy(run).into_owned(),
    };
    runs.map(shown).collect()
}

/// Not a table: whoever approves a command must see all of it.
fn approval_text(approval: &api::Approval) -> String {
    let task = &approval.task;
    render::fields([
        ("Approval", Some(approval.approval_id.to_string())),
        ("Agent", task.agent_id.clone().filter(|_| task.about.agent_run.is_some())),
        (if task.about.agent_run.is_some() { "Asks for" } else { "Command" }, Some(without_gaps(&approval.command))),
        ("Directory", task.about.workdir.clone()),
        ("Variables", (!approval.env.is_empty()).then(|| approval.env.join(", "))),
        ("Elevated", approval.elevated.then(|| "yes".into())),
        ("Session", Some(task.requester_session_key.clone()).filter(|key| !key.is_empty())),
        ("Expires", Some(render::time(approval.expires_at))),
    ])
}

/// All of them, the first to expire first.
async fn read_approvals(client: &Client) -> Result<Vec<api::Approval>> {
    let mut approvals = Vec::<api::Approval>::new();
    loop {
        let page = client.call(&ListApprovals { after: approvals.last().map(|last| last.approval_id) }).await?;
        approvals.extend(page.approvals);
        if !page.more {
            approvals.sort_by_key(|approval| approval.expires_at);
            return Ok(approvals);
        }
    }
}

impl Approvals {
    pub async fn run(self, app: &App) -> Result<()> {
        let client = app.connect().await?;
        let (lookup, allow, done) = match self {
            Self::Allow { id } => (id, true, "Allowed"),
            Self::Deny { id } => (id, false, "Denied"),
            Self::List => {
                let approvals = read_approvals(&client).await?;
                let gates = client.call(&api::ListGates {}).await?.gates;
                let texts: Vec<_> = approvals.iter().map(approval_text).chain(gates.iter().map(gate_text)).collect();
                let text = if texts.is_empty() { "Nothing waits for approval.".into() } else { texts.join("\n\n") };
                return app.print(&serde_json::json!({ "approvals": approvals, "flowGates": gates }), |_| text);
            }
        };
        let pointing_to_flows = |failure: Error| match failure.code {
            ErrorCode::NotFound => {
                Error::not_found(format!("{failure}; a flow takes `drover flow approve` or `reject`"))
            }
            _ => failure,
        };
        let task = client.call(&api::Show { lookup: lookup.clone() }).await.map_err(pointing_to_flows)?;
        let asked = task.facts.agent.permission;
        let what =
            asked.as_ref().map(|asked| format!(": {}", inert(&shorten(&asked.action, 200)))).unwrap_or(".".into());
        let request = Decide { lookup, request_id: asked.map(|asked| asked.request_id), allow };
        app.print(&client.call(&request).await?, |task| format!("{done} task {}{what}", task.task_id))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_gap_in_a_command_is_counted() {
        assert_eq!(
            super::without_gaps(&format!("echo  سلام{}; rm x", " ".repeat(900))),
            "echo  سلام [900 spaces] ; rm x"
        );
    }
}
