//! `drover cron next`, which needs no gateway.

use super::show::in_zone;
use crate::app::App;
use anyhow::Result;
use clap::Args;
use drover_bus::schedule::{Schedule, read_instant};
use drover_bus::{Error, Timestamp};

#[derive(Args)]
pub struct Next {
    /// 5 fields, 6 with seconds, or a name such as @daily
    expr: String,
    /// An IANA time zone [default: this host's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Times strictly after this one [default: now]
    #[arg(long, value_name = "RFC3339")]
    from: Option<String>,
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
}

impl Next {
    pub fn run(self, app: &App) -> Result<()> {
        let schedule = Schedule::from_expr(&self.expr, self.tz.as_deref(), None);
        let timetable = schedule.compile("").map_err(Error::invalid)?;
        let from = self.from.map(|from| read_instant(&from, self.tz.as_deref())).transpose().map_err(Error::invalid)?;
        let slots = std::iter::successors(timetable.next_after(from.unwrap_or(Timestamp::now().0)), |slot| {
            timetable.next_after(*slot)
        });
        let slots: Vec<_> = slots.take(self.count as usize).map(Timestamp).collect();
        let times: Vec<_> = slots.iter().map(|slot| slot.rfc3339()).collect();
        app.print(&serde_json::json!({ "times": times, "words": schedule.in_words() }), |_| {
            let lines = slots.iter().zip(&times).map(|(slot, utc)| format!("\n{utc}  {}", in_zone(*slot, &schedule)));
            schedule.in_words() + &lines.collect::<String>()
        })
    }
}
