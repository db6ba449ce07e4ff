//! One bounded step of the sweep: call silent work lost, mend records, and prune. The timer is elsewhere.

use crate::core::Core;
use crate::cron::{KEPT_RUN, running_jobs};
use crate::fault::Result;
use crate::flow::upkeep::HELD_BY_FLOW;
use crate::ledger::trouble::{OUT_OF_ORDER, UNSTAMPED, in_trouble};
use crate::ledger::{COLUMNS, Row, Sql};
use crate::tasks::{End, surroundings};
use drover_bus::api::{Maintenance, Swept, SweptFlows, SweptSessions};
use drover_bus::output::Tail;
use drover_bus::task::Status;
use std::collections::{BTreeMap, BTreeSet};

/// Keeps each commit short, so that the sweep never holds up new work.
const STEP: u64 = 1000;

/// `?1` is the time. Pruning spares a task with an unacknowledged notice, and the parent of an active task.
const PRUNABLE: &str = "tasks t WHERE cleanup_after <= ?1
    AND NOT EXISTS (SELECT 1 FROM notices WHERE task_id = t.id)
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE parent_id = t.id AND stage IS NOT NULL)";

/// `?1` is the time before which a session counts as unused.
const UNUSED_SESSIONS: &str = "sessions s WHERE updated_at <= ?1
    AND NOT EXISTS (SELECT 1 FROM notices WHERE state = 'inbox' AND session_key = s.key)
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE session_key = s.key AND session_key != '')
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE child_session_key = s.key AND stage IS NOT NULL)";

impl Core {
    /// What a whole sweep would do now.
    pub fn preview_sweep(&self) -> Result<Maintenance> {
        let count = |rows: &str, time: i64| self.db.count(&format!("SELECT count(*) FROM {rows}"), [time]);
        let count_trouble = |what| self.db.count(&format!("SELECT count(*) FROM {}", in_trouble(what)), []);
        let tasks = Swept {
            reconciled: self.leases.expired(self.config.tasks.lost_grace).len() as u64,
            recovered: count_trouble(OUT_OF_ORDER)?,
            cleanup_stamped: count_trouble(UNSTAMPED)?,
            pruned: count(&format!("{PRUNABLE} AND NOT {KEPT_RUN} AND NOT {HELD_BY_FLOW}"), self.now.0)?,
        };
        self.maintenance(
            tasks,
            self.preview_flow_sweep()?,
            count(UNUSED_SESSIONS, (self.now - self.config.tasks.retention).0)?,
        )
    }

    /// Also returns whether more is left to do.
    pub fn sweep_step(&mut self) -> Result<(Maintenance, bool)> {
        let mend = |what, change: &str| {
            let sql =
                format!("UPDATE tasks SET {change} WHERE id IN (SELECT id FROM {} LIMIT {STEP})", in_trouble(what));
            self.db.run(&sql, []).map(|changed| changed as u64)
        };
        let start = "max(started_at, created_at)";
        let in_order = format!(
            "started_at = {start}, ended_at = iif(stage IS NULL, max(ended_at, coalesce({start}, created_at)), NULL)"
        );
        let recovered = mend(OUT_OF_ORDER, &in_order)?;
        let retention = self.config.tasks.retention;
        let cleanup_stamped =
            mend(UNSTAMPED, &format!("cleanup_after = coalesce(ended_at, last_event_at) + {}", retention.0))?;
        let reconciled = self.call_lost()?;
        let (flows, more_flows) = self.sweep_flows()?;
        let (pruned, looked_at) = self.prune()?;
        let tasks = Swept { recovered, cleanup_stamped, reconciled, pruned };

        let sql = format!("DELETE FROM sessions WHERE key IN (SELECT key FROM {UNUSED_SESSIONS} LIMIT {STEP})");
        let sessions = self.db.run(&sql, [(self.now - retention).0])? as u64;
        self.close_agent_sessions()?;
        self.expire_processes()?;
        self.prune_removed_jobs()?;
        self.forget_absent_workers()?;
        let more = [tasks.recovered, tasks.cleanup_stamped, tasks.reconciled, sessions].contains(&STEP);
        Ok((self.maintenance(tasks, flows, sessions)?, more || more_flows || looked_at == STEP))
    }

    fn maintenance(&self, tasks: Swept, task_flows: SweptFlows, sessions: u64) -> Result<Maintenance> {
        let (retention_ms, running_cron_jobs) = (self.config.tasks.retention, running_jobs(&self.db)?);
        let sessions = SweptSessions { retention_ms, running_cron_jobs, pruned: sessions, stores: [] };
        Ok(Maintenance { tasks, task_flows, sessions })
    }

    fn call_lost(&mut self) -> Result<u64> {
        let grace = self.config.tasks.lost_grace;
        let mut lost = 0;
        for id in self.leases.expired(grace).into_iter().take(STEP as usize) {
            let mut row = Row::load(&self.db, id)?;
            let owner = row.task.worker_id.as_ref().map_or("its owner".to_owned(), |worker| format!("worker {worker}"));
            self.end_attempt(
                &mut row,
                End::because(Status::Lost, self.now, format!("{owner} has not been heard for {grace}")),
            )?;
            lost += 1;
        }
        Ok(lost)
    }

    /// Returns how many tasks were pruned, and how many were looked at.
    fn prune(&mut self) -> Result<(u64, u64)> {
        let sql = format!("SELECT {COLUMNS}, {KEPT_RUN} OR {HELD_BY_FLOW} FROM {PRUNABLE} LIMIT {STEP}");
        let due = self.db.all(&sql, [self.now.0], |row| Ok((Row::read(row)?, row.get::<_, bool>(Row::WIDTH)?)))?;
        let (looked_at, mut rows) = (due.len() as u64, Vec::new());
        for (row, is_kept) in due {
            if is_kept {
                // Its date moves on, so that no later sweep has to look at it until then.
                let later = self.now + self.config.tasks.retention;
                self.db.run("UPDATE tasks SET cleanup_after = ? WHERE id = ?", [later.0, row.id().0])?;
            } else {
                rows.push(row);
            }
        }
        let (mut uses, mut workers) = (BTreeMap::new(), BTreeSet::new());
        for row @ Row { task, surroundings, .. } in &rows {
            row.delete(&self.db)?;
            self.counts.leave(task);
            *uses.entry(*surroundings).or_default() -= 1;

            let earlier =
                task.facts.attempts.iter().map(|attempt| (&attempt.worker_id, attempt.status, &attempt.ending));
            for (worker, status, ending) in earlier.chain([(&task.worker_id, task.status, &task.facts.ending)]) {
                let has_files =
                    ending.output_bytes > Tail::LIMIT as u64 || status == Status::Lost || task.about.workdir.is_none();
                if let Some(worker) = worker.as_ref().filter(|_| has_files) {
                    self.leave_log(worker, row.id())?;
                    workers.insert(worker);
                }
            }
        }
        uses.into_iter().try_for_each(|(id, change)| surroundings::count_uses(&self.db, id, change))?;
        workers.into_iter().try_for_each(|worker| self.order_forgetting(worker))?;
        Ok((rows.len() as u64, looked_at))
    }
}
