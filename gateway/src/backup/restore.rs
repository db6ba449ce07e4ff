//! Putting a backup in the ledger's place. Anything may have happened since it was made, so the result is a new
//! ledger: it has another epoch, gives out ids that the old one never reached, and starts nothing until it is resumed.

use super::copy::{Draft, directory_of, sync_directory};
use super::integrity::{open_if_present, verify};
use super::pause::restore_pause;
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{self, Row, Sql};
use crate::tasks::{End, surroundings};
use drover_bus::api::{RestorePause, Summary};
use drover_bus::config::Config;
use drover_bus::home::{Home, Role, write_private};
use drover_bus::task::Status;
use drover_bus::{Context, Epoch, Error, TaskId, Timestamp};
use rusqlite::Connection;
use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// How far each counter moves past the highest value that either ledger is known to have reached.
const JUMP: i64 = 1_000_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub epoch: Epoch,
    pub next_task_id: TaskId,
    /// Tasks that were with a worker when the backup was made.
    pub interrupted: usize,
    pub tasks: Summary,
    #[serde(flatten)]
    pub pause: Option<RestorePause>,
    /// Where the ledger that was replaced now is.
    pub replaced: Option<String>,
}

/// Refuses while drover is up. `file` may also be a ledger, such as one that an earlier restore replaced.
pub fn restore(home: &Home, config: Config, file: &Path) -> Result<Restored, Error> {
    let unusable = |fault: Fault| {
        let refusal = fault.without_way_out();
        Error { message: format!("nothing was restored: {refusal}"), ..refusal }
    };
    let backup = open_backup(file).map_err(unusable)?;
    home.create()?;
    // No command starts a deployment while this is held.
    let _turn = home.lock(Role::Starter).wait_and_take()?;
    let gateway = home.lock(Role::Gateway).try_take()?;
    if gateway.is_none() || home.lock(Role::Supervisor).holder().is_some() {
        return Err(Error::conflict("drover is up; stop it with `drover down`, and then restore"));
    }
    let (draft, restored) = prepare(home, config, backup, file).map_err(unusable)?;
    let replaced = set_aside(&home.ledger())?;
    draft.put_at(&home.ledger())?;
    Ok(Restored { replaced: replaced.map(|path| path.display().to_string()), ..restored })
}

fn open_backup(file: &Path) -> Result<Connection> {
    let missing = || Error::not_found(format!("there is no file {}", file.display()));
    let backup = if file.is_file() { open_if_present(file)? } else { None }.ok_or_else(missing)?;
    verify(&backup, file).map(|()| backup)
}

fn prepare(home: &Home, config: Config, backup: Connection, file: &Path) -> Result<(Draft, Restored)> {
    let (path, now) = (home.ledger(), Timestamp::now());
    let mut draft = Draft::of(&backup, directory_of(&path))?;
    drop(backup);
    ledger::migrate(&mut draft.db)?;
    // The ledger that is replaced may well be damaged.
    let reached = open_if_present(&path).ok().flatten().and_then(|old| counters(&old).ok());
    jump_counters(&draft.db, &reached.unwrap_or_default())?;
    draft.db.run("UPDATE ledger SET epoch = ?", [ledger::fresh_epoch()])?;
    let written = file.metadata().and_then(|file| file.modified()).doing(|| format!("read {}", file.display()))?;
    begin_pause(&draft.db, home, now - written.elapsed().unwrap_or_default().into(), now)?;
    ledger::apply_settings(&mut draft.db, home.id().as_deref(), config.tasks.retention)?;
    // Or an old backup would be pruned at the first sweep.
    let keep_until = now + config.tasks.retention;
    draft.db.run("UPDATE tasks SET cleanup_after = ?1 WHERE cleanup_after < ?1", [keep_until.0])?;

    let mut core = Core::open(Connection::open(draft.path())?, config.into())?;
    let mut interrupted = 0;
    // What the effects would send is in the ledger, and goes out when the gateway starts.
    core.transact(now, |core| core.give_up_assignments().map(|count| interrupted = count))?;
    let restored = Restored {
        epoch: core.epoch.clone(),
        next_task_id: TaskId(core.numbers.last_task.0 + 1),
        interrupted,
        tasks: crate::tasks::summary(&core.db)?,
        pause: restore_pause(&core.db)?,
        replaced: None,
    };
    Ok((draft, restored))
}

