//! Tables without borders. On a terminal the last column gives way to its width, and states have colours.

use comfy_table::{Attribute, Cell, Color, presets};
use drover_bus::text::{inert, shorten};

const NARROWEST_LAST_COLUMN: usize = 12;
const GAP: u16 = 2;

pub struct Table {
    header: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

fn colour(word: &str) -> Option<Color> {
    match word {
        "succeeded" | "completed" | "online" | "ok" => Some(Color::Green),
        "failed" | "timed_out" | "lost" | "error" | "offline" => Some(Color::Red),
        "running" => Some(Color::Cyan),
        "queued" | "warn" | "paused" | "draining" | "skipped" | "missed" => Some(Color::Yellow),
        _ => None,
    }
}

impl Table {
    pub fn new<const N: usize>(
        header: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self { header, rows: rows.into_iter().map(|row| row.iter().map(|cell| inert(cell)).collect()).collect() }
    }

    pub fn or(self, when_empty: &str) -> String {
        if self.rows.is_empty() {
            return when_empty.to_owned();
        }
        let mut table = comfy_table::Table::new();
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            table.force_no_tty();
        }
        let last = self.header.len() - 1;
        let width = |column: usize| {
            self.rows.iter().map(|row| row[column].chars().count()).fold(self.header[column].len(), usize::max)
        };
        let others: usize = (0..last).map(|column| width(column) + usize::from(GAP)).sum();
        let room = table.width().filter(|width| *width > 0).map(|width| usize::from(width).saturating_sub(others + 1));
        table
            .load_style(presets::NOTHING)
            .set_header(self.header.iter().map(|name| Cell::new(name).add_attribute(Attribute::Bold)));
        for row in &self.rows {
            table.add_row(row.iter().enumerate().map(|(column, text)| match (room, colour(text)) {
                (Some(room), _) if column == last => Cell::new(shorten(text, room.max(NARROWEST_LAST_COLUMN))),
                (_, Some(colour)) => Cell::new(text).fg(colour),
                (_, None) => Cell::new(text),
            }));
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, if index == last { 0 } else { GAP }));
        }
        table.trim_fmt()
    }
}
