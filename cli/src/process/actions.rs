//! `drover process`.

use super::attach::Attach;
use crate::app::App;
use crate::input;
use crate::render::{self, Table};
use crate::tasks::CANCEL_HOLD;
use crate::work::SessionFlag;
use anyhow::Result;
use clap::{Args, Subcommand};
use drover_bus::api::{self, Action, ProcessReply, ProcessView};
use drover_bus::config::ExecLimits;
use drover_bus::text::one_line;
use drover_bus::{Blob, Client, Error, Span, fresh_id};
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStringExt;

const LARGEST_WRITE: usize = 16 << 20;

#[derive(Args)]
pub struct Process {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    caller: SessionFlag,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// List the background commands that are running or ended lately
    List,
    /// Print the output that is new since the last poll, and the exit status
    Poll {
        id: String,
        /// First wait up to this long for the exit; 30s at most
        #[arg(long, visible_alias = "timeout", value_name = "DURATION", num_args = 0..=1, default_missing_value = "30s")]
        wait: Option<Span>,
    },
    /// Print lines of the output: the last 200, unless told otherwise
    Log {
        id: String,
        /// The first line, counted from 0; alone, it reads to the end
        #[arg(long, value_name = "LINE")]
        offset: Option<u64>,
        /// How many lines; alone, the last ones
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        /// Print what the command's terminal shows instead
        #[arg(long, conflicts_with_all = ["offset", "limit"])]
        screen: bool,
    },
    /// Write to the command's stdin
    Write {
        id: String,
        /// Written as it is, with no newline added [default: this command's own stdin]
        text: Option<OsString>,
        /// The same, as a flag
        #[arg(long, conflicts_with = "text", allow_hyphen_values = true)]
        data: Option<OsString>,
        /// Then close it
        #[arg(long)]
        eof: bool,
    },
    /// Press keys in the command's terminal, such as C-c, Up, Enter or F1
    SendKeys {
        id: String,
        keys: Vec<String>,
        /// Text to type first
        #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
        literal: String,
        /// A byte to send before the keys, such as 1b
        #[arg(long, value_delimiter = ',')]
        hex: Vec<String>,
    },
    /// Press Enter in the command's terminal
    Submit { id: String },
    /// Paste text into the command's terminal
    Paste {
        id: String,
        /// [default: this command's own stdin]
        text: Option<String>,
        /// Leave out the marks that tell the program that this is a paste
        #[arg(long)]
        no_bracketed: bool,
    },
    /// End a command and all of its processes
    Kill { id: String },
    /// Take a finished command off the list; its task's record stays
    Clear { id: String },
    /// Kill a command if it is running, and take it off the list
    Remove { id: String },
    /// Connect this terminal to the command's
    Attach(Attach),
}

/// `wait` is for a poll.
pub fn request(session: Option<String>, id: Option<String>, action: Action, wait: Span) -> Result<api::Process, Error> {
    let hold_ms =
        if matches!(action, Action::Kill | Action::Remove) { CANCEL_HOLD } else { wait.min(Span::seconds(30)) };
    let (request_id, limits) = (Some(fresh_id()), ExecLimits::from_env()?);
    Ok(api::Process { action, session_id: id, session, request_id, limits, hold_ms })
}

pub async fn call(
    client: &Client,
    session: Option<String>,
    id: Option<String>,
    action: Action,
    wait: Span,
) -> Result<ProcessReply, Error> {
    client.call(&request(session, id, action, wait)?).await
}

fn piped_stdin<T: Default>(read: fn(&'static str, usize) -> Result<T, Error>) -> Result<T> {
    Ok(if std::io::stdin().is_terminal() { T::default() } else { read(input::STDIN, LARGEST_WRITE)? })
}

impl Process {
    pub async fn run(self, app: &App) -> Result<u8> {
        let (session, mut wait) = (self.caller.session, Span::ZERO);
        let (id, mut action) = match self.verb {
            Verb::Attach(attach) => return attach.run(app, session).await,
            Verb::List => (None, Action::List),
            Verb::Poll { id, wait: asked } => {
                wait = asked.unwrap_or_default();
                (Some(id), Action::Poll)
            }
            Verb::Log { id, screen: true, .. } => (Some(id), Action::Screen),
            Verb::Log { id, offset, limit, .. } => (Some(id), Action::Log { offset, limit }),
            Verb::Write { id, text, data, eof } => {
                let data = text.or(data).map_or_else(|| piped_stdin(input::read), |data| Ok(data.into_vec()))?;
                (Some(id), Action::Write { data: Blob(data), eof })
            }
            Verb::SendKeys { id, keys, literal, hex } => (Some(id), Action::SendKeys { literal, hex, keys }),
            Verb::Submit { id } => (Some(id), Action::Submit),
            Verb::Paste { id, text, no_bracketed } => {
                let text = text.map_or_else(|| piped_stdin(input::text), Ok)?;
                (Some(id), Action::Paste { text, bracketed: !no_bracketed })
            }
            Verb::Kill { id } => (Some(id), Action::Kill),
            Verb::Clear { id } => (Some(id), Action::Clear),
            Verb::Remove { id } => (Some(id), Action::Remove),
        };
        // A log is read as far as it went at first, however fast it grows.
        let (client, mut last_line) = (app.connect().await?, None);
        loop {
            let reply = call(&client, session.clone(), id.clone(), action.clone(), wait).await?;
            match (&mut action, &reply.sessions) {
                (Action::Log { offset, limit }, _) if !app.json => {
                    let lines = reply.aggregated.as_deref().unwrap_or_default();
                    std::io::stdout().write_all(lines.as_bytes())?;
                    std::io::stdout().flush()?;
                    let is_unfinished = reply.more && reply.next_offset < *last_line.get_or_insert(reply.total_lines);
                    if offset.is_some() && limit.is_none() && is_unfinished {
                        *offset = reply.next_offset;
                        continue;
                    }
                    // The hint goes to stderr, so that stdout is the log alone.
                    reply.hint.iter().for_each(render::note);
                }
                (_, Some(sessions)) => app.print(&reply, |_| session_table(sessions))?,
                _ => app.print(&reply, |reply| reply.text.clone())?,
            }
            return Ok(0);
        }
    }
}

fn session_table(sessions: &[ProcessView]) -> String {
    let row = |view: &ProcessView| {
        let state = match (view.exit_code, &view.exit_signal) {
            _ if view.waiting_for_input == Some(true) => "waiting for input".into(),
            (_, Some(signal)) => signal.clone(),
            (Some(code), None) => format!("exit {code}"),
            (None, None) => view.pid.map_or("-".into(), |pid| format!("pid {pid}")),
        };
        let last_line =
            view.tail.as_deref().unwrap_or_default().lines().rev().map(one_line).find(|line| !line.is_empty());
        let (id, ran) = (view.session_id.unwrap_or_default(), view.runtime_ms.unwrap_or_default().rounded());
        let (name, said) =
            (view.name.clone().unwrap_or_default(), drover_bus::text::shorten(&last_line.unwrap_or_default(), 80));
        [id.to_string(), view.status.to_string(), state, ran.to_string(), name, said]
    };
    Table::new(&["Id", "Status", "State", "Time", "Name", "Last line"], sessions.iter().map(row))
        .or("No running or recent sessions.")
}
