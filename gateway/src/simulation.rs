//! The core against model workers, over a network that drops, repeats, delays and reorders, with
//! crashes on both sides and commits that fail. It checks that what was acknowledged stays, that
//! nothing runs twice, and that the record is true.

use crate::core::Core;
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{self, Row};
use drover_bus::api::{NewTask, Options, Submit};
use drover_bus::config::{Config, QueueConfig};
use drover_bus::fleet::{Happened, Hello, Live, Orders, Outcome, Profile, Reason, Report, Ticket, Update};
use drover_bus::launch::{PerPool, Pool};
use drover_bus::task::{Ending, Status, Task};
use drover_bus::{Span, TaskId, Timestamp, WorkerId};
use proptest::prelude::*;
use proptest::test_runner::{Config as Runs, RngSeed};
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::Arc;

const GRACE: Span = Span::minutes(5);
const LISTEN: Span = Span::seconds(100);
/// Both workers serve it, and its limit is 1.
const LOCK_QUEUE: &str = "default";
/// Only worker 1 names it.
const RESERVED_QUEUE: &str = "gpu";
const SUBMIT_KEY_COUNT: u8 = 24;

#[derive(Clone, Debug)]
enum Step {
    Submit(u8),
    Cancel(usize),
    /// The index of the task, and the key of the request's run id.
    Retry(usize, u8),
    Deliver(usize),
    Repeat(usize),
    Drop(usize),
    /// The message arrives, and its commit fails.
    FailCommit(usize),
    Start(usize),
    Finish(usize, bool),
    HandBack(usize),
    Report(usize),
    Heartbeat(usize),
    RestartWorker(usize),
    RestartGateway,
    ListenAndSweep,
}

fn step() -> impl Strategy<Value = Step> {
    let (worker, any_one) = (0..2usize, 0..64usize);
    prop_oneof![
        4 => (0..SUBMIT_KEY_COUNT).prop_map(Step::Submit),
        3 => (any_one.clone(), SUBMIT_KEY_COUNT..SUBMIT_KEY_COUNT + 8).prop_map(|(index, key)| Step::Retry(index, key)),
        1 => any_one.clone().prop_map(Step::Cancel),
        14 => any_one.clone().prop_map(Step::Deliver),
        4 => any_one.clone().prop_map(Step::Repeat),
        2 => any_one.clone().prop_map(Step::Drop),
        1 => any_one.prop_map(Step::FailCommit),
        4 => worker.clone().prop_map(Step::Start),
        3 => (worker.clone(), any::<bool>()).prop_map(|(worker, well)| Step::Finish(worker, well)),
        2 => worker.clone().prop_map(Step::HandBack),
        4 => worker.clone().prop_map(Step::Report),
        3 => worker.clone().prop_map(Step::Heartbeat),
        1 => worker.prop_map(Step::RestartWorker),
        1 => Just(Step::RestartGateway),
        3 => Just(Step::ListenAndSweep),
    ]
}

#[derive(Clone)]
enum Packet {
    Update(usize, Box<Update>),
    Orders(usize, Box<Orders>),
}

#[derive(Default)]
struct Model {
    generation: i64,
    number: u64,
    accepted: i64,
    waiting: Vec<Ticket>,
    running: Vec<Ticket>,
    /// With the updates that carried each.
    reports: Vec<(Ticket, Happened, Vec<u64>)>,
}

struct World {
    core: Core,
    now: Timestamp,
    workers: [Model; 2],
    network: Vec<Packet>,
    acknowledged: BTreeMap<u8, TaskId>,
    /// What really happened to each command: it ran, and then how it ended.
    truth: BTreeMap<TaskId, Option<Status>>,
    cancelled: Vec<TaskId>,
    /// Time listened since the gateway last had news that the task's worker holds it.
    unheard: BTreeMap<TaskId, u64>,
    finals: BTreeMap<TaskId, Status>,
}

fn name(worker: usize) -> WorkerId {
    format!("w{worker}").parse().unwrap()
}

impl World {
    fn new() -> Self {
        let mut config = Config::default();
        config.queues.insert(LOCK_QUEUE.into(), QueueConfig { limit: Some(NonZero::<u32>::MIN), workdir: None });
        let core = Core::open(ledger::in_memory().unwrap(), Arc::new(config)).unwrap();
        let (workers, network, acknowledged, truth, cancelled, unheard, finals) = Default::default();
        let mut world =
            Self { core, now: Timestamp(0), workers, network, acknowledged, truth, cancelled, unheard, finals };
        (0..2).for_each(|worker| world.restart_worker(worker));
        world
    }

    fn commit<T>(&mut self, decide: impl FnOnce(&mut Core) -> Result<T>) -> T {
        self.try_commit(decide).unwrap()
    }

