//! What a worker needs to start a command. None of it appears in a record or an event.

use crate::{OsText, Span, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::ffi::OsStr;
use std::num::NonZeroU16;
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// A program and its arguments, which no shell touches.
    Argv(Vec<OsText>),
    Shell(OsText),
}

const SH_FAMILY: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "mksh", "ash"];

pub fn is_of_sh_family(program: &Path) -> bool {
    program.file_name().is_some_and(|name| SH_FAMILY.iter().any(|known| name == *known))
}

impl Command {
    /// A shell line runs in the caller's `shell` if that is of the sh family, and in `/bin/sh` otherwise.
    pub fn argv<'a>(&'a self, shell: Option<&'a OsStr>) -> Vec<&'a OsStr> {
        let is_usable = |shell: &&OsStr| {
            let path = Path::new(shell);
            is_of_sh_family(path) && path.is_absolute() && path.exists()
        };
        match self {
            Self::Argv(argv) => argv.iter().map(|word| &**word).collect(),
            Self::Shell(line) => {
                vec![shell.filter(is_usable).unwrap_or("/bin/sh".as_ref()), "-c".as_ref(), "--".as_ref(), line]
            }
        }
    }

    /// The command as one would type it.
    pub fn display(&self) -> String {
        match self {
            Self::Shell(line) => line.to_string_lossy().into_owned(),
            Self::Argv(argv) => {
                let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
                shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_else(|_| words.join(" "))
            }
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub command: Command,
    pub timeout_ms: Option<Span>,
    /// Ends a command that has printed nothing for this long.
    pub quiet_timeout_ms: Option<Span>,
    /// Keeps less of the log than the worker would.
    pub max_log_bytes: Option<u64>,
    /// All of its stdin.
    pub input: Option<String>,
    /// The same, where it need not be text.
    pub input_bytes: Option<crate::Blob>,
    /// All of its stdout goes back with its result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub captured: bool,
    pub pty: Option<TerminalSize>,
    /// Keep stdin open for input. Otherwise it is `/dev/null`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdin: bool,
    /// A reader wants every byte, so the command waits for it when the log is full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub elevated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_leftovers: bool,
    /// A failure may be retried, so it must leave no process behind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retried: bool,
    /// The worker runs this in place of `command`.
    pub turn: Option<Box<crate::agent::Turn>>,
}

impl Launch {
    pub fn of(command: Command) -> Self {
        let (timeout_ms, quiet_timeout_ms, max_log_bytes, input, pty) = Default::default();
        let (stdin, attached, elevated, kill_leftovers, retried) = Default::default();
        Self {
            command,
            timeout_ms,
            quiet_timeout_ms,
            max_log_bytes,
            input,
            input_bytes: None,
            captured: false,
            pty,
            stdin,
            attached,
            elevated,
            kill_leftovers,
            retried,
            turn: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TerminalSize {
    pub rows: NonZeroU16,
    pub cols: NonZeroU16,
}

impl TerminalSize {
    /// The keeper holds the screen in memory, so its size is bounded.
    pub const LARGEST: u16 = 1000;

    pub fn new(rows: u16, cols: u16) -> Option<Self> {
        Some(Self { rows: NonZeroU16::new(rows.min(Self::LARGEST))?, cols: NonZeroU16::new(cols.min(Self::LARGEST))? })
    }

    pub fn check(self) -> crate::Result<Self> {
        let fits = self.rows.max(self.cols).get() <= Self::LARGEST;
        let refusal = || crate::Error::invalid(format!("a terminal has at most {} rows and columns", Self::LARGEST));
        fits.then_some(self).ok_or_else(refusal)
    }
}

impl Default for TerminalSize {
    fn default() -> Self {
        const { Self { rows: NonZeroU16::new(30).unwrap(), cols: NonZeroU16::new(120).unwrap() } }
    }
}

pub type Environment = Vec<(OsText, OsText)>;

/// The directory and environment of a command. Many tasks share one.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Surroundings {
    /// `None` asks for a fresh, empty directory.
    pub workdir: Option<OsText>,
    pub umask: Option<u32>,
    /// What `--env` named; every worker gets it.
    #[serde(skip_serializing_if = "is_default")]
    pub env: Environment,
    /// Goes only to workers of the caller's own state directory.
    pub caller_env: Option<Environment>,
    /// A worker that is not given `caller_env` must not run the command.
    #[serde(skip_serializing_if = "is_default")]
    pub only_at_home: bool,
    /// Only a worker that has this agent may take the task.
    pub agent: Option<String>,
    /// Only a worker of the state directory with this id may.
    pub pinned_to: Option<String>,
}

words! {
    /// Each pool has its own slots, so that a long queue never blocks an interactive command or a schedule.
    Pool as "pool" {
        Queue = "queue",
        Exec = "exec",
        Cron = "cron",
    }
}

/// One number for each pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PerPool([u32; 3]);

impl std::ops::Index<Pool> for PerPool {
    type Output = u32;

    fn index(&self, pool: Pool) -> &u32 {
        &self.0[pool as usize]
    }
}

impl std::ops::IndexMut<Pool> for PerPool {
    fn index_mut(&mut self, pool: Pool) -> &mut u32 {
        &mut self.0[pool as usize]
    }
}

/// The record's `error` for a command that ended by itself. `None` if it succeeded.
pub fn exit_error(code: Option<i32>, signal: Option<&str>) -> Option<String> {
    match (code, signal) {
        (Some(0), _) => None,
        (_, Some(signal)) => Some(format!("killed by {signal}")),
        (code, None) => Some(format!("exited with code {}", code.unwrap_or(-1))),
    }
}

/// Records hold signal names, because the numbers differ between systems.
pub fn signal_name(number: i32) -> String {
    signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), str::to_owned)
}

pub fn signal_number(name: &str) -> Option<i32> {
    (1..128).find(|number| signal_name(*number) == name)
}
