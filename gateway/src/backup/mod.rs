//! Copying the ledger, putting a copy back, and the pause that keeps a restored ledger from repeating work.

mod copy;
mod integrity;
mod pause;
mod restore;
mod write;

pub use copy::{remove_abandoned_drafts, save_open_ledger};
pub use integrity::{LedgerHealth, check_ledger};
pub use pause::{Recovery, is_backup, paused_since, restore_pause};
pub use restore::{Restored, restore};
pub use write::{BackedUp, back_up};

/// Stands in `surroundings.environment` for one that a backup left out. No environment has this id.
const LEFT_OUT: i64 = 0;
