//! Skipping a test whose requirement this host does not meet.

use std::io::Write;
use std::process::Command;

/// Writes to the descriptor, since the test runner discards what a passing test prints with `eprintln!`.
pub fn report_skip(reason: &str) {
    let line = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Reports the skip if one of `programs` is not installed.
pub fn should_skip_without(programs: &[&str]) -> bool {
    let is_installed =
        |program: &str| std::env::split_paths(&crate::search_path()).any(|directory| directory.join(program).exists());
    let missing_program = programs.iter().find(|program| !is_installed(program));
    missing_program.inspect(|program| report_skip(&format!("{program} is not installed"))).is_some()
}

/// Reports the skip if the tools for namespaces are missing, or the host allows none, as in many containers.
pub fn should_skip_without_namespaces() -> bool {
    if should_skip_without(&["unshare", "bwrap", "ip"]) {
        return true;
    }
    let probe = Command::new("unshare").args(["--map-root-user", "--net", "--mount", "true"]).output().unwrap();
    if !probe.status.success() {
        report_skip("this host allows no user namespaces");
    }
    !probe.status.success()
}
