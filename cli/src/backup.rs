//! `drover backup`, `drover restore` and `drover resume`.

use crate::app::App;
use crate::render::{self, counted};
use crate::work::caller;
use anyhow::Result;
use clap::Args;
use drover_bus::Client;
use drover_bus::api::{self, GetStatus, RestorePause, Resumed};
use drover_bus::task::Status;
use drover_bus::text::inert;
use drover_gateway::Restored;
use indicatif::HumanBytes;
use std::path::{PathBuf, absolute};

#[derive(Args)]
pub struct Backup {
    /// Where to write it; an earlier backup there is replaced
    file: PathBuf,
}

#[derive(Args)]
pub struct Restore {
    /// What `drover backup` wrote, or a ledger that an earlier restore replaced
    file: PathBuf,
}

#[derive(Args)]
pub struct Resume {
    /// Give this shell's environment to the tasks whose own is gone, with a restore or with their host
    #[arg(long)]
    with_my_env: bool,
    /// Run those tasks with a worker's minimal environment
    #[arg(long, conflicts_with = "with_my_env")]
    with_minimal_env: bool,
}

impl Backup {
    pub async fn run(self, app: &App) -> Result<()> {
        app.check_is_gateways_host("a backup is made from the ledger's file,").await?;
        app.print(&drover_gateway::back_up(&app.home, &absolute(self.file)?)?, |made| {
            let (tasks, jobs) = (counted(made.tasks, "task"), counted(made.cron_jobs, "cron job"));
            let (home, size) = (app.home.path().display(), HumanBytes(made.bytes));
            inert(&format!("Backed up {tasks} and {jobs} of {home} to {} ({size}).", made.path))
        })
    }
}

impl Restore {
    pub fn run(self, app: &App) -> Result<()> {
        app.print(&drover_gateway::restore(&app.home, app.config()?.clone(), &absolute(self.file)?)?, restored_text)
    }
}

fn restored_text(restored: &Restored) -> String {
    let Restored { tasks, pause, interrupted, .. } = restored;
    let unless_none = |count: u64, what: &str| (count > 0).then(|| format!("{}, {what}", counted(count, "task")));
    let facts = render::fields([
        ("Restored", Some(counted(tasks.total, "task"))),
        ("Backup", pause.as_ref().map(|pause| render::time(pause.backed_up_at))),
        ("Queued", unless_none(tasks.count(Status::Queued), "which may have run since the backup")),
        ("Lost", unless_none(*interrupted as u64, "which a worker had at that time")),
        ("Next id", Some(restored.next_task_id.to_string())),
        ("Old ledger", restored.replaced.clone()),
    ]);
    let environments = pause.as_ref().and_then(lost_environments).map_or_default(|said| format!("\n{said}."));
    format!(
        "{facts}\n\nEvery queue is paused, and so is cron. Look over `drover tasks list --status queued`, cancel what \
         has been done since the backup, and then run `drover resume`.{environments}"
    )
}

fn lost_environments(pause: &RestorePause) -> Option<String> {
    format_missing_environments(pause.caller_env_lost)
}

fn format_missing_environments(task_count: u64) -> Option<String> {
    (task_count > 0).then(|| {
        format!(
            "Callers' environments are not in a backup, so {} will not start until you choose one: \
             `drover resume --with-my-env` or `drover resume --with-minimal-env`",
            counted(task_count, "queued task")
        )
    })
}

/// For `status` and `doctor`.
pub fn pause_text(pause: &RestorePause) -> String {
    let what = if pause.cron_paused { "queues and cron are" } else { "queues are" };
    format!("{what} paused since the restore of {}", render::time(pause.restored_at))
}

/// For a command that is about to let restored tasks run.
pub async fn note_lost_environments(client: &Client) -> Result<()> {
    if let Some(said) = client.call(&GetStatus {}).await?.restore.as_ref().and_then(lost_environments) {
        render::note(said);
    }
    Ok(())
}

impl Resume {
    pub async fn run(self, app: &App) -> Result<()> {
        let client = app.connect_or_start().await?;
        let request =
            api::Resume { caller: self.with_my_env.then(|| caller(app, [])), minimal_env: self.with_minimal_env };
        app.print(&client.call(&request).await?, |Resumed { ended, env_replaced, env_missing }| {
            let source = if self.with_my_env { "this shell's" } else { "the worker's minimal" };
            let sentences = [
                ended.as_ref().map(|_| "Queues and cron are resumed.".into()),
                (*env_replaced > 0)
                    .then(|| format!("{} will run with {source} environment.", counted(*env_replaced, "queued task"))),
                format_missing_environments(*env_missing).map(|text| text + "."),
            ];
            let text = sentences.into_iter().flatten().reduce(|text, sentence| format!("{text} {sentence}"));
            text.unwrap_or(
                "Nothing is paused by a restore. `drover queue resume` is for a queue that you paused.".into(),
            )
        })
    }
}
