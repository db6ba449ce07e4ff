//! The gateway's side of its workers: who they are, what they hold, and what they report.

mod beat;
mod leases;
mod orders;
mod reports;
mod roster;
mod traffic;

pub use beat::beat;
pub use leases::Leases;
pub use roster::{Roster, Worker};
pub use traffic::hear;
