//! Reading one of OpenClaw's SQLite files. Even a read-only connection writes beside a database that is in WAL mode,
//! so SQLite sees only a private copy.

use drover_bus::{Context, Error};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Map, Value};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const COPY_TRIES: u32 = 20;

/// A row by its columns' names, without those that are NULL.
pub type Record = Map<String, Value>;

pub struct Database {
    db: Connection,
    path: PathBuf,
    /// Those that have not been asked for.
    tables: Vec<String>,
    _copy: tempfile::TempDir,
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Stays the same while a copy of the database and then of its WAL makes a whole. Until a WAL starts over, which
/// changes its header, it holds every page that is written to the database.
fn generation(path: &Path) -> io::Result<Result<[u8; 32], (u64, SystemTime)>> {
    let mut header = [0; 32];
    if File::open(beside(path, "-wal")).and_then(|mut wal| wal.read_exact(&mut header)).is_ok() {
        return Ok(Ok(header));
    }
    let file = path.metadata()?;
    Ok(Err((file.len(), file.modified()?)))
}

/// Returns whether the copy is of one state.
fn copy(path: &Path, to: &Path) -> io::Result<bool> {
    let before = generation(path)?;
    for ending in ["", "-wal", "-journal"] {
        let mut copy = File::create(beside(to, ending))?;
        match File::open(beside(path, ending)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !ending.is_empty() => {}
            file => _ = io::copy(&mut file?, &mut copy)?,
        }
    }
    Ok(generation(path)? == before)
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let copying = || format!("read {} into a temporary copy", path.display());
        let directory =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().doing(copying)?;
        let (copied, mut tries) = (directory.path().join("copy"), 1);
        while !copy(path, &copied).doing(copying)? {
            if tries == COPY_TRIES {
                return Err(Error::conflict(format!("{} keeps changing; stop OpenClaw first", path.display())));
            }
            tries += 1;
            std::thread::sleep(Duration::from_millis(50));
        }
        let db = Connection::open(copied).map_err(|cause| damaged(path, cause))?;
        let words = |sql| -> Result<Vec<String>, Error> {
            let rows = db.prepare(sql).and_then(|mut rows| rows.query_map([], |row| row.get(0))?.collect());
            rows.map_err(|cause| damaged(path, cause))
        };
        if let Some(damage) = words("PRAGMA quick_check(1)")?.iter().find(|verdict| *verdict != "ok") {
            return Err(damaged(path, drover_bus::text::one_line(damage)));
        }
        let tables =
            words("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1")?;
        Ok(Self { db, path: path.to_owned(), tables, _copy: directory })
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|known| known == table)
    }

    /// Empty if there is no such table. The columns differ between releases, but every one has those in `needed`.
    pub fn take(&mut self, table: &str, needed: &[&str]) -> Result<Vec<Record>, Error> {
        if self.tables.extract_if(.., |known| known == table).count() == 0 {
            return Ok(Vec::new());
        }
        let damaged = |cause| damaged(&self.path, cause);
        let mut statement = self.db.prepare(&format!("SELECT * FROM {table}")).map_err(damaged)?;
        let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
        if let Some(missing) = needed.iter().find(|name| columns.iter().all(|column| column != *name)) {
            let path = self.path.display();
            return Err(Error::invalid(format!("{path} has an unknown format: {table} lacks the column {missing}")));
        }
        let record = |row: &rusqlite::Row| {
            let field = |(index, name): (usize, &String)| Some((name.clone(), value(row.get_ref(index).ok()?)?));
            Ok(columns.iter().enumerate().filter_map(field).collect())
        };
        statement.query_map([], record).and_then(Iterator::collect).map_err(damaged)
    }

    /// The tables that hold something, and were not taken.
    pub fn others(&self) -> Vec<&str> {
        let holds_rows = |table: &&str| {
            let sql = format!("SELECT 1 FROM \"{}\"", table.replace('"', "\"\""));
            *table != "schema_meta" && self.db.prepare(&sql).and_then(|mut rows| rows.exists([])).unwrap_or(true)
        };
        self.tables.iter().map(String::as_str).filter(holds_rows).collect()
    }

    /// Replaces the JSON text of a column with its value.
    pub fn parse(&self, records: &mut [Record], key: &str, column: &str) -> Result<(), Error> {
        for record in records {
            let Some(Value::String(text)) = record.get(column) else { continue };
            let parsed = serde_json::from_str(text).map_err(|cause| {
                damaged(&self.path, format!("{column} of {} is not JSON: {cause}", record.get(key).unwrap_or_default()))
            })?;
            record.insert(column.into(), parsed);
        }
        Ok(())
    }
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{} is damaged ({cause})", path.display()))
}

fn value(column: ValueRef) -> Option<Value> {
    match column {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.into()),
        // The only numbers are times and counts.
        ValueRef::Real(number) => Some((number as i64).into()),
        ValueRef::Text(text) | ValueRef::Blob(text) => Some(String::from_utf8_lossy(text).into()),
    }
}
