//! `drover tasks cancel`.

use crate::app::App;
use crate::render;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, Cancelled, Show};
use drover_bus::task::Status;
use drover_bus::{Client, Error, Span};
use std::time::Instant;

/// Longer than TERM, its grace and KILL take together.
pub const CANCEL_HOLD: Span = Span::seconds(12);

#[derive(Args)]
pub struct Cancel {
    /// Task ids, run ids, or session keys that have one active task
    #[arg(value_name = "LOOKUP", required = true)]
    lookups: Vec<String>,
}

impl Cancel {
    pub async fn run(self, app: &App) -> Result<u8> {
        let client = app.connect().await?;
        if let [lookup] = &self.lookups[..] {
            let reply = client.call(&api::Cancel { lookup: lookup.clone(), hold_ms: CANCEL_HOLD }).await?;
            if !reply.cancelled && !app.json {
                return Err(Error::conflict(cancel_text(&reply)).into());
            }
            app.print(&reply, cancel_text)?;
            return Ok(u8::from(!reply.cancelled));
        }
        let results = cancel_several(&client, self.lookups).await?;
        let text = render::inert_lines(&results.iter().map(cancel_text).collect::<Vec<_>>().join("\n"));
        app.print(&serde_json::json!({ "results": results }), |_| text)?;
        Ok(results.iter().any(|reply| !reply.cancelled).into())
    }
}

/// A name that is not found cancels nothing. All are told to stop before any is waited for.
async fn cancel_several(client: &Client, lookups: Vec<String>) -> Result<Vec<Cancelled>, Error> {
    for lookup in &lookups {
        client.call(&Show { lookup: lookup.clone() }).await?;
    }
    let mut results = Vec::new();
    // The last first, so that a queued task does not start in the slot that an earlier cancel has freed.
    for lookup in lookups.into_iter().rev() {
        results.push(client.call(&api::Cancel { lookup, hold_ms: Span::ZERO }).await?);
    }
    results.reverse();
    let deadline = Instant::now() + CANCEL_HOLD.duration();
    for reply in results.iter_mut().filter(|reply| !reply.task.status.is_final()) {
        let hold_ms = deadline.saturating_duration_since(Instant::now()).into();
        *reply = client.call(&api::Cancel { lookup: reply.task.task_id.to_string(), hold_ms }).await?;
    }
    Ok(results)
}

fn cancel_text(Cancelled { task, reason, cancelled, .. }: &Cancelled) -> String {
    let (id, reason) = (task.task_id, reason.as_deref().unwrap_or_default());
    match task.status {
        Status::Cancelled => format!("Cancelled task {id}."),
        _ if *cancelled => format!("The cancel of task {id} is recorded; {reason}."),
        _ => format!("task {id} was not cancelled: {reason}"),
    }
}
