//! Reading a task's output in order, to its end, through any outage.

use crate::app::{Source, note_outage};
use crate::render;
use drover_bus::api::{Output, Read, TakeOutput};
use drover_bus::output::{Chunk, Position, Stream, Window, cut_note};
use drover_bus::task::Attempt;
use drover_bus::{Error, Span, TaskId};
use rustix::event::{PollFd, PollFlags};
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

const HOLD: Span = Span::seconds(2);
/// While a task is queued its reader asks more often, to learn what it waits for.
const HOLD_WHILE_QUEUED: Span = Span(250);
/// How often an attached reader that is stuck on its own output says that it is still there.
const KEEPALIVE: Duration = Duration::from_secs(5);

pub struct Follower {
    request: Read,
    is_attached: bool,
    follows: bool,
    /// Where a reader that does not follow stops, however fast the log grows.
    until: Option<u64>,
    is_done: bool,
}

impl Follower {
    /// A reader that follows goes on into later attempts.
    pub fn new(task: TaskId, attempt: Option<u32>, from: Position, follows: bool) -> Self {
        let hold_ms = if follows { HOLD_WHILE_QUEUED } else { Span::ZERO };
        let request = Read { lookup: task.to_string(), attempt, window: Window::at(from), hold_ms };
        Self { request, is_attached: false, follows, until: None, is_done: false }
    }

    /// The command will wait for this reader rather than drop any output.
    pub fn attached(mut self) -> Self {
        self.is_attached = true;
        self
    }

    /// `None` after the last part.
    pub async fn next(&mut self, source: &Source) -> Result<Option<Output>, Error> {
        if self.is_done {
            return Ok(None);
        }
        // Output that a restarting worker still has must not be passed over as dropped.
        let (began, patience) = (Instant::now(), Duration::from_secs(if self.is_attached { 60 } else { 2 }));
        let output = loop {
            let output = match source {
                Source::Gateway(client) if self.is_attached => {
                    client.call_until_answered(&TakeOutput(self.request.clone()), note_outage).await?
                }
                Source::Gateway(client) if self.follows => {
                    client.call_until_answered(&self.request, note_outage).await?
                }
                _ => source.read(self.request.clone()).await?,
            };
            if output.unreachable.is_none() || began.elapsed() > patience || matches!(source, Source::Ledger(_)) {
                break output;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        };
        self.advance(&output);
        Ok(Some(output))
    }

    /// Moves past a part that was got some other way.
    pub fn advance(&mut self, output: &Output) {
        let (request, chunk) = (&mut self.request, &output.chunk);
        request.attempt = Some(output.attempt);
        if !chunk.is_empty() || (chunk.total > 0 && !matches!(request.window.from, Position::Offset(_))) {
            request.window.from = Position::Offset(chunk.end());
        } else if !matches!(request.window.from, Position::Offset(_)) && output.unreachable.is_none() {
            request.window.from = Position::Offset(0);
        }
        if !self.follows {
            self.is_done = chunk.is_empty() || chunk.end() >= *self.until.get_or_insert(chunk.total);
        } else if output.is_last() && output.attempt < output.task.attempt {
            (request.attempt, request.window.from) = (Some(output.attempt + 1), Position::Offset(0));
        } else {
            self.is_done = output.is_last();
            request.hold_ms = if output.task.started_at.is_some() { HOLD } else { HOLD_WHILE_QUEUED };
        }
    }

    /// Writes a part to this process's own stdout and stderr, however long their readers take.
    pub async fn pass_on(&self, source: &Source, output: &Output) -> io::Result<()> {
        self.write_streams(source, output, true).await?;
        if self.follows {
            note_retry(output);
        }
        Ok(())
    }

    /// Without `includes_stdout`, only the part's stderr is written.
    pub async fn write_streams(&self, source: &Source, output: &Output, includes_stdout: bool) -> io::Result<()> {
        if let Some(reason) = &output.unreachable {
            render::note(format!("some output cannot be read now: {reason}"));
        }
        if output.chunk.is_empty() {
            return Ok(());
        }
        let (chunk, offset) = (output.chunk.clone(), output.chunk.offset);
        if self.is_done && chunk.data.0.len() <= 4096 {
            return write_chunk(&chunk, includes_stdout);
        }
        let mut writing = tokio::task::spawn_blocking(move || write_chunk(&chunk, includes_stdout));
        loop {
            match (tokio::time::timeout(KEEPALIVE, &mut writing).await, source) {
                (Ok(written), _) => return written?,
                (Err(_), Source::Gateway(client)) if self.is_attached => {
                    let window = Window { from: Position::Offset(offset), max_bytes: 0 };
                    let _ = client
                        .call_once(&TakeOutput(Read { window, hold_ms: Span::ZERO, ..self.request.clone() }))
                        .await;
                }
                (Err(_), _) => {}
            }
        }
    }
}

/// Marks the end of an attempt that another follows, so that the two are not taken for one.
pub fn note_retry(output: &Output) {
    let ended = output.task.facts.attempts.iter().find(|earlier| earlier.attempt == output.attempt);
    if let Some(Attempt { attempt, status, ending, .. }) = ended.filter(|_| output.is_last()) {
        let (id, error) = (output.task.task_id, ending.error.as_ref().map_or_default(|error| format!(" ({error})")));
        render::note(format!("attempt {attempt} of task {id} {status}{error}; attempt {} follows", attempt + 1));
    }
}

fn write_chunk(chunk: &Chunk, includes_stdout: bool) -> io::Result<()> {
    if chunk.dropped > 0 {
        writeln!(io::stderr(), "{}", cut_note(chunk.dropped))?;
    }
    chunk.pieces().try_for_each(|(stream, bytes)| match stream {
        Stream::Stdout if includes_stdout => write_all(rustix::stdio::stdout(), bytes),
        Stream::Stdout => Ok(()),
        Stream::Stderr => write_all(rustix::stdio::stderr(), bytes),
    })
}

/// The standard handles buffer by line, and fail on a pipe that was left non-blocking.
pub fn write_all(descriptor: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {
                let _ = rustix::event::poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None);
            }
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}
