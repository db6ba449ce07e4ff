//! Bringing the ledger into line with the state directory and the retention that it is opened with.

use super::Sql;
use crate::fault::Result;
use crate::tasks::surroundings;
use drover_bus::Span;
use rusqlite::Connection;

/// Writes nothing unless one of them has changed.
pub fn apply_settings(db: &mut Connection, state_dir_id: Option<&str>, retention: Span) -> Result<()> {
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
    let (old_id, old_retention_ms): (Option<String>, Option<i64>) =
        db.query_row("SELECT state_dir_id, retention_ms FROM ledger", [], read)?;
    let retention_ms = retention.0 as i64;
    if (old_id.as_deref(), old_retention_ms) == (state_dir_id, Some(retention_ms)) {
        return Ok(());
    }
    let transaction = db.transaction()?;
    surroundings::transfer_state_directory(&transaction, old_id.as_deref(), state_dir_id)?;
    if let Some(difference) = old_retention_ms.map(|old| retention_ms - old).filter(|difference| *difference != 0) {
        transaction
            .run("UPDATE tasks SET cleanup_after = cleanup_after + ? WHERE cleanup_after IS NOT NULL", [difference])?;
    }
    transaction.run("UPDATE ledger SET state_dir_id = ?, retention_ms = ?", (state_dir_id, retention_ms))?;
    Ok(transaction.commit()?)
}
