//! The rules, as a pure function of the evidence.

#[cfg(test)]
mod tests;

use crate::evidence::{Evidence, Record, Trace};
use crate::faults::{Blow, Harm};
use crate::site::{GRACE, Part};
use crate::work::{EXIT_CODE, FLOW_STEPS, Order};
use drover_bus::flow::FlowStatus;
use drover_bus::task::Status;
use drover_bus::{FlowId, Span, TaskId};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// The interval of the cron jobs.
const SLOT: Span = Span::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Missing,
    RanTwice,
    WrongStatus,
    Stuck,
    NoticeLost,
    ProcessLeft,
    Crashed,
}

impl Rule {
    pub const ALL: [Self; 7] = [
        Self::Missing,
        Self::RanTwice,
        Self::WrongStatus,
        Self::Stuck,
        Self::NoticeLost,
        Self::ProcessLeft,
        Self::Crashed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "acknowledged work missing",
            Self::RanTwice => "work run twice",
            Self::WrongStatus => "wrong final statuses",
            Self::Stuck => "tasks or flows stuck",
            Self::NoticeLost => "notices lost",
            Self::ProcessLeft => "processes left",
            Self::Crashed => "parts that crashed",
        }
    }
}

fn grouped<K: Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> HashMap<K, Vec<V>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

struct Checker<'a> {
    evidence: &'a Evidence,
    records: HashMap<TaskId, &'a Record>,
    /// With each one's place in the file.
    traces: HashMap<TaskId, Vec<(usize, &'a Trace)>>,
    breaches: Vec<(Rule, String)>,
}

