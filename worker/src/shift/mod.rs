//! One start of a worker, from the gateway's welcome until it stops or must say hello again.
//! All of its state belongs to this one loop.

mod attempts;
mod burial;
mod examine;
mod intake;
mod keepers;
mod recovery;
mod reports;
mod requests;
mod slots;

pub use examine::missing_agents;

use crate::clock::Moment;
use crate::directory::log_path;
use crate::door::Door;
use crate::policy::Policy;
use crate::start::{Engagement, Worker};
use crate::wire::FromKeeper;
use crate::{keeper, log};
use attempts::Attempt;
use drover_bus::event::Beat;
use drover_bus::fleet::{Orders, Outcome, Ticket};
use drover_bus::home::private_directory;
use drover_bus::link::Link;
use drover_bus::{Epoch, Result, Span, Subjects, TaskId, WorkerId};
use intake::Ready;
use keepers::{JournalFile, KeeperId, Keepers};
use reports::Reports;
use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// How long a stopping worker waits for its last reports to be acknowledged.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub enum ShiftEnd {
    Stopped,
    /// With the reason.
    HelloAgain(&'static str),
}

pub enum Event {
    Keeper(KeeperId, FromKeeper),
    KeeperGone(KeeperId),
    /// Nothing is left of an attempt whose keeper died.
    Buried(Ticket, Box<Outcome>, JournalFile),
    /// A task began or ceased to wait inside drover.
    Lending(TaskId, bool),
}

pub struct Shift<'a> {
    worker: &'a Worker,
    policy: &'a mut Policy,
    link: Link,
    id: WorkerId,
    generation: i64,
    epoch: Epoch,
    heartbeat: Span,
    logs: PathBuf,
    events: mpsc::UnboundedSender<Event>,
    /// Every assignment up to this one has arrived.
    accepted: i64,
    waiting: VecDeque<Ready>,
    attempts: HashMap<Ticket, Attempt>,
    keepers: Keepers,
    slots: slots::Slots,
    reports: Reports,
    store: log::Store,
    /// Surroundings whose directory is missing here, and since when.
    lacks: HashMap<i64, (PathBuf, Instant)>,
    /// Set once the worker is stopping: when it stops at the latest.
    leaving: Option<Instant>,
}

