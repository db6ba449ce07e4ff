//! Why an attempt failed, and whether to try again.

use drover_bus::text::{one_line, shorten};
use std::fmt;
use std::time::Duration;

const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SendFailure {
    /// One line, fit for a record or a log: it never holds a token or a secret URL.
    pub message: String,
    /// The same attempt will fail until someone changes the configuration or the target.
    pub permanent: bool,
    /// How long the service asked us to wait.
    pub retry_after: Option<Duration>,
}

impl SendFailure {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: true, retry_after: None }
    }

    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: false, retry_after: None }
    }

    /// Messages quote other programs, whose words may be long or hold terminal escapes.
    pub(super) fn on_one_line(self) -> Self {
        Self { message: shorten(&one_line(&self.message), MAX_MESSAGE_CHARS), ..self }
    }
}

impl fmt::Display for SendFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SendFailure {}
