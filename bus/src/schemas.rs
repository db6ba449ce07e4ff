//! The JSON Schemas of types that have their own way of being written.

use crate::cron::SessionTarget;
use crate::{Blob, Epoch, FlowId, NoticeId, OsText, Span, TaskId, Timestamp, WorkerId};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::borrow::Cow;

macro_rules! schemas {
    ($($($name:ident),+ => $schema:tt)+) => {
        $($(impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        })+)+
    };
}

schemas! {
    TaskId, NoticeId => { "type": "string", "pattern": "^[0-9]{1,18}$" }
    WorkerId, Epoch, FlowId => { "type": "string", "pattern": "^[A-Za-z0-9_-]{1,64}$" }
    SessionTarget => { "type": "string", "pattern": "^(main|isolated|session:.+)$" }
    Span => { "type": "integer", "minimum": 0, "description": "Milliseconds." }
    Timestamp => { "type": "integer", "description": "Unix milliseconds." }
    Blob => { "type": "string", "contentEncoding": "base64" }
    OsText => {
        "description": "Text, or its bytes if it is not UTF-8.",
        "anyOf": [{ "type": "string" }, { "type": "array", "items": { "type": "integer", "minimum": 0, "maximum": 255 } }]
    }
}
