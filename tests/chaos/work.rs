//! The work: tasks, cron jobs, flows and notices. Each command notes its start and its end in the file `ran`.

use crate::dice::Dice;
use crate::site::{OF_EACH, Site};
use drover_bus::api::*;
use drover_bus::config::NatsConfig;
use drover_bus::cron::JobSpec;
use drover_bus::home::Endpoint;
use drover_bus::link::Link;
use drover_bus::task::Status;
use drover_bus::{Client, FlowId, Subjects, TaskId};
use drover_tests::{Value, json};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub const SESSION: &str = "chaos";
pub const FLOW_STEPS: [&str; 3] = ["first", "second", "third"];
pub const EXIT_CODE: i32 = 3;
const CRON_JOBS: [&str; 2] = ["tick", "tock"];
const TASKS_PER_FLOW: usize = 100;
const LARGEST_BATCH: usize = 2000;
/// With a child that leaves its session, which must be ended too.
const FOR_EVER: &str = "setsid sleep 100000 & sleep 100000";

/// What the gateway acknowledged.
#[derive(Clone, Debug)]
pub enum Order {
    Task { id: TaskId, name: String, outcome: Status, notifies: bool },
    Flow { id: FlowId, name: String },
    Job { id: String },
}

/// `name` is unique to one piece of work. The shell's parent is its keeper.
fn noted(name: &str, body: &str) -> String {
    let note = |moment| format!("echo {moment} {name} $DROVER_TASK_ID $PPID >> ran");
    format!("{}; {body}; {}", note("start"), note("end"))
}

fn request<T: Operation>(fields: Value) -> T {
    serde_json::from_value(fields).unwrap()
}

#[derive(Clone)]
pub struct Workload {
    client: Client,
    workdir: String,
}

