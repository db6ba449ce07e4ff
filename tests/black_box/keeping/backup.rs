//! What a backup holds, and what it leaves alone.

use super::{damage, restore};
use drover_tests::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn holds(file: std::path::PathBuf, text: &str) -> bool {
    fs::read(file).unwrap().windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn no_page_of_a_backup_holds_a_callers_environment() {
    // Long enough for overflow pages, which a delete only puts on the free list.
    let drover = Drover::new(Bus::Socket, "").with_variable("TOKEN", &"hunter2-".repeat(3000));
    drover.ok(&["run", "--", "true"]);
    drover.submit(&["--delay", "1h"], "echo later");
    drover.ok(&["cron", "add", "--every", "1d", "--", "true"]);
    assert_eq!(drover.json(&["backup", "copy"])["tasks"], 2);
    drover.ok(&["down"]);

    let copy = drover.work().join("copy");
    assert!(holds(drover.ledger(), "hunter2-") && holds(copy.clone(), "echo later"));
    assert!(!holds(copy.clone(), "hunter2-"));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(drover.shell("ls -A . ../state/tasks | grep -c -e draft -e copy").stdout, "1\n");
}

#[test]
fn a_backup_under_load_holds_every_task_that_was_acknowledged_before_it() {
    let drover = Drover::on_nats("");
    drover.write("batch", "true\n".repeat(1500));
    drover.ok(&["submit", "--batch", "batch"]);
    let last = drover.submit(&[], "true");
    drover.ok(&["backup", "copy"]);

    let elsewhere = Drover::new(Bus::Socket, "");
    assert_eq!(restore(&elsewhere, drover.work().join("copy").to_str().unwrap())["tasks"]["total"], 1501);
    assert_eq!(elsewhere.show(&last)["task"], "true");
    assert_eq!(elsewhere.json(&["doctor"])["checks"][1]["status"], "ok");
}

#[test]
fn a_backup_replaces_only_an_earlier_one_and_never_with_damage() {
    let drover = Drover::new(Bus::Socket, "");
    drover.run(&["backup", "copy"]).expect_error(1, "there is no ledger");
    drover.ok(&["run", "--", "true"]);
    drover.write("notes", "mine");
    for taken in ["notes", ".", drover.ledger().to_str().unwrap()] {
        drover.run(&["backup", taken]).expect_error(1, "exists and is not a backup");
    }
    assert_eq!(drover.read("notes"), "mine");
    drover.run(&["backup", "absent/copy"]).expect_error(1, "cannot write in");

    drover.ok(&["backup", "copy"]);
    drover.ok(&["run", "--", "drover backup copy"]);
    drover.ok(&["down"]);
    damage(&drover.ledger(), "tasks");
    drover.run(&["backup", "copy"]).expect_error(1, "is damaged");
    assert_eq!(restore(&drover, "copy")["tasks"]["total"], 2);
}

#[test]
fn abandoned_drafts_are_removed_unless_one_is_in_use() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["run", "--", "true"]);
    let abandon = || {
        drover
            .shell("touch .drover-a.draft ../state/tasks/.drover-b.draft ../state/tasks/.drover-b.draft-journal")
            .expect(0)
    };
    let drafts = || drover.shell("ls -A . ../state/tasks | grep -c draft").stdout;
    abandon();
    let in_use = fs::File::open(drover.state().join("tasks")).unwrap();
    in_use.lock_shared().unwrap();
    drover.ok(&["backup", "copy"]);
    assert_eq!(drafts(), "2\n");
    in_use.unlock().unwrap();
    drover.ok(&["backup", "copy"]);
    assert_eq!(drafts(), "0\n");
    abandon();
    drover.ok(&["restart"]);
    assert_eq!(drafts(), "1\n");
}