pub fn check(evidence: &Evidence) -> Vec<(Rule, String)> {
    let mut checker = Checker {
        evidence,
        records: evidence.records.iter().map(|record| (record.id, record)).collect(),
        traces: grouped(evidence.traces.iter().enumerate().map(|(place, trace)| (trace.task, (place, trace)))),
        breaches: Vec::new(),
    };
    checker.check_orders();
    checker.check_starts();
    checker.breaches.extend(evidence.leftovers.iter().map(|left| (Rule::ProcessLeft, left.clone())));
    checker.breaches.extend(evidence.crashes.iter().map(|crash| (Rule::Crashed, crash.clone())));
    checker.breaches
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, rule: Rule, detail: impl FnOnce() -> String) {
        self.breaches.extend((!holds).then(|| (rule, detail())));
    }

    fn check_orders(&mut self) {
        let Evidence { orders, records, notices, .. } = self.evidence;
        let notices = grouped(notices.iter().map(|told| (told.task, &told.notice)));
        let steps = grouped(records.iter().filter_map(|record| Some((record.flow.as_ref()?, record))));
        for order in orders {
            match order {
                Order::Task { id, name, outcome, notifies } => {
                    let record = self.records.get(id).copied().filter(|record| record.run_id == *name);
                    self.require(record.is_some(), Rule::Missing, || format!("{name}, acknowledged as task {id}"));
                    let Some(record) = record else { continue };
                    self.check_status(record, *outcome);
                    let ids: HashSet<_> = notices.get(id).into_iter().flatten().collect();
                    let is_due = *notifies && record.status.is_final();
                    self.require(!is_due || ids.len() == 1, Rule::NoticeLost, || {
                        format!("task {id} has notices {ids:?}")
                    });
                }
                Order::Flow { id, name } => self.check_flow(id, name, steps.get(id).cloned().unwrap_or_default()),
                Order::Job { id } => self.check_job(id),
            }
        }
    }

    fn check_starts(&mut self) {
        let starts = self.evidence.traces.iter().filter(|trace| !trace.is_end);
        for (name, tasks) in grouped(starts.map(|trace| (&trace.name, trace.task))) {
            self.require(tasks.len() == 1, Rule::RanTwice, || format!("{name} started as {tasks:?}"));
            let is_recorded = tasks.iter().all(|task| self.records.contains_key(task));
            self.require(is_recorded, Rule::Missing, || format!("{name} ran as {tasks:?}, and has no record"));
        }
    }

    fn trace(&self, record: &Record, is_end: bool) -> Option<(usize, &Trace)> {
        self.traces.get(&record.id)?.iter().copied().find(|(_, trace)| trace.is_end == is_end)
    }

    fn check_status(&mut self, record: &Record, outcome: Status) {
        let has_ended = self.trace(record, true).is_some();
        let is_true = match record.status {
            Status::Queued | Status::Running => return self.breaches.push((Rule::Stuck, format!("{record:?}"))),
            Status::Lost => self.may_be_lost(record, outcome),
            status if status != outcome => false,
            Status::Succeeded => has_ended && record.exit_code == Some(0),
            Status::Failed => has_ended && record.exit_code == Some(EXIT_CODE),
            Status::TimedOut | Status::Cancelled => !has_ended,
        };
        self.require(is_true, Rule::WrongStatus, || {
            format!("{record:?} should be {outcome}; ran to its end: {has_ended}")
        });
    }

    /// Its keeper was killed. Or else a fault could have silenced its worker, and any result has come since.
    fn may_be_lost(&self, record: &Record, outcome: Status) -> bool {
        let start = self.trace(record, false).map(|(_, trace)| trace);
        let took_its_keeper = |blow: &Blow| {
            let is_its_own = blow.part.name() == record.worker && start.is_none_or(|start| start.keeper == blow.pid);
            matches!((blow.part, blow.harm), (Part::Keeper(_), Harm::Kill)) && is_its_own
        };
        // Connections may need as long as the grace to recover.
        let was_about_then =
            |blow: &Blow| record.ended_at.is_some_and(|at| blow.from <= at && at <= blow.until + Span::from(2 * GRACE));
        let could_silence = |blow: &Blow| match blow.part {
            Part::Gateway => blow.harm == Harm::Partition,
            Part::Node(_) => true,
            Part::Worker(_) => blow.part.name() == record.worker,
            Part::Keeper(_) => false,
        };
        let blows = || self.evidence.blows.iter();
        let has_its_result = self.trace(record, true).is_none() || record.late == Some(outcome);
        blows().any(|blow| took_its_keeper(blow) && (start.is_some() || was_about_then(blow)))
            || (has_its_result && blows().any(|blow| could_silence(blow) && was_about_then(blow)))
    }

    fn check_flow(&mut self, id: &FlowId, name: &str, mut steps: Vec<&Record>) {
        let Some(flow) = self.evidence.flows.iter().find(|flow| flow.id == *id) else {
            return self.breaches.push((Rule::Missing, format!("{name}, acknowledged as flow {id}")));
        };
        steps.sort_by_key(|step| step.id);
        steps.iter().for_each(|step| self.check_status(step, Status::Succeeded));
        let follows = |pair: &[&Record]| match (self.trace(pair[0], true), self.trace(pair[1], false)) {
            (Some((end, _)), Some((start, _))) => end < start && pair[0].status == Status::Succeeded,
            (_, start) => start.is_none(),
        };
        let is_true = match flow.status {
            FlowStatus::Succeeded => {
                steps.len() == FLOW_STEPS.len() && steps.iter().all(|step| step.status == Status::Succeeded)
            }
            status if status.is_final() => steps.last().is_some_and(|step| step.status == Status::Lost),
            _ => return self.breaches.push((Rule::Stuck, format!("{flow:?}"))),
        };
        self.require(is_true && steps.windows(2).all(follows), Rule::WrongStatus, || {
            format!("{flow:?} with {steps:?}")
        });
    }

    fn check_job(&mut self, job: &str) {
        let runs = self.evidence.records.iter().filter_map(|record| Some((record.slot.as_ref()?, record)));
        let mut runs: Vec<_> =
            runs.filter(|((of, _), _)| of == job).map(|((_, slot), record)| (*slot, record)).collect();
        runs.sort_by_key(|(slot, _)| *slot);
        self.require(!runs.is_empty(), Rule::Missing, || format!("job {job} has no run"));
        for pair in runs.windows(2) {
            let (gap, slot) = (pair[1].0.since(pair[0].0), pair[0].0.0);
            self.require(gap >= SLOT, Rule::RanTwice, || format!("job {job} has two runs for its slot at {slot}"));
            self.require(gap <= SLOT, Rule::Missing, || format!("job {job} has no run for the slot after {slot}"));
        }
        // Removing the job cancels the runs that were still waiting.
        let was_waiting = |run: &Record| run.status == Status::Cancelled && self.trace(run, false).is_none();
        let begun = runs.iter().rposition(|(_, run)| !was_waiting(run)).map_or(0, |last| last + 1);
        runs[..begun].iter().for_each(|(_, run)| self.check_status(run, Status::Succeeded));
    }
}
