//! Notices. Each is committed with the change that it tells of, and kept until it is delivered to a
//! channel or acknowledged in an inbox, always under the same id.

mod adhoc;
mod channel;
mod inbox;
mod notices;
mod outbox;
mod routes;
pub mod wording;

pub use adhoc::{adhoc_webhook, is_adhoc};
pub use notices::{Entry, Kind, expect_delivery};
pub use outbox::Outbox;
