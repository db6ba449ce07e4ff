//! The one error type that crosses the bus: a stable code for programs, a message for people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

words! {
    ErrorCode as "error code" {
        /// The request itself is wrong; sending it again cannot help.
        Invalid = "invalid",
        NotFound = "not_found",
        /// The request is well formed, but the state of its subject rules it out.
        Conflict = "conflict",
        Forbidden = "forbidden",
        TooLarge = "too_large",
        /// Nothing was there to take the request, so it had no effect.
        Unavailable = "unavailable",
        /// No answer came: the request may or may not have been carried out.
        Timeout = "timeout",
        /// The ledger or another file could not be read or written.
        Storage = "storage",
        Protocol = "protocol",
        /// Another ledger answers than the one that the request was meant for, so earlier outcomes are unknown.
        LedgerChanged = "ledger_changed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// Which task of a batch was refused, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), index: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Invalid, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Conflict, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Forbidden, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::TooLarge, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Unavailable, message)
    }

    pub fn storage(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Storage, message)
    }

    /// Whether the same request may succeed once the missing part is back.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, ErrorCode::Unavailable | ErrorCode::Timeout)
    }
}

/// Says what was being done when a file operation failed.
pub trait Context<T> {
    fn doing<D: Display>(self, what: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Context<T> for Result<T, E> {
    fn doing<D: Display>(self, what: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| Error::storage(format!("cannot {}: {}", what(), cause.into())))
    }
}
