//! Starting, watching and stopping the parts of a deployment on this host.

mod at_boot;
mod detach;
mod down;
mod listen;
mod nats_config;
mod nats_server;
mod restart;
mod roles;
mod started;
mod status;
mod stop;
mod supervisor;
mod tokens;

pub use at_boot::Service;
pub use detach::{needs_start, start_detached};
pub use down::Down;
pub use listen::reachable;
pub use nats_server::{NATS_COMMAND, become_nats_server, find as find_nats_server};
pub use restart::restart;
pub use roles::{Gateway, Worker};
pub use status::{pressure, status};
pub use supervisor::Up;
pub use tokens::TokenCommand;
