//! The worker: it asks the gateway for work, hands each command to a keeper, and reports what happened.
//!
//! A keeper is a small process of its own, so a command outlives the worker, the gateway and the bus.

pub mod agent;
mod clock;
mod directory;
mod door;
mod foreground;
mod journal;
pub mod keeper;
mod log;
mod policy;
mod program;
mod scratch;
mod shift;
mod start;
mod sys;
mod tree;
mod wire;

pub use foreground::Foreground;
pub use program::find as find_program;
pub use shift::missing_agents;
pub use start::{Settings, run};
pub use sys::{close_inherited_on_exec, raise_file_limit, release_free_memory};
pub use tree::send_signal;
