//! One turn over the Agent Client Protocol. No other module knows its types.

mod numbers;
mod updates;
mod wire;

use super::permission::Warden;
use super::process::{LAST_WORDS, Process};
use super::{Failure, Stage, stopped};
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, EnvVariable, Implementation, InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio,
    NewSessionRequest, PermissionOptionKind, PromptRequest, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, SessionId, SessionNotification,
};
use agent_client_protocol::{Agent, Client, ErrorCode, UntypedMessage, on_receive_notification, on_receive_request};
use drover_bus::config::PermissionMode;
use drover_bus::home::{AGENT_ENV_VARIABLE, STATE_DIR_VARIABLE, TASK_ID_VARIABLE, TASK_SOCKET_VARIABLE};
use drover_bus::locked;
use drover_bus::text::{one_line, short_line, shorten};
use serde::Deserialize;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::timeout;
use updates::Updates;
use wire::Break;

/// Leaves the agent's tree the rest of the keeper's grace between TERM and KILL.
const TIME_TO_CANCEL: Duration = Duration::from_millis(1500);

/// Read without the library's type, which refuses a stop reason that it does not know and has no stable usage.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TurnEnd {
    stop_reason: String,
    #[serde(default)]
    usage: serde_json::Value,
}

pub(super) async fn converse(stage: &Stage, process: &mut Process) -> Result<(), Failure> {
    let (broken, mut breakage) = watch::channel(None);
    let transport = wire::lines(process.pipes(), broken);
    let updates = Arc::new(Mutex::new(Updates::new(stage.transcript.clone())));
    let warden = Arc::new(Warden {
        mode: stage.brief.config.permission_mode,
        patience: stage.brief.config.approval_timeout,
        gateway: stage.gateway.clone(),
        transcript: stage.transcript.clone(),
        line: Default::default(),
    });
    let (heard, asked, cancelled) = (updates.clone(), updates.clone(), stage.cancelled.clone());
    let conversation = Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _| {
                locked(&heard).take(notification.update);
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                let (mut action, only_reads) = locked(&asked).describe(request.tool_call.clone());
                if request.options.iter().all(|option| option.kind != PermissionOptionKind::AllowOnce) {
                    action.insert_str(0, "ALWAYS, from now on: ");
                }
                let (warden, cancelled) = (warden.clone(), cancelled.clone());
                // A handler that waited would hold up every other message.
                tokio::spawn(async move {
                    let allowed = cancelled.run_until_cancelled(warden.allows(&action, only_reads)).await;
                    responder.respond(RequestPermissionResponse::new(choose(&request, allowed)))
                });
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(transport, async |agent: ConnectionTo<Agent>| Ok(take_turn(stage, &agent, &updates).await));
    let exited = async {
        let _ = process.child.wait().await;
        tokio::time::sleep(LAST_WORDS).await;
    };
    let mut junk = breakage.clone();
    let outcome = tokio::select! {
        biased;
        outcome = conversation => outcome.ok(),
        _ = junk.wait_for(|broken| matches!(broken, Some(Break::Junk(_)))) => None,
        () = exited => None,
    };
    let broken = breakage.borrow_and_update().clone();
    match (outcome, broken) {
        (Some(outcome @ (Ok(()) | Err(Failure::Answered(_)))), _) | (Some(outcome), None) => outcome,
        (_, Some(Break::Junk(what))) => {
            Err(Failure::CutOff(format!("the agent does not speak ACP: it printed {what}")))
        }
        _ => {
            let fate = process.fate().await.unwrap_or("closed its output".into());
            Err(Failure::CutOff(format!("the agent ended before its turn did: {fate}")))
        }
    }
}

/// By kind, never by position. Nothing is allowed for longer than was asked, unless no other choice is offered.
fn choose(request: &RequestPermissionRequest, allowed: Option<bool>) -> RequestPermissionOutcome {
    use PermissionOptionKind::*;
    let kinds: &[_] = match allowed {
        Some(true) => &[AllowOnce, AllowAlways],
        Some(false) => &[RejectOnce, RejectAlways],
        None => &[],
    };
    let option = kinds.iter().find_map(|kind| request.options.iter().find(|option| option.kind == *kind));
    option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}

fn refusal(doing: &str, error: &agent_client_protocol::Error) -> String {
    let data = error.data.as_ref().map_or_default(|data| format!(" {data}"));
    let said = short_line(&format!("{}{data}", error.message), 1500);
    match error.code {
        ErrorCode::AUTH_REQUIRED => {
            format!("the agent needs a login; run it by hand on the worker's host ({said})")
        }
        _ => format!("the agent failed {doing}: {said}"),
    }
}

async fn take_turn(stage: &Stage, agent: &ConnectionTo<Agent>, updates: &Mutex<Updates>) -> Result<(), Failure> {
    let patience = stage.brief.config.start_timeout;
    let opening = stage.cancelled.run_until_cancelled(timeout(patience.duration(), open_session(stage, agent)));
    let silent = |_| format!("the agent opened no session within {patience} (start_timeout)");
    let (session, is_loaded) = opening.await.ok_or_else(stopped)?.map_err(silent).flatten().map_err(Failure::CutOff)?;

    locked(updates).is_live = true;
    let prompt = PromptRequest::new(session.clone(), vec![stage.prompt(is_loaded).into()]);
    let mut turn =
        std::pin::pin!(async { agent.send_request(UntypedMessage::new("session/prompt", prompt)?).block_task().await });
    let end = match stage.cancelled.run_until_cancelled(&mut turn).await {
        Some(end) => end,
        None => {
            let _ = agent.send_notification(CancelNotification::new(session));
            stage.transcript.note("cancel", "the agent was asked to stop");
            timeout(TIME_TO_CANCEL, turn).await.map_err(|_| stopped())?
        }
    };
    let end = end.map_err(|error| match agent.is_incoming_closed() {
        true => Failure::CutOff(refusal("its turn", &error)),
        false => Failure::Answered(refusal("its turn", &error)),
    })?;
    let unreadable = |cause| Failure::Answered(format!("the agent ended its turn with no stop reason: {cause}"));
    let TurnEnd { stop_reason, usage } = serde_json::from_value(end).map_err(unreadable)?;
    stage.transcript.stopped_for(&stop_reason);
    if usage.is_object() {
        stage.transcript.count(|counted| {
            [counted.input_tokens, counted.output_tokens, counted.total_tokens] =
                ["inputTokens", "outputTokens", "totalTokens"].map(|name| usage[name].as_u64());
        });
    }
    let why = match stop_reason.as_str() {
        "end_turn" => return Ok(()),
        "max_tokens" => "it reached its limit of tokens",
        "max_turn_requests" => "it reached its limit of model requests",
        "refusal" => "it refused to go on",
        "cancelled" => "its turn was cancelled",
        _ => "drover does not know that reason",
    };
    Err(Failure::Answered(format!("the agent stopped with {}: {why}", shorten(&one_line(&stop_reason), 100))))
}

/// Also tells whether the agent has loaded its earlier turns.
async fn open_session(stage: &Stage, agent: &ConnectionTo<Agent>) -> Result<(SessionId, bool), String> {
    let hello = InitializeRequest::new(ProtocolVersion::V1)
        .client_info(Implementation::new("drover", env!("CARGO_PKG_VERSION")));
    let greeting = agent.send_request(hello).block_task().await.map_err(|error| refusal("to start", &error))?;
    let can_load = greeting.agent_capabilities.load_session;
    let directory = std::env::current_dir().map_err(|cause| format!("its directory is gone: {cause}"))?;

    let mut loaded = None;
    if let Some(id) = stage.memory.loadable.clone().filter(|_| can_load) {
        let request = LoadSessionRequest::new(id.clone(), &directory).mcp_servers(servers(stage));
        match agent.send_request(request).block_task().await.map_err(|error| refusal("to load its session", &error)) {
            Ok(_) => loaded = Some(SessionId::new(id)),
            Err(why) if stage.memory.resuming => return Err(why),
            Err(why) => stage.transcript.note("new session", &why),
        }
    }
    let session = match loaded.clone() {
        Some(session) => session,
        None if stage.memory.resuming => return Err("the agent no longer offers to load a session".into()),
        None => {
            let opened = agent.send_request(NewSessionRequest::new(directory).mcp_servers(servers(stage))).block_task();
            opened.await.map_err(|error| refusal("to open a session", &error))?.session_id
        }
    };
    if can_load {
        stage.transcript.loadable_as(session.to_string());
        if stage.brief.config.resume {
            stage.gateway.mark_resumable(session.to_string()).await;
        }
    }
    Ok((session, loaded.is_some()))
}

/// An agent need not ask before it calls an MCP tool, so one that may do nothing is handed none.
fn servers(stage: &Stage) -> Vec<McpServer> {
    let brief = &stage.brief;
    let variable = |name| Some(EnvVariable::new(name, std::env::var(name).ok()?));
    let replaced = EnvVariable::new(AGENT_ENV_VARIABLE, brief.replaced_variables());
    let server = McpServerStdio::new("drover", &brief.program)
        .args(vec!["mcp".into(), format!("--session={}", brief.turn.session_key)])
        .env(
            [STATE_DIR_VARIABLE, TASK_SOCKET_VARIABLE, TASK_ID_VARIABLE]
                .into_iter()
                .filter_map(variable)
                .chain([replaced])
                .collect(),
        );
    Vec::from_iter(
        (brief.turn.tools && brief.config.permission_mode != PermissionMode::DenyAll)
            .then_some(McpServer::Stdio(server)),
    )
}
