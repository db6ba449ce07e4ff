//! The commands that add work and wait for it.

mod batch;
mod caller;
pub mod follow;
mod interrupt;
pub mod keyboard;
mod options;
mod output_sink;
mod run;
mod stdin_replay;
mod submit;
mod track;
pub mod wait;
mod workflow_wait;

pub use caller::caller;
pub use interrupt::{cancel_on_signal, cancel_own};
pub use options::{CommandLine, RouteFlags, SessionFlag, TaskFlags, variable};
pub use run::Run;
pub use submit::{Submit, is_notable, unknown_outcome};
pub use track::Track;
pub use wait::{STILL_RUNNING, Wait};
