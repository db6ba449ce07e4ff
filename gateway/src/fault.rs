//! How a request fails: it is refused, or the ledger fails under it.

use drover_bus::Error;
use rusqlite::ErrorCode;

#[derive(Debug)]
pub enum Fault {
    /// Nothing was changed, so the rest of the transaction stands.
    Refused(Error),
    /// The whole transaction is void.
    Ledger(rusqlite::Error),
    /// Why a file that was opened or checked cannot serve as a ledger.
    Unusable(String),
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

const WAY_OUT: &str = "Run `drover restore` with a backup, or move its directory aside to start with an empty ledger.";

pub fn is_damage(cause: &rusqlite::Error) -> bool {
    matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Fault {
    /// For a caller that has advice of its own on a damaged ledger.
    pub fn without_way_out(self) -> Error {
        Error::storage(match self {
            Self::Refused(refusal) => return refusal,
            Self::Unusable(why) => why,
            Self::Ledger(cause) if is_damage(&cause) => format!("the ledger is damaged ({cause})"),
            Self::Ledger(cause) if cause.sqlite_error_code() == Some(ErrorCode::DiskFull) => {
                "the ledger's disk is full, so nothing was recorded; free some space".into()
            }
            Self::Ledger(cause) => {
                format!("the ledger failed, so nothing was recorded: {cause}; check its disk and its free space")
            }
        })
    }

    /// A commit whose sync fails may be on the disk all the same, and be found there after a restart.
    pub fn during_commit(self) -> Self {
        let Self::Ledger(cause) = &self else { return self };
        if cause.sqlite_error().is_none_or(|error| error.extended_code.get() != rusqlite::ffi::SQLITE_IOERR_FSYNC) {
            return self;
        }
        let message = format!("the ledger's disk failed ({cause}), so it is unknown whether the request was recorded");
        Self::Refused(Error::new(drover_bus::ErrorCode::Timeout, message))
    }

    /// For a failure to read the reply of a request that is committed, which must not pass for a rejection.
    pub fn after_commit(self) -> Self {
        let cause = match self {
            Self::Ledger(cause) => cause.to_string(),
            fault => fault.without_way_out().message,
        };
        let message = format!("the request was carried out, but its result cannot be read: {cause}");
        Self::Refused(Error::new(drover_bus::ErrorCode::Timeout, message))
    }

    /// Says which item of a request was refused.
    pub fn at_index(self, index: usize) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(Error { index: Some(index), ..refusal }),
            fault => fault,
        }
    }
}

impl From<Error> for Fault {
    fn from(refusal: Error) -> Self {
        Self::Refused(refusal)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Ledger(cause)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let is_unusable =
            matches!(&fault, Fault::Unusable(_)) || matches!(&fault, Fault::Ledger(cause) if is_damage(cause));
        let error = fault.without_way_out();
        if is_unusable { Error::storage(format!("{error}. {WAY_OUT}")) } else { error }
    }
}
