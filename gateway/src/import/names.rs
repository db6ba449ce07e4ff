//! The ids that records had before they were imported. An entry outlives its record, so that what was pruned or
//! removed here does not come back with the next import.

use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use rusqlite::Connection;

drover_bus::words! {
    /// What a former id stands for.
    Name as "kind of former id" {
        Task = "task",
        /// The key of a stored flow.
        Flow = "flow",
        /// The task whose view a flow is.
        Mirror = "mirror",
        /// A job keeps its id.
        Job = "job",
    }
}

/// The record may be gone since.
pub fn find_former(db: &Connection, kind: Name, former: &str) -> Result<Option<i64>> {
    db.value("SELECT id FROM imports WHERE kind = ? AND former = ?", (kind.as_str(), former))
}

pub fn has_imports(db: &Connection) -> Result<bool> {
    Ok(db.count("SELECT EXISTS (SELECT 1 FROM imports)", [])? > 0)
}

impl Core {
    pub(super) fn remember(&self, kind: Name, former: &str, id: i64) -> Result<()> {
        self.db
            .run("INSERT OR IGNORE INTO imports VALUES (?, ?, ?, ?)", (kind.as_str(), former, id, self.now.0))
            .map(drop)
    }
}
