//! `drover down`.

use super::stop::{any_role_runs, end_all_roles, end_role};
use super::supervisor::MARKER;
use crate::app::{App, Source, note_outage};
use crate::render;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{CancelAll, GetStatus, List, Wait};
use drover_bus::home::Role;
use drover_bus::task::{Status, WAITING_FOR_START};
use drover_bus::{Error, Span};

const CANCEL_TIME: Span = Span::seconds(15);

#[derive(Args)]
pub struct Down {
    /// First wait until nothing is running; tasks that are paused or delayed stay queued
    #[arg(long, conflicts_with = "cancel")]
    drain: bool,
    /// First cancel every task that is queued or running
    #[arg(long)]
    cancel: bool,
}

/// How many tasks are running, or are on their way to it.
async fn in_hand(source: &Source) -> Result<u64, Error> {
    let overview = source.read(GetStatus {}).await?;
    let assigned: usize = overview.workers.iter().map(|worker| worker.load).sum();
    Ok(overview.tasks.count(Status::Running).max(assigned as u64))
}

impl Down {
    pub async fn run(self, app: &App) -> Result<()> {
        if app.is_inside_task() {
            return Err(Error::conflict("this runs inside a task, which cannot stop its own deployment").into());
        }
        let app = &app.with_usable_config().local();
        let was_up = any_role_runs(app);
        if was_up || self.drain || self.cancel {
            match app.source().await {
                Ok(source) => self.settle_work(app, source).await?,
                // A ledger that cannot be read must not keep the processes from being stopped.
                Err(failure) => render::note(format!("any running commands go on, since {failure}")),
            }
        }
        // Settling the work may have started it.
        let was_up = was_up || any_role_runs(app);
        if app.home.run("").exists() {
            let _turn = app.home.lock(Role::Starter).wait_and_take()?;
            end_all_roles(app).await?;
            let _ = std::fs::remove_file(app.home.run(MARKER));
            app.home.withdraw_endpoint();
        }
        let text = if was_up { "drover is down." } else { "drover was not up on this host." };
        app.print(&serde_json::json!({ "stopped": was_up }), |_| text.into())
    }

    async fn settle_work(&self, app: &App, source: Source) -> Result<()> {
        let (source, busy) = match in_hand(&source).await {
            Ok(busy) => (source, busy),
            // A gateway that hangs is replaced by the ledger's file, and if need be by a new gateway.
            Err(failure) if failure.is_transient() => {
                render::note(format!("{failure}; stopping it"));
                end_role(app, Role::Gateway, None).await?;
                let source = app.source().await?;
                let busy = in_hand(&source).await?;
                (source, busy)
            }
            Err(failure) if self.drain || self.cancel => return Err(failure.into()),
            Err(failure) => {
                render::note(format!("any running commands go on, since {failure}"));
                return Ok(());
            }
        };
        if self.cancel && source.read(GetStatus {}).await?.tasks.active > 0 {
            let client = app.connect_or_start().await?;
            let task_ids = client.call(&CancelAll {}).await?.task_ids;
            let unconfirmed = client.call(&Wait { task_ids, hold_ms: CANCEL_TIME, ..Wait::default() }).await?.active;
            if unconfirmed > 0 {
                render::note(format!(
                    "{} will be stopped when their owners are next heard",
                    render::counted(unconfirmed, "task")
                ));
            }
        } else if self.drain && busy > 0 {
            let client = app.connect_or_start().await?;
            render::note(format!("waiting for {} to finish", render::counted(busy, "task")));
            let source = Source::Gateway(client.clone());
            // Twice, because a slot stands empty for a moment between two tasks of a backlog.
            let mut idle_looks = 0;
            while idle_looks < 2 {
                client
                    .call_until_answered(&Wait { all: true, hold_ms: Span(200), ..Wait::default() }, note_outage)
                    .await?;
                idle_looks = if in_hand(&source).await? == 0 { idle_looks + 1 } else { 0 };
            }
        } else if busy > 0 {
            let page = |status| source.read(List { status: Some(status), limit: Some(1000), ..List::default() });
            let starting = page(Status::Queued)
                .await?
                .tasks
                .into_iter()
                .filter(|task| task.waiting_for.as_deref() == Some(WAITING_FOR_START));
            let named: Vec<_> = page(Status::Running)
                .await?
                .tasks
                .into_iter()
                .chain(starting)
                .take(10)
                .map(|task| render::headline(&task))
                .collect();
            let message = format!(
                "work is running; `drover down --drain` waits for it, and `drover down --cancel` stops it:\n  {}",
                named.join("\n  ")
            );
            if !named.is_empty() {
                return Err(Error::conflict(message).into());
            }
        }
        Ok(())
    }
}
