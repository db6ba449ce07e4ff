//! What a worker and a keeper say to each other, one JSON value to a line. A keeper may be older than
//! its worker, after an upgrade, so these messages only ever gain variants and optional fields.

use crate::clock::Moment;
use drover_bus::fleet::{Input, Outcome, Ticket};
use drover_bus::launch::{Environment, Launch};
use drover_bus::{Epoch, Json, OsText, Result, Span, to_json};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum ToKeeper {
    /// Comes first.
    Setup(Box<Setup>),
    /// Holds for the jobs that follow.
    Place(Box<Place>),
    /// A keeper that is busy holds one more job, and returns it unless it can start it soon.
    Run(Box<Job>),
    /// Return the job that has not started.
    Recall,
    Cancel(Ticket),
    Input(u64, Ticket, Box<Input>),
    ShowScreen(u64, Ticket),
    /// Say `Grew` once the log is longer than this.
    NotifyPast(Ticket, u64),
    /// The attached reader is alive, and done with all before this offset.
    Consumed(Ticket, u64),
    /// Keep no more of the log than this.
    Cap(u64),
}

#[derive(Serialize, Deserialize)]
pub enum FromKeeper {
    Entry(Entry),
    /// The log is now this long.
    Grew(Ticket, u64),
    /// The log takes this much of the disk.
    Stored(Ticket, u64),
    Stdin(Ticket, bool),
    Answer(u64, Result<Json>),
}

/// A line of a keeper's journal. It is written before the worker is told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// The first line.
    Keeper(Origin),
    /// Written before the spawn: without it, the command has not run.
    Starting(Ticket),
    Started {
        ticket: Ticket,
        pid: u32,
        at: Moment,
    },
    Ended {
        ticket: Ticket,
        at: Moment,
        outcome: Box<Outcome>,
    },
    Returned(Ticket),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub epoch: Epoch,
    pub boot: String,
    /// Unix milliseconds at that boot, to date its moments after another.
    pub booted_at: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub origin: Origin,
    /// The keeper's journal and socket are this path with an extension.
    pub files: OsText,
    pub logs: OsText,
    pub max_log_bytes: u64,
    /// How long a silent attached reader is waited for.
    pub reader_grace: Span,
    pub file_limit: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Place {
    pub workdir: OsText,
    pub umask: u32,
    pub env: Environment,
    /// `TERM` was named by the requester, and is not just that of its own terminal.
    pub keeps_term: bool,
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    pub program: OsText,
    pub arguments: Vec<OsText>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub ticket: Ticket,
    pub launch: Launch,
    /// The command is drover's own client of an agent.
    #[serde(default, skip_serializing_if = "drover_bus::is_default")]
    pub is_agent: bool,
}

pub fn line(message: &impl Serialize) -> Vec<u8> {
    (to_json(message) + "\n").into()
}
