//! A cron expression, and the calendar times that it matches. Time zones play no part here.

use jiff::civil::{Date, DateTime, Time};

use super::field::{DAY, HOUR, MINUTE, MONTH, SECOND, Set, WEEKDAY};
use super::{describe_invisible, normalize_spaces};

const NICKNAMES: [(&str, &str); 9] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
    ("@every_minute", "* * * * *"),
    ("@every_second", "* * * * * *"),
];

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub seconds: Set,
    pub minutes: Set,
    pub hours: Set,
    pub days: Set,
    /// `L` among the days of the month.
    pub last_day: bool,
    pub months: Set,
    /// Monday is 1 and Sunday is 7.
    pub weekdays: Set,
    /// Weekdays that count once a month, as in `fri#2` and `5L`.
    pub monthly_weekdays: Vec<(Week, u8)>,
    /// Whether one matching day field is enough.
    pub either_day: bool,
    /// Whether no time field starts with `*`, which decides what happens when the clocks change.
    pub fixed_time: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Week {
    Nth(u8),
    Last,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = normalize_spaces(text);
        if let Some(characters) = describe_invisible(&text) {
            return Err(format!("the cron expression {text:?} contains {characters}; retype it"));
        }
        let fields: Vec<_> = expand_nickname(text.trim())?.split_whitespace().collect();
        let [second, minute, hour, day, month, weekday] = match fields[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            _ => fields.as_slice().try_into().map_err(|_| {
                format!(
                    "a cron expression has 5 fields (minute hour day-of-month month day-of-week), or 6 with seconds \
                     first, but {text:?} has {}",
                    fields.len()
                )
            })?,
        };
        let (both_days, weekday) = weekday.strip_prefix('+').map_or((false, weekday), |rest| (true, rest));
        let [day, weekday] = [day, weekday].map(|field| if field == "?" { "*" } else { field });

        let (seconds, minutes, hours) = (SECOND.parse(second)?, MINUTE.parse(minute)?, HOUR.parse(hour)?);
        let mut last_day = false;
        let days = DAY.parse_with(day, |item| {
            let is_last = item.eq_ignore_ascii_case("L");
            last_day |= is_last;
            Ok(is_last)
        })?;
        let months = MONTH.parse(month)?;
        let mut monthly_weekdays = Vec::new();
        let weekdays = WEEKDAY
            .parse_with(weekday, |item| Ok(monthly_weekday(item)?.map(|day| monthly_weekdays.push(day)).is_some()))?;
        Ok(Self {
            seconds,
            minutes,
            hours,
            days,
            last_day,
            months,
            weekdays: weekdays.iter().map(sunday_last).collect(),
            monthly_weekdays,
            // Cron looks at the first character alone, so `*/2` counts as a star and `1-31` does not.
            either_day: !(both_days || day.starts_with('*') || weekday.starts_with('*')),
            fixed_time: ![second, minute, hour].iter().any(|field| field.starts_with('*')),
        })
    }

    /// The first match at or after `start`, up to the end of `last_year`.
    pub fn first_from(&self, start: DateTime, last_year: i16) -> Option<DateTime> {
        let (mut date, mut earliest) = (start.date(), start.time());
        while date.year() <= last_year {
            if !self.months.contains(date.month() as u8) {
                date = date.last_of_month();
            } else if self.matches_day(date)
                && let Some(time) = self.first_time_from(earliest)
            {
                return Some(date.to_datetime(time));
            }
            (date, earliest) = (date.tomorrow().ok()?, Time::midnight());
        }
        None
    }

    fn matches_day(&self, date: Date) -> bool {
        let (day, length) = (date.day() as u8, date.days_in_month() as u8);
        let weekday = date.weekday().to_monday_one_offset() as u8;
        let in_week = |week| match week {
            Week::Nth(nth) => day.div_ceil(7) == nth,
            Week::Last => day + 7 > length,
        };
        let by_day = self.days.contains(day) || (self.last_day && day == length);
        let by_weekday = self.weekdays.contains(weekday)
            || self.monthly_weekdays.iter().any(|&(week, wanted)| wanted == weekday && in_week(week));
        if self.either_day { by_day || by_weekday } else { by_day && by_weekday }
    }

    fn first_time_from(&self, earliest: Time) -> Option<Time> {
        let [hour, minute, second] = [earliest.hour(), earliest.minute(), earliest.second()].map(|part| part as u8);
        let (first_minute, first_second) = (self.minutes.first_from(0)?, self.seconds.first_from(0)?);
        let this_hour = self.hours.contains(hour);
        let this_minute = this_hour && self.minutes.contains(minute);
        let (hour, minute, second) = if this_minute && let Some(second) = self.seconds.first_from(second) {
            (hour, minute, second)
        } else if this_hour && let Some(minute) = self.minutes.first_from(minute + 1) {
            (hour, minute, first_second)
        } else {
            (self.hours.first_from(hour + 1)?, first_minute, first_second)
        };
        Time::new(hour as i8, minute as i8, second as i8, 0).ok()
    }
}

fn expand_nickname(text: &str) -> Result<&str, String> {
    if !text.starts_with('@') {
        return Ok(text);
    }
    match NICKNAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        Some((_, fields)) => Ok(fields),
        None if text.eq_ignore_ascii_case("@reboot") => {
            Err(r#"@reboot has no times; as a schedule it is {"kind":"boot"}"#.into())
        }
        None => Err(format!("unknown schedule {text:?}; use @hourly, @daily, @weekly, @monthly, @yearly or @reboot")),
    }
}

fn monthly_weekday(item: &str) -> Result<Option<(Week, u8)>, String> {
    let (week, weekday) = match (item.split_once('#'), item.strip_suffix(['L', 'l'])) {
        (Some((weekday, "L" | "l")), _) => (Week::Last, weekday),
        (Some((weekday, nth)), _) => match nth.parse() {
            Ok(nth @ 1..=5) => (Week::Nth(nth), weekday),
            _ => return Err("the week after # must be 1-5 or L".into()),
        },
        (None, Some(weekday)) if WEEKDAY.value(weekday).is_ok() => (Week::Last, weekday),
        (None, _) => return Ok(None),
    };
    Ok(Some((week, sunday_last(WEEKDAY.value(weekday)?))))
}

fn sunday_last(weekday: u8) -> u8 {
    if weekday == 0 { 7 } else { weekday }
}
