//! `drover exec`, `drover process` and `drover tool`: three doors to the exec and process tools.

mod actions;
mod attach;
mod calls;
mod exec;
mod tool;

pub use actions::Process;
pub use calls::{ExecCall, LooseId, ProcessCall, milliseconds, needs, parse_call};
pub use exec::{Exec, from_here, until_yielded};
pub use tool::Tool;
