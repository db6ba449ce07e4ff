//! What is left of the speed when each sync takes 5 ms longer. strace adds the delay.

use crate::deployment::{TRUE, batch, workflow};
use crate::measure::{Scale, interleave, timed_process};
use crate::report::{Line, Unit, grouped};
use drover_tests::{Drover, NatsServer, Running, until};

const SYNCS: &str = "fsync,fdatasync";
const STEPS: usize = 200;

struct Side {
    _roles: [Running; 2],
    drover: Drover,
    _nats: NatsServer,
}

impl Side {
    fn start(delay_us: u32) -> Self {
        let nats = NatsServer::start("");
        let drover = Drover::using(&nats.url(), "");
        let (trace, inject) = (format!("--trace={SYNCS}"), format!("--inject={SYNCS}:delay_exit={delay_us}"));
        let flags = ["--follow-forks", "--seccomp-bpf", "--output=/dev/null", &trace, &inject, "drover", "gateway"];
        let gateway = Running::start(drover.program("strace").args(flags));
        until("the gateway", || drover.try_json(&["status"]).is_ok_and(|status| !status["gateway"].is_null()));
        Self { _roles: [drover.start_worker(&["--slots", "4"]), gateway], drover, _nats: nats }
    }
}

pub fn measure(scale: Scale) -> Vec<Line> {
    let (sides, count) = ([Side::start(5000), Side::start(1)], scale.pick(5_000, 100));
    for Side { drover, .. } in &sides {
        drover.write("batch", batch(count));
        drover.write("flow.yaml", workflow(STEPS, TRUE));
    }
    let compare = |work: String, rounds, args: &[&str]| {
        let time = |side: &Side| Some(timed_process(&mut side.drover.command(args)).0);
        let [slow, usual] = interleave(rounds, [&mut || time(&sides[0]), &mut || time(&sides[1])]);
        Line::new(format!("{work}, with 5 ms added to each sync"), Unit::Seconds, slow.median())
            .against("nothing added", usual.median())
    };
    vec![
        compare(
            format!("{} short commands", grouped(count)),
            scale.long_rounds(),
            &["submit", "--batch-json", "batch", "--wait"],
        ),
        compare("One `drover run`".into(), scale.short_rounds(), &["run", "--", TRUE]),
        compare("`tasks list`".into(), scale.short_rounds(), &["tasks", "list"]),
        compare(format!("A flow of {STEPS} steps"), scale.long_rounds(), &["flow", "run", "flow.yaml", "--wait"]),
    ]
}
