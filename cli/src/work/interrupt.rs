//! Cancelling the task that this command started.

use crate::signals::StopSignals;
use crate::tasks::CANCEL_HOLD;
use drover_bus::api::Cancel;
use drover_bus::{Client, Error, ErrorCode, Span};

/// Returns whether there was such a task. One that `--unique` found is someone else's, and has another run id.
pub async fn cancel_own(client: &Client, run_id: &str, hold_ms: Span) -> Result<bool, Error> {
    match client.call(&Cancel { lookup: run_id.to_owned(), hold_ms }).await {
        Ok(_) => Ok(true),
        Err(failure) if failure.code == ErrorCode::NotFound => Ok(false),
        Err(Error { code, message, .. }) => {
            Err(Error::new(code, format!("run {run_id} could not be cancelled, and may go on: {message}")))
        }
    }
}

/// The first signal cancels the task, whose end the caller then sees. This returns if there is no more to wait for.
pub async fn cancel_on_signal(client: &Client, run_id: &str, signals: &mut StopSignals) -> Error {
    signals.next().await;
    match cancel_own(client, run_id, CANCEL_HOLD).await {
        Ok(true) => drop(signals.next().await),
        Ok(false) => return Error::conflict("interrupted; the task was there already, and goes on"),
        Err(failure) => return failure,
    }
    Error::conflict("interrupted; the task has been told to stop")
}
