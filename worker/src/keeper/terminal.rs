//! A pseudo-terminal, with a model of its screen that answers the queries that programs wait on.

use drover_bus::Blob;
use drover_bus::launch::TerminalSize;
use drover_bus::output::Screen;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, OptionalActions, SpecialCodeIndex, Winsize};
use std::io;
use std::os::fd::OwnedFd;

#[derive(Default)]
struct Replies(Vec<u8>);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        first: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        let column = column.min(screen.size().1.get() - 1);
        let reply = match (first, params.first().and_then(|param| param.first()), action) {
            (None, Some(6), 'n') => format!("\x1b[{};{}R", row + 1, column + 1),
            (Some(b'?'), Some(6), 'n') => format!("\x1b[?{};{}R", row + 1, column + 1),
            (None, Some(5), 'n') => "\x1b[0n".into(),
            (None, None | Some(0), 'c') => "\x1b[?1;2c".into(),
            _ => return,
        };
        self.0.extend(reply.bytes());
    }
}

pub struct Terminal {
    outside: OwnedFd,
    /// Held open so that the terminal outlasts a command's redirections: it may yet prompt on `/dev/tty`.
    _inside: OwnedFd,
    model: Box<vt100::Parser<Replies>>,
}

impl Terminal {
    /// Also returns the command's side.
    pub fn open(size: TerminalSize) -> io::Result<(Self, OwnedFd)> {
        let outside = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&outside, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&outside)?;
        pty::unlockpt(&outside)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let inside = rustix::fs::open(pty::ptsname(&outside, Vec::new())?, flags, Mode::empty())?;
        let mut modes = termios::tcgetattr(&inside)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&inside, OptionalActions::Now, &modes)?;
        let model = Box::new(vt100::Parser::new_with_callbacks(size.rows, size.cols, 0, Replies::default()));
        let mut terminal = Self { outside, _inside: inside.try_clone()?, model };
        terminal.resize(size);
        Ok((terminal, inside))
    }

    pub fn handle(&self) -> io::Result<OwnedFd> {
        self.outside.try_clone()
    }

    pub fn resize(&mut self, size: TerminalSize) {
        self.model.set_size(size.rows, size.cols);
        let size = Winsize { ws_row: size.rows.get(), ws_col: size.cols.get(), ws_xpixel: 0, ws_ypixel: 0 };
        let _ = termios::tcsetwinsize(&self.outside, size);
    }

    /// Returns what a terminal would answer.
    pub fn show(&mut self, output: &[u8]) -> Vec<u8> {
        self.model.process(output);
        std::mem::take(&mut self.model.callbacks_mut().0)
    }

    pub fn application_cursor(&self) -> bool {
        self.model.screen().application_cursor()
    }

    /// Ctrl-D, unless the program has chosen another key.
    pub fn end_of_file(&self) -> u8 {
        termios::tcgetattr(&self.outside).map_or(4, |modes| modes.special_codes[SpecialCodeIndex::VEOF])
    }

    pub fn screen(&self, offset: u64) -> Screen {
        let screen = self.model.screen();
        let rows: Vec<_> = screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect();
        Screen { text: rows.join("\n").trim_end().to_owned(), drawing: Blob(screen.state_formatted().into()), offset }
    }
}
