//! The command channel, against real programs.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::*;

/// A script that finds `dir` in `$0`.
fn script(dir: &Path, script: &str) -> ChannelConfig {
    channel(&format!("kind = 'command'\ncommand = ['sh', '-c', '''{script}''', {dir:?}]"))
}

const RECORD: &str = r#"cd "$0"; cat >stdin; printf %s "$DROVER_NOTICE_ID" >id; printf %s "$DROVER_NOTICE_TEXT" >text"#;

#[tokio::test]
async fn the_notice_arrives_on_stdin_and_in_the_environment_as_text() {
    let dir = tempfile::tempdir().unwrap();
    let text = "$(touch alive) `touch alive`; \"done\"\nnext";
    let outgoing = Outgoing { files: vec![file("/out/a.txt", "content")], ..notice(text) };
    send(&script(dir.path(), RECORD), &outgoing).await.unwrap();
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    let expected = json!({ "noticeId": "notice-1", "text": text, "kind": "event", "files": [{ "path": "/out/a.txt", "name": "a.txt" }] });
    assert_eq!(serde_json::from_str::<Value>(&read("stdin")).unwrap(), expected);
    assert_eq!((read("id").as_str(), read("text").as_str()), ("notice-1", text));
    assert!(!dir.path().join("alive").exists());
}

#[tokio::test]
async fn text_that_no_variable_can_hold_is_whole_on_stdin() {
    let dir = tempfile::tempdir().unwrap();
    let text = format!("a\0{}", "語".repeat(100_000));
    send(&script(dir.path(), RECORD), &notice(&text)).await.unwrap();
    let stdin: Value = serde_json::from_slice(&fs::read(dir.path().join("stdin")).unwrap()).unwrap();
    assert_eq!(stdin["text"], text);
    let variable = fs::read_to_string(dir.path().join("text")).unwrap();
    assert!(variable.starts_with("a\u{fffd}語") && variable.ends_with("語… (truncated)"));
}

#[tokio::test]
async fn a_program_need_not_read_stdin() {
    send(&channel("kind = 'command'\ncommand = ['true']"), &notice(&"x".repeat(1 << 20))).await.unwrap();
}

#[tokio::test]
async fn a_failure_quotes_the_end_of_stderr() {
    let noisy = script(Path::new("sh"), "seq 100000 >&2; echo mail is down >&2; exit 3");
    let failure = send(&noisy, &notice(&"x".repeat(1 << 20))).await.unwrap_err();
    assert!(!failure.permanent && failure.message.starts_with("sh failed (exit status: 3)"), "{failure}");
    assert!(failure.message.ends_with("100000 mail is down"), "{failure}");
}

#[tokio::test]
async fn a_missing_program_is_permanent() {
    let dir = tempfile::tempdir().unwrap();
    let missing = channel(&format!("kind = 'command'\ncommand = [{:?}]", dir.path().join("missing")));
    for channel in [missing, script(dir.path(), r#""$0"/missing"#)] {
        let failure = send(&channel, &notice("done")).await.unwrap_err();
        assert!(failure.permanent && failure.message.contains("missing"), "{failure}");
    }
}

#[tokio::test]
async fn a_timeout_kills_the_whole_group() {
    let dir = tempfile::tempdir().unwrap();
    let fifo = dir.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let stuck = script(dir.path(), r#"(sleep 60; echo survived) >"$0"/fifo & wait"#);
    let sending = spawn_send(stuck, notice("done"));
    // The open returns when the grandchild holds the other end, and the read when nothing does.
    let mut reader = spawn_blocking(|| fs::File::open(fifo)).await.unwrap().unwrap();
    pass_the_timeout().await;
    let failure = sending.await.unwrap().unwrap_err();
    assert!(!failure.permanent && failure.message.contains("within 30s"), "{failure}");
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert_eq!(output, "");
}
