//! Whether a ledger's file is sound.

use crate::agent::HEARTBEAT_TURNS;
use crate::fault::{Fault, Result, is_damage};
use crate::ledger::{self, Sql};
use drover_bus::Error;
use drover_bus::home::Home;
use drover_bus::text::one_line;
use rusqlite::Connection;
use std::path::Path;

pub struct LedgerHealth {
    pub tasks: u64,
    pub bytes: u64,
    pub has_imports: bool,
}

/// Reads all of the ledger, whether or not a gateway is writing it. `None` if there is none yet.
pub fn check_ledger(home: &Home) -> Result<Option<LedgerHealth>, Error> {
    let check = || {
        let Some(db) = open_if_present(&home.ledger())? else { return Ok(None) };
        super::Recovery::load(&db)?;
        verify(&db, &home.ledger())?;
        let bytes = db.count("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?;
        Ok(Some(LedgerHealth {
            tasks: crate::tasks::count_tasks(&db)?,
            bytes,
            has_imports: crate::import::has_imports(&db)?,
        }))
    };
    check().map_err(Fault::without_way_out)
}

pub fn open_if_present(path: &Path) -> Result<Option<Connection>> {
    ledger::check_header(path)?;
    path.exists().then(|| ledger::open_for_reading(path)).transpose()
}

/// Checks every page, index and constraint, and that the counts agree with the tasks that are counted.
pub fn verify(db: &Connection, path: &Path) -> Result<()> {
    let miscounted = format!(
        "SELECT 'its counts of ' || status || ' tasks are wrong' FROM (
            SELECT queue, runtime, status, -tasks AS tasks FROM counts
            UNION ALL SELECT queue, runtime, status, 1 FROM tasks WHERE id NOT IN ({HEARTBEAT_TURNS}))
        GROUP BY queue, runtime, status HAVING sum(tasks) != 0"
    );
    for check in ["SELECT * FROM pragma_integrity_check(1) WHERE integrity_check != 'ok'", &miscounted] {
        let damage = match db.value::<String>(check, []) {
            Err(Fault::Ledger(cause)) if is_damage(&cause) => Some(cause.to_string()),
            damage => damage?,
        };
        if let Some(damage) = damage {
            let (path, damage) = (path.display(), one_line(damage.trim_start_matches("*** in database main ***")));
            return Err(Fault::Unusable(format!("the ledger {path} is damaged ({damage})")));
        }
    }
    Ok(())
}
