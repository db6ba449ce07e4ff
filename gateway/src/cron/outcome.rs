//! What the end of a run sets off: its delivery, a failure alert, and the removal of a one-shot job.

use super::history::output_of;
use super::store::StoredJob;
use crate::core::Core;
use crate::delivery::{Entry, Kind, adhoc_webhook, wording};
use crate::fault::{Fault, Result};
use crate::ledger::Row;
use crate::tasks::Work;
use drover_bus::Error;
use drover_bus::api::Options;
use drover_bus::cron::{DeliveryMode, DisabledBy, FailureAlert, JobSpec, WakeMode};
use drover_bus::schedule::Schedule;
use drover_bus::session::Route;
use drover_bus::task::{DeliveryStatus, NotifyPolicy, Status, Task};
use drover_bus::text::{one_line, shorten};

/// A route that has stopped working since the job was added leaves the inbox, and the reason.
fn entry_for_job(
    spec: &JobSpec,
    task: Option<&Task>,
    kind: Kind,
    text: String,
    route: Result<Option<Route>>,
) -> Result<(Entry, Option<String>)> {
    let (route, problem) = match route {
        Err(Fault::Refused(refusal)) => (None, Some(refusal.message)),
        route => (route?, None),
    };
    let mut entry = Entry::new(spec.session(), kind, text, route);
    task.inspect(|task| entry.set_task(task));
    Ok((entry, problem))
}

impl Core {
    /// `None` is the inbox of the job's session.
    pub(super) fn result_route(&self, spec: &JobSpec) -> Result<Option<Route>> {
        let delivery = spec.delivery.clone();
        match delivery.mode {
            DeliveryMode::None => Ok(None),
            DeliveryMode::Webhook => {
                Ok(Some(adhoc_webhook(delivery.to.as_deref().unwrap_or_default()).map_err(Error::invalid)?))
            }
            DeliveryMode::Announce => {
                let options = Options {
                    channel: delivery.channel,
                    to: delivery.to,
                    thread_id: delivery.thread_id,
                    ..Options::default()
                };
                self.origin_of(spec.session(), &options)
            }
        }
    }

    fn alert_route(&self, spec: &JobSpec, alert: &FailureAlert) -> Result<Option<Route>> {
        if alert.channel.is_none() && alert.to.is_none() {
            return self.result_route(spec);
        }
        let channel = alert.channel.clone().or(spec.delivery.channel.clone());
        self.origin_of(spec.session(), &Options { channel, to: alert.to.clone(), ..Options::default() })
    }

    pub(super) fn check_routes(&self, spec: &JobSpec) -> Result<()> {
        self.result_route(spec)?;
        spec.failure_alert.as_ref().map(|alert| self.alert_route(spec, alert)).transpose().map(drop)
    }

    fn post_for_job(
        &mut self,
        spec: &JobSpec,
        task: Option<&Task>,
        kind: Kind,
        text: String,
        route: Result<Option<Route>>,
    ) -> Result<(DeliveryStatus, Option<String>)> {
        let (mut entry, problem) = entry_for_job(spec, task, kind, text, route)?;
        self.post(&mut entry, None)?;
        Ok((if problem.is_some() { DeliveryStatus::Failed } else { entry.first_status() }, problem))
    }

    pub(super) fn tell_of_last_miss(&mut self, spec: &JobSpec) -> Result<()> {
        let text = format!(
            "Cron job \"{}\" missed its slot, and is now disabled; see `drover cron runs {}`.",
            spec.name, spec.id
        );
        let route =
            spec.failure_alert.as_ref().map_or_else(|| self.result_route(spec), |alert| self.alert_route(spec, alert));
        self.post_for_job(spec, None, Kind::Event, text, route).map(drop)
    }

    pub(super) fn post_event(&mut self, spec: &JobSpec, task: &Task, text: &str) -> Result<()> {
        self.post_for_job(spec, Some(task), Kind::Event, text.to_owned(), Ok(None))?;
        self.effects.pop_if(|effect| {
            spec.wake_mode == WakeMode::NextHeartbeat && matches!(effect, crate::effects::Effect::Wake(_))
        });
        Ok(())
    }

