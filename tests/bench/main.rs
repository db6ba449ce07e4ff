//! The benchmark: drover beside its baselines and peers, as one Markdown table. `tests/bench/run` starts it.
//!
//! A measurement panics if the work that it timed did not happen.

mod deployment;
mod instant_agent;
mod isolation;
mod measure;
mod noop;
mod peers;
mod report;
mod rows;
mod rpc;
mod usage;
mod worker;

use measure::Scale;
use rows::{ROWS, Row};
use std::process::ExitCode;

const QUICK: &str = "--quick";

fn main() -> ExitCode {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let scale = if arguments.iter().any(|argument| argument == QUICK) { Scale::Quick } else { Scale::Full };
    arguments.retain(|argument| argument != QUICK);
    let find = |number: &str| ROWS.iter().find(|row| row.number == number);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [worker::ARGUMENT, url, count] => runtime().block_on(worker::work(url, count.parse().unwrap())),
        [instant_agent::ARGUMENT] => instant_agent::serve(),
        [isolation::ARGUMENT, number] if let Some(row) = find(number) => {
            (row.measure)(scale).iter().for_each(|line| line.print(number, scale));
            ExitCode::SUCCESS
        }
        [] => print_table(ROWS.iter().filter(|row| row.number.parse::<u8>().is_ok()).collect(), scale),
        ref numbers => numbers
            .iter()
            .map(|number| find(number))
            .collect::<Option<_>>()
            .map_or_else(usage, |rows| print_table(rows, scale)),
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn usage() -> ExitCode {
    eprintln!(
        "Usage: tests/bench/run [{QUICK}] [ROW...]\n\n{QUICK} uses small sizes, to try the benchmark itself.\nRows with a name run only when they are named.\n"
    );
    ROWS.iter().for_each(|row| eprintln!("{:>9}  {}", row.number, row.name));
    ExitCode::from(2)
}

/// A missed bar is a result. Only a row that could not be measured is a failure.
fn print_table(rows: Vec<&Row>, scale: Scale) -> ExitCode {
    report::print_heading(scale);
    let (runtime, mut code) = (runtime(), ExitCode::SUCCESS);
    for row in rows {
        match runtime.block_on(isolation::measure(row, scale)) {
            None => return ExitCode::from(130),
            Some(status) if status.success() => {}
            Some(_) => {
                report::print_failure(row);
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
