//! The last 16 KiB of each attempt's output.

use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::output::Tail;
use drover_bus::{Blob, TaskId, to_json};
use rusqlite::{Connection, params};

pub fn store(db: &Connection, task: TaskId, attempt: u32, tail: &Tail) -> Result<()> {
    let values =
        params![task.0, attempt, tail.offset as i64, tail.line as i64, to_json(&tail.flips), tail.screen, tail.data.0];
    db.run("INSERT OR REPLACE INTO tails VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

pub fn load(db: &Connection, task: TaskId, attempt: u32) -> Result<Option<Tail>> {
    let sql = "SELECT start, line, flips, screen, data FROM tails WHERE task_id = ? AND attempt = ?";
    db.first(sql, (task.0, attempt), |row| {
        let (offset, line) = (row.unsigned(0)?, row.unsigned(1)?);
        Ok(Tail { offset, line, flips: row.json(2)?, screen: row.get(3)?, data: Blob(row.get(4)?) })
    })
}
