//! Figures for Prometheus. Outcomes and times are counted as they commit, and levels are read at each scrape.

use crate::fault::Result;
use crate::ledger::Sql;
use crate::serve::Gateway;
use drover_bus::api::{ListQueues, ListWorkers, Queue, Worker};
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{Error, Span};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;
use rusqlite::Connection;
use std::sync::Arc;
use std::time::Duration;

const TASK_SECONDS: [f64; 13] = [0.005, 0.025, 0.1, 0.5, 1., 5., 15., 60., 300., 900., 3600., 14_400., 86_400.];
const COMMIT_SECONDS: [f64; 11] = [0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.025, 0.1, 0.25, 1., 5.];

#[derive(Debug)]
pub enum Measure {
    Started {
        queue: String,
        waited: Span,
    },
    Ended {
        queue: String,
        runtime: Runtime,
        status: Status,
        ran: Option<Span>,
    },
    /// Of a transaction that changed the ledger.
    Commit(Duration),
}

impl Measure {
    /// For a task that has just taken its status.
    pub fn of(task: &Task) -> Option<Self> {
        let queue = || task.queue.clone();
        match task.status {
            Status::Queued => None,
            Status::Running => {
                let queued_at = task.facts.attempts.last().map_or(task.created_at, |earlier| earlier.ended_at);
                Some(Self::Started { queue: queue(), waited: task.started_at?.since(queued_at) })
            }
            status => {
                let ran = task.ended_at.zip(task.started_at).map(|(end, start)| end.since(start));
                Some(Self::Ended { queue: queue(), runtime: task.runtime, status, ran })
            }
        }
    }
}

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    ended: Family<Labels, Counter>,
    waits: Family<Labels, Histogram>,
    runs: Family<Labels, Histogram>,
    commits: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let task_times = || Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(TASK_SECONDS));
        Self {
            ended: Family::default(),
            waits: task_times(),
            runs: task_times(),
            commits: Histogram::new(COMMIT_SECONDS),
        }
    }

    pub fn observe(&self, measure: Measure) {
        match measure {
            Measure::Started { queue, waited } => {
                self.waits.get_or_create(&vec![("queue", queue)]).observe(waited.duration().as_secs_f64());
            }
            Measure::Ended { queue, runtime, status, ran } => {
                let mut labels = vec![("queue", queue)];
                if let Some(ran) = ran {
                    self.runs.get_or_create(&labels).observe(ran.duration().as_secs_f64());
                }
                labels.extend([("runtime", runtime.to_string()), ("status", status.to_string())]);
                self.ended.get_or_create(&labels).inc();
            }
            Measure::Commit(took) => self.commits.observe(took.as_secs_f64()),
        }
    }

    /// In the OpenMetrics text format.
    pub async fn scrape(&self, gateway: &Arc<Gateway>) -> Result<String> {
        let mut registry = gateway.scan(|db, _| ledger_levels(db)).await?;
        worker_levels(&mut registry, &gateway.consult(ListWorkers {}).await?.workers);
        queue_levels(&mut registry, &gateway.consult(ListQueues {}).await?.queues);
        registry.register("tasks_ended", "Tasks that reached a final status", self.ended.clone());
        registry.register("task_wait_seconds", "From being queued to starting, for each attempt", self.waits.clone());
        registry.register("task_run_seconds", "From the last attempt's start to the task's end", self.runs.clone());
        registry.register("commit_seconds", "Transactions on the ledger, with their sync", self.commits.clone());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .map_err(|cause| Error::storage(format!("cannot write the metrics: {cause}")))?;
        Ok(text)
    }
}

fn levels(registry: &mut Registry, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, i64)>) {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).inc_by(value);
    }
    registry.register(name, help, family);
}

fn ledger_levels(db: &Connection) -> Result<Registry> {
    let mut registry = Registry::with_prefix("drover");
    let tasks = db.all("SELECT queue, runtime, status, tasks FROM counts", [], |row| {
        Ok((vec![("queue", row.get(0)?), ("runtime", row.get(1)?), ("status", row.get(2)?)], row.get(3)?))
    })?;
    levels(&mut registry, "tasks", "Tasks in the ledger", tasks);
    let sql = "SELECT 'outbox', count(*) FROM notices WHERE state = 'sending'
        UNION ALL SELECT 'inbox', count(*) FROM notices WHERE state = 'inbox'";
    let notices = db.all(sql, [], |row| Ok((vec![("box", row.get(0)?)], row.get(1)?)))?;
    levels(&mut registry, "notices", "Notices that wait to be sent, or to be acknowledged", notices);
    Ok(registry)
}

fn queue_levels(registry: &mut Registry, queues: &[Queue]) {
    let each =
        |value: fn(&Queue) -> i64| queues.iter().map(move |queue| (vec![("queue", queue.name.clone())], value(queue)));
    levels(registry, "queue_depth", "Tasks that have not started", each(|queue| queue.queued as i64));
    levels(registry, "queue_paused", "1 for a paused queue", each(|queue| queue.paused.into()));
}

fn worker_levels(registry: &mut Registry, workers: &[Worker]) {
    let in_state = |state: &str| {
        (vec![("state", state.to_owned())], workers.iter().filter(|worker| worker.state() == state).count() as i64)
    };
    levels(registry, "workers", "Workers that the gateway knows", ["online", "draining", "offline"].map(in_state));
    let each = |value: fn(&Worker) -> i64| {
        let online = workers.iter().filter(|worker| worker.online);
        online.map(move |worker| (vec![("worker", worker.id.to_string())], value(worker)))
    };
    levels(registry, "worker_slots", "A worker's slots", each(|worker| worker.profile.slots.into()));
    levels(registry, "worker_tasks", "Tasks assigned to a worker or running on it", each(|worker| worker.load as i64));
}