    fn try_commit<T>(&mut self, decide: impl FnOnce(&mut Core) -> Result<T>) -> Result<T> {
        let mut answer = None;
        for effect in self.core.transact(self.now, |core| decide(core).map(|it| answer = Some(it)))? {
            if let Effect::Order(id, orders) = effect {
                self.unheard.extend(orders.assignments.iter().map(|assignment| (assignment.ticket.task, 0)));
                self.network.push(Packet::Orders(usize::from(id != name(0)), orders));
            }
        }
        Ok(answer.unwrap())
    }

    fn load_task(&self, id: TaskId) -> Task {
        Row::load(&self.core.db, id).expect("an acknowledged task is gone").task
    }

    fn retry_task(&mut self, id: TaskId, key: u8) {
        let get_root = |task: &Task| task.about.retry_root.unwrap_or(task.task_id);
        let root = get_root(&self.load_task(id));
        let mut tasks = self.acknowledged.values().map(|id| self.load_task(*id));
        let is_chain_active = tasks.any(|task| get_root(&task) == root && !task.status.is_final());
        let result = self.try_commit(|core| core.retry_task(id, format!("run-{key}")));
        match (self.acknowledged.get(&key), result) {
            (Some(earlier), Ok(copy)) => assert_eq!(*earlier, copy, "one run id made two retries"),
            (Some(earlier), Err(_)) => assert_ne!(self.load_task(*earlier).about.retry_of, Some(id)),
            (None, Err(_)) => assert!(is_chain_active, "the retry of finished task {id} was refused"),
            (None, Ok(copy)) => {
                assert!(!is_chain_active, "task {id} was retried while its work was active");
                self.acknowledged.insert(key, copy);
                // A retry stops the lost attempts that it replaces.
                let tasks = self.acknowledged.values().map(|id| self.load_task(*id));
                let lost: Vec<_> = tasks.filter(|task| get_root(task) == root && task.status == Status::Lost).collect();
                self.cancelled.extend(lost.iter().map(|task| task.task_id));
            }
        }
    }

    fn check_placement(&self, worker_index: usize, id: TaskId) {
        let task = self.load_task(id);
        assert!(task.queue != RESERVED_QUEUE || worker_index == 1, "task {id} ran outside its reserved queue");
        let holds_lock = |task: &Task| task.queue == LOCK_QUEUE && task.status != Status::Lost;
        let mut running = self.workers.iter().flat_map(|worker| &worker.running);
        let is_locked = running.any(|ticket| holds_lock(&self.load_task(ticket.task)));
        assert!(!(is_locked && holds_lock(&task)), "task {id} started while another task held its lock");
    }

    /// Keepers and their journals outlive a worker. What it had not started does not.
    fn restart_worker(&mut self, index: usize) {
        let generation = self.workers[index].generation + 1;
        let queues = if index == 1 { vec![LOCK_QUEUE.into(), RESERVED_QUEUE.into()] } else { Vec::new() };
        let hello = Hello {
            generation,
            boot: "boot".into(),
            home: "home".into(),
            profile: Profile { slots: 2, queues, ..Profile::default() },
        };
        let welcome = self.commit(|core| core.on_hello(name(index), hello));
        let worker = &mut self.workers[index];
        (worker.generation, worker.number, worker.accepted, worker.waiting) =
            (generation, 0, welcome.through, Vec::new());
        worker.reports.retain(|(_, what, _)| !matches!(what, Happened::Returned(_)));
        worker.reports.iter_mut().for_each(|(.., updates)| updates.clear());
        for held in welcome.held {
            if !worker.running.contains(&held.ticket)
                && worker.reports.iter().all(|(ticket, ..)| *ticket != held.ticket)
            {
                assert!(held.markers_intact, "{held:?} left no trace, yet the gateway says that it started");
                worker.reports.push((held.ticket, Happened::Returned(Reason::Unstarted), Vec::new()));
            }
        }
    }

    fn send_update(&mut self, index: usize, is_heartbeat: bool) {
        let worker = &mut self.workers[index];
        worker.number += 1;
        worker.reports.iter_mut().for_each(|(.., updates)| updates.push(worker.number));
        let mut credit = PerPool::default();
        credit[Pool::Queue] = 3u32.saturating_sub((worker.waiting.len() + worker.running.len()) as u32);
        let tickets =
            worker.waiting.iter().chain(&worker.running).chain(worker.reports.iter().map(|(ticket, ..)| ticket));
        let update = Update {
            epoch: self.core.epoch.clone(),
            generation: worker.generation,
            number: worker.number,
            accepted: worker.accepted,
            credit,
            lending: Vec::new(),
            leaving: false,
            reports: worker
                .reports
                .iter()
                .map(|(ticket, what, _)| Report { ticket: *ticket, age_ms: Span(0), what: what.clone() })
                .collect(),
            forgotten: Vec::new(),
            live: is_heartbeat.then(|| tickets.map(|ticket| Live { ticket: *ticket, quiet_ms: None }).collect()),
            lacks: Vec::new(),
        };
        self.network.push(Packet::Update(index, Box::new(update)));
    }

