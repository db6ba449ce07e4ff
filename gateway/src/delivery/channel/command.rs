//! Hands a notice to a local program. No shell is involved, and the text is never an argument.

use std::io::ErrorKind;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};

use super::text::Format;
use super::{Outgoing, SendFailure, envelope};

/// Linux refuses a variable over 128 KiB, and none can hold a NUL.
const VARIABLE: Format = Format { limit: 32_000, escape: |out, c| out.push(if c == '\0' { '\u{fffd}' } else { c }) };
const STDERR_TAIL_BYTES: usize = 300;
/// How long to read stderr after a failure, since a process left behind may hold it open.
const STDERR_GRACE: Duration = Duration::from_millis(250);

pub async fn send(argv: &[String], outgoing: &Outgoing) -> Result<(), SendFailure> {
    let Some((program, arguments)) = argv.split_first() else {
        return Err(SendFailure::permanent("the channel's `command` is empty; name a program"));
    };
    let mut input = envelope::encode(outgoing, &outgoing.text, &[])?;
    input.push(b'\n');
    let spawned = Command::new(program)
        .args(arguments)
        .env("DROVER_NOTICE_ID", &outgoing.id)
        .env("DROVER_NOTICE_TEXT", VARIABLE.render(&outgoing.text, &[]))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn();
    let mut group = Group(spawned.map_err(|error| SendFailure {
        permanent: matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::InvalidInput),
        message: format!("cannot start {program}: {error}; check the channel's `command`"),
        retry_after: None,
    })?);
    let mut stderr = Vec::new();
    let status = run(&mut group.0, &input, &mut stderr)
        .await
        .map_err(|error| SendFailure::transient(format!("cannot wait for {program}: {error}")))?;
    if status.success() {
        return Ok(());
    }
    let detail = match String::from_utf8_lossy(&stderr).trim() {
        "" => "it wrote nothing to stderr",
        words => words,
    }
    .to_owned();
    Err(SendFailure {
        message: format!("{program} failed ({status}): {detail}"),
        // A shell's codes for a program that cannot be run or found.
        permanent: matches!(status.code(), Some(126 | 127)),
        retry_after: None,
    })
}

async fn run(child: &mut Child, input: &[u8], tail: &mut Vec<u8>) -> std::io::Result<ExitStatus> {
    let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program may use the environment alone, and never read this.
            let _ = stdin.write_all(input).await;
        }
    };
    let mut pipes = pin!(async { tokio::join!(feed, keep_tail(stderr, tail)) });
    tokio::select! {
        _ = &mut pipes => child.wait().await,
        status = child.wait() => {
            if !status.as_ref().is_ok_and(ExitStatus::success) {
                let _ = tokio::time::timeout(STDERR_GRACE, pipes).await;
            }
            status
        }
    }
}

async fn keep_tail(stderr: Option<ChildStderr>, tail: &mut Vec<u8>) {
    let Some(mut stderr) = stderr else { return };
    let mut chunk = vec![0; 8192];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        tail.extend_from_slice(&chunk[..length]);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
}

/// Kills the child's process group if the attempt is abandoned while the child runs.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id only until it is reaped, so the id cannot belong to anyone else.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
