//! Tasks: how they are admitted, how their status changes, and how they are read.

pub mod admission;
mod attempts;
mod board;
pub mod cancel;
mod counts;
mod deadlock;
mod duplicates;
mod kind;
mod lifecycle;
pub mod listing;
pub mod lookup;
pub mod output;
mod progress;
mod record;
mod retry;
mod stdin;
mod submit;
pub mod surroundings;
pub mod tails;
mod track;
pub mod unawaited;
mod wait;

pub use counts::{Counts, count_tasks, summary};
pub use kind::{EVENT_TASK_KIND, FLOW_TASK_KIND, Owner, Work};
pub use record::End;
pub use retry::find_latest_retry;