    fn deliver(&mut self, packet: Packet) {
        match packet {
            Packet::Update(index, update) => {
                // A heartbeat that is overtaken by a later update says nothing new.
                let worker = &self.workers[index];
                let is_latest = (update.generation, update.number) == (worker.generation, worker.number);
                let is_first = self
                    .core
                    .roster
                    .get(&name(index))
                    .and_then(|known| known.heard.as_ref())
                    .is_none_or(|heard| heard.number < update.number);
                let alive = update.live.iter().flatten().filter(|_| is_latest && is_first);
                self.unheard.extend(alive.map(|live| (live.ticket.task, 0)));
                self.commit(|core| core.on_update(&name(index), *update));
            }
            Packet::Orders(index, orders) if orders.generation == self.workers[index].generation => {
                assert!(!orders.stranger, "the gateway forgot a worker that it had welcomed");
                let worker = &mut self.workers[index];
                worker
                    .reports
                    .retain(|(.., updates)| orders.acknowledged.iter().all(|number| !updates.contains(number)));
                if orders.after <= worker.accepted {
                    worker.waiting.extend(
                        orders.assignments.iter().map(|new| new.ticket).filter(|new| new.seq > worker.accepted),
                    );
                    worker.accepted = worker.accepted.max(orders.through);
                }
                for ticket in orders.cancels {
                    assert!(
                        self.cancelled.contains(&ticket.task) || !self.workers[index].running.contains(&ticket),
                        "stopped unasked"
                    );
                    self.hand_back(index, ticket);
                    self.end(index, ticket, Status::Cancelled);
                }
            }
            Packet::Orders(..) => {}
        }
    }

    fn hand_back(&mut self, index: usize, ticket: Ticket) {
        let worker = &mut self.workers[index];
        let returned = worker.waiting.extract_if(.., |waiting| *waiting == ticket);
        worker.reports.extend(returned.map(|ticket| (ticket, Happened::Returned(Reason::Unstarted), Vec::new())));
    }

    fn end(&mut self, index: usize, ticket: Ticket, status: Status) {
        let worker = &mut self.workers[index];
        if worker.running.extract_if(.., |running| *running == ticket).count() > 0 {
            self.truth.insert(ticket.task, Some(status));
            let outcome = Outcome { ran_ms: Some(Span(1)), ..Outcome::without_run(status, Ending::default()) };
            worker.reports.push((ticket, Happened::Ended(Box::new(outcome)), Vec::new()));
        }
    }

    fn take(&mut self, any: usize) -> Option<Packet> {
        (!self.network.is_empty()).then(|| self.network.remove(any % self.network.len()))
    }

