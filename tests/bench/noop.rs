//! A gateway on a NATS server, for tasks that never become processes.

use crate::deployment::{Gateway, TRUE, caller, task};
use crate::measure::timed;
use crate::worker;
use drover_bus::api::{IdRanges, List, ListWorkers, Operation, Ping, Submit, Wait};
use drover_bus::home::Endpoint;
use drover_bus::task::Status;
use drover_bus::{Envelope, Span, fresh_id};
use drover_tests::{Drover, NatsServer, PATIENCE, Running, Signal, until};

const POLL: std::time::Duration = std::time::Duration::from_millis(10);

pub struct Noop {
    pub gateway: Gateway,
    process: Running,
    pub drover: Drover,
    nats: NatsServer,
}

impl Noop {
    pub fn start() -> Self {
        let nats = NatsServer::start("");
        let drover = Drover::using(&nats.url(), "");
        let process = drover.start_gateway();
        Self { gateway: Gateway::connect(&Endpoint::external(&nats.url())), process, drover, nats }
    }

    pub fn gateway_pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn restart_gateway(&mut self) {
        self.process.signal(Signal::TERM);
        until("the gateway to stop", || self.process.has_exited());
        self.process = self.drover.start_gateway();
    }

    /// The time from killing the gateway to a new one's answer to a submit.
    pub fn time_recovery(&mut self) -> f64 {
        let batch = self.batch(1);
        let (seconds, ()) = timed(|| {
            self.process.signal(Signal::KILL);
            until("the gateway to die", || self.process.has_exited());
            self.process = self.drover.start(&["gateway"]);
            // The client's own patience and pauses would be timed too.
            let Gateway { client, runtime } = &self.gateway;
            let ping = || client.link.request(client.subjects.api(Ping::NAME), Envelope::encode(&Ping {}, None), POLL);
            while runtime.block_on(ping()).is_err() {
                assert!(!self.process.has_exited(), "the gateway exited: {}", self.process.stderr());
                std::thread::sleep(POLL / 10);
            }
            self.submit(&batch);
        });
        seconds
    }

    /// It works until it is dropped.
    pub fn start_worker(&self) -> Running {
        self.start_workers(1)
    }

    pub fn start_workers(&self, count: usize) -> Running {
        let mut command = self.drover.program(std::env::current_exe().unwrap());
        let mut worker = Running::start(command.args([worker::ARGUMENT, &self.nats.url(), &count.to_string()]));
        until("the benchmark worker", || {
            assert!(!worker.has_exited(), "the benchmark worker exited: {}", worker.stderr());
            self.gateway.call(&ListWorkers {}).workers.iter().filter(|worker| worker.online).count() >= count
        });
        worker
    }

    /// The time from submitting a batch to the reply that says it is committed.
    pub fn time_queueing(&self, count: usize) -> f64 {
        let batch = self.batch(count);
        let (seconds, _) = timed(|| self.submit(&batch));
        assert_eq!(self.gateway.count(Status::Queued), count);
        seconds
    }

    /// The time from submitting a batch to hearing that its last task has ended. A worker must be running.
    pub fn time_lifetimes(&self, count: usize) -> f64 {
        let batch = self.batch(count);
        let (seconds, waited) = timed(|| {
            let wait = Wait { task_ids: self.submit(&batch), hold_ms: Span::from(PATIENCE), ..Wait::default() };
            let mut active = u64::MAX;
            loop {
                let waited = self.gateway.call(&wait);
                assert!(waited.active < std::mem::replace(&mut active, waited.active), "{active} tasks are stuck");
                if active == 0 {
                    break waited;
                }
            }
        });
        assert_eq!(waited.by_status.get(&Status::Succeeded), Some(&(count as u64)), "{:?}", waited.by_status);
        let newest = self.gateway.call(&List::default()).tasks;
        assert!(newest.iter().all(|task| task.started_at.is_some() && task.worker_id.is_some()), "{newest:?}");
        seconds
    }

    fn batch(&self, count: usize) -> Submit {
        let tasks = vec![task(&[TRUE]); count];
        Submit { tasks, batch_id: Some(fresh_id()), caller: caller(&self.drover), ..Submit::default() }
    }

    fn submit(&self, batch: &Submit) -> IdRanges {
        let submitted = self.gateway.call(batch);
        assert_eq!(submitted.created, batch.tasks.len());
        submitted.task_ids
    }
}
