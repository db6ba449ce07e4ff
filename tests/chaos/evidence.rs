//! All that the checker goes by: what was acknowledged, what the ledger says, and what the work left in files.

use crate::faults::Blow;
use crate::site::Site;
use crate::work::{Order, SESSION, Workload};
use drover_bus::api::{List, ReadInbox, ShowFlow};
use drover_bus::flow::FlowStatus;
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{FlowId, Span, TaskId, Timestamp};
use drover_tests::Value;
use std::fs;

/// A task as the ledger has it.
#[derive(Clone, Debug)]
pub struct Record {
    pub id: TaskId,
    pub run_id: String,
    pub status: Status,
    pub exit_code: Option<i32>,
    /// The status of its late result.
    pub late: Option<Status>,
    /// The name of its worker's part.
    pub worker: String,
    pub ended_at: Option<Timestamp>,
    /// Of a cron run: its job, and its slot.
    pub slot: Option<(String, Timestamp)>,
    pub flow: Option<FlowId>,
}

impl Record {
    fn of(task: Task) -> Self {
        Self {
            id: task.task_id,
            run_id: task.run_id,
            status: task.status,
            exit_code: task.facts.ending.exit_code,
            late: task.facts.late_result.map(|late| late.status),
            worker: task.worker_id.map_or_default(|id| id.holder().to_owned()),
            ended_at: task.ended_at,
            slot: task.source_id.zip(task.about.scheduled_at).filter(|_| task.runtime == Runtime::Cron),
            flow: task.about.parent_flow_id,
        }
    }

    pub fn origin(&self) -> &'static str {
        match (&self.slot, &self.flow) {
            (Some(_), _) => "cron runs",
            (_, Some(_)) => "flow steps",
            _ => "submitted tasks",
        }
    }
}

/// A line of the file `ran`.
#[derive(Clone, Debug)]
pub struct Trace {
    pub is_end: bool,
    pub name: String,
    pub task: TaskId,
    pub keeper: u32,
}

impl Trace {
    fn parse(line: &str) -> Self {
        let [moment, name, task, keeper] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("in ran: {line}") };
        Self {
            is_end: moment == "end",
            name: name.into(),
            task: task.parse().unwrap(),
            keeper: keeper.parse().unwrap(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct FlowRecord {
    pub id: FlowId,
    pub status: FlowStatus,
}

/// One delivery. A notice may have several.
#[derive(Clone, Debug)]
pub struct Told {
    pub way: &'static str,
    pub notice: String,
    pub task: TaskId,
}

#[derive(Clone, Default)]
pub struct Evidence {
    pub orders: Vec<Order>,
    pub blows: Vec<Blow>,
    pub records: Vec<Record>,
    pub flows: Vec<FlowRecord>,
    /// In the order of their writing.
    pub traces: Vec<Trace>,
    pub notices: Vec<Told>,
    pub leftovers: Vec<String>,
    pub crashes: Vec<String>,
}

impl Evidence {
    pub async fn gather(site: &Site, workload: &Workload, orders: &[Order], blows: &[Blow]) -> Self {
        let mut evidence = Self { orders: orders.to_vec(), blows: blows.to_vec(), ..Self::default() };
        // Flows come first, so that one that has ended has all its tasks in the list.
        for order in orders {
            if let Order::Flow { id, .. } = order {
                let shown = workload.ask(&ShowFlow { lookup: id.to_string(), hold_ms: Span::ZERO }).await;
                evidence.flows.extend(shown.map(|view| FlowRecord { id: view.flow.flow_id, status: view.flow.status }));
            }
        }
        let mut before = None;
        loop {
            let page = workload.call(&List { before, limit: Some(1000), ..List::default() }).await;
            evidence.records.extend(page.tasks.into_iter().map(Record::of));
            before = page.next;
            if before.is_none() {
                break;
            }
        }
        evidence.notices = [in_the_inbox(workload).await, in_files(site)].concat();
        let ran = fs::read_to_string(site.evidence().join("ran")).unwrap_or_default();
        evidence.traces = ran.lines().map(Trace::parse).collect();
        (evidence.leftovers, evidence.crashes) = (site.commands(), site.crashes.clone());
        evidence
    }
}

async fn in_the_inbox(workload: &Workload) -> Vec<Told> {
    let (mut told, mut after) = (Vec::new(), None);
    loop {
        let inbox = workload.call(&ReadInbox { session: SESSION.into(), after, hold_ms: Span::ZERO }).await;
        for notice in inbox.notices {
            after = Some(notice.notice_id);
            let (way, id) = ("in the inbox", notice.notice_id.to_string());
            told.extend(notice.task_id.map(|task| Told { way, notice: id, task }));
        }
        if !inbox.more {
            return told;
        }
    }
}

/// A file is cut short if the gateway was killed while it wrote, and then that was no delivery.
fn in_files(site: &Site) -> Vec<Told> {
    let read = |file: fs::DirEntry| {
        let notice: Value = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
        let task = notice["task"]["taskId"].as_str()?.parse().ok()?;
        Some(Told { way: "through a channel", notice: notice["noticeId"].as_str()?.into(), task })
    };
    fs::read_dir(site.evidence().join("notices")).unwrap().flatten().filter_map(read).collect()
}
