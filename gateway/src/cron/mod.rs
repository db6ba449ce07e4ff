//! Cron. The gateway keeps the clock, and each run is a task. A slot is committed together with its
//! schedule's advance, as a run or with the reason why there was none.

mod agent_runs;
mod clock;
mod definitions;
mod directory;
mod former;
mod history;
mod listing;
mod outcome;
mod removal;
mod rescheduling;
mod retention;
mod runs;
mod scope;
mod secrets;
mod slots;
mod snapshot;
mod spec;
mod store;

pub use listing::running_jobs;
pub use retention::KEPT_RUN;
