//! What is measured. A new row is a file here and an entry in `ROWS`.

mod agents;
mod commands;
mod cron;
mod crowd;
mod dashboard;
mod doors;
mod fleet;
mod flow;
mod history;
mod idle;
mod noop_tasks;
mod notice;
mod one_command;
mod output;
mod slow_disk;
mod soak;

use crate::measure::Scale;
use crate::report::Line;

pub struct Row {
    /// Its handle on the command line.
    pub number: &'static str,
    pub name: &'static str,
    pub measure: fn(Scale) -> Vec<Line>,
}

pub const ROWS: &[Row] = &[
    Row { number: "1", name: "Many short commands", measure: commands::measure },
    Row { number: "2", name: "One command, start to finish", measure: one_command::measure },
    Row { number: "3", name: "Task lifetimes without processes", measure: noop_tasks::lifetimes },
    Row { number: "4", name: "Queries on a long history", measure: history::measure },
    Row { number: "5", name: "Queueing one large batch", measure: noop_tasks::queueing },
    Row { number: "6", name: "A flood of output", measure: output::measure },
    Row { number: "7", name: "Many commands at once", measure: crowd::measure },
    Row { number: "8", name: "From an exit to its notice", measure: notice::measure },
    Row { number: "9", name: "Lateness of scheduled runs", measure: cron::measure },
    Row { number: "10", name: "Agents and their tool calls", measure: agents::measure },
    Row { number: "11", name: "A flow of many steps", measure: flow::measure },
    Row { number: "12", name: "Many workers, and a crash", measure: fleet::measure },
    Row { number: "13", name: "The dashboard", measure: dashboard::measure },
    Row { number: "14", name: "An idle deployment", measure: idle::measure },
    Row { number: "doors", name: "Each operation through each door, small and large", measure: doors::measure },
    Row { number: "slow-disk", name: "A disk whose syncs take 5 ms longer", measure: slow_disk::measure },
    Row { number: "soak", name: "Twenty minutes of mixed work", measure: soak::measure },
];
