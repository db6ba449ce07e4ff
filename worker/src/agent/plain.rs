//! An agent that is a plain command: the prompt on stdin, the answer on stdout, and its exit code as the verdict.

use super::process::{LAST_WORDS, Process, in_words};
use super::{Failure, Stage, stopped};
use drover_bus::text::whole_chars;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(super) async fn converse(stage: &Stage, process: &mut Process) -> Result<(), Failure> {
    let ((mut stdin, mut stdout), prompt) = (process.pipes(), stage.prompt(false));
    // It need not read all of its prompt.
    tokio::spawn(async move { stdin.write_all(prompt.as_bytes()).await });
    let transcript = stage.transcript.clone();
    let reading = tokio::spawn(async move {
        let mut unsaid = Vec::with_capacity(64 * 1024);
        while let Ok(1..) = stdout.read_buf(&mut unsaid).await {
            let whole = whole_chars(&unsaid);
            transcript.say(&String::from_utf8_lossy(unsaid.drain(..whole).as_slice()), None);
        }
        transcript.say(&String::from_utf8_lossy(&unsaid), None);
    });
    let status = stage.cancelled.run_until_cancelled(process.child.wait()).await.ok_or_else(stopped)?;
    let _ = tokio::time::timeout(LAST_WORDS, reading).await;
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::Answered(format!("the agent failed: {}", in_words(status)))),
        Err(cause) => Err(Failure::CutOff(format!("cannot wait for the agent: {cause}"))),
    }
}
