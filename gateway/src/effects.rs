//! What the core asks for, and how each is carried out once its commit is on disk.

use crate::metrics::Measure;
use crate::serve::Gateway;
use drover_bus::event::Wake;
use drover_bus::fleet::Orders;
use drover_bus::flow::FlowStatus;
use drover_bus::session::Route;
use drover_bus::{FlowId, TaskId, WorkerId, to_json};
use std::sync::Arc;

#[derive(Debug)]
pub enum Effect {
    /// `event` is a `TaskEvent`, and `change` the last token of its subject.
    Announce {
        task: TaskId,
        change: &'static str,
        event: String,
    },
    /// `event` is a `FlowEvent`.
    Flow {
        flow: FlowId,
        status: FlowStatus,
        event: String,
    },
    /// A task that is never announced has changed.
    Stir(TaskId),
    Measure(Measure),
    Order(WorkerId, Box<Orders>),
    Wake(Box<Wake>),
    /// The route has a notice to send.
    Send(Box<Route>),
}

impl Effect {
    pub fn assigns_work(&self) -> bool {
        matches!(self, Self::Order(_, orders) if !orders.assignments.is_empty())
    }
}

impl Gateway {
    pub fn carry_out(self: &Arc<Self>, effects: Vec<Effect>) {
        // Orders go first, so that no worker waits behind the events of a large batch.
        for effect in &effects {
            if let Effect::Order(worker, orders) = effect {
                self.link.publish(self.subjects.control(worker, Orders::VERB), to_json(orders).into());
            }
        }
        for effect in effects {
            match effect {
                Effect::Order(..) => {}
                Effect::Measure(measure) => self.http.observe(measure),
                Effect::Announce { task, change, event } => {
                    self.link.publish(self.subjects.task(task, change), event.into());
                    self.task_watchers.notify(&task);
                }
                Effect::Flow { flow, status, event } => {
                    self.link.publish(self.subjects.flow(&flow, status.as_str()), event.into());
                    self.flow_watchers.notify(&flow);
                }
                Effect::Stir(task) => self.task_watchers.notify(&task),
                Effect::Wake(wake) => {
                    self.link.publish(self.subjects.wake(&wake.session_key), to_json(&wake).into());
                    self.inbox_watchers.notify(&wake.session_key);
                }
                Effect::Send(route) => self.send_notices(*route),
            }
        }
    }
}
