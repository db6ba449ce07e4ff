//! `drover tool`: a tool call in OpenClaw's JSON on stdin, and its result on stdout.

use super::calls::{ExecCall, ProcessCall, malformed, parse_call};
use super::exec;
use crate::app::App;
use crate::work::SessionFlag;
use crate::{input, render};
use anyhow::Result;
use clap::Args;
use drover_bus::api::ProcessReply;
use drover_bus::{Error, to_json};
use serde_json::{Map, Value, json};

const LARGEST_CALL: usize = 32 << 20;

#[derive(Args)]
pub struct Tool {
    #[command(flatten)]
    caller: SessionFlag,
    /// The caller has no process tool, so exec waits for the end
    #[arg(long)]
    no_process: bool,
}

impl Tool {
    /// A call that was carried out exits 0, whatever became of its command.
    pub async fn run(self, app: &App) -> Result<u8> {
        let (result, code) = match self.answer(app).await.map_err(crate::as_error) {
            Ok(reply) => (to_json(&reply), 0),
            Err(error) => (json!({ "status": "failed", "text": error.message, "error": error }).to_string(), 1),
        };
        render::say(result)?;
        Ok(code)
    }

    async fn answer(self, app: &App) -> Result<ProcessReply> {
        let text = input::text(input::STDIN, LARGEST_CALL)?;
        let mut fields: Map<String, Value> = serde_json::from_str(&text).map_err(malformed)?;
        match fields.remove("tool").as_ref().and_then(Value::as_str) {
            Some("exec") => {
                let call: ExecCall = parse_call(fields)?;
                exec::call(app, call.into_request(self.caller.session, self.no_process)?).await
            }
            Some("process") if self.no_process => Err(Error::forbidden("the process tool is not allowed").into()),
            Some("process") => {
                let request = parse_call::<ProcessCall>(fields)?.into_request(self.caller.session)?;
                Ok(app.connect_or_start().await?.call(&request).await?)
            }
            _ => Err(Error::invalid("`tool` must be \"exec\" or \"process\"").into()),
        }
    }
}
