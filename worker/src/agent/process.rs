//! The agent's own process: starting it, and hearing what it says on stderr.

use super::Brief;
use super::transcript::Transcript;
use drover_bus::home::AGENT_ENV_VARIABLE;
use drover_bus::launch::{exit_error, signal_name};
use drover_bus::locked;
use drover_bus::text::{last_chars, one_line};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// An agent whose stdin has closed has this long to save its session and go, before its keeper ends it.
const TIME_TO_LEAVE: Duration = Duration::from_millis(500);
/// What it wrote before it exited is waited for this long, since a helper of its may keep the pipe open.
pub const LAST_WORDS: Duration = Duration::from_millis(100);
const KEPT_STDERR: usize = 4096;

pub struct Process {
    pub child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    listening: JoinHandle<()>,
}

impl Process {
    pub fn start(brief: &Brief, transcript: Transcript) -> Result<Self, String> {
        let [program, arguments @ ..] = brief.config.command.as_slice() else { return Err("it has no command".into()) };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .envs(&brief.config.env)
            .env(drover_bus::home::SESSION_VARIABLE, &brief.turn.session_key);
        command.env(AGENT_ENV_VARIABLE, brief.replaced_variables());
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            started.map_err(|cause| format!("the agent {} cannot start: {program}: {cause}", brief.turn.agent))?;
        let (pipe, stderr) = (child.stderr.take(), Arc::<Mutex<Vec<u8>>>::default());
        let kept = stderr.clone();
        let listening = tokio::spawn(async move {
            let (Some(mut pipe), mut buffer) = (pipe, vec![0; 16 * 1024]) else { return };
            while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
                transcript.stderr(&buffer[..read]);
                let mut kept = locked(&kept);
                kept.extend(&buffer[..read]);
                let excess = kept.len().saturating_sub(KEPT_STDERR);
                kept.drain(..excess);
            }
        });
        Ok(Self { child, stderr, listening })
    }

    pub fn pipes(&mut self) -> (ChildStdin, ChildStdout) {
        self.child.stdin.take().zip(self.child.stdout.take()).expect("both are piped, and taken once")
    }

    /// How it ended, if it does so soon.
    pub async fn fate(&mut self) -> Option<String> {
        timeout(TIME_TO_LEAVE, self.child.wait()).await.ok()?.ok().map(in_words)
    }

    /// Returns the end of its stderr, as a clause for an error.
    pub async fn leave(mut self) -> String {
        self.fate().await;
        let _ = timeout(LAST_WORDS, self.listening).await;
        let said = one_line(&String::from_utf8_lossy(&locked(&self.stderr)));
        if said.is_empty() { said } else { format!("; its stderr: {}", last_chars(&said, 1000)) }
    }
}

pub fn in_words(status: ExitStatus) -> String {
    exit_error(status.code(), status.signal().map(signal_name).as_deref()).unwrap_or("exited with code 0".into())
}
