//! Starting a command's first process, as the caller's shell would have.

use super::terminal::Terminal;
use crate::wire::{Job, Place, Sandbox};
use crate::{program, sys};
use drover_bus::OsText;
use drover_bus::fleet::{Outcome, Ticket};
use drover_bus::home::TASK_ID_VARIABLE;
use drover_bus::launch::Command as Line;
use drover_bus::task::{Ending, Status};
use drover_bus::text::shorten;
use rustix::fs::Mode;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Why a command was not started, with the exit code that a shell would give.
pub struct NotRun {
    pub code: i32,
    pub error: String,
}

impl NotRun {
    pub fn refused(why: impl std::fmt::Display) -> Self {
        Self { code: 126, error: format!("not run: {why}") }
    }

    pub fn into_outcome(self) -> Box<Outcome> {
        let ending = Ending { exit_code: Some(self.code), ..Ending::error(shorten(&self.error, 1000)) };
        Box::new(Outcome::without_run(Status::Failed, ending))
    }
}

pub struct Launched {
    pub pid: u32,
    /// Stdout and stderr, or the terminal alone.
    pub outputs: [Option<OwnedFd>; 2],
    pub input: Option<OwnedFd>,
    pub terminal: Option<Terminal>,
}

/// The variables that tell one attempt's processes from another's.
pub fn attempt_variables(ticket: Ticket) -> [(&'static str, String); 2] {
    [(TASK_ID_VARIABLE, ticket.task.to_string()), ("DROVER_ATTEMPT", ticket.attempt.to_string())]
}

fn variable<'a>(place: &'a Place, name: &str) -> Option<&'a OsStr> {
    place.env.iter().rfind(|(known, _)| **known == *name).map(|(_, value)| &**value)
}

/// The words of a line that names a program by its path and holds nothing for a shell to do. Starting
/// the shell would take as long as many such programs run. A bare name might be a builtin or a function.
fn needs_no_shell<'a>(command: &'a Line, place: &Place) -> Option<Vec<&'a OsStr>> {
    let Line::Shell(line) = command else { return None };
    let is_plain = line.bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b" /._-".contains(byte));
    let words: Vec<_> = line.to_str().filter(|_| is_plain)?.split_whitespace().map(OsStr::new).collect();
    let has_start_up_file = variable(place, "BASH_ENV").is_some()
        || variable(place, "SHELL").is_some_and(|shell| Path::new(shell).ends_with("zsh"));
    (words.first()?.as_encoded_bytes().contains(&b'/') && !has_start_up_file && place.sandbox.is_none())
        .then_some(words)
}

/// `scratch_file` is a path free for the keeper's use.
pub fn launch(job: &Job, place: &Place, scratch_file: &Path) -> Result<Launched, NotRun> {
    let workdir = Path::new(&*place.workdir);
    // If this fails, the shell is run after all, and deals with it in its own way.
    if let Some([name, args @ ..]) = needs_no_shell(&job.launch.command, place).as_deref()
        && let Ok(launched) = spawn(job, place, (workdir.join(name).as_ref(), name), args, scratch_file)
    {
        return Ok(launched);
    }
    let argv = job.launch.command.argv(variable(place, "SHELL"));
    let name = argv.first().copied().unwrap_or_default();
    let launched = program::find(name, variable(place, "PATH"), workdir).and_then(|path| {
        let mut args: Vec<&OsStr> = argv.iter().skip(1).copied().collect();
        match spawn(job, place, (path.as_ref(), name), &args, scratch_file) {
            // A script without a `#!` line, which execvp also hands to sh.
            Err(cause) if cause.raw_os_error() == Some(rustix::io::Errno::NOEXEC.raw_os_error()) => {
                args.insert(0, path.as_ref());
                spawn(job, place, ("/bin/sh".as_ref(), "sh".as_ref()), &args, scratch_file)
            }
            launched => launched,
        }
    });
    launched.map_err(|cause| {
        let (code, error) = match cause.kind() {
            _ if rustix::fs::access(workdir, rustix::fs::Access::EXEC_OK).is_err() => {
                (126, format!("cannot enter the directory {}", workdir.display()))
            }
            ErrorKind::NotFound => (127, format!("{}: command not found", name.display())),
            _ => (126, format!("cannot run {}: {cause}", name.display())),
        };
        NotRun { code, error }
    })
}

