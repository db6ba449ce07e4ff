//! A session's board: its active and recent tasks, or bare counts for its agent when it has none.

use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::{COLUMNS, Row, Sql};
use crate::offline::Stored;
use drover_bus::api::{Board, BoardCounts, GetBoard};
use drover_bus::config::Config;
use drover_bus::session::{agent_of, check_key};
use drover_bus::task::Task;
use drover_bus::{Span, Timestamp};
use rusqlite::Connection;
use std::cmp::Reverse;

const RECENT: Span = Span::minutes(5);
const MOST_SHOWN: usize = 5;

/// No task is in both. `?1` is the session.
const OWN: [&str; 2] = ["session_key = ?1 AND session_key != ''", "child_session_key = ?1 AND session_key != ?1"];
/// Searched apart, so that each uses its index. `?2` is when "recent" begins.
const ACTIVE: &str = "ended_at IS NULL AND ?2 NOT NULL";
const ENDED: &str = "ended_at >= ?2";

fn count(db: &Connection, whose: &[&str], key: &str, since: Timestamp) -> Result<BoardCounts> {
    let sum = |when: &str| -> Result<u64> {
        whose
            .iter()
            .map(|whose| db.count(&format!("SELECT count(*) FROM tasks WHERE {whose} AND {when}"), (key, since.0)))
            .sum()
    };
    let active = sum(ACTIVE)?;
    Ok(BoardCounts { active, total: active + sum(ENDED)? })
}

/// Active tasks, and then the latest to end.
fn foremost(db: &Connection, key: &str, since: Timestamp) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (whose, when) in OWN.iter().flat_map(|whose| [(whose, ACTIVE), (whose, ENDED)]) {
        let sql = format!(
            "SELECT {COLUMNS} FROM tasks WHERE {whose} AND {when} ORDER BY ended_at DESC, id DESC LIMIT {MOST_SHOWN}"
        );
        tasks.extend(db.all(&sql, (key, since.0), |row| Ok(Row::read(row)?.task))?);
    }
    tasks.sort_by_key(|task| Reverse((task.ended_at.is_none(), task.ended_at, task.task_id)));
    tasks.truncate(MOST_SHOWN);
    Ok(tasks)
}

impl Stored for GetBoard {
    fn read(self, db: &Connection, _: &Config) -> Result<Board> {
        check_key(&self.session)?;
        let (key, since) = (super::lookup::resolve_session_key(db, &self.session)?, Timestamp::now() - RECENT);
        let (counts, tasks) = (count(db, &OWN, key, since)?, foremost(db, key, since)?);
        let agent = match agent_of(key) {
            _ if !tasks.is_empty() => None,
            Some(agent) => Some(count(db, &["agent_id = ?1"], agent, since)?),
            None => Some(BoardCounts::default()),
        };
        Ok(Board {
            session_key: self.session,
            more: counts.total.saturating_sub(tasks.len() as u64),
            tasks,
            counts,
            agent,
        })
    }
}

impl Serve for GetBoard {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Board> {
        let board = call.scan(|db, config| self.read(db, config)).await?;
        Ok(Board { tasks: call.all_explained(board.tasks).await?, ..board })
    }
}
