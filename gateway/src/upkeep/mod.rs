//! Keeping the ledger honest and small: the audit, the sweeper, and the status that sums them up.

mod audit;
mod examine;
mod maintenance;
mod status;
mod sweep;

pub use maintenance::sweep_for_ever;