fn spawn(
    job: &Job,
    place: &Place,
    (path, name): (&OsStr, &OsStr),
    args: &[&OsStr],
    scratch_file: &Path,
) -> io::Result<Launched> {
    let own = attempt_variables(job.ticket).map(|(name, value)| (OsString::from(name), OsString::from(value)));
    let term = (job.launch.pty.is_some() && !place.keeps_term).then_some(("TERM".as_ref(), "xterm-256color".as_ref()));
    let env = place.env.iter().map(|(name, value)| (&**name, &**value));
    let env = env.chain(own.iter().map(|(name, value)| (&**name, &**value))).chain(term);
    let (mut command, _sandbox_arguments) = match &place.sandbox {
        None => {
            let mut command = Command::new(path);
            command.arg0(name).env_clear().envs(env);
            (command, None)
        }
        Some(sandbox) => {
            std::fs::metadata(path)?;
            let (mut command, file) = sandboxed(sandbox, env, scratch_file)?;
            if job.launch.pty.is_some() {
                // The command takes the terminal once inside. If bubblewrap had it, Ctrl-C would kill the sandbox.
                let missing = |_| io::Error::other("a terminal in the sandbox needs `setsid`; install util-linux");
                command.arg(program::find("setsid".as_ref(), None, Path::new("/")).map_err(missing)?).arg("-c");
            }
            command.arg(path);
            (command, Some(file))
        }
    };
    command.args(args).current_dir(&*place.workdir);

    let mut terminal = None;
    if let Some(size) = job.launch.pty {
        let (opened, inside) = Terminal::open(size)?;
        command.stdin(inside.try_clone()?).stdout(inside.try_clone()?).stderr(inside);
        if place.sandbox.is_some() {
            command.process_group(0);
        } else {
            sys::take_terminal(&mut command);
        }
        terminal = Some(opened);
    } else {
        let stdin = if job.launch.stdin { Stdio::piped() } else { Stdio::inherit() };
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    }
    let own_umask = rustix::process::umask(Mode::from_bits_truncate(place.umask as _));
    let child = command.spawn();
    rustix::process::umask(own_umask);
    let mut child = child?;
    let (outputs, input) = match &terminal {
        Some(terminal) => ([Some(terminal.handle()?), None], Some(terminal.handle()?)),
        None => (
            [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)],
            child.stdin.take().map(Into::into),
        ),
    };
    for descriptor in outputs.iter().chain([&input]).flatten() {
        rustix::io::ioctl_fionbio(descriptor, true)?;
    }
    Ok(Launched { pid: child.id(), outputs, input, terminal })
}

/// The command's environment reaches bubblewrap through a file. As its own environment, `LD_PRELOAD`
/// would run outside the sandbox, and as arguments any user could read it.
fn sandboxed<'a>(
    sandbox: &'a Sandbox,
    env: impl Iterator<Item = (&'a OsStr, &'a OsStr)>,
    scratch_file: &Path,
) -> io::Result<(Command, File)> {
    let mut file = File::options().read(true).write(true).create(true).truncate(true).open(scratch_file)?;
    std::fs::remove_file(scratch_file)?;
    let settings = env.flat_map(|(name, value)| ["--setenv".as_ref(), name, value]);
    let words = sandbox.arguments.iter().map(|word: &OsText| &**word).chain(settings);
    file.write_all(&words.flat_map(|word| word.as_encoded_bytes().iter().copied().chain([0])).collect::<Vec<_>>())?;
    file.rewind()?;
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
    let mut command = Command::new(&*sandbox.program);
    command.env_clear().args(["--args", &file.as_raw_fd().to_string(), "--"]);
    Ok((command, file))
}
