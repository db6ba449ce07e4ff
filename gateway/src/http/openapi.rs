//! The OpenAPI 3.1 document, derived from the operations' own types.

use super::guard::{Refusal, status_of};
use super::routes::{OPEN_METRICS, OPERATIONS};
use drover_bus::ErrorCode;
use drover_bus::event::TaskEvent;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

pub fn describe<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

fn json_body(schema: Schema) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn responses(description: &str, content: Value) -> Value {
    let refusals = ErrorCode::ALL.iter().map(|code| status_of(*code).as_u16()).chain([401]);
    let mut responses = json!({ "200": { "description": description, "content": content } });
    for status in refusals {
        responses[status.to_string()] = json!({ "$ref": "#/components/responses/Refusal" });
    }
    responses
}

pub fn document() -> Value {
    // Replies are described as they are read, too: that way a field which may be left out is optional.
    let settings = SchemaSettings::draft2020_12().with(|draft| draft.definitions_path = "/components/schemas".into());
    let generator = &mut settings.into_generator();
    let mut paths = Map::new();
    for route in OPERATIONS {
        let request = (route.request)(generator);
        let type_name = request.get("$ref").and_then(|target| target.as_str()?.rsplit('/').next());
        let about = type_name.and_then(|name| generator.definitions().get(name)?.get("description")?.as_str());
        let needs = if route.only_reads { "Any viewer or operator may call it." } else { "It needs an operator." };
        let operation = json!({
            "operationId": route.name,
            "tags": [route.name.split('.').next()],
            "description": format!("{}\n\n{needs}", about.unwrap_or_default()).trim_start(),
            "x-role": if route.only_reads { "viewer" } else { "operator" },
            "requestBody": { "content": json_body(request) },
            "responses": responses("The operation's reply.", json_body((route.reply)(generator))),
        });
        paths.insert(route.path(), json!({ "post": operation }));
    }
    describe::<TaskEvent>(generator);
    paths.extend(other_paths());
    let refusal = json_body(describe::<Refusal>(generator));
    json!({
        "openapi": "3.1.0",
        "info": { "title": "drover", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Refusal": { "description": "What went wrong.", "content": refusal } },
            "schemas": generator.take_definitions(true),
        },
    })
}

fn other_paths() -> [(String, Value); 3] {
    let text = |media_type: &str| json!({ media_type: { "schema": { "type": "string" } } });
    let events = json!({
        "operationId": "events",
        "description": "Server-sent events: `hello`, then a `task` that holds a TaskEvent for each task that changes.",
        "parameters": [
            { "name": "since", "in": "query", "schema": { "type": "integer", "minimum": 0 },
              "description": "Begin with the tasks that changed after this sequence number." },
            { "name": "brief", "in": "query", "schema": { "type": "boolean" },
              "description": "Send only `changed`, at most twice a second, when anything in the ledger has." },
            { "name": "Last-Event-ID", "in": "header", "schema": { "type": "string" },
              "description": "The id of the last event received. It wins over `since`." },
        ],
        "responses": responses("The stream.", text("text/event-stream")),
    });
    let metrics = json!({ "operationId": "metrics", "responses": responses("For Prometheus.", text(OPEN_METRICS)) });
    let health = json!({
        "operationId": "health",
        "security": [],
        "responses": responses("The ledger takes transactions.", text("text/plain")),
    });
    [("/api/events", events), ("/metrics", metrics), ("/healthz", health)]
        .map(|(path, operation)| (path.to_owned(), json!({ "get": operation })))
}