impl Workload {
    pub async fn start(site: &Site) -> Self {
        let settings = NatsConfig { allow_plaintext: true, ..NatsConfig::default() };
        let endpoint = Endpoint::external_with(&site.url("operator"), &settings);
        let began = Instant::now();
        loop {
            if let Ok(link) = Link::connect(&endpoint).await {
                let client = Client::new(link, Subjects::new("drover"), None);
                if client.call(&ListWorkers {}).await.is_ok_and(|heard| heard.workers.len() == OF_EACH) {
                    return Self { client, workdir: site.evidence().display().to_string() };
                }
            }
            assert!(began.elapsed() < drover_tests::PATIENCE, "the site did not start; see {:?}", site.keep());
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Repeats the request through outages, as any client may.
    pub async fn ask<O: Operation>(&self, operation: &O) -> drover_bus::Result<O::Reply> {
        let answer =
            tokio::time::timeout(2 * drover_tests::PATIENCE, self.client.call_until_answered(operation, |_| ()));
        answer.await.unwrap_or_else(|_| panic!("{} was never answered", O::NAME))
    }

    pub async fn call<O: Operation>(&self, operation: &O) -> O::Reply {
        self.ask(operation).await.unwrap_or_else(|refusal| panic!("{} was refused: {refusal}", O::NAME))
    }

    /// Spreads the tasks evenly over `length`, and catches up after an outage.
    pub async fn order(&self, dice: &mut Dice, count: usize, length: Duration) -> Vec<Order> {
        let (began, mut orders, mut cancels, mut sent) = (Instant::now(), Vec::new(), JoinSet::new(), 0);
        for job in CRON_JOBS {
            orders.push(self.add_job(job).await);
        }
        while sent < count {
            sleep(Duration::from_millis(10)).await;
            let due = ((began.elapsed().div_duration_f64(length) * count as f64) as usize).min(count);
            let numbers = sent..due.min(sent + LARGEST_BATCH);
            if numbers.is_empty() {
                continue;
            }
            let (tasks, plans): (Vec<_>, Vec<_>) = numbers.clone().map(|number| task(dice, number)).unzip();
            let batch: Submit = request(json!({ "tasks": tasks, "options": { "workdir": self.workdir } }));
            for (id, Plan { name, outcome, notifies, cancel_after }) in
                self.call(&batch).await.task_ids.iter().zip(plans)
            {
                if let Some(delay) = cancel_after {
                    let workload = self.clone();
                    cancels.spawn(async move {
                        sleep(delay).await;
                        // If the task is missing, the checker says so.
                        let _ = workload.ask::<Cancel>(&request(json!({ "lookup": id }))).await;
                    });
                }
                orders.push(Order::Task { id, name, outcome, notifies });
            }
            for number in numbers.clone().filter(|number| number % TASKS_PER_FLOW == 0) {
                orders.push(self.run_flow(format!("flow{number}")).await);
            }
            sent = numbers.end;
        }
        cancels.join_all().await;
        orders
    }

    async fn add_job(&self, id: &str) -> Order {
        let argv = ["sh", "-c", &noted("cron$DROVER_TASK_ID", "true")];
        let job: JobSpec = request(json!({
            "id": id, "name": id, "schedule": { "kind": "every", "everyMs": 1000 },
            "payload": { "kind": "command", "argv": argv, "cwd": self.workdir },
            "missed": "all", "missedCap": 100, "overlap": "allow",
        }));
        self.call(&job).await;
        Order::Job { id: id.into() }
    }

    async fn run_flow(&self, name: String) -> Order {
        let steps = FLOW_STEPS.map(|step| json!({ "id": step, "run": noted(&format!("{name}-{step}"), "sleep 0.1") }));
        let file = json!({ "path": "/chaos.json", "text": json!({ "name": name, "steps": steps }).to_string() });
        let flow: RunFlow = request(json!({ "files": [file], "runId": name, "options": { "workdir": self.workdir } }));
        Order::Flow { id: self.call(&flow).await.flow.flow_id, name }
    }

    /// Ends the cron jobs, and waits for as long as the number of active tasks keeps falling.
    pub async fn finish(&self, patience: Duration) {
        for id in CRON_JOBS {
            self.call(&RemoveJob { id: id.into() }).await;
        }
        let (mut fewest, mut since) = (u64::MAX, Instant::now());
        while fewest > 0 && since.elapsed() < patience {
            let active = self.call(&GetStatus {}).await.tasks.active;
            if active < fewest {
                (fewest, since) = (active, Instant::now());
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}

/// What is to become of a task.
struct Plan {
    name: String,
    outcome: Status,
    notifies: bool,
    cancel_after: Option<Duration>,
}

/// Makes all of a task's throws, since the clock decides which tasks share a batch.
fn task(dice: &mut Dice, number: usize) -> (Value, Plan) {
    let name = format!("task{number}");
    let (line, outcome, mut options) = match dice.below(100) {
        0 => (noted(&name, FOR_EVER), Status::Cancelled, Value::Null),
        1 => (noted(&name, FOR_EVER), Status::TimedOut, json!({ "timeoutMs": 300 })),
        2..5 => {
            (noted(&name, &format!("sleep {}", dice.millis(100..1500).as_secs_f32())), Status::Succeeded, Value::Null)
        }
        5..15 => (format!("{}; exit {EXIT_CODE}", noted(&name, "echo failing >&2")), Status::Failed, Value::Null),
        _ => (noted(&name, "true"), Status::Succeeded, Value::Null),
    };
    let way = dice.below(20);
    if let Some((key, value)) = [("channel", "files"), ("session", SESSION)].get(way) {
        (options[key], options["notify"]) = (json!(value), json!("done_only"));
    }
    let cancel_after = (outcome == Status::Cancelled).then(|| dice.millis(0..400));
    (
        json!({ "argv": ["sh", "-c", line], "runId": name, "options": options }),
        Plan { name, outcome, notifies: way < 2, cancel_after },
    )
}
