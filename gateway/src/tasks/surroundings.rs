//! The directory and environment of commands. Each distinct value is stored once, and the caller's
//! environment goes only to workers of the caller's own state directory.

use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::api::{Caller, Options};
use drover_bus::config::QueueConfig;
use drover_bus::launch::{Environment, Surroundings};
use drover_bus::text::shorten;
use drover_bus::{Error, Json, OsText, to_json};
use ring::digest::{SHA256, digest};
use rusqlite::Connection;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// More than any system passes to a program.
const LARGEST_ENVIRONMENT: usize = 4 << 20;

/// Stores the surroundings of one request's tasks.
pub struct Interner {
    caller: Caller,
    missing: HashSet<OsText>,
    environment: Option<i64>,
    uses: HashMap<i64, i64>,
    pub only_at_home: bool,
}

impl Interner {
    pub fn new(mut caller: Caller) -> Self {
        Self {
            missing: caller.missing.drain(..).collect(),
            caller,
            environment: None,
            uses: HashMap::new(),
            only_at_home: false,
        }
    }

    pub fn home(&self) -> Option<&str> {
        self.caller.home.as_deref()
    }

    /// `None` is a scratch directory.
    pub fn workdir(&self, options: &Options, queue: Option<&QueueConfig>) -> Result<Option<OsText>, Error> {
        let cwd = self.caller.cwd.as_deref().map(Path::new);
        let path = match (&options.workdir, options.scratch.unwrap_or(false)) {
            (Some(_), true) => return Err(Error::invalid("give a workdir or scratch, not both")),
            (None, true) => return Ok(None),
            (Some(named), false) if named.is_empty() => return Err(Error::invalid("the directory's name is empty")),
            (Some(named), false) if cwd.is_none() && Path::new(&named.0).is_relative() => {
                let named = shorten(&named.to_string_lossy(), 200);
                return Err(Error::invalid(format!(
                    "the directory {named:?} is not absolute; give its whole path, from /"
                )));
            }
            (Some(named), false) => Some(cwd.unwrap_or(Path::new("")).join(&named.0)),
            (None, false) => queue.and_then(|queue| queue.workdir.clone()).or(cwd.map(PathBuf::from)),
        };
        let path = path.filter(|path| path.is_absolute()).map(|path| OsText::from(path.components().as_path()));
        // Unless it exists, such a name would pass for a directory that another worker has.
        let is_unconfirmed =
            |path: &OsText| self.missing.contains(path) || (self.caller.cwd.is_none() && !Path::new(&path.0).is_dir());
        match path {
            Some(path) if path.to_string_lossy().ends_with(char::is_whitespace) && is_unconfirmed(&path) => {
                Err(Error::invalid(format!(
                    "the directory {:?} ends with white space; remove that",
                    path.to_string_lossy()
                )))
            }
            Some(path) if path.len() <= 4096 && !path.bytes().contains(&0) => Ok(Some(path)),
            Some(_) => Err(Error::invalid("the workdir is too long or holds a NUL byte")),
            None => Err(Error::invalid(
                "the current directory is gone or was not given; give an absolute workdir, or scratch",
            )),
        }
    }

    pub fn intern(&mut self, db: &Connection, workdir: Option<OsText>, env: &BTreeMap<String, OsText>) -> Result<i64> {
        if let (Some(home), Some(variables)) = (&self.caller.home, self.caller.env.take()) {
            let variables = to_json(&checked(variables)?);
            let key = digest(&SHA256, format!("{home} {variables}").as_bytes());
            self.environment = match db.value("SELECT id FROM environments WHERE digest = ?", [key.as_ref()])? {
                None => db.value(
                    "INSERT INTO environments VALUES (NULL, ?, ?, ?) RETURNING id",
                    (key.as_ref(), home, variables),
                )?,
                known => known,
            };
        }
        let env = checked(env.iter().map(|(name, value)| (name.into(), value.clone())).collect())?;
        let (umask, only_at_home) = (self.caller.umask, self.only_at_home);
        let id =
            store(db, self.environment, &Surroundings { workdir, umask, env, only_at_home, ..Default::default() })?;
        self.uses.entry(id).or_default();
        Ok(id)
    }

