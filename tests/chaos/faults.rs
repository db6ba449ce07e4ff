//! Planning faults, and carrying them out. Several overlap, but no part suffers two at once.

use crate::dice::Dice;
use crate::site::{GRACE, OF_EACH, Part, Site};
use drover_bus::Timestamp;
use drover_tests::{Signal, send_signal};
use std::collections::HashMap;
use std::time::Duration;
use tokio::time::Instant;

/// One fault in this many outlasts the grace. A worker's do so more often, since that is how tasks are lost.
fn long_one_in(part: Part) -> usize {
    if let Part::Worker(_) = part { 3 } else { 20 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Kill,
    Stop,
    Partition,
}

pub struct Fault {
    part: Part,
    harm: Harm,
    /// Whom a partition cuts it off from.
    others: Vec<Part>,
    pub at: Duration,
    pub lasts: Duration,
}

/// A fault that was carried out.
#[derive(Clone, Debug)]
pub struct Blow {
    pub part: Part,
    pub harm: Harm,
    pub pid: u32,
    pub from: Timestamp,
    pub until: Timestamp,
}

/// Deals from a pack of all kinds of fault, so that even a short run has most of them.
pub fn plan(dice: &mut Dice, count: usize, with_partitions: bool) -> Vec<Fault> {
    let kinds: [fn(usize) -> Part; 4] = [|_| Part::Gateway, Part::Node, Part::Worker, Part::Keeper];
    let all = kinds.iter().flat_map(|kind| [Harm::Kill, Harm::Stop, Harm::Partition].map(|harm| (*kind, harm)));
    let has_network = |kind: fn(usize) -> Part| with_partitions && kind(0) != Part::Keeper(0);
    let all: Vec<_> = all.filter(|(kind, harm)| *harm != Harm::Partition || has_network(*kind)).collect();
    let (mut pack, mut at, mut free_at) = (Vec::new(), Duration::ZERO, HashMap::new());
    let deal = |_| {
        if pack.is_empty() {
            pack.clone_from(&all);
        }
        let (kind, harm) = pack.swap_remove(dice.below(pack.len()));
        let part = kind(dice.below(OF_EACH));
        at = (at + dice.millis(100..1200)).max(free_at.get(&part).copied().unwrap_or_default());
        let extra = if dice.below(long_one_in(part)) == 0 { GRACE + Duration::from_secs(1) } else { Duration::ZERO };
        let lasts = dice.millis(20..1500) + extra;
        free_at.insert(part, at + lasts + Duration::from_millis(1));
        let mut others: Vec<_> = (0..OF_EACH).map(Part::Node).filter(|node| *node != part).collect();
        if dice.below(3) == 0 {
            others.swap_remove(dice.below(others.len()));
        }
        Fault { part, harm, others, at, lasts }
    };
    (0..count).map(deal).collect()
}

/// Returns with every part whole again.
pub async fn strike(site: &mut Site, plan: &[Fault]) -> Vec<Blow> {
    let moments =
        plan.iter().enumerate().flat_map(|(index, fault)| [(fault.at, index), (fault.at + fault.lasts, index)]);
    let mut moments: Vec<_> = moments.collect();
    moments.sort();
    let (began, mut blows, mut open) = (Instant::now(), Vec::new(), HashMap::new());
    for (at, index) in moments {
        tokio::time::sleep_until(began + at).await;
        site.revive_the_crashed();
        let fault @ Fault { part, harm, .. } = &plan[index];
        if at == fault.at {
            let from = Timestamp::now();
            open.extend(begin(site, fault).map(|pid| (index, (pid, from))));
        } else if let Some((pid, from)) = open.remove(&index) {
            heal(site, fault, pid);
            blows.push(Blow { part: *part, harm: *harm, pid, from, until: Timestamp::now() });
        }
    }
    blows
}

/// Gives the pid that it struck, or `None` if the worker had no keeper.
fn begin(site: &mut Site, fault: &Fault) -> Option<u32> {
    let pid = if let Part::Keeper(_) = fault.part { site.keeper(fault.part) } else { site.pid(fault.part) }?;
    match (fault.harm, fault.part) {
        (Harm::Kill, Part::Keeper(_)) => send_signal(pid, Signal::KILL),
        (Harm::Kill, part) => site.kill(part),
        (Harm::Stop, _) => send_signal(pid, Signal::STOP),
        (Harm::Partition, part) => site.black_holes(part, "add", &fault.others),
    }
    Some(pid)
}

fn heal(site: &mut Site, fault: &Fault, pid: u32) {
    match (fault.harm, fault.part) {
        (Harm::Kill, Part::Keeper(_)) => {}
        (Harm::Kill, part) => site.launch(part),
        (Harm::Stop, _) => send_signal(pid, Signal::CONT),
        (Harm::Partition, part) => site.black_holes(part, "delete", &fault.others),
    }
}
