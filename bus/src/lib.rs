//! What drover's parts say to each other, and how it travels: records, operations, subjects,
//! the two transports and the typed client. Nothing here touches SQLite or runs a user's command.

#[macro_use]
mod words;

pub mod access;
pub mod agent;
pub mod api;
mod boot;
mod bytes_json;
mod client;
pub mod config;
pub mod cron;
mod envelope;
mod error;
pub mod event;
pub mod fleet;
pub mod flow;
pub mod home;
mod ids;
pub mod json_numbers;
pub mod launch;
pub mod link;
pub mod output;
pub mod retry;
pub mod schedule;
mod schemas;
pub mod session;
mod spelling;
mod subjects;
pub mod task;
pub mod text;
mod time;

pub use boot::boot_id;
pub use bytes_json::{Blob, OsText};
pub use client::Client;
pub use envelope::{Envelope, PROTOCOL, decode_reply, encode_ledger_reply, encode_reply};
pub use error::{Context, Error, ErrorCode, Result};
pub use ids::{Epoch, FlowId, NoticeId, TaskId, WorkerId, fresh_id};
pub use spelling::{nearest, with_nearest_key};
pub use subjects::{Subjects, inbox_of};
pub use time::{Span, Timestamp};

/// JSON that is passed along without being read.
pub type Json = Box<serde_json::value::RawValue>;

/// For `skip_serializing_if`: records leave out what is unset.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Serializes one of drover's own types.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("drover's types have string keys and no fallible fields")
}

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
