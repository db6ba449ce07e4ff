//! The exec and process tools.

use super::{Call, LONGEST_TEXT, Reply};
use crate::process::{ExecCall, ProcessCall, from_here, until_yielded};
use crate::work::cancel_own;
use anyhow::Result;
use drover_bus::api::{ProcessReply, ProcessStatus};
use drover_bus::config::ExecLimits;
use drover_bus::{Error, Span};

fn limits() -> Result<ExecLimits> {
    let mut limits = ExecLimits::from_env()?;
    limits.max_output_chars.get_or_insert(LONGEST_TEXT);
    limits.pending_max_output_chars.get_or_insert(LONGEST_TEXT);
    Ok(limits)
}

fn reply(mut reply: ProcessReply) -> Reply {
    // The text holds it already.
    reply.aggregated = None;
    Reply::new(std::mem::take(&mut reply.text), &reply)
}

pub(super) async fn exec(call: &Call<'_>, arguments: ExecCall) -> Result<Reply> {
    let request = from_here(call.app, arguments.into_request(Some(call.session.into()), false)?, limits()?);
    // A caller that asks for a session means to come back to it.
    let wants_result = !request.background && request.yield_ms.is_none() && request.options.pty != Some(true);
    let Some(answered) = call.abandoned.run_until_cancelled(until_yielded(&call.client, &request)).await else {
        cancel_own(&call.client, request.task.run_id.as_deref().unwrap_or_default(), Span::ZERO).await?;
        return Err(Error::conflict("the call was cancelled, and its command with it").into());
    };
    let answered = answered?;
    let (status, id) = (answered.process.status, answered.process.session_id);
    let unfinished = id.filter(|_| wants_result && status == ProcessStatus::Running);
    Ok(Reply { unfinished, is_error: status == ProcessStatus::Failed, ..reply(answered) })
}

pub(super) async fn process(call: &Call<'_>, arguments: ProcessCall) -> Result<Reply> {
    let mut request = arguments.into_request(Some(call.session.into()))?;
    request.limits = limits()?;
    Ok(reply(call.client.call(&request).await?))
}