    /// Sends the run's notice, and updates its job. The caller stores the row.
    pub fn on_cron_run_ended(&mut self, row: &mut Row) -> Result<()> {
        let has_delivery = |spec: &JobSpec| {
            spec.answers_to_inbox()
                || (spec.delivery.mode != DeliveryMode::None && row.task.notify_policy != NotifyPolicy::Silent)
        };
        let snapshot = self.take_job_snapshot(row.id())?;
        match snapshot.as_ref().filter(|spec| has_delivery(spec)) {
            Some(spec) => self.deliver_result(spec, row)?,
            None => self.notify_end(row)?,
        }
        let task = &row.task;
        let Some(mut job) = StoredJob::find(&self.db, task.source_id.as_deref().unwrap_or_default())? else {
            return Ok(());
        };
        let is_last_run = matches!(job.spec.schedule, Schedule::At { .. })
            && job.disabled_by == Some(DisabledBy::Schedule)
            && task.about.scheduled_at.is_some_and(|slot| Some(slot) == job.last_slot)
            // Work that an edit gave the job during this run has not run.
            && snapshot.is_none_or(|spec| spec.payload == job.spec.payload);
        if task.status == Status::Succeeded && is_last_run && job.spec.delete_after_run == Some(true) {
            self.delete_job(&job)?;
        } else if task.status.is_failure() {
            job.failures += 1;
            self.alert(&mut job, task)?;
            job.save(&self.db)?;
        } else if task.status == Status::Succeeded && job.failures > 0 {
            StoredJob { failures: 0, ..job }.save(&self.db)?;
        }
        Ok(())
    }

    fn deliver_result(&mut self, spec: &JobSpec, row: &mut Row) -> Result<()> {
        let route = self.result_route(spec);
        if row.task.status == Status::Succeeded && self.has_active_spawns(&row.task)? {
            let (mut entry, problem) = entry_for_job(spec, Some(&row.task), Kind::End, String::new(), route)?;
            self.store_notice(&mut entry, None, None)?;
            row.task.delivery_status = DeliveryStatus::Pending;
            (row.task.facts.agent.awaits_descendants, row.task.facts.delivery_error) = (true, problem);
            return Ok(());
        }
        (row.task.delivery_status, row.task.facts.delivery_error) = match self.result_text(spec, row)? {
            Some(text) => self.post_for_job(spec, Some(&row.task), Kind::End, text, route)?,
            None => (DeliveryStatus::NotApplicable, None),
        };
        Ok(())
    }

    /// `None` if there is nothing to say.
    fn result_text(&self, spec: &JobSpec, row: &Row) -> Result<Option<String>> {
        let task = &row.task;
        let output = match row.get_work() {
            Work::AgentTurn => {
                let answer =
                    crate::agent::answer_of(&self.db, task.task_id)?.filter(|_| task.status == Status::Succeeded);
                let text = answer.map_or_default(|answer| shorten(answer.trim(), wording::LONGEST_RESULT));
                Some((text + &wording::denials(task)).trim().to_owned()).filter(|text| !text.is_empty())
            }
            Work::Event => task.started_at.map(|_| task.task.clone()),
            Work::Command | Work::Flow | Work::Tracked => output_of(&self.db, task, 4000)?,
        };
        let ended = format!("Cron job \"{}\" {} (task {})", spec.name, task.status, task.task_id);
        Ok(match (task.status, output) {
            (Status::Succeeded, Some(output)) => Some(output).filter(|output| !drover_bus::agent::is_silent(output)),
            // A program that listens wants to hear of every run, and a person only of those that say something.
            (Status::Succeeded, None) => (spec.delivery.mode == DeliveryMode::Webhook).then_some(ended + "."),
            (_, output) => {
                let error = task.facts.ending.error.as_deref().unwrap_or_default();
                Some(output.iter().fold(format!("{ended}: {error}"), |text, output| format!("{text}\n{output}")))
            }
        })
    }

    fn alert(&mut self, job: &mut StoredJob, task: &Task) -> Result<()> {
        let Some(alert) = job.spec.failure_alert.as_ref().filter(|alert| job.failures >= alert.after.get()) else {
            return Ok(());
        };
        if job.alerted_at.is_some_and(|last| self.now < last + alert.cooldown_ms) {
            return Ok(());
        }
        job.alerted_at = Some(self.now);
        let error = shorten(&one_line(task.facts.ending.error.as_deref().unwrap_or_default()), 200);
        let times = if job.failures == 1 { "once".into() } else { format!("{} times in a row", job.failures) };
        let text =
            format!("Cron job \"{}\" has failed {times}. Last error (task {}): {error}", job.spec.name, task.task_id);
        self.post_for_job(&job.spec, Some(task), Kind::Change, text, self.alert_route(&job.spec, alert)).map(drop)
    }
}
