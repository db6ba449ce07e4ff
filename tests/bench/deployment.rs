//! A whole deployment as `drover up` starts it, and blocking calls to a gateway.

use crate::measure::timed_process;
use crate::usage;
use drover_bus::api::{Caller, GetStatus, NewTask, Operation};
use drover_bus::home::Endpoint;
use drover_bus::link::Link;
use drover_bus::task::Status;
use drover_bus::{Client, Envelope, Subjects, decode_reply};
use drover_tests::{Bus, Drover, PATIENCE, Value, get_binary_path, json};
use tokio::runtime::Runtime;

pub const NAMESPACE: &str = "drover";
pub const TRUE: &str = "/bin/true";

pub struct Deployment {
    pub drover: Drover,
    supervisor: u32,
}

impl Deployment {
    pub fn up(bus: Bus, config: &str) -> Self {
        let drover = Drover::new(bus, config);
        drover.ok(&["up", "--detach"]);
        Self { supervisor: drover_tests::parent_of(drover.pid("/gateway/pid")), drover }
    }

    pub fn timed(&self, args: &[&str]) -> (f64, String) {
        timed_process(&mut self.drover.command(args))
    }

    pub fn time_one_command(&self) -> f64 {
        self.timed(&["run", "--", TRUE]).0
    }

    /// Only over NATS.
    pub fn connect(&self) -> Gateway {
        let published = std::fs::read(self.drover.state().join("run/bus.json")).unwrap();
        Gateway::connect(&serde_json::from_slice(&published).unwrap())
    }

    /// The supervisor, the gateway, the worker and its keepers: neither nats-server nor any task's command.
    pub fn parts(&self) -> Vec<u32> {
        let binary = Some(get_binary_path().to_owned());
        usage::family(self.supervisor).into_iter().filter(|pid| usage::program(*pid) == binary).collect()
    }

    pub fn assert_succeeded(&self, count: usize) {
        let tasks = &self.drover.json(&["status"])["tasks"];
        assert!(
            tasks["total"] == count && tasks["byStatus"]["succeeded"] == count,
            "{count} should have succeeded: {tasks}"
        );
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.drover.run(&["down", "--cancel"]);
    }
}

pub fn caller(drover: &Drover) -> Option<Caller> {
    Some(Caller { cwd: Some(drover.work().into()), ..Caller::default() })
}

/// For `--batch-json`.
pub fn batch(count: usize) -> String {
    format!("{}\n", json!({ "argv": [TRUE] })).repeat(count)
}

/// Steps in a row.
pub fn workflow(steps: usize, command: &str) -> String {
    (0..steps).fold("steps:\n".to_owned(), |file, step| file + &format!("  - {{id: s{step}, run: '{command}'}}\n"))
}

pub fn task(argv: &[&str]) -> NewTask {
    NewTask { argv: Some(argv.iter().map(Into::into).collect()), ..NewTask::default() }
}

pub struct Gateway {
    pub client: Client,
    pub runtime: Runtime,
}

impl Gateway {
    pub fn connect(endpoint: &Endpoint) -> Self {
        let runtime = crate::runtime();
        let link = runtime.block_on(Link::connect(endpoint)).unwrap();
        Self { client: Client::new(link, Subjects::new(NAMESPACE), None), runtime }
    }

    pub fn call<O: Operation>(&self, operation: &O) -> O::Reply {
        self.runtime.block_on(self.client.call(operation)).unwrap_or_else(|failure| panic!("{}: {failure}", O::NAME))
    }

    /// The same, with the parameters as any NATS client would write them.
    pub async fn request(&self, operation: &str, params: Value) -> Value {
        let client = &self.client;
        let reply =
            client.link.request(client.subjects.api(operation), Envelope::encode(&params, None), PATIENCE).await;
        reply.and_then(|reply| decode_reply(&reply)).unwrap_or_else(|failure| panic!("{operation}: {failure}"))
    }

    pub fn ask(&self, operation: &str, params: Value) -> Value {
        self.runtime.block_on(self.request(operation, params))
    }

    pub fn count(&self, status: Status) -> usize {
        self.call(&GetStatus {}).tasks.by_status[&status] as usize
    }
}
