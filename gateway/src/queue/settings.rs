//! Named queues: their pause and their limit. A queue exists as soon as something names it.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use drover_bus::agent;
use drover_bus::api::{self, ListQueues, Queue, SetQueue};
use drover_bus::config::Config;
use drover_bus::launch::Pool;
use drover_bus::session::{check_queue, ensure_trimmed};
use drover_bus::{Error, nearest};
use rusqlite::Connection;
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub paused: bool,
    /// No operator has paused or resumed it, so it is paused between a restore and its resume.
    pub follows_restore: bool,
    pub limit: Option<u32>,
    pub configured_limit: Option<u32>,
}

impl Setting {
    /// Its one running task lends the queue only to its own descendants.
    pub fn is_lock(self) -> bool {
        self.limit == Some(1)
    }
}

const BUILT_IN_QUEUES: [&str; 4] = ["default", "exec", "cron", agent::QUEUE];

pub fn is_built_in_queue(name: &str) -> bool {
    BUILT_IN_QUEUES.contains(&name)
}

#[derive(Default)]
pub struct Queues {
    named: HashMap<String, Setting>,
    others: Setting,
}

impl Queues {
    pub fn load(db: &Connection, config: &Config) -> Result<Self> {
        let paused = db.count("SELECT count(*) FROM recovery WHERE resumed_at IS NULL", [])? > 0;
        let others = Setting { paused, follows_restore: true, ..Setting::default() };
        let configured = |(name, queue): (&String, &drover_bus::config::QueueConfig)| {
            let limit = queue.limit.map(u32::from);
            (name.clone(), Setting { limit, configured_limit: limit, ..others })
        };
        let mut named: HashMap<_, _> = config.queues.iter().map(configured).collect();
        named.entry(agent::QUEUE.into()).or_insert(others).limit.get_or_insert(config.subagents.max_concurrent.get());
        db.all("SELECT name, paused, most FROM queues", [], |row| {
            let setting = named.entry(row.get(0)?).or_insert(others);
            if let Some(paused) = row.get(1)? {
                (setting.paused, setting.follows_restore) = (paused, false);
            }
            setting.limit = row.get::<_, Option<u32>>(2)?.or(setting.limit).filter(|limit| *limit > 0);
            Ok(())
        })?;
        Ok(Self { named, others })
    }

    pub fn get(&self, name: &str) -> Setting {
        self.named.get(name).copied().unwrap_or(self.others)
    }

    /// The queues worth showing: those that are configured, restricted or in use.
    fn listed(&self, db: &Connection, config: &Config) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::from(["default".to_owned()]);
        names.extend(config.queues.keys().cloned());
        let is_unused = |name: &str| name == agent::QUEUE && config.agents.is_empty();
        let restricted =
            self.named.iter().filter(|(name, setting)| setting.paused || (setting.limit.is_some() && !is_unused(name)));
        names.extend(restricted.map(|(name, _)| name.clone()));
        names.extend(db.all("SELECT DISTINCT queue FROM counts WHERE tasks > 0", [], |row| row.get(0))?);
        Ok(names)
    }

    /// Resuming a misspelt queue would look like a success, and leave the one that was meant paused.
    fn refuse_unknown(&self, db: &Connection, config: &Config, name: &str) -> Result<()> {
        let mut known = self.listed(db, config)?;
        known.extend(BUILT_IN_QUEUES.map(str::to_owned));
        if known.contains(name) || self.named.contains_key(name) {
            return Ok(());
        }
        let nearest = nearest(name, known.iter().map(String::as_str)).unwrap_or_default();
        Err(Error::not_found(format!("there is no queue {name:?}; the nearest is {nearest:?}")).into())
    }

    fn describe(&self, db: &Connection, name: String) -> Result<Queue> {
        let count =
            |status: &str| db.count("SELECT sum(tasks) FROM counts WHERE queue = ? AND status = ?", (&name, status));
        let Setting { paused, limit, configured_limit, .. } = self.get(&name);
        let overridden_limit = configured_limit.filter(|_| configured_limit != limit);
        Ok(Queue { queued: count("queued")?, running: count("running")?, name, paused, limit, overridden_limit })
    }
}

impl Core {
    /// How many more of the queue's tasks may be assigned. Those that only wait for other tasks do not count,
    /// except in a lock.
    pub fn room_in(&self, queue: &str) -> usize {
        match self.queues.get(queue) {
            Setting { paused: true, .. } => 0,
            Setting { limit: None, .. } => usize::MAX,
            setting if setting.is_lock() => usize::from(self.leases.held_in(queue) == 0),
            Setting { limit: Some(limit), .. } => {
                let lent = self.roster.lending().filter(|task| self.leases.get_queue(*task) == Some(queue)).count();
                (limit as usize + lent).saturating_sub(self.leases.held_in(queue))
            }
        }
    }
}

impl Serve for SetQueue {
    async fn serve(self, call: &Call) -> Result<Queue> {
        check_queue(&self.name)?;
        let name = self.name.clone();
        let change = move |core: &mut Core| {
            if !core.queues.listed(&core.db, &core.config)?.contains(&self.name) {
                ensure_trimmed("queue", &self.name)?;
            }
            if self.paused == Some(false) {
                core.queues.refuse_unknown(&core.db, &core.config, &self.name)?;
                if self.name == Pool::Cron.as_str() {
                    core.resume_cron()?;
                }
            }
            let sql = "INSERT INTO queues VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT DO UPDATE SET paused = coalesce(?2, paused), most = coalesce(?3, most), changed_at = ?4";
            core.db.run(sql, (&self.name, self.paused, self.limit, core.now.0))?;
            // Setting the configured limit ends the override, so that the file decides again.
            if self.limit.is_some() && self.limit == core.queues.get(&self.name).configured_limit {
                core.db.run("UPDATE queues SET most = NULL WHERE name = ?", [&self.name])?;
            }
            core.queues = Queues::load(&core.db, &core.config)?;
            Ok(())
        };
        call.writer.call(change).await?;
        call.read(|db| Queues::load(db, &call.config)?.describe(db, name))
    }
}

impl Serve for ListQueues {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<api::Queues> {
        call.scan(|db, config| {
            let known = Queues::load(db, config)?;
            let names = known.listed(db, config)?;
            Ok(api::Queues { queues: names.into_iter().map(|name| known.describe(db, name)).collect::<Result<_>>()? })
        })
        .await
    }
}
