//! The gateway: the one authority on tasks. It decides, commits to SQLite, and only then acts.
//!
//! `core` is the synchronous state machine, and `writer` the thread that runs it. Each domain folder
//! holds its rules, its SQL and its operations side by side.

mod agent;
mod api;
mod backup;
mod core;
mod cron;
mod delivery;
mod effects;
mod fault;
mod fleet;
mod flow;
mod http;
mod import;
mod ledger;
mod metrics;
mod namespace_lease;
mod offline;
mod process;
mod queue;
mod serve;
#[cfg(test)]
mod simulation;
mod tasks;
mod upkeep;
mod watchers;
mod writer;

pub use backup::{BackedUp, LedgerHealth, Restored, back_up, check_ledger, restore};
pub use offline::{OfflineLedger, Stored};
pub use serve::run;
