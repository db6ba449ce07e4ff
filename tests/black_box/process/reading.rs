//! Reading output: by poll, by lines, and by following.

use super::calls::{Calls, numbers};
use drover_tests::*;
use std::collections::BTreeSet;

#[test]
fn a_poll_gives_what_is_new_and_then_the_exit() {
    let drover = Drover::on_nats("");
    let id = drover.background(&[], &format!(r"printf 'one\330'; {}; printf '\263two' >&2; exit 3", gate("next")));
    drover.await_log(&id, "one");
    let poll = || drover.act(&id, "poll", json!({}));
    assert_holds(&poll(), json!({ "status": "running", "aggregated": "one", "more": null }));
    assert_holds(&poll(), json!({ "aggregated": "", "text": "(no new output)\n\nProcess still running." }));
    let waiting = drover.start(&["--json", "process", "poll", &id, "--wait"]);
    drover.open_gate("next");
    assert_holds(&waiting.finish().json(), json!({ "status": "completed", "exitCode": 3, "aggregated": "سtwo" }));
    assert_holds(&poll(), json!({ "exitCode": 3, "aggregated": "" }));
}

#[test]
fn polls_at_the_same_time_share_the_output_between_them() {
    let drover = Drover::on_nats("[exec]\npending_max_output_chars = 1000");
    let id = drover.background(&[], &format!("seq 1000 9999; {}", gate("end")));
    drover.await_log(&id, "9999");
    // They all wait for the exit, and so read at the same moment.
    let polls: Vec<_> = (0..8).map(|_| drover.start(&["--json", "process", "poll", &id, "--wait"])).collect();
    drover.open_gate("end");
    let parts: BTreeSet<_> = polls.into_iter().map(|it| text(&it.finish().json()["aggregated"])).collect();
    assert!(String::from_iter(parts) == numbers(1000, 2599), "a part was given twice");
}

#[test]
fn paging_after_the_exit_gives_the_exact_bytes() {
    let drover = Drover::on_nats("[exec]\npending_max_output_chars = 200000");
    let (id, all) = (drover.background(&[], "seq 1 100000"), numbers(1, 100_000));
    drover.await_status(&id, "succeeded");
    let last = drover.act(&id, "log", json!({}));
    assert_holds(&last, json!({ "aggregated": numbers(99_801, 100_000), "totalLines": 100_000, "truncated": true }));
    assert!(text(&last["text"]).ends_with("[showing lines 99801 to 100000 of 100000; pass offset and limit to page]"));
    assert_eq!(drover.act(&id, "log", json!({ "limit": 2 }))["aggregated"], "99999\n100000\n");
    assert_eq!(drover.act(&id, "log", json!({ "offset": 90_000 }))["aggregated"], numbers(90_001, 100_000));

    let (mut paged, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let page = drover.act(&id, "log", json!({ "offset": offset, "limit": 30_000 }));
        paged += &text(&page["aggregated"]);
        assert_eq!(page["truncated"], paged.len() < all.len());
        offset = page["nextOffset"].clone();
    }
    assert!(paged == all && drover.log(&id) == all && drover.drain(&id).0 == all);
    assert!(drover.run(&["tasks", "logs", &id]).stdout == all);

    let past = drover.act(&id, "log", json!({ "offset": u64::MAX, "limit": u64::MAX }));
    assert!(past["aggregated"] == "" && text(&past["text"]).contains("past the end: the log has 100000 lines"));
    drover.run(&["process", "log", &id, "--limit", "0"]).expect_error(1, "at least 1");
}

#[test]
fn a_page_of_a_running_command_says_that_more_follows_however_little() {
    let drover = Drover::on_nats("");
    let id = drover.background(&[], "echo a; echo b; cat");
    drover.await_log(&id, "b\n");
    let page = drover.act(&id, "log", json!({ "offset": 0, "limit": 1 }));
    assert_holds(&page, json!({ "aggregated": "a\n", "more": true, "nextOffset": 1 }));
}

#[test]
fn a_follower_that_was_stopped_catches_up() {
    let drover = Drover::on_nats(SHORT_GRACE);
    let id =
        drover.submit(&[], &format!("seq 1 1000; {}; seq 1001 2000000; touch written; {}", gate("go"), gate("end")));
    let follower = drover.start(&["tasks", "logs", &id, "--follow"]);
    until("the first lines", || follower.stdout().ends_with("1000\n"));
    follower.signal(Signal::STOP);
    drover.open_gate("go");
    until("the rest", || drover.work().join("written").exists());
    // This outlasts the grace, so the first task would be lost if heartbeats waited for the follower.
    drover.ok(&["run", "--", "sleep", "3.5"]);
    drover.open_gate("end");
    drover.await_status(&id, "succeeded");
    follower.signal(Signal::CONT);
    let followed = follower.finish();
    assert!(followed.code == 0 && followed.stdout == numbers(1, 2_000_000), "{}", followed.stderr);
}