/// The last task id, the last event's number, and the last id of each table that never reuses one.
fn counters(db: &Connection) -> Result<HashMap<String, i64>> {
    let sql = "SELECT 'last_task_id', last_task_id FROM ledger UNION ALL SELECT 'seq', seq FROM ledger
        UNION ALL SELECT t.name, coalesce(seq, 0) FROM sqlite_schema t LEFT JOIN sqlite_sequence USING (name)
        WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'";
    Ok(db.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
}

fn jump_counters(db: &Connection, reached: &HashMap<String, i64>) -> Result<()> {
    let counters = counters(db)?;
    db.run("DELETE FROM sqlite_sequence", [])?;
    for (name, last) in counters {
        let jumped = last.max(reached.get(&name).copied().unwrap_or(0)).saturating_add(JUMP);
        match name.as_str() {
            "last_task_id" | "seq" => db.run(&format!("UPDATE ledger SET {name} = ?"), [jumped])?,
            table => db.run("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, jumped))?,
        };
    }
    Ok(())
}

/// `written_at` stands in for the time of a backup, if the file is a plain ledger.
fn begin_pause(db: &Connection, home: &Home, written_at: Timestamp, now: Timestamp) -> Result<()> {
    let made = "SELECT backed_up_at, home FROM recovery WHERE restored_at IS NULL";
    let made: Option<(i64, Option<String>)> = db.first(made, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (backed_up_at, old_home) = made.unwrap_or((written_at.0, None));
    crate::flow::shift_deadlines(db, Timestamp(backed_up_at))?;
    db.run("DELETE FROM recovery", [])?;
    db.run("INSERT INTO recovery (backed_up_at, restored_at) VALUES (?, ?)", [backed_up_at, now.0])?;
    db.run("UPDATE queues SET paused = NULL WHERE NOT paused", [])?;
    // This directory takes the place of the one that was backed up, and its worker gets the cron jobs' environments.
    surroundings::transfer_state_directory(db, old_home.as_deref(), home.id().as_deref())?;
    let flag = "UPDATE tasks SET about = json_set(about, '$.callerEnvLost', json('true'))
        WHERE stage IS NOT NULL AND surroundings IN (SELECT id FROM surroundings WHERE environment = ?)";
    db.run(flag, [super::LEFT_OUT]).map(drop)
}

impl Core {
    /// No worker reports to a new epoch on what it was given in an old one.
    fn give_up_assignments(&mut self) -> Result<usize> {
        let held = "SELECT id FROM tasks WHERE status IN ('queued', 'running') AND stage = 'held'";
        let held = self.db.task_ids(held, [])?;
        for id in &held {
            let mut row = Row::load(&self.db, *id)?;
            let why = "the ledger was restored from a backup, which was made before this task ended";
            self.end_attempt(&mut row, End::because(Status::Lost, self.now, why))?;
        }
        Ok(held.len())
    }
}

/// Moves the ledger and its WAL into a directory of their own, and returns the ledger's new path.
fn set_aside(ledger: &Path) -> Result<Option<PathBuf>, Error> {
    let [wal, index] = ["sqlite-wal", "sqlite-shm"].map(|ending| ledger.with_extension(ending));
    if !ledger.exists() && !wal.exists() {
        return Ok(None);
    }
    let kept_as = |directory: &Path, file: &Path| directory.join(file.file_name().unwrap_or_default());
    let keep = || {
        let name = jiff::Timestamp::now().strftime("replaced-%Y%m%dT%H%M%SZ-").to_string();
        let directory = tempfile::Builder::new().prefix(&name).rand_bytes(4).tempdir_in(directory_of(ledger))?.keep();
        for file in [ledger, &wal].into_iter().filter(|file| file.exists()) {
            std::fs::hard_link(file, kept_as(&directory, file))?;
        }
        sync_directory(&directory).map(|()| directory)
    };
    let directory = keep().doing(|| format!("keep {}", ledger.display()))?;
    // A crash from here on leaves a file that every start refuses, and never an empty or a half-old ledger.
    write_private(ledger, b"A restore was interrupted. Run `drover restore` again.\n")?;
    for file in [wal, index].into_iter().filter(|file| file.exists()) {
        std::fs::remove_file(&file).doing(|| format!("remove {}", file.display()))?;
    }
    sync_directory(directory_of(ledger)).doing(|| format!("keep {}", ledger.display()))?;
    Ok(Some(kept_as(&directory, ledger)))
}
