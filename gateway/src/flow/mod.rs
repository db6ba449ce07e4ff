//! Task Flow. A managed flow is driven by its own controller, or by the gateway from a workflow file,
//! and a mirrored flow is a view of one agent task. A flow's advance commits with the end of its task.

mod agenda;
mod agent;
mod cancel;
mod environment;
mod failure;
mod gates;
mod groups;
mod launch;
mod lookup;
mod managed;
mod outcome;
mod progress;
mod retry;
mod run;
mod scheduled;
mod scope;
mod steps;
mod store;
mod timers;
pub mod upkeep;
mod values;
mod view;

pub use agenda::Agenda;
pub use run::Prepared;
pub use timers::shift_deadlines;