impl<'a> Shift<'a> {
    pub async fn work(
        worker: &'a Worker,
        policy: &'a mut Policy,
        engagement: Engagement,
        stop: &mut Pin<&mut impl Future<Output = ()>>,
    ) -> Result<ShiftEnd> {
        let Engagement { link, endpoint, identity, welcome } = engagement;
        let (events, mut inbox) = mpsc::unbounded_channel();
        let logs = worker.directory.logs(&welcome.epoch);
        private_directory(&logs)?;
        let control = worker.subjects.control(&identity.id, ">");
        let mut orders = link.subscribe(control.clone()).await?;
        let mut beats = link.subscribe(worker.subjects.beat()).await?;
        let door = Door {
            bus: link.clone(),
            subjects: worker.subjects.clone(),
            worker: identity.id.clone(),
            events: events.clone(),
        };
        let _door = door.open(worker.directory.door()).await?;
        let mut link_state = link.state();
        let mut shift = Shift {
            keepers: Keepers::new(worker, &welcome, events.clone()),
            slots: slots::Slots::new(worker),
            store: log::Store::default(),
            worker,
            policy,
            link,
            id: identity.id,
            generation: identity.generation,
            epoch: welcome.epoch,
            heartbeat: welcome.heartbeat_ms,
            logs,
            events,
            accepted: welcome.through,
            waiting: VecDeque::new(),
            attempts: HashMap::new(),
            reports: Reports::default(),
            lacks: HashMap::new(),
            leaving: None,
        };
        shift.recover(&welcome.held)?;
        tracing::info!("worker {} is working with {} slots, on {endpoint}", shift.id, worker.profile.slots);

        let (mut connection, mut next_heartbeat) = (String::new(), Instant::now());
        let mut timer = std::pin::pin!(tokio::time::sleep_until(next_heartbeat));
        let (mut last_turn, mut _outage) = (Moment::now(), None);
        let why = loop {
            // What it was sent before it stood still may have been called lost since, and must not start now.
            if std::mem::replace(&mut last_turn, Moment::now()).age() >= welcome.lost_grace_ms {
                break "it stood still for longer than the lost grace";
            }
            if Instant::now() >= next_heartbeat {
                if !shift.link.is_up() && worker.endpoint().is_some_and(|now| now != endpoint) {
                    break "the bus has moved";
                }
                shift.send_heartbeat();
                next_heartbeat = Instant::now() + shift.heartbeat.duration();
            }
            shift.fill_slots();
            shift.send_reports();
            if shift.leaving.is_some_and(|by| Instant::now() >= by || shift.has_settled()) {
                shift.link.settle().await;
                return Ok(ShiftEnd::Stopped);
            }
            let hand_back = shift.waiting.front().map(|ready| ready.since + keeper::LONGEST_WAIT);
            let due = [hand_back, shift.reports.next_timer(), shift.leaving]
                .into_iter()
                .flatten()
                .fold(next_heartbeat, Ord::min);
            // A timer that fires early costs one turn of the loop, which is less than moving it each time.
            if due < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(due);
            }

            tokio::select! {
                Some(event) = inbox.recv() => {
                    shift.on_event(event);
                    while let Ok(event) = inbox.try_recv() {
                        shift.on_event(event);
                    }
                }
                Some(message) = orders.next() => match Subjects::rest(&control, &message.subject) {
                    Orders::VERB => match serde_json::from_slice::<Orders>(&message.payload) {
                        Ok(orders) if orders.generation != shift.generation => {}
                        Ok(orders) if orders.stranger => break "the gateway does not know it",
                        Ok(orders) => shift.on_orders(orders),
                        Err(cause) => tracing::warn!("the gateway's orders are unreadable: {cause}"),
                    },
                    verb => shift.on_request(verb, &message),
                },
                Some(message) = beats.next() => {
                    if let Ok(beat) = serde_json::from_slice::<Beat>(&message.payload) && beat.connection != connection {
                        (connection, shift.heartbeat, next_heartbeat) = (beat.connection, beat.interval_ms, Instant::now());
                        shift.reports.send_all_again();
                    }
                }
                Ok(()) = link_state.changed() => {
                    _outage = (!shift.link.is_up()).then(|| AbortOnDropHandle::new(tokio::spawn(tell_of_outage(endpoint.clone()))));
                    if link_state.borrow().refused {
                        break "the bus refused its credentials";
                    }
                    next_heartbeat = Instant::now();
                    shift.reports.send_all_again();
                }
                () = &mut timer => {}
                () = &mut *stop, if shift.leaving.is_none() => shift.begin_leaving(),
            }
        };
        Ok(if shift.leaving.is_some() { ShiftEnd::Stopped } else { ShiftEnd::HelloAgain(why) })
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Keeper(keeper, message) => self.on_keeper_message(keeper, message),
            Event::KeeperGone(keeper) => self.on_keeper_gone(keeper),
            Event::Buried(ticket, outcome, journal) => self.on_ended(ticket, Moment::now(), outcome, Some(journal)),
            Event::Lending(task, lending) => self.on_lending(task, lending),
        }
    }

    fn begin_leaving(&mut self) {
        self.leaving = Some(Instant::now() + LAST_WORDS);
        self.hand_back_all();
        self.reports.hurry();
    }

    fn has_settled(&self) -> bool {
        !self.link.is_up() || (self.reports.is_empty() && !self.keepers.any_holds_next())
    }

    fn log_of(&self, ticket: Ticket) -> PathBuf {
        log_path(&self.logs, ticket.task, ticket.attempt)
    }
}

/// The link reconnects by itself and gives no reasons, so a try of its own finds out what an operator must know.
async fn tell_of_outage(endpoint: drover_bus::home::Endpoint) {
    let mut pauses = drover_bus::retry::Pauses::new(Duration::from_secs(2), Duration::from_secs(600));
    loop {
        pauses.sleep().await;
        if let Err(cause) = Link::connect(&endpoint).await {
            tracing::warn!("{cause}; commands go on, and the worker keeps trying");
        }
    }
}
