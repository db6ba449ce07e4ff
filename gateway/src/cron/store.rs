//! A row of `cron_jobs`.

use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::cron::{DisabledBy, JobSpec};
use drover_bus::{Error, TaskId, Timestamp, to_json};
use rusqlite::{Connection, Params, params};

/// The job's active runs, or with no condition on `source_id` everyone's.
pub const ACTIVE_RUNS: &str = "tasks INDEXED BY cron_runs_active WHERE pool = 'cron' AND stage IS NOT NULL";

#[derive(Clone)]
pub struct StoredJob {
    pub spec: JobSpec,
    /// The first slot that has not been dealt with.
    pub next_at: Option<Timestamp>,
    pub surroundings: Option<i64>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Runs that failed in a row.
    pub failures: u32,
    pub alerted_at: Option<Timestamp>,
    /// `None` while it is enabled.
    pub disabled_by: Option<DisabledBy>,
    /// The latest slot that has run or is recorded as not run, without its stagger.
    pub last_slot: Option<Timestamp>,
}

impl StoredJob {
    /// A job that has no slot yet.
    pub fn new(spec: JobSpec, created_at: Timestamp) -> Self {
        Self {
            disabled_by: (!spec.enabled).then_some(DisabledBy::Declaration),
            spec,
            next_at: None,
            surroundings: None,
            created_at,
            updated_at: created_at,
            failures: 0,
            alerted_at: None,
            last_slot: None,
        }
    }

    pub fn set_disabled_by(&mut self, disabled_by: Option<DisabledBy>) {
        (self.spec.enabled, self.disabled_by) = (disabled_by.is_none(), disabled_by);
    }

    /// `condition` follows WHERE.
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let columns =
            "spec, next_at, surroundings, created_at, updated_at, failures, alerted_at, disabled_by, last_slot";
        db.all(&format!("SELECT {columns} FROM cron_jobs WHERE {condition}"), params, |row| {
            Ok(Self {
                spec: row.json(0)?,
                next_at: row.time(1)?,
                surroundings: row.get(2)?,
                created_at: Timestamp(row.get(3)?),
                updated_at: Timestamp(row.get(4)?),
                failures: row.get(5)?,
                alerted_at: row.time(6)?,
                disabled_by: row.maybe_parsed(7)?,
                last_slot: row.time(8)?,
            })
        })
    }

    pub fn find(db: &Connection, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "id = ?", [id])?.pop())
    }

    /// By id, or else by name.
    pub fn resolve(db: &Connection, name: &str) -> Result<Self> {
        Self::resolve_in(db, name, None)
    }

    /// The same, among the jobs of `session` if it is given.
    pub fn resolve_in(db: &Connection, name: &str, session: Option<&str>) -> Result<Self> {
        let by = |column| {
            let condition = format!("{column} = ?1 AND (?2 IS NULL OR ?2 = spec ->> 'sessionKey') LIMIT 10");
            Self::select(db, &condition, (name, session))
        };
        if let Some(job) = by("id")?.pop() {
            return Ok(job);
        }
        let mut named = by("name")?;
        if named.is_empty() && name.trim() != name {
            return Self::resolve_in(db, name.trim(), session);
        }
        if named.len() > 1 {
            let ids: Vec<_> = named.iter().map(|job| job.spec.id.as_str()).collect();
            return Err(
                Error::conflict(format!("several jobs are named {name:?}; use an id: {}", ids.join(", "))).into()
            );
        }
        let missing = || match session {
            Some(session) => format!("session {session} has no cron job {name:?}"),
            None => format!("there is no cron job {name:?}; see `drover cron list --all`"),
        };
        Ok(named.pop().ok_or_else(|| Error::not_found(missing()))?)
    }

    /// The jobs that have the id or the declaration key of `spec`.
    pub fn declared_as(db: &Connection, spec: &JobSpec) -> Result<Vec<Self>> {
        Self::select(db, "id = ? OR declaration_key = ?", (&spec.id, &spec.declaration_key))
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        let (spec, millis) = (&self.spec, |time: Option<Timestamp>| time.map(|time| time.0));
        let values = params![
            spec.id,
            spec.name,
            spec.declaration_key,
            spec.enabled,
            millis(self.next_at),
            self.surroundings,
            self.created_at.0,
            self.updated_at.0,
            self.failures,
            millis(self.alerted_at),
            to_json(spec),
            self.disabled_by.map(DisabledBy::as_str),
            millis(self.last_slot),
        ];
        let sql = "INSERT INTO cron_jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
            ON CONFLICT (id) DO UPDATE SET
            name = ?2, declaration_key = ?3, enabled = ?4, next_at = ?5, surroundings = ?6, updated_at = ?8, failures = ?9,
            alerted_at = ?10, spec = ?11, disabled_by = ?12, last_slot = ?13";
        db.run(sql, values).map(drop)
    }

    /// Oldest first.
    pub fn active_runs(&self, db: &Connection) -> Result<Vec<TaskId>> {
        db.task_ids(&format!("SELECT id FROM {ACTIVE_RUNS} AND source_id = ? ORDER BY id"), [&self.spec.id])
    }
}
