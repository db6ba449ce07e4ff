//! How many tasks each queue and runtime has in each status, and how many ended in each minute.
//! Changes are gathered, and written once per commit.

use crate::api::{Call, Serve};
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::api::{Activity, GetActivity, Summary};
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{Error, Span, Timestamp};
use rusqlite::{Connection, params};
use std::collections::BTreeMap;

const MINUTE_MS: i64 = 60_000;
const MINUTES_A_DAY: u32 = 24 * 60;
const MINUTES_KEPT: i64 = 7 * MINUTES_A_DAY as i64;

#[derive(Clone, Copy, Default)]
struct Change {
    by: i64,
    entered: bool,
    retried: i64,
}

#[derive(Clone, Default)]
pub struct Counts {
    changes: BTreeMap<String, BTreeMap<(Runtime, Status), Change>>,
    /// By the minute of the end, where that is known already. Otherwise it is the commit's.
    ended: BTreeMap<(Option<i64>, Status), i64>,
}

fn minute_of(time: Timestamp) -> i64 {
    time.0.div_euclid(MINUTE_MS)
}

impl Counts {
    pub fn enter(&mut self, task: &Task) {
        self.change(task, 1);
        if task.status.is_final() {
            *self.ended.entry((task.ended_at.map(minute_of), task.status)).or_default() += 1;
        }
    }

    pub fn leave(&mut self, task: &Task) {
        self.change(task, -1);
        self.get_change(task).retried -= i64::from(task.facts.retried_by.is_some());
    }

    pub fn count_retried(&mut self, task: &Task) {
        self.get_change(task).retried += 1;
    }

    fn get_change(&mut self, task: &Task) -> &mut Change {
        self.changes.entry(task.queue.clone()).or_default().entry((task.runtime, task.status)).or_default()
    }

    fn change(&mut self, task: &Task, by: i64) {
        let change = self.get_change(task);
        change.by += by;
        change.entered |= by > 0;
    }

    pub fn flush(&mut self, db: &Connection, now: Timestamp) -> Result<()> {
        let Self { changes, ended } = std::mem::take(self);
        let sql = "INSERT INTO counts VALUES (?, ?, ?, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET tasks = tasks + ?4, entered_at = max(entered_at, ?5), retried = retried + ?6";
        for (queue, changes) in changes {
            let has_shrunk = changes.values().map(|change| change.by).sum::<i64>() < 0;
            for ((runtime, status), Change { by, entered, retried }) in changes {
                let entered_at = if entered { now.0 } else { 0 };
                db.run(sql, params![queue, runtime.as_str(), status.as_str(), by, entered_at, retried])?;
            }
            // A queue's rows go together, since even one at zero tells the audit when the queue last moved.
            if has_shrunk {
                let unused = "DELETE FROM counts WHERE queue = ?1
                    AND NOT EXISTS (SELECT 1 FROM counts WHERE queue = ?1 AND tasks != 0)";
                db.run(unused, [queue])?;
            }
        }
        let sql = "INSERT INTO activity VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET tasks = tasks + ?3";
        for ((minute, status), tasks) in &ended {
            db.run(sql, (minute.unwrap_or(minute_of(now)), status.as_str(), tasks))?;
        }
        if !ended.is_empty() {
            db.run("DELETE FROM activity WHERE minute < ?", [minute_of(now) - MINUTES_KEPT])?;
        }
        Ok(())
    }
}

pub fn summary(db: &Connection) -> Result<Summary> {
    let read = |row: &rusqlite::Row| Ok((row.parsed(0)?, row.parsed(1)?, row.unsigned(2)?));
    let mut summary = Summary::of(db.all("SELECT runtime, status, tasks FROM counts", [], read)?);
    let retried_sql = "SELECT sum(retried) FROM counts WHERE status IN ('failed', 'timed_out', 'lost')";
    summary.failures = summary.failures.saturating_sub(db.count(retried_sql, [])?);
    Ok(summary)
}

/// Works on every ledger format.
pub fn count_tasks(db: &Connection) -> Result<u64> {
    db.count("SELECT sum(tasks) FROM counts", [])
}

fn activity(db: &Connection, request: &GetActivity, now: Timestamp) -> Result<Activity> {
    if ![request.step_minutes, request.steps].iter().all(|number| (1..=MINUTES_A_DAY).contains(number)) {
        return Err(Error::invalid(format!("stepMinutes and steps must be from 1 to {MINUTES_A_DAY}")).into());
    }
    let (step, steps) = (i64::from(request.step_minutes), i64::from(request.steps));
    let first = (minute_of(now) / step + 1 - steps) * step;
    let ends = Status::ALL.iter().filter(|status| status.is_final());
    let mut ended: BTreeMap<_, _> = ends.map(|status| (*status, vec![0; steps as usize])).collect();
    db.all("SELECT (minute - ?1) / ?2, status, tasks FROM activity WHERE minute >= ?1", [first, step], |row| {
        let index = row.unsigned(0)? as usize;
        if let Some(count) = ended.get_mut(&row.parsed(1)?).and_then(|counts| counts.get_mut(index)) {
            *count += row.unsigned(2)?;
        }
        Ok(())
    })?;
    Ok(Activity { from: Timestamp(first * MINUTE_MS), step_ms: Span::minutes(step as u64), ended })
}

impl Serve for GetActivity {
    async fn serve(self, call: &Call) -> Result<Activity> {
        call.scan(move |db, _| activity(db, &self, Timestamp::now())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_are_summed_by_step_and_dropped_after_a_week() {
        let db = crate::ledger::in_memory().unwrap();
        let end = |minute: i64, status, tasks| {
            let mut counts = Counts { ended: [((None, status), tasks)].into(), ..Counts::default() };
            counts.flush(&db, Timestamp(minute * MINUTE_MS + 1)).unwrap();
        };
        for (minute, tasks) in [(89, 100), (90, 1), (99, 2), (99, 4), (110, 8), (120, 100)] {
            end(minute, Status::Failed, tasks);
        }
        let read = activity(&db, &GetActivity { step_minutes: 10, steps: 3 }, Timestamp(111 * MINUTE_MS)).unwrap();
        assert_eq!(read.from, Timestamp(90 * MINUTE_MS));
        assert_eq!((&read.ended[&Status::Failed], &read.ended[&Status::Lost]), (&vec![7, 0, 8], &vec![0; 3]));

        end(110 + MINUTES_KEPT, Status::Lost, 1);
        assert_eq!(db.count("SELECT min(minute) FROM activity", []).unwrap(), 110);
    }
}
