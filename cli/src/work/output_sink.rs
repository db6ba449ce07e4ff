//! Where `run` puts a task's output. A program that reads its stdout gets that of the last attempt, and no other.

use super::follow::{Follower, write_all};
use crate::app::Source;
use drover_bus::api::Output;
use drover_bus::output::Stream;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::fd::BorrowedFd;

pub const MAX_CAPTURE_BYTES: usize = 16 << 20;
const COPY_BUFFER_BYTES: usize = 256 * 1024;

/// The output for `--json`.
#[derive(Default)]
pub struct Capture {
    pub streams: [Vec<u8>; 2],
    pub is_truncated: bool,
}

impl Capture {
    fn append_output(&mut self, output: &Output) {
        for (stream, bytes) in output.chunk.pieces() {
            let captured = &mut self.streams[usize::from(stream == Stream::Stderr)];
            let capacity = MAX_CAPTURE_BYTES - captured.len();
            self.is_truncated |= bytes.len() > capacity;
            captured.extend(&bytes[..bytes.len().min(capacity)]);
        }
    }
}

#[derive(Default)]
pub struct OutputSink {
    pub capture: Option<Capture>,
    /// Of the current attempt.
    pub received_bytes: u64,
    attempt: u32,
    /// The current attempt's stdout, until it is known whether another attempt follows.
    stdout_spool: Option<File>,
}

impl OutputSink {
    pub fn new(should_capture: bool) -> Self {
        Self { capture: should_capture.then(Capture::default), ..Self::default() }
    }

    pub async fn write_output(&mut self, output: &Output, follower: &Follower, source: &Source) -> io::Result<()> {
        let is_superseded = output.attempt < output.task.attempt;
        if std::mem::replace(&mut self.attempt, output.attempt) != output.attempt {
            self.received_bytes = 0;
            self.capture = self.capture.take().map(|_| Capture::default());
            let may_be_retried = !output.task.status.is_final() && output.task.about.may_retry_after(output.attempt);
            let should_spool =
                (is_superseded || may_be_retried) && self.capture.is_none() && !io::stdout().is_terminal();
            self.stdout_spool = should_spool.then(tempfile::tempfile).transpose()?;
        }
        self.received_bytes += output.chunk.data.0.len() as u64;
        if let Some(capture) = &mut self.capture {
            capture.append_output(output);
            return Ok(());
        }
        if let Some(spool) = &mut self.stdout_spool {
            let mut stdout_pieces = output.chunk.pieces().filter(|(stream, _)| *stream == Stream::Stdout);
            stdout_pieces.try_for_each(|(_, bytes)| spool.write_all(bytes))?;
        }
        follower.write_streams(source, output, self.stdout_spool.is_none()).await?;
        if let Some(spool) = self.stdout_spool.take_if(|_| output.is_last()) {
            let target = if is_superseded { rustix::stdio::stderr() } else { rustix::stdio::stdout() };
            tokio::task::spawn_blocking(move || copy_spool(spool, target)).await??;
        }
        Ok(())
    }
}

fn copy_spool(mut spool: File, target: BorrowedFd) -> io::Result<()> {
    spool.rewind()?;
    let mut buffer = vec![0; COPY_BUFFER_BYTES];
    while let length @ 1.. = spool.read(&mut buffer)? {
        write_all(target, &buffer[..length])?;
    }
    Ok(())
}
