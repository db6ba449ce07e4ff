//! The keeper's end of its socket. It never blocks, so a worker that stands still cannot stall a timeout.

use crate::wire::{self, FromKeeper, ToKeeper};
use rustix::event::{PollFd, PollFlags};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

pub struct Channel {
    stream: UnixStream,
    incoming: Vec<u8>,
    /// How much of `incoming` is known to hold no newline.
    searched: usize,
    outgoing: Vec<u8>,
}

impl Channel {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, incoming: Vec::new(), searched: 0, outgoing: Vec::new() })
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writing = if self.outgoing.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.stream, PollFlags::IN | writing)
    }

    /// Reads all that has come. False if the worker has gone.
    pub fn receive(&mut self) -> bool {
        self.stream.read_to_end(&mut self.incoming).is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock)
    }

    pub fn has_message(&self) -> bool {
        self.incoming[self.searched..].contains(&b'\n')
    }

    /// A message from a newer worker that this keeper does not know is skipped.
    pub fn take_message(&mut self) -> Option<ToKeeper> {
        while let Some(at) = memchr::memchr(b'\n', &self.incoming[self.searched..]) {
            let end = std::mem::take(&mut self.searched) + at;
            let message = serde_json::from_slice(&self.incoming[..end]).ok();
            self.incoming.drain(..=end);
            if message.is_some() {
                return message;
            }
        }
        self.searched = self.incoming.len();
        None
    }

    pub fn wait_for_message(&mut self) -> Option<ToKeeper> {
        loop {
            rustix::event::poll(&mut [self.interest()], None).ok()?;
            if !self.receive() {
                return None;
            }
            if let Some(message) = self.take_message() {
                return Some(message);
            }
        }
    }

    pub fn send(&mut self, message: &FromKeeper) {
        self.outgoing.extend(wire::line(message));
    }

    /// Writes what the socket has room for. False if the worker has gone.
    pub fn flush(&mut self) -> bool {
        while !self.outgoing.is_empty() {
            match self.stream.write(&self.outgoing) {
                Ok(written) => drop(self.outgoing.drain(..written)),
                Err(cause) => return matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
            }
        }
        true
    }
}
