//! Compares timetables with a daemon that wakes every minute and looks at the clock. The daemon shares no code with
//! them: its fields are generated as values and text side by side, and it never asks when the clocks change.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{cron, ms};

const MINUTE: i64 = 60_000;
const DAY: i64 = 1440 * MINUTE;

/// Zones, each with a year from which its next few changes are odd.
const ZONES: [(&str, i16); 12] = [
    ("America/New_York", 2027),
    ("America/New_York", 2037),    // where zone files turn from a list of changes to a rule
    ("Australia/Lord_Howe", 2027), // by half an hour
    ("Pacific/Apia", 2011),        // a whole day skipped
    ("Pacific/Kwajalein", 1993),   // the same, as its last change
    ("America/Sao_Paulo", 2017),   // at midnight, and back into the day before
    ("America/Havana", 2027),      // midnight comes twice
    ("Africa/Casablanca", 2019),   // backwards for Ramadan
    ("Antarctica/Troll", 2027),    // by two hours
    ("Pacific/Chatham", 2027),     // at 02:45
    ("Asia/Kathmandu", 1985),      // by a quarter of an hour, at New Year
    ("Europe/Dublin", 2027),       // negative daylight saving
];

#[derive(Clone, Debug)]
struct Field {
    text: String,
    values: Vec<i8>,
}

impl Field {
    fn star(&self) -> bool {
        self.text.starts_with('*')
    }
}

/// `stars` weighs a plain `*`, and `likely` holds the values at which clocks tend to change.
fn field(min: i8, max: i8, stars: u32, likely: &'static [i8]) -> impl Strategy<Value = Field> {
    let stepped = |text, first: i8, last: i8, step| Field { text, values: (first..=last).step_by(step).collect() };
    let value = move || prop_oneof![3 => select(likely), 1 => min..=max];
    let item = prop_oneof![
        2 => value().prop_map(|value| Field { text: value.to_string(), values: vec![value] }),
        1 => (value(), value(), 1..4usize).prop_map(move |(a, b, step)| {
            stepped(format!("{}-{}/{step}", a.min(b), a.max(b)), a.min(b), a.max(b), step)
        }),
    ];
    prop_oneof![
        stars => Just(stepped("*".into(), min, max, 1)),
        1 => (1..=max as usize / 2).prop_map(move |step| stepped(format!("*/{step}"), min, max, step)),
        5 => prop::collection::vec(item, 1..4).prop_map(|items| Field {
            text: items.iter().map(|item| item.text.as_str()).collect::<Vec<_>>().join(","),
            values: items.into_iter().flat_map(|item| item.values).collect(),
        }),
    ]
}

fn matches([minute, hour, day, month, weekday]: &[Field; 5], time: DateTime) -> bool {
    let today = time.weekday().to_sunday_zero_offset();
    let by_day = day.values.contains(&time.day());
    let by_weekday = weekday.values.iter().any(|value| value % 7 == today);
    minute.values.contains(&time.minute())
        && hour.values.contains(&time.hour())
        && month.values.contains(&time.month())
        && if day.star() || weekday.star() { by_day && by_weekday } else { by_day || by_weekday }
}

/// The minutes in `(boot, end]` at which the daemon runs the job.
fn daemon(fields: &[Field; 5], zone: &TimeZone, boot: i64, end: i64) -> Vec<i64> {
    let clock = |now| zone.to_datetime(Timestamp::from_millisecond(now).unwrap());
    let wildcard = fields[0].star() || fields[1].star();
    let mut handled = clock(boot);
    let mut runs = Vec::new();
    for now in (boot + MINUTE..=end).step_by(MINUTE as usize) {
        let mut due = wildcard && matches(fields, clock(now));
        while !wildcard && handled < clock(now) {
            handled += SignedDuration::from_mins(1);
            due |= matches(fields, handled);
        }
        runs.extend(due.then_some(now));
    }
    runs
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1987),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn slots_are_the_minutes_at_which_a_daemon_would_run(
        fields in (
            field(0, 59, 1, &[0, 1, 15, 30, 44, 45, 59]),
            field(0, 23, 1, &[0, 1, 2, 3, 23]),
            field(1, 31, 8, &[1, 7, 14, 28, 30, 31]),
            field(1, 12, 30, &[3, 4, 10, 11, 12]),
            field(0, 7, 8, &[0, 1, 5, 6, 7]),
        ),
        (name, year) in select(&ZONES[..]),
        which: Index,
        lead in prop_oneof![-1000..1000i64, -150 * MINUTE..150 * MINUTE, -DAY..DAY],
        length in 0..DAY,
    ) {
        let fields: [Field; 5] = fields.into();
        let expr = fields.each_ref().map(|field| field.text.as_str()).join(" ");
        let timetable = match cron(&expr, name).compile("job") {
            Err(message) if message.contains("never fires") => None,
            compiled => Some(compiled.unwrap()),
        };
        let next_after = |now| timetable.as_ref()?.next_after(now);

        let zone = TimeZone::get(name).unwrap();
        let new_year = Timestamp::from_millisecond(ms(&format!("{year}-01-01T00:00Z"))).unwrap();
        let changes: Vec<_> = zone.following(new_year).take(5).map(|change| change.timestamp()).collect();
        let change = which.get(&changes).as_millisecond() / MINUTE * MINUTE;
        let (start, end) = (change + lead, change + DAY + DAY / 2);
        let mut expected = daemon(&fields, &zone, change - DAY - MINUTE, end);
        expected.retain(|run| *run > start);

        let slots = std::iter::successors(next_after(start), |slot| next_after(*slot));
        prop_assert_eq!(&slots.take_while(|slot| *slot <= end).collect::<Vec<_>>(), &expected, "{}", expr);

        let until = end.min(start + length);
        let latest = timetable.as_ref().and_then(|timetable| timetable.last_until(start, until));
        prop_assert_eq!(latest, expected.into_iter().rfind(|run| *run <= until), "{}", expr);
    }
}
