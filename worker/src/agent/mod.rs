//! drover's own client of an agent: the program that a keeper runs for an agent's task.
//!
//! It reads its brief on stdin, writes a transcript on stdout, and gives its verdict on stderr,
//! which the keeper keeps out of the log. TERM asks it to cancel the turn.

mod acp;
mod gateway;
mod permission;
mod plain;
mod process;
mod transcript;

use drover_bus::agent::{SessionMode, Turn, Verdict};
use drover_bus::api::Memory;
use drover_bus::config::{AgentConfig, AgentProtocol};
use drover_bus::task::Status;
use drover_bus::to_json;
use gateway::Gateway;
use process::Process;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::PathBuf;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use transcript::Transcript;

/// The argument that makes the `drover` binary an agent's client.
pub const ARGUMENT: &str = "__agent";

#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub turn: Turn,
    pub config: AgentConfig,
    pub attempt: u32,
    pub namespace: String,
    /// The `drover` binary, for the agent to start as an MCP server.
    pub program: PathBuf,
}

impl Brief {
    /// The value of `AGENT_ENV_VARIABLE`.
    fn replaced_variables(&self) -> String {
        let earlier = self.config.env.keys().map(|name| (name, std::env::var_os(name).map(drover_bus::OsText)));
        to_json(&earlier.collect::<std::collections::BTreeMap<_, _>>())
    }
}

/// All that one turn works with.
struct Stage {
    brief: Brief,
    memory: Memory,
    gateway: Gateway,
    transcript: Transcript,
    cancelled: CancellationToken,
}

/// Why a turn did not succeed.
enum Failure {
    /// The agent gave its verdict.
    Answered(String),
    /// The agent never did.
    CutOff(String),
}

impl Stage {
    /// The message, after what the agent must be told of the earlier turns if it has not loaded them.
    fn prompt(&self, is_loaded: bool) -> String {
        let (message, recap) = (&self.brief.turn.message, &self.memory.recap);
        if self.memory.resuming {
            format!(
                "Your last turn was cut off. Go on from where you were, and repeat nothing that is done. The task was:\n\n{message}"
            )
        } else if is_loaded || recap.is_empty() {
            message.clone()
        } else {
            format!("Earlier in this conversation:\n\n{recap}The new message:\n\n{message}")
        }
    }
}

pub fn main() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let verdict = runtime.block_on(async {
        let (mut term, cancelled) = (signal(SignalKind::terminate())?, CancellationToken::new());
        let brief = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
        let cancel = cancelled.clone();
        tokio::spawn(async move { term.recv().await.map(|()| cancel.cancel()) });
        io::Result::Ok(take_turn(brief, cancelled).await)
    })?;
    // The agent's tree is the keeper's to end, and nothing here may hold that up.
    std::mem::forget(runtime);
    io::stderr().write_all(to_json(&verdict).as_bytes())
}

async fn take_turn(brief: Brief, cancelled: CancellationToken) -> Verdict {
    let gateway = Gateway::of_own_task(&brief.namespace);
    let transcript = Transcript::new(gateway.report_progress());
    let mut stage = Stage { brief, memory: Memory::default(), gateway, transcript, cancelled };
    let outcome = perform(&mut stage).await;
    let (status, error) = match outcome {
        Ok(()) => (Status::Succeeded, None),
        Err(Failure::CutOff(why)) if stage.memory.resuming => (Status::Lost, Some(why)),
        Err(Failure::Answered(why) | Failure::CutOff(why)) => (Status::Failed, Some(why)),
    };
    stage.transcript.conclude(status, error)
}

async fn perform(stage: &mut Stage) -> Result<(), Failure> {
    if stage.brief.turn.mode == SessionMode::Session || stage.brief.attempt > 1 {
        let recalled = stage.cancelled.run_until_cancelled(stage.gateway.recall()).await;
        stage.memory = recalled.ok_or_else(stopped)?.map_err(|cause| Failure::CutOff(cause.message))?;
    }
    stage.transcript.begin(&stage.brief.turn.message, stage.memory.resuming);
    let mut process = Process::start(&stage.brief, stage.transcript.clone()).map_err(Failure::CutOff)?;
    let outcome = match stage.brief.config.protocol {
        AgentProtocol::Acp => acp::converse(stage, &mut process).await,
        AgentProtocol::Plain => plain::converse(stage, &mut process).await,
    };
    let stderr = process.leave().await;
    outcome.map_err(|failure| match failure {
        Failure::Answered(why) => Failure::Answered(why + &stderr),
        Failure::CutOff(why) => Failure::CutOff(why + &stderr),
    })
}

fn stopped() -> Failure {
    Failure::Answered("the run was told to stop".into())
}
