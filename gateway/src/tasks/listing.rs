//! Showing and listing tasks. A page costs the same however long the history is.

use super::lookup;
use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::{COLUMNS, Columns, Row, Sql};
use crate::offline::Stored;
use crate::serve::Gateway;
use drover_bus::api::{Changed, Changes, List, Page, Show};
use drover_bus::config::Config;
use drover_bus::event::TaskEvent;
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{Error, PROTOCOL, TaskId, to_json};
use rusqlite::Connection;

pub const LONGEST_PAGE: usize = 1000;
/// How many tasks one call reads for a filter that has no index.
const MOST_SEARCHED: usize = 2000;
/// Bounds the index range that a list with `since` reads.
const MAX_SEQUENCE_LAG: i64 = 100_000;

/// How many records a page of any list holds.
pub fn page_size(limit: usize, most: usize) -> Result<usize, Error> {
    if limit == 0 { Err(Error::invalid("the limit must be at least 1")) } else { Ok(limit.min(most)) }
}

impl Gateway {
    /// The record as users see it.
    pub async fn task(&self, id: TaskId) -> Result<Task> {
        self.explained(self.read(|db| Row::load(db, id))?.task).await
    }

    /// Keeps what fits one message, and at least one item, so that a plain NATS client can read the page.
    /// Returns whether any was left out.
    pub fn cut_to_fit<T: serde::Serialize>(&self, items: &mut Vec<T>) -> bool {
        let mut room = self.link.max_payload().saturating_sub(1024);
        let fits = |item: &&T| room.checked_sub(to_json(item).len() + 1).map(|left| room = left).is_some();
        let (all, fitting) = (items.len(), items.iter().take_while(fits).count().max(1));
        items.truncate(fitting);
        fitting < all
    }
}

impl Stored for Show {
    fn read(self, db: &Connection, _: &Config) -> Result<Task> {
        Ok(Row::load(db, lookup::resolve(db, &self.lookup)?)?.task)
    }
}

impl Serve for Show {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        call.explained(call.read(|db| self.read(db, &call.config))?).await
    }
}

/// The newest `limit` tasks that `ids` and `since` select, and that pass the filters which have an index.
fn select_candidates(db: &Connection, list: &List, limit: usize) -> Result<Vec<TaskId>> {
    let ids: Vec<i64> = list.ids.iter().flatten().map(|id| id.0).collect();
    if ids.len() > LONGEST_PAGE {
        return Err(Error::too_large(format!("`ids` has {} entries; the maximum is {LONGEST_PAGE}", ids.len())).into());
    }
    let latest: i64 = db.value("SELECT seq FROM ledger", [])?.unwrap_or(0);
    if let Some(since) = list.since.filter(|since| *since < latest - MAX_SEQUENCE_LAG) {
        let message = format!("`since` is {since}, more than {MAX_SEQUENCE_LAG} behind {latest}; list without it");
        return Err(Error::too_large(message).into());
    }
    let source = match list.ids {
        Some(_) => "json_each(?1) CROSS JOIN tasks t ON t.id = value",
        None => "tasks t INDEXED BY tasks_by_seq",
    };
    let sql = format!(
        "SELECT DISTINCT t.id FROM {source} WHERE seq > ?2 AND t.id < ?3 AND status = coalesce(?4, status)
         AND runtime = coalesce(?5, runtime) AND (?6 IS NULL OR ?6 = parent_id)
         AND (?7 IS NULL OR (?7 = session_key AND ?7 != '') OR ?7 = child_session_key) ORDER BY t.id DESC LIMIT ?8"
    );
    let params = (
        to_json(&ids),
        list.since.unwrap_or(-1),
        list.before.map_or(i64::MAX, |id| id.0),
        list.status.map(Status::as_str),
        list.runtime.map(Runtime::as_str),
        list.parent.map(|id| id.0),
        list.session.as_deref().map(|key| lookup::resolve_session_key(db, key)).transpose()?,
        limit as i64,
    );
    db.task_ids(&sql, params)
}

fn list_open_failures(db: &Connection, list: List, limit: usize) -> Result<Page> {
    if (List { open_failures: false, limit: None, ..list }) != List::default() {
        return Err(Error::invalid("`openFailures` combines with no parameter but `limit`").into());
    }
    let sql = format!(
        "SELECT {COLUMNS} FROM tasks INDEXED BY tasks_open_failures
         WHERE (status = 'failed' OR status = 'timed_out' OR status = 'lost') AND facts ->> 'retriedBy' IS NULL
         ORDER BY ended_at DESC, id DESC LIMIT ?"
    );
    Ok(Page { tasks: db.all(&sql, [limit as i64], |row| Ok(Row::read(row)?.task))?, next: None })
}

