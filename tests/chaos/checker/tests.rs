//! The checker against planted evidence: a sound run, and then one flaw at a time.

use super::*;
use crate::evidence::{FlowRecord, Told};
use drover_bus::Timestamp;

const KEEPER: u32 = 77;

/// Task 1 fails and tells, 2 is cancelled, 3 and 4 are a job's runs, and 5 to 7 are a flow's steps.
fn sound() -> Evidence {
    let flow: FlowId = "f1".parse().unwrap();
    let status = |id| [Status::Failed, Status::Cancelled].get(id as usize - 1).copied().unwrap_or(Status::Succeeded);
    let record = |id: i64| Record {
        id: TaskId(id),
        run_id: format!("work{id}"),
        status: status(id),
        exit_code: Some(if id == 1 { EXIT_CODE } else { 0 }),
        late: None,
        worker: Part::Worker(0).name(),
        ended_at: Some(Timestamp(100_000)),
        slot: matches!(id, 3 | 4).then(|| ("job".into(), Timestamp(id * 1000))),
        flow: (id > 4).then(|| flow.clone()),
    };
    let trace = |id, is_end| Trace { is_end, name: format!("work{id}"), task: TaskId(id), keeper: KEEPER };
    let task = |id| Order::Task { id: TaskId(id), name: format!("work{id}"), outcome: status(id), notifies: id == 1 };
    Evidence {
        orders: vec![
            task(1),
            task(2),
            Order::Job { id: "job".into() },
            Order::Flow { id: flow.clone(), name: "flow".into() },
        ],
        records: (1..=7).map(record).collect(),
        flows: vec![FlowRecord { id: flow, status: FlowStatus::Succeeded }],
        traces: [1, 3, 4, 5, 6, 7].into_iter().flat_map(|id| [trace(id, false), trace(id, true)]).collect(),
        notices: vec![Told { way: "", notice: "9".into(), task: TaskId(1) }; 2],
        ..Evidence::default()
    }
}

#[track_caller]
fn breaks(rules: &[Rule], plant: impl FnOnce(&mut Evidence)) {
    let mut evidence = sound();
    plant(&mut evidence);
    let breaches = check(&evidence);
    assert_eq!(breaches.iter().map(|(rule, _)| *rule).collect::<Vec<_>>(), rules, "{breaches:?}");
}

#[test]
fn each_flaw_breaks_its_rule() {
    breaks(&[], |_| ());
    breaks(&[Rule::Missing], |evidence| drop(evidence.records.remove(1)));
    breaks(&[Rule::Missing], |evidence| evidence.records[1].run_id = "another".into());
    breaks(&[Rule::Missing], |evidence| drop(evidence.records.remove(3)));
    breaks(&[Rule::Missing], |evidence| evidence.records[3].slot = Some(("job".into(), Timestamp(5000))));
    breaks(&[Rule::Missing], |evidence| evidence.flows.clear());
    breaks(&[Rule::RanTwice], |evidence| evidence.traces.push(evidence.traces[0].clone()));
    breaks(&[Rule::RanTwice], |evidence| evidence.records[3].slot = evidence.records[2].slot.clone());
    breaks(&[Rule::WrongStatus], |evidence| evidence.records[0].status = Status::Succeeded);
    breaks(&[Rule::WrongStatus], |evidence| evidence.records[0].exit_code = Some(1));
    breaks(&[Rule::WrongStatus], |evidence| drop(evidence.traces.remove(3)));
    breaks(&[Rule::WrongStatus], |evidence| evidence.traces.swap(7, 8));
    breaks(&[Rule::WrongStatus], |evidence| evidence.flows[0].status = FlowStatus::Failed);
    breaks(&[Rule::Stuck], |evidence| evidence.records[1].status = Status::Running);
    breaks(&[Rule::Stuck], |evidence| evidence.flows[0].status = FlowStatus::Running);
    breaks(&[Rule::NoticeLost], |evidence| evidence.notices.clear());
    breaks(&[Rule::NoticeLost], |evidence| evidence.notices[1].notice = "10".into());
    breaks(&[Rule::ProcessLeft], |evidence| evidence.leftovers.push("sleep".into()));
    breaks(&[Rule::Crashed], |evidence| evidence.crashes.push("gateway".into()));
}

#[test]
fn lost_needs_a_fault_that_explains_it_and_keeps_its_result() {
    let lost = |part, pid, until, late| {
        move |evidence: &mut Evidence| {
            (evidence.records[0].status, evidence.records[0].late) = (Status::Lost, late);
            evidence.blows.push(Blow { part, harm: Harm::Kill, pid, from: Timestamp(0), until: Timestamp(until) });
        }
    };
    breaks(&[], lost(Part::Worker(0), 1, 99_000, Some(Status::Failed)));
    breaks(&[], lost(Part::Keeper(0), KEEPER, 0, None));
    breaks(&[Rule::WrongStatus], lost(Part::Worker(0), 1, 99_000, None));
    breaks(&[Rule::WrongStatus], lost(Part::Worker(0), 1, 50_000, Some(Status::Failed)));
    breaks(&[Rule::WrongStatus], lost(Part::Worker(1), 1, 99_000, Some(Status::Failed)));
    breaks(&[Rule::WrongStatus], lost(Part::Gateway, 1, 99_000, Some(Status::Failed)));
    breaks(&[Rule::WrongStatus], lost(Part::Keeper(0), KEEPER + 1, 99_000, None));
}
