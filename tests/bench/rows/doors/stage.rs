//! A deployment that holds some of everything, with each of its doors open.

use crate::deployment::{TRUE, workflow};
use crate::instant_agent;
use crate::noop::Noop;
use crate::rpc::Peer;
use drover_bus::fresh_id;
use drover_bus::task::Status;
use drover_tests::{Running, Value, Web, json, until};
use futures_util::{StreamExt, stream};

/// The one that `drover mcp` acts as, and that owns all of the work.
const SESSION: &str = "agent:mcp:main";
const LARGEST_BATCH: usize = 50_000;

pub struct Size {
    finished: usize,
    queued: usize,
    running: usize,
    jobs: usize,
    steps: usize,
    log_bytes: usize,
}

pub const SMALL: Size = Size { finished: 1_000, queued: 200, running: 10, jobs: 100, steps: 10, log_bytes: 1 << 20 };
pub const LARGE: Size =
    Size { finished: 1_000_000, queued: 100_000, running: 1_000, jobs: 10_000, steps: 1_000, log_bytes: 1 << 30 };

pub struct Stage {
    pub mcp: Peer,
    pub web: Web,
    words: Vec<(&'static str, String)>,
    last_cancelled: usize,
    _worker: Running,
    pub noop: Noop,
}

impl Stage {
    pub fn build(size: &Size) -> Self {
        let mut noop = Noop::start();
        noop.drover.configure(&format!("{}[subagents]\nmax_children = 1000", instant_agent::config()));
        noop.restart_gateway();
        let (drover, gateway) = (&noop.drover, &noop.gateway);
        let submit = |count: usize, queue: &str| {
            let options = json!({ "session": SESSION, "queue": queue, "workdir": "/" });
            gateway.ask("task.submit", json!({ "tasks": vec![json!({ "argv": [TRUE] }); count], "options": options }));
        };
        let many = |count: usize, name: &str, params: &dyn Fn(usize) -> Value| {
            let requests = stream::iter(0..count).map(|index| gateway.request(name, params(index)));
            gateway.runtime.block_on(requests.buffer_unordered(32).count());
        };

        let pretender = noop.start_worker();
        for done in (0..size.finished).step_by(LARGEST_BATCH) {
            submit(LARGEST_BATCH.min(size.finished - done), "default");
            until("the batch to end", || gateway.count(Status::Queued) + gateway.count(Status::Running) == 0);
        }
        drover.ok(&["workers", "drain", gateway.ask("worker.list", json!({}))["workers"][0]["id"].as_str().unwrap()]);
        drop(pretender);
        drover.ok(&["queue", "pause", "held"]);
        submit(size.queued, "held");

        let worker = drover.start_worker(&[]);
        let flood = drover.submit(&["--session", SESSION, "--wait"], &format!("yes | head -c {}", size.log_bytes));
        drover.write("one.yaml", workflow(1, TRUE));
        drover.write("many.yaml", workflow(size.steps, TRUE));
        let flow = drover.json(&["flow", "run", "many.yaml", "--session", SESSION, "--wait"]);
        assert_eq!(flow["status"], "succeeded");
        many(size.jobs, "cron.add", &|job| {
            let (schedule, payload) =
                (json!({ "kind": "every", "everyMs": 999_999_999 }), json!({ "kind": "systemEvent", "text": "hi" }));
            json!({ "name": format!("job-{job}"), "schedule": schedule, "payload": payload })
        });
        let sleeper = json!({ "task": { "argv": ["sleep", "3000"] }, "options": { "session": SESSION, "workdir": "/" }, "background": true });
        many(size.running - 1, "exec.run", &|_| sleeper.clone());
        let running = gateway.ask("exec.run", sleeper)["sessionId"].as_str().unwrap().to_owned();
        until("the commands to run", || gateway.count(Status::Running) == size.running);

        let flow = flow["flowId"].as_str().unwrap().to_owned();
        let words = vec![("SESSION", SESSION.into()), ("FLOOD", flood), ("FLOW", flow), ("RUNNING", running)];
        Self {
            mcp: Peer::mcp(drover),
            web: Web::open(drover, &[]),
            words,
            last_cancelled: size.finished,
            _worker: worker,
            noop,
        }
    }

    /// QUEUED is another queued task each time, and FRESH another id.
    pub fn fill(&mut self, text: &str) -> String {
        self.last_cancelled += usize::from(text.contains("QUEUED"));
        let text = text.replace("QUEUED", &self.last_cancelled.to_string()).replace("FRESH", &fresh_id());
        self.words.iter().fold(text, |text, (word, value)| text.replace(word, value))
    }
}
