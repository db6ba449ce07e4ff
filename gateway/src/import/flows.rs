//! An imported flow. Its controller stayed behind, so one that had not ended is lost.

use super::tasks::WAS_ACTIVE;
use super::{Name, check_record, find_former};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Sql;
use crate::tasks::admission::recorded_text;
use drover_bus::api::{FormerFlow, ImportReport};
use drover_bus::flow::{FILE_CONTROLLER, FlowProgress, FlowStatus, check_depth};
use drover_bus::{Error, FlowId, TaskId, fresh_id, to_json};
use rusqlite::{Connection, params};

/// Such as `f7` and `t12`, which the ledger gives out itself.
fn is_reserved(id: &str) -> bool {
    id.strip_prefix(['f', 't']).is_some_and(|number| number.parse::<TaskId>().is_ok())
}

impl Core {
    /// Comes before its tasks, which name it. A mirrored flow needs no row.
    pub(super) fn add_former_flow(&mut self, former: &FormerFlow, report: &mut ImportReport) -> Result<()> {
        let times = [Some(former.created_at), Some(former.updated_at), former.ended_at];
        let keys = [Some(&former.owner_key), Some(&former.controller_id)];
        check_record(&former.id, keys, times.into_iter().chain([former.cancel_requested_at]))?;
        if former.mirror_of.is_some() {
            return Ok(());
        }
        if former.controller_id == FILE_CONTROLLER {
            return Err(Error::invalid(format!("the controller {FILE_CONTROLLER} is the gateway's own")).into());
        }
        let mut progress = FlowProgress { blocked_task_id: None, ..former.progress.clone() };
        [&progress.state_json, &progress.wait_json].into_iter().flatten().try_for_each(check_depth)?;
        let status = if former.status.is_final() { former.status } else { FlowStatus::Lost };
        if status != former.status {
            progress.error = Some(WAS_ACTIVE.into());
            report.lost += 1;
        }

        let key = self.db.count("SELECT seq FROM sqlite_sequence WHERE name = 'flows'", [])? as i64 + 1;
        let is_free = self.db.count("SELECT 1 FROM flows WHERE id = ?1 OR run_id = ?1", [&former.id])? == 0;
        let own = Some(&former.id).filter(|id| is_free && !is_reserved(id));
        let id = own.filter(|id| id.parse::<FlowId>().is_ok()).cloned().unwrap_or_else(|| format!("f{key}"));
        let created_at = times.into_iter().flatten().min().unwrap_or(former.created_at);
        let ended_at = former.ended_at.unwrap_or(former.updated_at);
        let sql = "INSERT INTO flows (key, status, revision, updated_at, cancel_requested_at, ended_at, progress, id,
            run_id, owner_key, controller_id, goal, notify, origin, created_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            key,
            status.as_str(),
            former.revision,
            former.updated_at.min(ended_at).0,
            former.cancel_requested_at.map(|at| at.0),
            ended_at.0,
            to_json(&progress),
            id,
            own.cloned().unwrap_or_else(fresh_id),
            former.owner_key,
            former.controller_id,
            recorded_text(&former.goal),
            former.notify_policy.as_str(),
            former.requester_origin.as_ref().map(to_json),
            created_at.0,
        ];
        self.db.run(sql, values)?;
        self.remember(Name::Flow, &former.id, key)
    }

    /// Comes after the tasks, which it names.
    pub(super) fn link_former_flow(&mut self, former: &FormerFlow, ledger: Option<&Connection>) -> Result<()> {
        let find = |task: &str| match find_former(&self.db, Name::Task, task)? {
            None => find_former(ledger.unwrap_or(&self.db), Name::Task, task),
            found => Ok(found),
        };
        if let Some(task) = &former.mirror_of {
            let task = find(task)?.ok_or_else(|| Error::not_found("the task that it mirrors was left out"))?;
            return self.remember(Name::Mirror, &former.id, task);
        }
        if let Some(task) = former.blocked_task_id.as_deref().map(find).transpose()?.flatten() {
            let sql = "UPDATE flows SET progress = json_set(progress, '$.blockedTaskId', ?) WHERE key = ?";
            self.db.run(sql, (task.to_string(), find_former(&self.db, Name::Flow, &former.id)?))?;
        }
        Ok(())
    }
}
