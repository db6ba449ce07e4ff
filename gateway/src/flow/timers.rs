//! Steps' delays and deadlines. The clock of deadlines stands still from a backup until its restore is resumed,
//! since no step can work meanwhile. Delays go on: their end only puts a step in a queue.

use super::agenda::Work;
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::flow::Gate;
use drover_bus::{Span, Timestamp, to_json};
use rusqlite::Connection;

const MOST_TIMERS_PER_COMMIT: i64 = 1000;

/// For a restore's pause that ends at `end`, if there is one: each deadline keeps the time that it had left.
pub fn shift_deadlines(db: &Connection, end: Timestamp) -> Result<()> {
    let Some(start) = crate::backup::paused_since(db)? else { return Ok(()) };
    let sql = "UPDATE flow_steps SET due_at = due_at + ? WHERE due_at IS NOT NULL AND status != 'delayed'";
    db.run(sql, [end.0 - start.0]).map(drop)
}

impl Core {
    /// For a group's timeout or a gate's expiry.
    pub(super) fn deadline_in(&self, span: Span) -> Timestamp {
        self.recovery.paused_since.unwrap_or(self.now) + span
    }

    /// For just before a restore's pause is ended.
    pub fn resume_deadlines(&mut self) -> Result<()> {
        shift_deadlines(&self.db, self.now)?;
        let sql = "SELECT flow, gate, due_at FROM flow_gates JOIN flow_steps USING (flow, path)
            WHERE gate IS NOT NULL AND due_at IS NOT NULL";
        let gates = self.db.all(sql, [], |row| Ok((row.get(0)?, row.json::<Gate>(1)?, row.time(2)?)))?;
        for (flow, gate, expires_at) in gates {
            let gate = Gate { expires_at, ..gate };
            self.db.run("UPDATE flow_gates SET gate = ? WHERE token = ?", (to_json(&gate), &gate.token))?;
            self.agenda.note_move(flow, None);
        }
        self.wake_at(Some(self.now));
        Ok(())
    }

    pub fn on_steps_due(&mut self) -> Result<()> {
        let sql = "SELECT flow, path, due_at FROM flow_steps INDEXED BY flow_steps_due WHERE due_at IS NOT NULL
            AND (status = 'delayed' OR NOT ?) ORDER BY due_at LIMIT ?";
        let values = (self.recovery.paused_since.is_some(), MOST_TIMERS_PER_COMMIT);
        let timers = self.db.all(sql, values, |row| Ok((row.get(0)?, row.get(1)?, Timestamp(row.get(2)?))))?;
        // If all of these are due, there may be more.
        let next = timers.iter().map(|(.., due)| *due).find(|due| *due > self.now);
        self.wake_at(next.or((timers.len() as i64 == MOST_TIMERS_PER_COMMIT).then_some(self.now)));
        let due = timers.into_iter().filter(|(.., due)| *due <= self.now);
        self.agenda.work.extend(due.map(|(flow, path, _)| (flow, path, Work::Due)));
        self.advance_flows()
    }
}
