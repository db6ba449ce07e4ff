//! The chaos run: a gateway, three workers and a three-node NATS cluster do work while their processes are killed,
//! stopped and cut off from each other. Then a checker compares the ledger with the evidence that the work left.
//!
//! The seed fixes the work and the faults. It cannot fix what each process is doing when a fault strikes.

mod checker;
mod dice;
mod evidence;
mod faults;
mod network;
mod site;
mod work;

use dice::Dice;
use evidence::Evidence;
use site::Site;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};
use work::Workload;

/// How long a healed site may take, without any progress, to keep every promise.
const PATIENCE: Duration = Duration::from_secs(30);
const SHOWN_OF_EACH_RULE: usize = 5;

#[derive(Clone, Copy)]
struct Arguments {
    seed: u64,
    tasks: usize,
    faults: usize,
}

impl Arguments {
    fn parse() -> Option<Self> {
        let (mut arguments, mut words) = (Self { seed: 1, tasks: 100_000, faults: 550 }, std::env::args().skip(1));
        while let Some(flag) = words.next() {
            let number = words.next()?.parse().ok()?;
            match flag.as_str() {
                "--seed" => arguments.seed = number,
                "--tasks" => arguments.tasks = number as usize,
                "--faults" => arguments.faults = number as usize,
                _ => return None,
            }
        }
        Some(arguments)
    }
}

fn main() -> ExitCode {
    let Some(arguments) = Arguments::parse() else {
        eprintln!("Usage: tests/chaos/run [--seed 1] [--tasks 100000] [--faults 550]");
        return ExitCode::from(2);
    };
    let is_isolated = network::enter_own_namespace();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let [mut terminated, mut hung_up] =
            [SignalKind::terminate(), SignalKind::hangup()].map(|kind| signal(kind).unwrap());
        // Dropping the run ends all that it started.
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => ExitCode::from(130),
            _ = terminated.recv() => ExitCode::from(143),
            _ = hung_up.recv() => ExitCode::from(129),
            code = run(arguments, is_isolated) => code,
        }
    })
}

async fn run(Arguments { seed, tasks, faults }: Arguments, is_isolated: bool) -> ExitCode {
    let (began, mut dice) = (Instant::now(), Dice::new(seed));
    let plan = faults::plan(&mut dice, faults, is_isolated);
    let mut site = Site::start(is_isolated);
    let workload = Workload::start(&site).await;
    let length = plan.iter().map(|fault| fault.at + fault.lasts).max().unwrap_or_default();
    println!("seed {seed}: {tasks} tasks and {faults} faults over {} s", length.as_secs());
    if !is_isolated {
        println!("no partitions: only root can make network namespaces");
    }
    let (orders, blows) = tokio::join!(workload.order(&mut dice, tasks, length), faults::strike(&mut site, &plan));
    workload.finish(PATIENCE).await;

    // Late results and notices are still on their way when the last task ends.
    let settled = Instant::now();
    let mut evidence = loop {
        site.revive_the_crashed();
        let evidence = Evidence::gather(&site, &workload, &orders, &blows).await;
        if checker::check(&evidence).is_empty() || settled.elapsed() > PATIENCE {
            break evidence;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    evidence.leftovers.extend(site.stop(PATIENCE));
    print_counts(&evidence);
    let breaches = checker::check(&evidence);
    for rule in checker::Rule::ALL {
        let of_rule: Vec<_> = breaches.iter().filter(|(broken, _)| *broken == rule).collect();
        println!("{}: {}", rule.name(), of_rule.len());
        of_rule.iter().take(SHOWN_OF_EACH_RULE).for_each(|(_, detail)| println!("    {detail}"));
    }
    println!("took {} s", began.elapsed().as_secs());
    if breaches.is_empty() {
        return ExitCode::SUCCESS;
    }
    let timeline: Vec<_> = blows.iter().map(|blow| format!("{blow:?}\n")).collect();
    std::fs::write(site.evidence().join("faults"), timeline.concat()).unwrap();
    println!("the ledger, the logs, the faults and the evidence are kept in {}", site.keep().display());
    ExitCode::FAILURE
}

fn print_counts(evidence: &Evidence) {
    fn tally(what: &str, kinds: impl Iterator<Item = String>) {
        let mut counts = BTreeMap::<_, usize>::new();
        kinds.for_each(|kind| *counts.entry(kind).or_default() += 1);
        let parts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        println!("{what}: {} ({})", counts.values().sum::<usize>(), parts.join(", "));
    }
    let of_origin = |origin| evidence.records.iter().filter(move |record| record.origin() == origin);
    tally(
        "faults",
        evidence.blows.iter().map(|blow| format!("{:?} of a {}", blow.harm, blow.part.kind()).to_lowercase()),
    );
    for origin in ["submitted tasks", "cron runs", "flow steps"] {
        tally(origin, of_origin(origin).map(|record| record.status.to_string()));
    }
    tally("flows", evidence.flows.iter().map(|flow| flow.status.to_string()));
    tally("notices", evidence.notices.iter().map(|notice| notice.way.to_owned()));
    println!("late results: {}", evidence.records.iter().filter(|record| record.late.is_some()).count());
}
