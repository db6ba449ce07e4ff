//! Which of a job's due slots run, and which were missed. This is pure: it is handed the time.

use drover_bus::cron::Missed;
use drover_bus::schedule::Timetable;
use drover_bus::{Span, Timestamp};
use std::num::NonZeroU32;

pub const MOST_CAUGHT_UP: u32 = 100;
const CAUGHT_UP_BY_DEFAULT: u32 = 10;
/// Older missed slots than these share one entry, so that a long outage costs no more than a short one.
const MISSED_LISTED: usize = 10;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// Stretches of slots, each from its first to its last, oldest first.
    pub missed: Vec<(Timestamp, Timestamp)>,
    /// Late, and to be run all the same, oldest first.
    pub caught_up: Vec<Timestamp>,
    pub on_time: Option<Timestamp>,
    pub next: Option<Timestamp>,
}

/// `first` is the oldest slot that has not been dealt with, and is not after `now`.
pub fn plan(
    policy: Missed,
    missed_cap: Option<NonZeroU32>,
    timetable: &Timetable,
    first: Timestamp,
    now: Timestamp,
) -> Plan {
    let next = timetable.next_after(now.0).map(Timestamp);
    let latest_until =
        |until: i64| (until >= first.0).then(|| timetable.last_until(first.0, until).map_or(first, Timestamp));
    let mut newest_first = std::iter::successors(latest_until(now.0), |slot| latest_until(slot.0 - 1)).peekable();

    // A slot is on time for a tenth of the way to the next, and for a minute at most.
    let allowance = |slot| {
        next.map_or(Span::minutes(1), |next| Span(next.since(slot).0 / 10).clamp(Span::seconds(1), Span::minutes(1)))
    };
    let on_time = newest_first.next_if(|slot| now.since(*slot) <= allowance(*slot));
    let wanted = match policy {
        Missed::Once => u32::from(on_time.is_none()),
        Missed::Skip => 0,
        Missed::All => missed_cap.map_or(CAUGHT_UP_BY_DEFAULT, u32::from),
    };
    let mut caught_up: Vec<_> = newest_first.by_ref().take(wanted as usize).collect();
    let mut missed: Vec<_> = newest_first.by_ref().take(MISSED_LISTED).map(|slot| (slot, slot)).collect();
    missed.extend(newest_first.next().map(|last| (first, last)));
    caught_up.reverse();
    missed.reverse();
    Plan { missed, caught_up, on_time, next }
}

#[cfg(test)]
mod tests {
    use super::*;
    use drover_bus::schedule::Schedule;

    const MINUTE: i64 = 60_000;

    /// For a job that is due each minute, from minute 1 on.
    fn plan_at(missed: Missed, now: i64) -> Plan {
        let schedule = Schedule::Every { every_ms: MINUTE as u64, anchor_ms: Some(0) };
        plan(missed, NonZeroU32::new(3), &schedule.compile("job").unwrap(), Timestamp(MINUTE), Timestamp(now))
    }

    fn minute(number: i64) -> Timestamp {
        Timestamp(number * MINUTE)
    }

    #[test]
    fn a_slot_on_time_runs_under_every_policy() {
        for policy in Missed::ALL {
            assert_eq!(
                plan_at(*policy, MINUTE + 5000),
                Plan { on_time: Some(minute(1)), next: Some(minute(2)), ..Plan::default() }
            );
        }
    }

    #[test]
    fn late_slots_follow_the_policy() {
        let outcome = |policy, now| {
            let plan = plan_at(policy, now);
            (plan.missed.iter().map(|slots| slots.0.0 / MINUTE).collect::<Vec<_>>(), plan.caught_up, plan.on_time)
        };
        let late = 5 * MINUTE + 30_000;
        assert_eq!(outcome(Missed::Once, late), (vec![1, 2, 3, 4], vec![minute(5)], None));
        assert_eq!(outcome(Missed::Skip, late), (vec![1, 2, 3, 4, 5], vec![], None));
        assert_eq!(outcome(Missed::All, late), (vec![1, 2], vec![minute(3), minute(4), minute(5)], None));
        assert_eq!(outcome(Missed::Once, 5 * MINUTE), (vec![1, 2, 3, 4], vec![], Some(minute(5))));
    }

    #[test]
    fn years_of_missed_slots_are_all_accounted_for_in_a_few_entries() {
        let plan = plan_at(Missed::Once, 3_000_000 * MINUTE + 30_000);
        assert_eq!(
            (plan.missed.len(), plan.missed[0], plan.missed[10].0),
            (11, (minute(1), minute(2_999_989)), minute(2_999_999))
        );
    }
}
