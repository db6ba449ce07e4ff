//! Text for people. Whatever came from a user passes through `inert` on its way to the terminal.

mod table;
mod task;

pub use table::Table;
pub use task::{details, headline, note_unique, processes, summary, task_table};

use drover_bus::text::inert;
use drover_bus::{Span, Timestamp};
use jiff::tz::TimeZone;
use std::io::{self, Write};

/// A line on stdout, unless it is empty.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    match text.as_ref() {
        "" => Ok(()),
        text => io::stdout().write_all(format!("{text}\n").as_bytes()),
    }
}

/// drover's own word, on stderr.
pub fn note(text: impl AsRef<str>) {
    let _ = io::stderr().write_all(format!("drover: {}\n", inert_lines(text.as_ref())).as_bytes());
}

pub fn inert_lines(text: &str) -> String {
    text.lines().map(inert).collect::<Vec<_>>().join("\n")
}

/// Local time, and how far it is from now.
pub fn time(at: Timestamp) -> String {
    format!("{} ({})", wall_clock(at, TimeZone::system()), from_now(at))
}

pub fn wall_clock(at: Timestamp, zone: TimeZone) -> String {
    let time = at.to_jiff().map(|time| time.to_zoned_datetime(zone));
    time.map_or_else(|| at.0.to_string(), |time| time.strftime("%a %Y-%m-%d %H:%M:%S %Z").to_string())
}

pub fn from_now(at: Timestamp) -> String {
    match (at.since(Timestamp::now()).rounded(), Timestamp::now().since(at).rounded()) {
        (Span(..1000), Span(..1000)) => "now".into(),
        (Span::ZERO, ago) => format!("{ago} ago"),
        (ahead, _) => format!("in {ahead}"),
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rows of a name and a value, leaving out those with no value.
pub fn fields<'a>(rows: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let rows: Vec<_> = rows.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let width = rows.iter().map(|(name, _)| name.len() + 1).max().unwrap_or(0);
    let line = |(name, value): &(&str, String)| format!("{:width$} {}", format!("{name}:"), inert(value));
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
