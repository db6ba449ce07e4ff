//! Agent runs. Each is a task whose command is one turn of an agent, in a session that may outlast it.

mod ending;
mod heartbeat;
mod permission;
mod scope;
mod sessions;
mod spawn;

pub use ending::{answer_of, descendants};
pub use heartbeat::HEARTBEAT_TURNS;
pub use permission::pending_permission;
pub use sessions::{active_below, session_of};
pub use spawn::Plan;