    fn apply(&mut self, step: Step) {
        self.now = self.now + Span(10);
        match step {
            Step::Submit(key) => {
                let task =
                    NewTask { command: Some("work".into()), run_id: Some(format!("run-{key}")), ..NewTask::default() };
                let queue = [LOCK_QUEUE, RESERVED_QUEUE, "other", "other"][usize::from(key % 4)];
                let options = Options {
                    scratch: Some(true),
                    priority: Some(i32::from(key % 3)),
                    queue: Some(queue.into()),
                    ..Options::default()
                };
                let request = Submit { tasks: vec![task], options, ..Submit::default() };
                let id = self.commit(|core| core.submit(request, Pool::Queue, None)).task_ids.0[0].0;
                assert_eq!(*self.acknowledged.entry(key).or_insert(id), id, "one run id made two tasks");
            }
            Step::Cancel(any) => {
                if let Some(id) = self.acknowledged.values().cycle().nth(any).copied() {
                    self.cancelled.push(id);
                    self.commit(|core| core.cancel(id));
                }
            }
            Step::Retry(index, key) => {
                if let Some(id) = self.acknowledged.values().cycle().nth(index).copied() {
                    self.retry_task(id, key);
                }
            }
            Step::Deliver(any) => self.take(any).into_iter().for_each(|packet| self.deliver(packet)),
            Step::Repeat(any) => {
                let packet = self.take(any);
                self.network.extend(packet.iter().chain(&packet).cloned());
            }
            Step::Drop(any) => drop(self.take(any)),
            Step::FailCommit(any) => {
                if let Some(Packet::Update(index, update)) = self.take(any) {
                    let failing = |core: &mut Core| {
                        core.on_update(&name(index), *update)?;
                        core.dispatch()?;
                        Err(rusqlite::Error::InvalidQuery.into())
                    };
                    assert!(self.core.transact(self.now, failing).is_err());
                }
            }
            Step::Start(index) if !self.workers[index].waiting.is_empty() => {
                self.check_placement(index, self.workers[index].waiting[0].task);
                let worker = &mut self.workers[index];
                let ticket = worker.waiting.remove(0);
                assert!(self.truth.insert(ticket.task, None).is_none(), "task {} ran twice", ticket.task);
                worker.running.push(ticket);
                worker.reports.push((ticket, Happened::Started { pid: 1 }, Vec::new()));
            }
            Step::Finish(index, well) if !self.workers[index].running.is_empty() => {
                self.end(index, self.workers[index].running[0], if well { Status::Succeeded } else { Status::Failed });
            }
            Step::HandBack(index) if !self.workers[index].waiting.is_empty() => {
                self.hand_back(index, self.workers[index].waiting[0])
            }
            Step::Start(_) | Step::Finish(..) | Step::HandBack(_) => {}
            Step::Report(index) => self.send_update(index, false),
            Step::Heartbeat(index) => self.send_update(index, true),
            Step::RestartWorker(index) => self.restart_worker(index),
            Step::RestartGateway => {
                let db = std::mem::replace(&mut self.core.db, rusqlite::Connection::open_in_memory().unwrap());
                self.core = Core::open(db, self.core.config.clone()).unwrap();
                self.unheard.values_mut().for_each(|unheard| *unheard = 0);
            }
            Step::ListenAndSweep => {
                self.now = self.now + LISTEN;
                self.unheard.values_mut().for_each(|unheard| *unheard += LISTEN.0);
                self.commit(|core| {
                    core.on_listened(LISTEN);
                    core.sweep_step()
                });
            }
        }
        self.check_records();
    }

    fn check_records(&mut self) {
        for id in self.acknowledged.values() {
            let task = self.load_task(*id);
            let truth = self.truth.get(id).copied();
            if let Some(earlier) = self.finals.get(id) {
                assert_eq!(task.status, *earlier, "a final status changed");
                assert!(task.facts.late_result.is_none_or(|late| Some(Some(late.status)) == truth));
                continue;
            }
            match task.status {
                Status::Queued => continue,
                Status::Running => assert!(truth.is_some(), "task {id} is running, and never started"),
                Status::Lost => assert!(self.unheard[id] >= GRACE.0, "task {id} was lost before its grace"),
                Status::Cancelled => {
                    assert!(self.cancelled.contains(id) && truth.is_none_or(|end| end == Some(Status::Cancelled)))
                }
                status => assert_eq!(truth, Some(Some(status))),
            }
            self.finals.extend(task.status.is_final().then_some((*id, task.status)));
        }
    }

    /// Once messages arrive again, everything ends, and no result is left out of the record.
    fn heal(&mut self) {
        for _ in 0..40 {
            for worker in 0..2 {
                [Step::Start(worker), Step::Finish(worker, true), Step::Heartbeat(worker)]
                    .into_iter()
                    .for_each(|step| self.apply(step));
            }
            while let Some(packet) = self.take(0) {
                self.deliver(packet);
            }
        }
        self.check_records();
        for id in self.acknowledged.values() {
            let task = self.load_task(*id);
            assert!(task.status.is_final(), "task {id} is stuck");
            let recorded = task.facts.late_result.map_or(task.status, |late| late.status);
            assert!(self.truth.get(id).is_none_or(|end| *end == Some(recorded)), "the result of task {id} is missing");
        }
        let tasks = self.acknowledged.values().map(|id| self.load_task(*id));
        let failures = tasks.filter(|task| task.status != Status::Succeeded && task.facts.retried_by.is_none());
        assert_eq!(
            BTreeSet::from_iter(crate::tasks::unawaited::list_failures(&self.core.db).unwrap()),
            failures.filter(|task| task.dismissed_at.is_none()).map(|task| task.task_id).collect()
        );
        assert_eq!(crate::tasks::summary(&self.core.db).unwrap().terminal, self.acknowledged.len() as u64);
    }
}

proptest! {
    #![proptest_config(Runs { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 200, ..Runs::default() })]

    #[test]
    fn the_promises_hold_whatever_becomes_of_the_messages(steps in prop::collection::vec(step(), 100..400)) {
        let mut world = World::new();
        steps.into_iter().for_each(|step| world.apply(step));
        world.heal();
    }
}
