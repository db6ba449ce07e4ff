//! `drover mcp`: drover's tools for any agent, over the Model Context Protocol on stdio.

mod commands;
mod cron;
mod flows;
mod protocol;
mod sessions;
mod tasks;

use crate::app::App;
use crate::process::needs;
use anyhow::Result;
use clap::Args;
use drover_bus::api::Show;
use drover_bus::session::{check_key, in_full};
use drover_bus::task::Task;
use drover_bus::{Client, Error, TaskId};
use rmcp::ServiceExt;
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// Not the main session, so that an agent does not see or stop what its user runs by hand.
const DEFAULT_SESSION: &str = "agent:mcp:main";
/// About 6,000 tokens.
const LONGEST_TEXT: usize = 24_000;

#[derive(Args)]
pub struct Mcp {
    /// The session that owns what the agent starts; it sees nothing of another agent's
    #[arg(long, value_name = "KEY", env = drover_bus::home::SESSION_VARIABLE, default_value = DEFAULT_SESSION)]
    session: String,
}

impl Mcp {
    pub async fn run(self, app: &App) -> Result<()> {
        app.config()?;
        check_key(&self.session)?;
        let server =
            Server { app: app.with_usable_config(), session: in_full(&self.session).into(), client: Mutex::default() };
        server.serve(rmcp::transport::io::stdio_pipes()).await?.waiting().await?;
        Ok(())
    }
}

struct Server {
    app: App,
    session: String,
    client: Mutex<Option<Client>>,
}

/// One call of a tool.
struct Call<'a> {
    app: &'a App,
    client: Client,
    session: &'a str,
    /// The agent no longer wants the reply.
    abandoned: CancellationToken,
}

/// What a tool gives back.
#[derive(Default)]
struct Reply {
    text: String,
    details: Map<String, Value>,
    is_error: bool,
    /// The task whose result the caller asked for, and which has yet to end.
    unfinished: Option<TaskId>,
}

impl Reply {
    fn new(text: impl Into<String>, details: &impl Serialize) -> Self {
        let details = serde_json::to_value(details).and_then(serde_json::from_value).unwrap_or_default();
        Self { text: text.into(), details, ..Self::default() }
    }
}

impl Server {
    /// The deployment is started by the first call, and again if it was taken down since.
    async fn begin_call(&self, abandoned: CancellationToken) -> Result<Call<'_>> {
        let mut known = self.client.lock().await;
        let client = match known.clone().filter(|client| client.link.is_up()) {
            Some(client) => client,
            None => known.insert(self.app.connect_or_start().await?).clone(),
        };
        Ok(Call { app: &self.app, client: client.pin_ledger(), session: &self.session, abandoned })
    }
}

impl Call<'_> {
    /// A task of the session, or one that such a task started. Any other reads as missing.
    async fn own(&self, lookup: &str) -> Result<Task, Error> {
        let task = self.client.call(&Show { lookup: lookup.into() }).await?;
        let mut above = Some(task.clone());
        while let Some(known) = above.take() {
            if known.requester_session_key == self.session {
                return Ok(task);
            }
            if let Some(parent) = known.parent_task_id {
                above = self.client.call(&Show { lookup: parent.to_string() }).await.ok();
            }
        }
        Err(Error::not_found(format!("this session has no task {lookup:?}")))
    }
}
