//! The path of the `drover` binary under test.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// Names the binary for programs that cargo does not run: the benchmark and the chaos run.
pub const BINARY_VARIABLE: &str = "DROVER_TEST_BINARY";

pub fn get_binary_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os(BINARY_VARIABLE).map_or_else(build_binary, PathBuf::from));
    &PATH
}

/// Selects the same targets as `tests/run`, so that cargo finds them fresh and only reports their paths.
fn build_binary() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--locked", "--no-run", "--quiet", "--message-format=json-render-diagnostics"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(crate::project_file(""));
    // Build scripts track some of the package variables that cargo sets for a test, and would run again.
    for (name, _) in std::env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output().expect("cannot run cargo");
    assert!(output.status.success(), "cargo failed to build the workspace");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(Result::unwrap)
        .filter(|message| message["target"]["name"] == "drover" && message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo reported no executable named drover")
}
