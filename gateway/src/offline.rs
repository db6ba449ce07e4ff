//! Reading the ledger while the gateway is down. Nothing is written, and nothing is judged lost.

use crate::fault::Result;
use crate::ledger;
use drover_bus::Error;
use drover_bus::api::Operation;
use drover_bus::config::Config;
use drover_bus::home::Home;
use rusqlite::Connection;

/// An operation that the ledger alone can answer.
pub trait Stored: Operation {
    #[doc(hidden)]
    fn read(self, db: &Connection, config: &Config) -> Result<Self::Reply>;
}

pub struct OfflineLedger {
    db: Connection,
    config: Config,
}

impl OfflineLedger {
    /// A state directory that has no ledger yet reads as empty.
    pub fn open(home: &Home, config: Config) -> Result<Self, Error> {
        let path = home.ledger();
        ledger::check_header(&path)?;
        let db = if path.exists() { ledger::open_in_current_format(&path)? } else { ledger::in_memory()? };
        Ok(Self { db, config })
    }

    pub fn read<O: Stored>(&self, operation: O) -> Result<O::Reply, Error> {
        Ok(operation.read(&self.db, &self.config)?)
    }
}
