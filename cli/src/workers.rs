//! `drover workers`.

use crate::app::App;
use crate::render::{self, Table};
use anyhow::Result;
use clap::Subcommand;
use drover_bus::api::{self, Drain, ListWorkers, RemoveWorker};
use drover_bus::{Error, WorkerId};

#[derive(Subcommand)]
pub enum Workers {
    /// List the workers, with their load and when each was last heard
    List,
    /// Give a worker nothing new; it finishes what it has
    Drain { id: WorkerId },
    /// Give a drained worker work again
    Resume { id: WorkerId },
    /// Unregister a worker that is gone for good, which releases the queues that it named
    #[command(visible_alias = "remove")]
    Rm { id: WorkerId },
}

fn worker_table(workers: &[api::Worker]) -> String {
    let row = |worker: &api::Worker| {
        let profile = &worker.profile;
        let queues = if profile.queues.is_empty() { "all unreserved".into() } else { profile.queues.join(", ") };
        let heard = worker.last_heartbeat_at.map_or_default(render::from_now);
        let (slots, load) = (profile.slots.to_string(), worker.load.to_string());
        [
            worker.id.to_string(),
            worker.state().into(),
            profile.host.clone(),
            slots,
            load,
            profile.version.clone(),
            heard,
            queues,
        ]
    };
    Table::new(&["Worker", "State", "Host", "Slots", "Load", "Version", "Heard", "Queues"], workers.iter().map(row))
        .or("No workers.")
}

impl Workers {
    pub async fn run(self, app: &App) -> Result<()> {
        let client = app.connect().await?;
        let request = match self {
            Self::List => return app.print(&client.call(&ListWorkers {}).await?, |all| worker_table(&all.workers)),
            Self::Rm { id } => {
                if client.call(&ListWorkers {}).await?.workers.iter().all(|worker| worker.id != id) {
                    return Err(Error::not_found(format!("there is no worker {id}; see `drover workers list`")).into());
                }
                let reply = client.call(&RemoveWorker { worker: id.clone() }).await?;
                return app.print(&reply, |_| {
                    format!("Removed worker {id}. Queues that only it reserved are open to other workers.")
                });
            }
            Self::Drain { id } => Drain { worker: id, draining: true },
            Self::Resume { id } => Drain { worker: id, draining: false },
        };
        app.print(&client.call(&request).await?, |worker| worker_table(std::slice::from_ref(worker)))
    }
}
