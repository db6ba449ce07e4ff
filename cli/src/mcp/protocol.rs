//! The list of tools, and MCP's own forms for their replies. No other module knows those.

use super::commands;
use super::{Call, Reply, Server, cron, flows, sessions, tasks};
use crate::process::{ExecCall, ProcessCall, parse_call};
use drover_bus::api::Cancel;
use drover_bus::task::{Status, Task};
use drover_bus::{Error, ErrorCode};
use rmcp::model::{
    self, CallToolResponse, CallToolResult, ContentBlock, JsonObject, TaskPayload, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

const INSTRUCTIONS: &str = "drover runs commands, agents and schedules in the background, and keeps their results through \
    restarts. Do not poll: start work, do something else, then call tasks with action wait or inbox.";

type Context = RequestContext<RoleServer>;

/// Each tool is the type of its arguments, whose comment describes it to the model, and the function that answers it.
macro_rules! tools {
    ($($name:literal: $arguments:ty => $answer:path,)+) => {
        fn tools() -> Vec<Tool> {
            vec![$(describe::<$arguments>($name)),+]
        }

        /// `None` if there is no such tool.
        async fn answer(call: &Call<'_>, name: &str, arguments: JsonObject) -> Option<anyhow::Result<Reply>> {
            match name {
                $($name => Some(async { $answer(call, parse_call::<$arguments>(arguments)?).await }.await),)+
                _ => None,
            }
        }
    };
}

tools! {
    "exec": ExecCall => commands::exec,
    "process": ProcessCall => commands::process,
    "sessions_spawn": sessions::SpawnCall => sessions::spawn,
    "sessions_send": sessions::SendCall => sessions::send,
    "session_status": sessions::StatusCall => sessions::status,
    "tasks": tasks::TasksCall => tasks::answer,
    "cron": cron::CronCall => cron::answer,
    "flows": flows::FlowsCall => flows::answer,
}

/// Some model providers refuse references, lists of types and unions, so the schema has none.
fn describe<T: schemars::JsonSchema>(name: &'static str) -> Tool {
    let plain = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        let only = |key: &str| schema.get(key)?.as_array()?.first().cloned();
        match (only("anyOf"), only("type")) {
            (Some(Value::Object(first)), _) => schema.ensure_object().extend(first),
            (_, Some(first)) => drop(schema.insert("type".into(), first)),
            _ => {}
        }
        if let Some(Value::Array(words)) = schema.get_mut("enum") {
            words.retain(|word| !word.is_null());
        }
        ["anyOf", "format", "title", "$schema", "default"].into_iter().for_each(|key| drop(schema.remove(key)));
    });
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).with_transform(plain);
    let mut schema = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    let description = schema.remove("description").unwrap_or_default().as_str().unwrap_or_default().replace('\n', " ");
    schema.entry("properties").or_insert(json!({}));
    Tool::new(name, description, schema).annotate(ToolAnnotations::new().read_only(name == "session_status"))
}

fn result(Reply { text, mut details, is_error, .. }: Reply) -> CallToolResult {
    // Some clients show the model only the structured part.
    details.insert("text".into(), text.clone().into());
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    (result.structured_content, result.is_error) = (Some(details.into()), Some(is_error));
    result
}

fn refusal(failure: impl Into<anyhow::Error>) -> ErrorData {
    match crate::as_error(failure.into()) {
        Error { code: ErrorCode::NotFound | ErrorCode::Invalid, message, .. } => {
            ErrorData::invalid_params(message, None)
        }
        error => ErrorData::internal_error(error.message, None),
    }
}

/// An MCP task is a view of the ledger's, so it outlives this server.
fn handle(task: &Task) -> model::Task {
    let (id, status) = (task.task_id.to_string(), model::TaskStatus::Working);
    let mut handle = model::Task::new(id, status, task.created_at.rfc3339(), task.last_event_at.rfc3339())
        .with_poll_interval_ms(500);
    handle.status_message =
        task.waiting_for.as_ref().map(|reason| format!("waiting for {reason}")).or(task.facts.progress_summary.clone());
    handle.ttl_ms = task.cleanup_after.map(|until| until.since(task.created_at).0);
    handle
}

impl ServerHandler for Server {
    fn get_info(&self) -> model::ServerConfig {
        model::ServerConfig::new(model::ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(model::Implementation::new("drover", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<model::PaginatedRequestParams>,
        _: Context,
    ) -> Result<model::ListToolsResult, ErrorData> {
        let is_offered =
            |tool: &Tool| tool.name != "process" || self.app.config().is_ok_and(|config| config.exec.allow_process);
        Ok(model::ListToolsResult::with_all_items(tools().into_iter().filter(is_offered).collect()))
    }

    async fn call_tool(
        &self,
        request: model::CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let takes_tasks = context.client_capabilities().is_some_and(|client| client.supports_tasks());
        let answering = async {
            let call = self.begin_call(context.ct).await?;
            let Some(reply) = answer(&call, &request.name, request.arguments.unwrap_or_default()).await.transpose()?
            else {
                return Ok(None);
            };
            anyhow::Ok(Some(match reply.unfinished.filter(|_| takes_tasks) {
                Some(id) => {
                    CallToolResponse::Task(model::CreateTaskResult::new(handle(&call.own(&id.to_string()).await?)))
                }
                None => result(reply).into(),
            }))
        };
        match answering.await.map_err(crate::as_error) {
            Ok(response) => {
                response.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None))
            }
            // As a result, so that the model reads it and can do better.
            Err(error) => {
                let reply = Reply::new(&error.message, &json!({ "status": error.code, "error": error.message }));
                Ok(result(Reply { is_error: true, ..reply }).into())
            }
        }
    }

    async fn get_task(
        &self,
        request: model::GetTaskParams,
        context: Context,
    ) -> Result<model::GetTaskResult, ErrorData> {
        let call = self.begin_call(context.ct).await.map_err(refusal)?;
        let task = call.own(&request.task_id).await.map_err(refusal)?;
        let payload = match task.status {
            Status::Queued | Status::Running => TaskPayload::Working,
            Status::Cancelled => TaskPayload::Cancelled,
            // MCP's `failed` is for faults of the protocol, and work that failed is a result.
            _ => {
                let reply = result(tasks::outcome(&call, &task, super::LONGEST_TEXT).await.map_err(refusal)?);
                TaskPayload::Completed {
                    result: serde_json::to_value(reply).and_then(serde_json::from_value).map_err(refusal)?,
                }
            }
        };
        Ok(model::GetTaskResult::new(model::DetailedTask::new(handle(&task), payload)))
    }

    async fn cancel_task(&self, request: model::CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        let call = self.begin_call(context.ct).await.map_err(refusal)?;
        let lookup = call.own(&request.task_id).await.map_err(refusal)?.task_id.to_string();
        call.client.call(&Cancel { lookup, hold_ms: Default::default() }).await.map(drop).map_err(refusal)
    }
}
