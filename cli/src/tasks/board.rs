//! `drover tasks board`.

use crate::app::App;
use crate::render::{self, Table};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, GetBoard};
use drover_bus::task::Task;

#[derive(Args)]
pub struct Board {
    /// The session whose tasks to show
    #[arg(long, value_name = "KEY", env = drover_bus::home::SESSION_VARIABLE)]
    session: String,
}

impl Board {
    pub async fn run(self, app: &App) -> Result<()> {
        app.print(&app.source().await?.read(GetBoard { session: self.session }).await?, text)
    }
}

fn text(board: &api::Board) -> String {
    if let Some(agent) = board.agent {
        return format!(
            "This session has no active or recent tasks.\nIts agent: {} active · {} total",
            agent.active, agent.total
        );
    }
    let row = |task: &Task| {
        let when = match (task.started_at, task.ended_at) {
            (_, Some(ended)) => format!("ended {}", render::from_now(ended)),
            (Some(started), None) => format!("started {}", render::from_now(started)),
            (None, None) => format!("queued {}", render::from_now(task.created_at)),
        };
        [task.task_id.to_string(), task.runtime.to_string(), task.status.to_string(), when, render::summary(task)]
    };
    let table = Table::new(&["Task", "Kind", "Status", "When", "Summary"], board.tasks.iter().map(row)).or("");
    let more = if board.more > 0 { format!("\n+{} more", board.more) } else { String::new() };
    format!("This session: {} active · {} total\n{table}{more}", board.counts.active, board.counts.total)
}
