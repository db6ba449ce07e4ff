//! The SQLite ledger: opening it safely, its schema, and the task row.

mod identity;
mod row;
mod settings;
mod sql;
pub mod trouble;

pub use identity::{IdentityError, LedgerIdentity};
pub use row::{COLUMNS, Row, Stage};
pub use settings::apply_settings;
pub use sql::{Columns, Sql};

use crate::fault::{Fault, Result, is_damage};
use drover_bus::{Context, Error};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

/// "drov", in the file's header.
const APPLICATION_ID: i32 = 0x6472_6f76;

/// Entry N takes a ledger from format N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[
    concat!(include_str!("schema.sql"), include_str!("../agent/schema.sql"), include_str!("../flow/schema.sql")),
    include_str!("format_2.sql"),
];

pub fn open_for_writing(path: &Path) -> Result<Connection> {
    if !path.exists() && !has_wal(path) {
        create(path)?;
    }
    let mut db = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Deleted rows may have held secrets.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;
         PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 16777216;",
    )?;
    migrate(&mut db)?;
    Ok(db)
}

pub fn open_for_reading(path: &Path) -> Result<Connection> {
    open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// A reader must not change the file, so a ledger of an earlier format is read through a migrated temporary copy.
pub fn open_in_current_format(path: &Path) -> Result<Connection> {
    let db = open_for_reading(path)?;
    if get_format(&db)? as usize == MIGRATIONS.len() {
        return Ok(db);
    }
    let mut copy = Connection::open("")?;
    rusqlite::backup::Backup::new(&db, &mut copy)?.run_to_completion(i32::MAX, Duration::from_millis(10), None)?;
    migrate(&mut copy).map(|()| copy)
}

fn get_format(db: &Connection) -> Result<u32> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Must come before any connection of this process, since closing a file drops SQLite's locks on it.
/// SQLite would take an empty file for a new database, and delete its WAL.
pub fn check_header(path: &Path) -> Result<()> {
    let mut header = [0; 16];
    match File::open(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound && !has_wal(path) => Ok(()),
        Err(cause) => Err(refusal(path, &format!("cannot be read ({cause})"))),
        Ok(mut file) => match file.read_exact(&mut header) {
            Ok(()) if &header == b"SQLite format 3\0" => Ok(()),
            _ => Err(refusal(path, "is damaged, or is another kind of file (it has no SQLite header)")),
        },
    }
}

fn has_wal(path: &Path) -> bool {
    path.with_extension("sqlite-wal").metadata().is_ok_and(|wal| wal.len() > 0)
}

fn refusal(path: &Path, why: &str) -> Fault {
    Fault::Unusable(format!("the ledger {} {why}, and is left as it was", path.display()))
}

fn open(path: &Path, mode: OpenFlags) -> Result<Connection> {
    let unusable = |cause: rusqlite::Error| match is_damage(&cause) {
        true => refusal(path, &format!("is damaged ({cause})")),
        false => Error::storage(format!("cannot open the ledger {}: {cause}", path.display())).into(),
    };
    let db = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX).map_err(unusable)?;
    // A ledger that is refused keeps its WAL untouched.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Or a statement is planned anew whenever a value that might affect its plan is bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.busy_timeout(Duration::from_secs(2))?;
    db.set_prepared_statement_cache_capacity(128);
    let identity = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
        FROM pragma_application_id, pragma_user_version";
    let (application, format): (i32, u32) =
        db.query_row(identity, [], |row| Ok((row.get(0)?, row.get(1)?))).map_err(unusable)?;
    if application != APPLICATION_ID {
        return Err(refusal(path, "is not a drover ledger"));
    }
    if format as usize > MIGRATIONS.len() {
        let (path, known) = (path.display(), MIGRATIONS.len());
        let message = format!(
            "the ledger {path} has format {format}, which is newer than this drover's {known}, and is left as it was. \
             Upgrade drover."
        );
        return Err(Error::storage(message).into());
    }
    Ok(db)
}

/// Builds the ledger under another name, so that a crash cannot leave half of one.
fn create(path: &Path) -> Result<()> {
    let draft = path.with_extension("new");
    let creating = || format!("create the ledger {}", path.display());
    File::create(&draft).and_then(|file| file.set_permissions(fs::Permissions::from_mode(0o600))).doing(creating)?;
    drop(initialise(Connection::open(&draft)?)?);
    fs::rename(&draft, path).and_then(|()| File::open(path.parent().unwrap_or(path))?.sync_all()).doing(creating)?;
    Ok(())
}

pub fn in_memory() -> Result<Connection> {
    initialise(Connection::open_in_memory()?)
}

fn initialise(mut db: Connection) -> Result<Connection> {
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    migrate(&mut db)?;
    db.execute("INSERT INTO ledger (epoch, first_epoch, last_task_id, seq) VALUES (?1, ?1, 0, 0)", [fresh_epoch()])?;
    Ok(db)
}

pub fn fresh_epoch() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}

pub fn migrate(db: &mut Connection) -> Result<()> {
    let format = get_format(db)?;
    for (next, migration) in (1u32..).zip(MIGRATIONS).skip(format as usize) {
        let transaction = db.transaction()?;
        transaction.execute_batch(&migration.replace("{TROUBLE}", trouble::TROUBLE))?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Checkpoint {
    /// Copies what it can of the WAL into the ledger, and waits for nobody.
    Passive,
    /// Copies all of it and empties the WAL, which means waiting for readers.
    Truncate,
}

impl Checkpoint {
    pub fn run(self, db: &Connection) -> Result<()> {
        Ok(db.execute_batch(match self {
            Self::Passive => "PRAGMA wal_checkpoint(PASSIVE)",
            Self::Truncate => "PRAGMA wal_checkpoint(TRUNCATE)",
        })?)
    }
}
