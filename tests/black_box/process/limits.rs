//! Log limits, per task and per worker. Every cut is stated, and an attached reader has none.

use super::calls::{Calls, numbers};
use drover_tests::*;

const MIB: u64 = 1 << 20;

fn stored(drover: &Drover) -> u64 {
    let sizes = drover.shell("find $DROVER_STATE_DIR -type f -path '*/logs/*' ! -name '*.log' -printf '%s\\n'").stdout;
    sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum()
}

/// The sum of the cuts that the text states.
fn dropped(text: &str) -> u64 {
    let counts = text.split("[drover: ").filter_map(|note| note.split_once(" bytes of output dropped here]"));
    counts.map(|(count, _)| count.parse::<u64>().unwrap()).sum()
}

/// Returns what is kept, having checked that it and the stated cuts add up to all that was written.
fn kept(drover: &Drover, id: &str) -> String {
    let logs = drover.run(&["tasks", "logs", id]);
    assert_eq!(drover.show(id)["outputBytes"], logs.bytes.len() as u64 + dropped(&logs.stderr), "{}", logs.stderr);
    logs.stdout
}

#[test]
fn a_flood_stays_near_the_cap_with_and_without_its_worker() {
    let drover = Drover::on_nats("[worker]\nmax_log_bytes = '1MiB'");
    let id = drover.submit(&[], "timeout 2 yes");
    until("the log to fill", || stored(&drover) > MIB / 2);
    send_signal(drover.pid("/workers/0/pid"), Signal::KILL);
    until("the end", || {
        assert!(stored(&drover) < 2 * MIB);
        drover.show(&id)["exitCode"] == 124
    });
    assert!((MIB / 2..=MIB).contains(&(kept(&drover, &id).len() as u64)));
}

#[test]
fn the_head_and_the_tail_are_kept_and_every_reader_is_told_of_the_cut() {
    let drover = Drover::on_nats("[worker]\nmax_log_bytes = '64KiB'");
    let id = drover.background(&[], "seq 1 100000");
    drover.await_status(&id, "succeeded");
    let kept = kept(&drover, &id);
    let cut = (numbers(1, 100_000).len() - kept.len()) as u64;
    for output in [drover.log(&id), drover.drain(&id).0] {
        assert_eq!(dropped(&output), cut);
        assert!(output.starts_with(&numbers(1, 3000)) && output.ends_with(&numbers(95_000, 100_000)));
    }
    assert_eq!(drover.act(&id, "log", json!({ "offset": 96_000, "limit": 1 }))["aggregated"], "96001\n");
    assert!(dropped(&text(&drover.act(&id, "log", json!({ "offset": 50_000, "limit": 1 }))["text"])) > 0);
    let foreground = drover.tool(json!({ "tool": "exec", "command": "seq 1 100000", "yieldMs": 100_000 }));
    assert!(foreground["truncated"] == true && dropped(&text(&foreground["text"])) > 0);
}

#[test]
fn the_oldest_logs_give_way_to_the_workers_limit_and_keep_their_tails() {
    let drover = Drover::on_nats("[worker]\nmax_total_log_bytes = '1MiB'");
    let ids = [(); 3].map(|()| drover.await_status(&drover.submit(&[], "seq 1 70000"), "succeeded"));
    assert!(stored(&drover) <= MIB);
    let all = numbers(1, 70_000);
    assert!(kept(&drover, &text(&ids[0]["taskId"])) == all[all.len() - 16 * 1024..]);
    assert!(ids[1..].iter().all(|task| kept(&drover, &text(&task["taskId"])) == all));
}

#[test]
fn running_tasks_share_the_workers_limit() {
    let drover = Drover::on_nats("[worker]\nmax_total_log_bytes = '1MiB'");
    let ids = [(); 3].map(|()| drover.background(&[], &format!("seq 1 500000; {}", gate("end"))));
    for id in &ids {
        until("its last line", || drover.run(&["process", "log", id, "--limit", "1"]).stdout == "500000\n");
    }
    until("the logs to shrink", || stored(&drover) <= MIB + MIB / 4);
    assert!(ids.iter().all(|id| dropped(&drover.log(id)) > 0));
}

#[test]
fn an_attached_run_gets_every_byte_through_a_slow_reader() {
    let drover = Drover::on_nats("[worker]\nmax_log_bytes = '1MiB'");
    let line = format!("drover run -- 'head -c 50M /dev/urandom | tee sent' | {{ {}; cat > got; }}", gate("read"));
    let pipeline = Running::start(drover.program("sh").args(["-c", &line]));
    until("the log to fill", || stored(&drover) >= MIB);
    assert!(stored(&drover) < 3 * MIB);
    drover.open_gate("read");
    assert_eq!(pipeline.finish().stderr, "");
    assert_eq!(drover.shell("cmp sent got && wc -c < got").expect(0), (50 * MIB).to_string());
}

#[test]
fn the_workers_limit_spares_a_finished_log_until_its_attached_reader_has_it() {
    let drover = Drover::on_nats("[worker]\nmax_total_log_bytes = '2MiB'");
    let line = format!("drover run --run-id slow -- seq 1 250000 | {{ {}; cat; }}", gate("read"));
    let pipeline = Running::start(drover.program("sh").args(["-c", &line]));
    drover.await_status("slow", "succeeded");
    drover.await_status(&drover.submit(&[], "seq 1 250000"), "succeeded");
    drover.open_gate("read");
    let ran = pipeline.finish();
    assert!(ran.stdout == numbers(1, 250_000), "{}", ran.stderr);
    let newest = drover.await_status(&drover.submit(&[], "seq 1 250000"), "succeeded");
    assert!(kept(&drover, &text(&newest["taskId"])) == ran.stdout && stored(&drover) <= 2 * MIB);
}

#[test]
fn a_quick_run_gets_every_byte_from_a_worker_that_has_no_room() {
    let drover = Drover::on_nats("[worker]\nmax_total_log_bytes = '8KiB'");
    for _ in 0..5 {
        let ran = drover.run(&["run", "--", "seq", "1", "9000"]);
        assert!(ran.stdout == numbers(1, 9000), "{}", ran.stderr);
    }
}
