//! The benchmark worker. It speaks a worker's protocol, and reports each task as run without spawning anything.

use crate::deployment::NAMESPACE;
use drover_bus::fleet::{Assignment, Happened, Hello, Live, Orders, Outcome, Profile, Report, Update, Welcome};
use drover_bus::home::Endpoint;
use drover_bus::launch::{Launch, PerPool, Pool};
use drover_bus::link::Link;
use drover_bus::task::{Ending, Status};
use drover_bus::{Envelope, Epoch, Span, Subjects, WorkerId, decode_reply, fresh_id};
use drover_tests::PATIENCE;
use std::collections::HashMap;

pub const ARGUMENT: &str = "--noop-worker";
/// The most tasks that it holds, and BullMQ's concurrency. Both get new tasks in the commit that ends the old ones.
pub const CONCURRENCY: u32 = 100;
const GENERATION: i64 = 1;

struct Worker {
    link: Link,
    subjects: Subjects,
    id: WorkerId,
    epoch: Epoch,
    accepted: i64,
    last_update: u64,
    /// By the update that last carried them.
    unacknowledged: HashMap<u64, Vec<Report>>,
}

/// Runs `count` workers in this process.
pub async fn work(url: &str, count: usize) -> ! {
    futures_util::future::join_all((0..count).map(|_| work_as_one(url))).await;
    unreachable!("a benchmark worker works until it is killed")
}

async fn work_as_one(url: &str) {
    let link = Link::connect(&Endpoint::external(url)).await.unwrap();
    let (subjects, id) = (Subjects::new(NAMESPACE), fresh_id().parse().unwrap());
    let mut orders = link.subscribe(subjects.control(&id, Orders::VERB)).await.unwrap();
    let profile = Profile { host: "bench".into(), pid: std::process::id(), slots: CONCURRENCY, ..Profile::default() };
    let hello = Hello { generation: GENERATION, boot: fresh_id(), home: fresh_id(), profile };
    let reply =
        link.request(subjects.worker(&id, Hello::VERB), Envelope::encode(&hello, None), PATIENCE).await.unwrap();
    let Welcome { epoch, through, heartbeat_ms, .. } = decode_reply(&reply).unwrap();
    let mut worker =
        Worker { link, subjects, id, epoch, accepted: through, last_update: 0, unacknowledged: HashMap::new() };
    let mut heartbeats = tokio::time::interval(heartbeat_ms.duration());
    loop {
        tokio::select! {
            message = orders.next() => worker.on_orders(serde_json::from_slice(&message.unwrap().payload).unwrap()),
            _ = heartbeats.tick() => worker.send_heartbeat(),
        }
    }
}

fn pretend_to_run(assignment: &Assignment) -> Report {
    // A real worker has to read it, as BullMQ's does a job's data.
    let _: Launch = serde_json::from_str(assignment.launch.get()).unwrap();
    let ending = Ending { exit_code: Some(0), ..Ending::default() };
    let outcome = Outcome { ran_ms: Some(Span::ZERO), ..Outcome::without_run(Status::Succeeded, ending) };
    Report { ticket: assignment.ticket, age_ms: Span::ZERO, what: Happened::Ended(Box::new(outcome)) }
}

impl Worker {
    fn on_orders(&mut self, orders: Orders) {
        assert!(!orders.stranger, "the gateway does not know this worker");
        self.unacknowledged.retain(|update, _| !orders.acknowledged.contains(update));
        if orders.after > self.accepted {
            // Some were lost on the way. A heartbeat brings them again.
            return self.send_heartbeat();
        }
        let fresh = orders.assignments.iter().filter(|assignment| assignment.ticket.seq > self.accepted);
        let reports: Vec<_> = fresh.map(pretend_to_run).collect();
        assert!(reports.len() <= CONCURRENCY as usize, "the gateway assigned more than was asked for");
        if orders.through > self.accepted {
            self.accepted = orders.through;
            self.send_update(reports, None);
        }
    }

    /// It also carries the reports that are not known to be committed.
    fn send_heartbeat(&mut self) {
        let reports: Vec<_> = self.unacknowledged.drain().flat_map(|(_, reports)| reports).collect();
        let live = reports.iter().map(|report| Live { ticket: report.ticket, quiet_ms: None }).collect();
        self.send_update(reports, Some(live));
    }

    fn send_update(&mut self, reports: Vec<Report>, live: Option<Vec<Live>>) {
        let verb = if live.is_some() { "heartbeat" } else { "lifecycle" };
        let mut credit = PerPool::default();
        credit[Pool::Queue] = CONCURRENCY;
        self.last_update += 1;
        let update = Update {
            epoch: self.epoch.clone(),
            generation: GENERATION,
            number: self.last_update,
            accepted: self.accepted,
            credit,
            lending: Vec::new(),
            leaving: false,
            reports,
            forgotten: Vec::new(),
            live,
            lacks: Vec::new(),
        };
        self.link.publish(self.subjects.worker(&self.id, verb), Envelope::encode(&update, None));
        self.unacknowledged.insert(update.number, update.reports);
    }
}
