//! The queue: which task is eligible, which goes next, and to which worker.

mod approvals;
mod dispatch;
mod eligibility;
mod lanes;
mod settings;
mod waiting;

pub use dispatch::assignment_of;
pub use lanes::Lanes;
pub use settings::{Queues, is_built_in_queue};