/// The newest `wanted` tasks that pass the filters which have an index.
fn candidates(db: &Connection, list: &List, wanted: usize) -> Result<Vec<TaskId>> {
    if list.ids.is_some() || list.since.is_some() {
        return select_candidates(db, list, wanted);
    }
    let (before, most) = (list.before.map_or(i64::MAX, |id| id.0), wanted as i64);
    let filters = (list.status.map(Status::as_str), list.runtime.map(Runtime::as_str));
    let keyed = |key: &str| {
        format!(
            "SELECT id FROM tasks WHERE {key} AND id < ?2 AND status = coalesce(?4, status)
             AND runtime = coalesce(?5, runtime) ORDER BY id DESC LIMIT ?3"
        )
    };
    let matching =
        "SELECT sum(tasks) FROM counts WHERE status = coalesce(?, status) AND runtime = coalesce(?, runtime)";
    let is_rare = || {
        Ok::<_, crate::fault::Fault>(filters != (None, None) && db.count(matching, filters)? <= MOST_SEARCHED as u64)
    };
    let (mut ids, session) =
        (Vec::new(), list.session.as_deref().map(|key| lookup::resolve_session_key(db, key)).transpose()?);
    if let Some(parent) = list.parent {
        let sql = keyed("parent_id = ?1 AND (?6 IS NULL OR ?6 = session_key OR ?6 = child_session_key)");
        ids = db.task_ids(&sql, (parent.0, before, most, filters.0, filters.1, session))?;
    } else if session.is_some() && !is_rare()? {
        // This lets the index skip the session's history.
        let active = if list.status.is_some_and(|status| !status.is_final()) { "AND ended_at IS NULL" } else { "" };
        for key in ["session_key = ?1 AND session_key != ''", "child_session_key = ?1"] {
            let sql = keyed(&format!("{key} {active}"));
            ids.extend(db.task_ids(&sql, (session, before, most, filters.0, filters.1))?);
        }
    } else if list.status.is_none() && list.runtime.is_none() {
        ids = db.task_ids("SELECT id FROM tasks WHERE id < ? ORDER BY id DESC LIMIT ?", [before, most])?;
    } else {
        // With a session, so few tasks have this status and runtime that they are quicker to go through than its history.
        let sql = "SELECT id FROM tasks INDEXED BY tasks_by_status WHERE status = ?1 AND runtime = ?2 AND id < ?3
            AND (?5 IS NULL OR (?5 = session_key AND ?5 != '') OR ?5 = child_session_key) ORDER BY id DESC LIMIT ?4";
        for status in Status::ALL.iter().filter(|status| list.status.is_none_or(|only| only == **status)) {
            for runtime in Runtime::ALL.iter().filter(|runtime| list.runtime.is_none_or(|only| only == **runtime)) {
                ids.extend(db.task_ids(sql, (status.as_str(), runtime.as_str(), before, most, session))?);
            }
        }
    }
    ids.sort_by(|a, b| b.cmp(a));
    ids.dedup();
    ids.truncate(wanted);
    Ok(ids)
}

/// `search` is in lower case.
fn matches(db: &Connection, id: TaskId, queue: Option<&str>, search: &str) -> Result<bool> {
    let sql = "SELECT task, about ->> 'label', run_id, facts ->> 'error' FROM tasks
        WHERE id = ? AND trim(queue) = trim(coalesce(?, queue))";
    let holds = |text: Option<&str>| text.is_some_and(|text| text.to_lowercase().contains(search));
    let found = db.first(sql, (id.0, queue), |row| Ok((0..4).any(|column| row.text(column).is_ok_and(holds))))?;
    Ok(found == Some(true))
}

impl Stored for List {
    fn read(self, db: &Connection, _: &Config) -> Result<Page> {
        let limit = page_size(self.limit.unwrap_or(50), LONGEST_PAGE)?;
        if self.open_failures {
            return list_open_failures(db, self, limit);
        }
        let search = self.search.as_deref().unwrap_or_default().trim().to_lowercase();
        let sifts = self.queue.is_some() || !search.is_empty();
        let reach = if sifts { MOST_SEARCHED } else { limit };
        let (mut page, mut last_seen) = (Page { tasks: Vec::new(), next: None }, None);
        for (seen, id) in candidates(db, &self, reach + 1)?.into_iter().enumerate() {
            let is_wanted = !sifts || matches(db, id, self.queue.as_deref(), &search)?;
            if seen == reach || (is_wanted && page.tasks.len() == limit) {
                page.next = last_seen;
                break;
            }
            if is_wanted {
                page.tasks.extend(Some(Row::load(db, id)?.task).filter(|task| !task.is_heartbeat()));
            }
            last_seen = Some(id);
        }
        Ok(page)
    }
}

impl Serve for List {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Page> {
        let is_ordered_by_id = !self.open_failures;
        let Page { tasks, mut next } = call.scan(|db, config| self.read(db, config)).await?;
        let mut tasks = call.all_explained(tasks).await?;
        if call.cut_to_fit(&mut tasks) && is_ordered_by_id {
            next = tasks.last().map(|task| task.task_id);
        }
        Ok(Page { tasks, next })
    }
}

impl Serve for Changes {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Changed> {
        let (mut events, latest) = call
            .scan(move |db, _| {
                let sql = format!("SELECT {COLUMNS} FROM tasks WHERE seq > ? ORDER BY seq LIMIT {LONGEST_PAGE}");
                let event = |row: Row| TaskEvent { v: PROTOCOL, seq: row.seq, task: row.task };
                let events = db.all(&sql, [self.since.unwrap_or(i64::MAX)], |row| Row::read(row).map(event))?;
                Ok((events, db.value("SELECT seq FROM ledger", [])?.unwrap_or(0)))
            })
            .await?;
        let more = call.cut_to_fit(&mut events) || events.len() == LONGEST_PAGE;
        let seq = events.last().filter(|_| more).map_or(latest, |event| event.seq);
        Ok(Changed { epoch: call.info.epoch.clone(), events, seq, more })
    }
}
