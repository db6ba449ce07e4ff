//! Passing this process's stdin, or its terminal, on to a task.

use drover_bus::api::Write;
use drover_bus::fleet::Input;
use drover_bus::launch::TerminalSize;
use drover_bus::{Blob, Client, Error, Span, TaskId, fresh_id};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

const READ_AT_ONCE: usize = 256 * 1024;
/// How long the keys typed before the detach key have to arrive.
const LAST_KEYS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Stdin {
    /// There is nothing to read, and never will be.
    Empty,
    Idle,
    Ready,
}

impl Stdin {
    pub fn probe() -> Self {
        let null = std::fs::metadata("/dev/null").map(|null| (null.dev(), null.ino())).ok();
        let is_null = rustix::fs::fstat(stdin()).map_or(true, |own| Some((own.st_dev as _, own.st_ino as _)) == null);
        let mut waits = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
        match rustix::event::poll(&mut waits, Some(&Timespec::default())) {
            _ if is_null => Self::Empty,
            Ok(0) | Err(_) => Self::Idle,
            Ok(_) if waits[0].revents().contains(PollFlags::IN) => Self::Ready,
            Ok(_) => Self::Empty,
        }
    }
}

pub fn terminal_size() -> Option<TerminalSize> {
    termios::tcgetwinsize(stdout()).ok().and_then(|size| TerminalSize::new(size.ws_row, size.ws_col))
}

/// Whether stdin is a terminal that another job has the use of. Reading it would stop this process.
pub fn is_in_background() -> bool {
    termios::tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != rustix::process::getpgrp())
}

/// Puts the terminal back as it was when dropped.
pub struct RawMode(Termios);

impl RawMode {
    /// `None` if stdin is no terminal of this job's.
    pub fn enter() -> Option<Self> {
        let before = termios::tcgetattr(stdin()).ok().filter(|_| !is_in_background())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw).ok().map(|()| Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }
}

/// The channel closes at the end of stdin.
pub(super) fn read_stdin() -> mpsc::Receiver<std::io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        loop {
            let _ = rustix::event::poll(&mut [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)], None);
            if is_in_background() {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            }
            let mut bytes = Vec::with_capacity(READ_AT_ONCE);
            match rustix::io::read(stdin(), rustix::buffer::spare_capacity(&mut bytes)) {
                Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
                Ok(1..) if sender.blocking_send(Ok(bytes)).is_ok() => {}
                Err(cause) => return drop(sender.blocking_send(Err(cause.into()))),
                _ => return,
            }
        }
    });
    receiver
}

/// Numbers its messages, so that one that is sent again is written once.
pub struct Typist<'a> {
    client: &'a Client,
    task: TaskId,
    writer: String,
    offset: u64,
    /// Set for input that is sent again to each attempt.
    attempt: Option<u32>,
}

impl<'a> Typist<'a> {
    pub fn new(client: &'a Client, task: TaskId) -> Self {
        Self { client, task, writer: fresh_id(), offset: 0, attempt: None }
    }

    /// What is sent from now on is the input of `attempt`, from its start.
    pub fn start_attempt(&mut self, attempt: u32) {
        (self.attempt, self.offset) = (Some(attempt), 0);
    }

    pub async fn send(&mut self, input: Input) -> Result<(), Error> {
        let input = Input { writer: self.writer.clone(), offset: self.offset, ..input };
        self.offset += input.data.0.len() as u64;
        let request = Write { lookup: self.task.to_string(), attempt: self.attempt, input, hold_ms: Span::seconds(2) };
        while !self.client.call_until_answered(&request, |_| {}).await?.taken {}
        Ok(())
    }

    /// Passes keys and the window's size on, until `detach` is pressed or the terminal goes.
    pub async fn pass_terminal(&mut self, detach: Option<u8>) -> anyhow::Result<()> {
        let (mut typed, mut resized) = (read_stdin(), signal(SignalKind::window_change())?);
        // Keys wait in a queue, so that the detach key is seen even while they cannot be delivered.
        let (queue, mut queued) = mpsc::unbounded_channel();
        let listening = async move {
            loop {
                tokio::select! {
                    _ = resized.recv() => drop(queue.send(Input { resize: terminal_size(), ..Input::default() })),
                    bytes = typed.recv() => {
                        let Some(mut bytes) = bytes.and_then(Result::ok).map(|bytes| without_answers(&bytes)) else { return };
                        let detach_at = bytes.iter().position(|byte| Some(*byte) == detach);
                        bytes.truncate(detach_at.unwrap_or(bytes.len()));
                        let _ = queue.send(Input { data: Blob(bytes), ..Input::default() });
                        if detach_at.is_some() {
                            return;
                        }
                    }
                }
            }
        };
        let mut sending = std::pin::pin!(async {
            while let Some(input) = queued.recv().await {
                // Keys are refused once the command has ended, which is no fault.
                let _ = self.send(input).await;
            }
        });
        tokio::select! {
            () = listening => drop(tokio::time::timeout(LAST_KEYS, &mut sending).await),
            () = &mut sending => {}
        }
        Ok(())
    }
}

/// Drops this terminal's answers to cursor and status queries. The task's keeper has answered them already.
fn without_answers(mut typed: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some((first, rest)) = typed.split_first() {
        let answer = typed.strip_prefix(b"\x1b[").and_then(|body| {
            let end = body.iter().position(|byte| !b"0123456789;?".contains(byte))?;
            (end > 0 && b"Rnc".contains(&body[end])).then(|| &body[end + 1..])
        });
        kept.extend(answer.is_none().then_some(first));
        typed = answer.unwrap_or(rest);
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn answers_are_dropped_and_keys_are_kept() {
        assert_eq!(super::without_answers(b"a\x1b[12;5R\x1b[A\x1b[?1;2cb\x1b[1;5C\x1b"), b"a\x1b[Ab\x1b[1;5C\x1b");
    }
}
