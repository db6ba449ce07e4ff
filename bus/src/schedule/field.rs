//! One field of a cron expression: lists, ranges, steps and names, read into a set of numbers.

/// A set of numbers below 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Set(u64);

impl Set {
    pub fn contains(self, value: u8) -> bool {
        self.first_from(value) == Some(value)
    }

    /// The least member that is at least `value`.
    pub fn first_from(self, value: u8) -> Option<u8> {
        let rest = self.0.checked_shr(value.into()).filter(|rest| *rest != 0)?;
        Some(value + rest.trailing_zeros() as u8)
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        std::iter::successors(self.first_from(0), move |value| self.first_from(value + 1))
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl FromIterator<u8> for Set {
    fn from_iter<I: IntoIterator<Item = u8>>(values: I) -> Self {
        Self(values.into_iter().fold(0, |bits, value| bits | 1 << value))
    }
}

/// What one position of an expression may hold.
#[derive(PartialEq)]
pub(super) struct Field {
    label: &'static str,
    min: u8,
    max: u8,
    /// The names of the values from `min` up.
    names: &'static [&'static str],
}

pub(super) const SECOND: Field = Field { label: "second", min: 0, max: 59, names: &[] };
pub(super) const MINUTE: Field = Field { label: "minute", min: 0, max: 59, names: &[] };
pub(super) const HOUR: Field = Field { label: "hour", min: 0, max: 23, names: &[] };
pub(super) const DAY: Field = Field { label: "day-of-month", min: 1, max: 31, names: &[] };
pub(super) const MONTH: Field = Field { label: "month", min: 1, max: 12, names: &MONTH_NAMES };
pub(super) const WEEKDAY: Field = Field { label: "day-of-week", min: 0, max: 7, names: &WEEKDAY_NAMES };

const WEEKDAY_NAMES: [&str; 8] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

impl Field {
    pub fn parse(&self, text: &str) -> Result<Set, String> {
        self.parse_with(text, |_| Ok(false))
    }

    /// Offers each item of the list to `special` first, which says whether it took it.
    pub fn parse_with(&self, text: &str, mut special: impl FnMut(&str) -> Result<bool, String>) -> Result<Set, String> {
        let refuse = |cause| format!("bad {} field {text:?}: {cause}", self.label);
        let mut set = Set::default();
        for item in text.split(',') {
            if !special(item).map_err(refuse)? {
                set.0 |= self.range(item).map_err(refuse)?.0;
            }
        }
        Ok(set)
    }

    /// A number, or a name cut to three letters or more.
    pub fn value(&self, text: &str) -> Result<u8, String> {
        let Self { min, max, names, .. } = *self;
        if text.is_empty() {
            return Err("a value is missing beside a comma, a dash or a slash".into());
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let value = text.parse().ok().filter(|value| (min..=max).contains(value));
            return value.ok_or_else(|| format!("{text} is outside {min}-{max}"));
        }
        let abbreviates = |name: &str| name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
        match (min..).zip(names).find(|(_, name)| text.len() >= 3 && abbreviates(name)) {
            Some((value, _)) => Ok(value),
            None if names.is_empty() => Err(format!("{text:?} is not a number; use {min}-{max}")),
            None => Err(format!("{text:?} is unknown; use {min}-{max} or a name such as {}", &names[1][..3])),
        }
    }

    /// The value's name, or its digits in a field without names.
    pub fn name(&self, value: u8) -> String {
        self.names.get(usize::from(value - self.min)).map_or_else(|| value.to_string(), |name| name.to_string())
    }

    fn range(&self, item: &str) -> Result<Set, String> {
        let (span, step) = item.split_once('/').map_or((item, None), |(span, step)| (span, Some(step)));
        let (first, last) = match span.split_once('-') {
            Some((first, last)) => self.ends(first, last)?,
            None if span == "*" => (self.min, self.max),
            None if step.is_some() => (self.value(span)?, self.max),
            None => return Ok(Set::from_iter([self.value(span)?])),
        };
        let Ok(step @ 1..) = step.unwrap_or("1").parse() else {
            return Err("the step after the slash must be a number from 1 up".into());
        };
        Ok((first..=last).step_by(step).collect())
    }

    fn ends(&self, first: &str, last: &str) -> Result<(u8, u8), String> {
        match (self.value(first)?, self.value(last)?) {
            // Sunday closes a range too, as in `fri-sun`.
            (first @ 1.., 0) if *self == WEEKDAY => Ok((first, 7)),
            (first, last) if first <= last => Ok((first, last)),
            (first, last) => Err(format!("the range runs backwards; write {first}-{},{}-{last}", self.max, self.min)),
        }
    }
}
