//! What may change on a task while it runs: its progress, its result files and its notify policy.

use super::admission::check_result_files;
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Row;
use drover_bus::api::{Notify, Progress};
use drover_bus::task::Task;
use drover_bus::text::short_line;
use drover_bus::{Error, TaskId};

impl Core {
    fn progress(&mut self, id: TaskId, request: Progress) -> Result<Task> {
        let mut row = Row::load(&self.db, id)?;
        if row.task.status.is_final() {
            return Err(Error::conflict(format!("task {id} has ended ({})", row.task.status)).into());
        }
        let facts = &mut row.task.facts;
        for file in request.result_files {
            if !facts.result_files.contains(&file) {
                facts.result_files.push(file);
                check_result_files(&facts.result_files)?;
            }
        }
        let text = request.text.map(|text| short_line(&text, 1000));
        if let Some(text) = text.filter(|text| facts.progress_summary.as_ref() != Some(text)) {
            facts.progress_summary = Some(text.clone());
            self.notify_change(&row, "update", Some(&text))?;
        }
        row.task.last_event_at = self.now.max(row.task.last_event_at);
        self.leases.renew_tracked(id);
        self.amend(&mut row)?;
        Ok(row.task)
    }
}

impl Serve for Progress {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        call.writer.call(move |core| core.progress(id, self)).await
    }
}

impl Serve for Notify {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Task> {
        let id = call.own(&self.lookup)?;
        let change = move |core: &mut Core| {
            let mut row = Row::load(&core.db, id)?;
            row.task.notify_policy = self.policy;
            if !row.task.status.is_final() {
                crate::delivery::expect_delivery(&mut row.task);
            }
            core.amend(&mut row).map(|()| row.task)
        };
        call.writer.call(change).await
    }
}
