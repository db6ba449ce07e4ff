//! `drover queue`.

use crate::app::App;
use crate::render::{self, Table};
use anyhow::Result;
use clap::Subcommand;
use drover_bus::api::{self, ListQueues, SetQueue};

#[derive(Subcommand)]
pub enum Queue {
    /// List the queues, with their limits and their tasks
    List,
    /// Start no more of a queue's tasks; those that are running go on
    Pause { queue: String },
    /// Let a paused queue go on
    Resume { queue: String },
    /// Run at most N of a queue's tasks at once, over all workers; 0 is no limit
    Limit {
        queue: String,
        #[arg(value_name = "N")]
        limit: u32,
    },
}

fn queue_table(queues: &[api::Queue]) -> String {
    let row = |queue: &api::Queue| {
        let (state, limit) =
            (if queue.paused { "paused" } else { "open" }, queue.limit.map_or("-".into(), |limit| limit.to_string()));
        let limit = queue
            .overridden_limit
            .iter()
            .fold(limit, |limit, configured| format!("{limit} (overrides {configured} of config.toml)"));
        [queue.name.clone(), state.into(), limit, queue.queued.to_string(), queue.running.to_string()]
    };
    Table::new(&["Queue", "State", "Limit", "Queued", "Running"], queues.iter().map(row)).or("")
}

impl Queue {
    pub async fn run(self, app: &App) -> Result<()> {
        let request = match self {
            Self::List => {
                return app.print(&app.connect().await?.call(&ListQueues {}).await?, |all| queue_table(&all.queues));
            }
            Self::Pause { queue } => SetQueue { name: queue, paused: Some(true), limit: None },
            Self::Resume { queue } => SetQueue { name: queue, paused: Some(false), limit: None },
            Self::Limit { queue, limit } => SetQueue { name: queue, paused: None, limit: Some(limit) },
        };
        let client = app.connect_or_start().await?;
        if request.paused == Some(false) {
            crate::backup::note_lost_environments(&client).await?;
        }
        let is_new = client.call(&ListQueues {}).await?.queues.iter().all(|known| known.name != request.name);
        let queue = client.call(&request).await?;
        if is_new {
            render::note(format!("there was no queue {:?}, so this is a new one", request.name));
        }
        app.print(&queue, |queue| queue_table(std::slice::from_ref(queue)))
    }
}
