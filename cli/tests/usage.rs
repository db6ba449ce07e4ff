//! What the command line does before it needs a deployment.

use std::process::{Command, Output};

fn drover(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_drover")).args(args).output().unwrap()
}

#[test]
fn a_usage_error_exits_2_and_is_json_when_asked() {
    let output = drover(&["tasks", "list", "--status", "done", "--json"]);
    let error: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), error["error"]["code"].as_str()), (Some(2), Some("invalid")));
    assert!(error["error"]["message"].as_str().unwrap().contains("succeeded"));
}

/// Building the script builds every subcommand, which makes clap check them all.
#[test]
fn completions_cover_the_deepest_commands() {
    let output = drover(&["completions", "bash"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("--detach-key"));
}
