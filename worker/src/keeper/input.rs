//! Input on its way to a command. A message that comes twice is written once.

use super::terminal::Terminal;
use drover_bus::fleet::{Input, Taken};
use drover_bus::{Error, Result};
use std::collections::VecDeque;
use std::os::fd::OwnedFd;

/// No more is taken while this much is unread.
const BUFFER: usize = 4 << 20;
const REMEMBERED_WRITERS: usize = 256;

pub struct Feed {
    descriptor: Option<OwnedFd>,
    unread: VecDeque<u8>,
    closing: bool,
    mid_line: bool,
    /// For each recent writer: the offset of its last message, and whether that was the end.
    writers: VecDeque<(String, u64, bool)>,
}

impl Feed {
    pub fn new(descriptor: Option<OwnedFd>) -> Self {
        Self { descriptor, unread: VecDeque::new(), closing: false, mid_line: false, writers: VecDeque::new() }
    }

    pub fn is_open(&self) -> bool {
        self.descriptor.is_some() && !self.closing
    }

    /// The descriptor, while something waits to be written to it.
    pub fn waiting(&self) -> Option<&OwnedFd> {
        self.descriptor.as_ref().filter(|_| !self.unread.is_empty())
    }

    pub fn take(&mut self, input: Input, terminal: Option<&Terminal>) -> Result<Taken> {
        let earlier = self.writers.iter().position(|(writer, ..)| *writer == input.writer && !writer.is_empty());
        let is_repeat = earlier.is_some_and(|at| (input.offset, input.eof) <= (self.writers[at].1, self.writers[at].2));
        if is_repeat || (input.data.0.is_empty() && !input.eof) {
            return Ok(Taken { taken: true });
        }
        if !self.is_open() {
            return Err(Error::conflict("the command's stdin is closed; `drover exec` and --pty keep it open"));
        }
        if self.unread.len() >= BUFFER {
            return Ok(Taken { taken: false });
        }
        let data = input
            .application_data
            .filter(|_| terminal.is_some_and(Terminal::application_cursor))
            .unwrap_or(input.data)
            .0;
        self.mid_line = data.last().map_or(self.mid_line, |last| !b"\r\n".contains(last));
        self.unread.extend(data);
        match terminal.filter(|_| input.eof) {
            // In the middle of a line the first one only hands that line over.
            Some(terminal) => {
                self.unread.extend(vec![terminal.end_of_file(); 1 + usize::from(std::mem::take(&mut self.mid_line))])
            }
            None => self.closing = input.eof,
        }
        earlier.or((self.writers.len() == REMEMBERED_WRITERS).then_some(0)).map(|at| self.writers.remove(at));
        self.writers.push_back((input.writer, input.offset, input.eof));
        self.write();
        Ok(Taken { taken: true })
    }

    /// The terminal's own answers. A program that asks without ever reading gets no more of them.
    pub fn reply(&mut self, reply: &[u8]) {
        if self.unread.len() < BUFFER && self.descriptor.is_some() {
            self.unread.extend(reply);
        }
    }

    pub fn write(&mut self) {
        while let Some(descriptor) = self.waiting() {
            match rustix::io::write(descriptor, self.unread.as_slices().0) {
                Ok(written) => drop(self.unread.drain(..written)),
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => return,
                Err(_) => self.close(),
            }
        }
        if self.closing {
            self.close();
        }
    }

    pub fn close(&mut self) {
        (self.descriptor, self.unread) = (None, VecDeque::new());
    }
}
