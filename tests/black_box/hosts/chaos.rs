//! A short chaos run. `tests/chaos/run` makes a long one.

use drover_tests::{BINARY_VARIABLE, get_binary_path};
use std::process::Command;

#[test]
fn a_short_chaos_run_breaks_no_rule() {
    let arguments = ["--seed", "1", "--tasks", "1000", "--faults", "16"];
    let ran = Command::new(env!("CARGO_BIN_EXE_drover-chaos"))
        .args(arguments)
        .env(BINARY_VARIABLE, get_binary_path())
        .output()
        .unwrap();
    let (report, errors) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    assert!(ran.status.success() && report.contains("submitted tasks: 1000 "), "{report}{errors}");
}
