//! Making a backup: one state of the ledger, without callers' environments.

use super::LEFT_OUT;
use super::copy::{Draft, directory_of};
use super::integrity::{open_if_present, verify};
use super::pause::is_backup;
use crate::fault::Result;
use crate::ledger::Sql;
use drover_bus::home::{Home, MINIMAL_VARIABLES};
use drover_bus::{Context, Error, Timestamp, to_json};
use rusqlite::Connection;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackedUp {
    pub path: String,
    pub bytes: u64,
    pub backed_up_at: Timestamp,
    pub tasks: u64,
    pub cron_jobs: u64,
}

/// Needs no gateway, and holds up none. `file` is absolute, and is replaced only if it is an earlier backup.
pub fn back_up(home: &Home, file: &Path) -> Result<BackedUp, Error> {
    Ok(write(home, file)?)
}

fn write(home: &Home, file: &Path) -> Result<BackedUp> {
    refuse_other_file(file)?;
    let (path, backed_up_at) = (home.ledger(), Timestamp::now());
    let ledger = open_if_present(&path)?
        .ok_or_else(|| Error::not_found(format!("there is no ledger in {} to back up", home.path().display())))?;
    // The first copy still holds the environments, so it stays beside the ledger.
    let whole = Draft::of(&ledger, directory_of(&path))?;
    drop(ledger);
    verify(&whole.db, &path)?;
    leave_out_environments(&whole.db)?;
    crate::flow::shift_deadlines(&whole.db, backed_up_at)?;
    whole.db.run("DELETE FROM recovery", [])?;
    whole.db.run("INSERT INTO recovery (backed_up_at, home) VALUES (?, ?)", (backed_up_at.0, home.id()))?;

    let backup = Draft::of(&whole.db, directory_of(file))?;
    let tasks = crate::tasks::count_tasks(&backup.db)?;
    let cron_jobs = backup.db.count("SELECT count(*) FROM cron_jobs", [])?;
    backup.put_at(file)?;
    let bytes = file.metadata().doing(|| format!("read {}", file.display()))?.len();
    Ok(BackedUp { path: file.display().to_string(), bytes, backed_up_at, tasks, cron_jobs })
}

fn refuse_other_file(file: &Path) -> Result<()> {
    let Ok(existing) = file.symlink_metadata() else { return Ok(()) };
    let is_earlier = || open_if_present(file).ok().flatten().is_some_and(|db| is_backup(&db).unwrap_or(false));
    if existing.is_file() && (existing.len() == 0 || is_earlier()) {
        return Ok(());
    }
    Err(Error::conflict(format!("{} exists and is not a backup; name another file", file.display())).into())
}

/// A cron job's environment stays if it is the minimal one, which the job needs and which holds no secret.
fn leave_out_environments(db: &Connection) -> Result<()> {
    let delete = "DELETE FROM environments
        WHERE id NOT IN (SELECT environment FROM cron_jobs JOIN surroundings s ON s.id = surroundings WHERE environment NOT NULL)
        OR EXISTS (SELECT 1 FROM json_each(variables) WHERE value ->> 0 NOT IN (SELECT value FROM json_each(?)))";
    db.run(delete, [to_json(&MINIMAL_VARIABLES)])?;
    let mark = "UPDATE surroundings SET environment = ?
        WHERE environment NOT NULL AND environment NOT IN (SELECT id FROM environments)";
    db.run(mark, [LEFT_OUT]).map(drop)
}
