//! The flows tool. It starts and follows workflows, and leaves their approvals to people.

use super::tasks::{DEFAULT_WAIT, holds};
use super::{Call, LONGEST_TEXT, Reply, needs};
use crate::flow::{file, show};
use crate::process::{LooseId, milliseconds};
use crate::tasks::CANCEL_HOLD;
use anyhow::Result;
use drover_bus::api::{CancelFlow, ListFlows, Options, RetryFlow, RunFlow, ShowFlow};
use drover_bus::flow::{FlowStatus, FlowView};
use drover_bus::text::shorten;
use drover_bus::{Error, Span, fresh_id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Durable multi-step workflows, from Lobster YAML files. run starts one and returns at once. wait blocks until it has
/// ended or needs a person's approval, which you cannot give. retry goes on from the step that failed.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FlowsCall {
    action: Action,
    /// For run: the workflow's path.
    file: Option<String>,
    /// For run: its arguments.
    args: Option<Map<String, Value>>,
    flow_id: Option<LooseId>,
    /// For wait: 50 if unset.
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Run,
    List,
    Show,
    Wait,
    Cancel,
    Retry,
}

fn described(mut view: FlowView) -> Reply {
    // A gate's token is the means to answer it.
    let questions =
        view.gates.drain(..).map(|gate| format!("\nA person must answer step {}: {}", gate.step, gate.prompt));
    let questions: String = questions.collect();
    let (flow, text) = (&view.flow, shorten(&(show::details(&view) + &questions), LONGEST_TEXT));
    let details = json!({ "flowId": flow.flow_id, "status": flow.status, "currentStep": flow.progress.current_step });
    Reply { is_error: matches!(flow.status, FlowStatus::Failed | FlowStatus::Lost), ..Reply::new(text, &details) }
}

pub(super) async fn answer(call: &Call<'_>, arguments: FlowsCall) -> Result<Reply> {
    let (client, session) = (&call.client, Some(call.session.to_owned()));
    let named = async |hold_ms| {
        let lookup = arguments.flow_id.as_ref().ok_or_else(|| needs("flowId"))?.text();
        let view = client.call(&ShowFlow { lookup: lookup.clone(), hold_ms }).await?;
        let missing = || Error::not_found(format!("this session has no flow {lookup:?}"));
        Some(view).filter(|view| view.flow.owner_key == call.session).ok_or_else(missing)
    };
    let lookup = async || named(Span::ZERO).await.map(|view| view.flow.flow_id.to_string());
    Ok(described(match arguments.action {
        Action::Show => named(Span::ZERO).await?,
        Action::Cancel => client.call(&CancelFlow { lookup: lookup().await?, hold_ms: CANCEL_HOLD }).await?.flow,
        Action::Retry => {
            client
                .call(&RetryFlow { lookup: lookup().await?, request_id: Some(fresh_id()), hold_ms: Span::ZERO })
                .await?
        }
        Action::Wait => {
            let mut view = named(Span::ZERO).await?;
            let mut holds =
                holds(call, milliseconds("timeoutSeconds", arguments.timeout_seconds, 1000.0)?.unwrap_or(DEFAULT_WAIT));
            while let Some(hold) = holds.next().filter(|_| !view.flow.is_at_rest()) {
                view = named(hold).await?;
            }
            view
        }
        Action::List => {
            let page = client.call(&ListFlows { session, ..ListFlows::default() }).await?;
            let ids = Vec::from_iter(page.flows.iter().map(|view| &view.flow.flow_id));
            return Ok(Reply::new(shorten(&show::table(&page), LONGEST_TEXT), &json!({ "flowIds": ids })));
        }
        Action::Run => {
            // Stdin is the protocol's.
            let path = arguments.file.filter(|path| path != crate::input::STDIN).ok_or_else(|| needs("file"))?;
            let (args, options) =
                (arguments.args.unwrap_or_default(), Options { session: session.clone(), ..Options::default() });
            let files = file::gather(&path, &args)?;
            let request = RunFlow {
                files,
                args,
                options,
                caller: None,
                initiated_by: session,
                run_id: Some(fresh_id()),
                hold_ms: Span::ZERO,
            };
            client.call(&file::add_caller(call.app, request)?).await?
        }
    }))
}