    pub fn count_use(&mut self, id: Option<i64>) {
        id.into_iter().for_each(|id| *self.uses.entry(id).or_default() += 1);
    }

    pub fn finish(self, db: &Connection) -> Result<()> {
        self.uses.into_iter().try_for_each(|(id, uses)| count_uses(db, Some(id), uses))
    }
}

impl Core {
    /// Refuses a directory that the caller lacks, unless a worker on another host might have it.
    pub fn refuse_missing_directory(&self, workdir: Option<&OsText>, interner: &Interner) -> Result<(), Error> {
        match workdir.filter(|path| interner.missing.contains(*path) && self.roster.all_live_in(interner.home())) {
            Some(missing) => Err(Error::invalid(format!("the directory {} does not exist", missing.display()))),
            None => Ok(()),
        }
    }
}

/// For a directory that is stored as text, as that of a cron job or of an agent's session is.
pub fn to_utf8_directory(path: &OsText) -> Result<String, Error> {
    let error = || Error::invalid(format!("the name of the directory {} is not UTF-8; use another", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(error)
}

fn store(db: &Connection, environment: Option<i64>, shared: &Surroundings) -> Result<i64> {
    let shared = to_json(shared);
    let key = digest(&SHA256, format!("{environment:?} {shared}").as_bytes());
    if let Some(id) = db.value("SELECT id FROM surroundings WHERE digest = ?", [key.as_ref()])? {
        return Ok(id);
    }
    db.run("INSERT INTO surroundings VALUES (NULL, ?, 0, ?, ?)", (key.as_ref(), environment, shared))?;
    Ok(db.last_insert_rowid())
}

/// The same surroundings, on only those workers that have `agent` and, if it is given, live in `home`.
pub fn for_turn(db: &Connection, id: Option<i64>, agent: &str, home: Option<&str>) -> Result<Option<i64>> {
    let narrow = |shared: &mut Surroundings| {
        (shared.agent, shared.pinned_to) = (Some(agent.into()), home.map(Into::into).or(shared.pinned_to.take()));
        Ok(())
    };
    if id.is_some() { derive(db, id, narrow) } else { Ok(None) }
}

fn checked(variables: Environment) -> Result<Environment, Error> {
    for (name, value) in &variables {
        if name.is_empty()
            || name.bytes()[1..].contains(&b'=')
            || name.bytes().contains(&0)
            || value.bytes().contains(&0)
        {
            return Err(Error::invalid(format!("the variable {:?} has an unusable name or a NUL byte", name.0)));
        }
    }
    if variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > LARGEST_ENVIRONMENT {
        return Err(Error::too_large("the environment is larger than 4 MiB"));
    }
    Ok(variables)
}

/// Deletes what no task uses any more.
pub fn count_uses(db: &Connection, id: Option<i64>, change: i64) -> Result<()> {
    db.run("UPDATE surroundings SET tasks = tasks + ? WHERE id = ?", (change, id))?;
    if change <= 0 {
        let environment: Option<i64> =
            db.value("DELETE FROM surroundings WHERE id = ? AND tasks <= 0 RETURNING environment", [id])?;
        let sql =
            "DELETE FROM environments WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM surroundings WHERE environment = ?1)";
        db.run(sql, [environment])?;
    }
    Ok(())
}

/// The state directory of the caller, if it gave its environment.
pub fn home_of(db: &Connection, id: i64) -> Result<Option<String>> {
    db.value("SELECT home FROM surroundings s JOIN environments e ON e.id = s.environment WHERE s.id = ?", [id])
}

/// The state directory whose workers alone may have these surroundings.
pub fn get_pinned_home(db: &Connection, id: i64) -> Result<Option<String>> {
    db.value("SELECT shared ->> 'pinnedTo' FROM surroundings WHERE id = ?", [id])
}

/// The `Surroundings` that a worker of `home` may have.
pub fn for_worker(db: &Connection, id: i64, home: &str) -> Result<Json> {
    // Both are JSON objects of drover's own making, and `shared` without a member is "{}".
    let sql = "SELECT CASE WHEN variables IS NULL THEN shared
            ELSE '{\"callerEnv\":' || variables || iif(shared = '{}', '', ',') || substr(shared, 2) END
        FROM surroundings s LEFT JOIN environments e ON e.id = s.environment AND e.home = ? WHERE s.id = ?";
    Ok(db.prepare_cached(sql)?.query_row((home, id), |row| row.json(0))?)
}

/// Surroundings like these, with the same caller's environment. Their use is not yet counted.
pub fn derive(
    db: &Connection,
    id: Option<i64>,
    change: impl FnOnce(&mut Surroundings) -> Result<(), Error>,
) -> Result<Option<i64>> {
    let sql = "SELECT environment, shared FROM surroundings WHERE id = ?";
    let found = db.first(sql, [id], |row| Ok((row.get(0)?, row.json(1)?)))?;
    let (environment, mut shared) = found.ok_or_else(|| Error::storage("its directory and environment are gone"))?;
    change(&mut shared)?;
    shared.env = checked(shared.env)?;
    store(db, environment, &shared).map(Some)
}

/// The same surroundings with a worker's minimal environment. Their use is not yet counted.
pub fn derive_without_caller_env(db: &Connection, id: i64) -> Result<i64> {
    store(db, None, &load_shared(db, Some(id))?)
}

/// `None` if the caller sent none, or a backup omitted it.
pub fn load_caller_env(db: &Connection, id: Option<i64>) -> Result<Option<Environment>> {
    let sql = "SELECT variables FROM surroundings s JOIN environments e ON e.id = s.environment WHERE s.id = ?";
    db.first(sql, [id], |row| row.json(0))
}

/// All but the caller's environment.
pub fn load_shared(db: &Connection, id: Option<i64>) -> Result<Surroundings> {
    Ok(db.first("SELECT shared FROM surroundings WHERE id = ?", [id], |row| row.json(0))?.unwrap_or_default())
}

/// What a request named differently. The caller's whole environment is not compared, since no two shells have the same.
pub fn find_difference(db: &Connection, old: Option<i64>, new: Option<i64>) -> Result<Option<&'static str>> {
    if old == new {
        return Ok(None);
    }
    let (old, new) = (load_shared(db, old)?, load_shared(db, new)?);
    let other_directory = (old.workdir != new.workdir).then_some("another directory");
    Ok(other_directory.or((old.env != new.env).then_some("other `--env` values")))
}

/// The names that `--env` gave.
pub fn named_variables(db: &Connection, id: Option<i64>) -> Result<Vec<String>> {
    Ok(load_shared(db, id)?.env.iter().map(|(name, _)| name.to_string_lossy().into_owned()).collect())
}

/// Gives the state directory `new_id` all that was bound to `old_id`.
pub fn transfer_state_directory(db: &Connection, old_id: Option<&str>, new_id: Option<&str>) -> Result<()> {
    let statements = [
        "UPDATE environments SET home = ?2, digest = randomblob(32) WHERE home = ?1 AND ?1 != ?2",
        "UPDATE surroundings SET shared = json_set(shared, '$.pinnedTo', ?2), digest = randomblob(32)
         WHERE shared ->> 'pinnedTo' = ?1 AND ?1 != ?2",
        "UPDATE workers SET home = ?2 WHERE home = ?1 AND ?1 != ?2",
    ];
    statements.into_iter().try_for_each(|sql| db.run(sql, (old_id, new_id)).map(drop))
}
