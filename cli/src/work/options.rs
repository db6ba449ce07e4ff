//! The flags that describe a task.

use anyhow::Result;
use clap::Args;
use drover_bus::api::{NewTask, Options};
use drover_bus::launch::TerminalSize;
use drover_bus::session::ensure_trimmed;
use drover_bus::task::NotifyPolicy;
use drover_bus::{Error, OsText, Span, fresh_id};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Args)]
pub struct RouteFlags {
    /// Send notices to this channel of config.toml, or to the session's `last`
    #[arg(long, value_name = "NAME", help_heading = "Notices")]
    pub channel: Option<String>,
    /// The target within the channel, such as channel:C123
    #[arg(long, value_name = "TARGET", allow_hyphen_values = true, help_heading = "Notices")]
    pub to: Option<String>,
    /// The thread or topic within the target
    #[arg(long, value_name = "ID", help_heading = "Notices")]
    pub thread_id: Option<String>,
}

#[derive(Args)]
pub struct CommandLine {
    /// One argument is a shell line; several are a program and its arguments, which no shell touches
    #[arg(value_name = "CMD", trailing_var_arg = true, required = true)]
    pub command: Vec<OsString>,
}

impl CommandLine {
    pub fn into_task(mut self, run_id: String) -> NewTask {
        let command = if self.command.len() == 1 { self.command.pop() } else { None };
        let argv = command.is_none().then(|| self.command.into_iter().map(OsText).collect());
        NewTask { argv, command: command.map(OsText), run_id: Some(run_id), options: None }
    }
}

#[derive(Args)]
pub struct SessionFlag {
    /// The session that is asking: it owns new tasks, gets their notices, and sees only its own agent's processes
    #[arg(long, value_name = "KEY", env = drover_bus::home::SESSION_VARIABLE, global = true)]
    pub session: Option<String>,
}

#[derive(Args)]
pub struct TaskFlags {
    /// A name to show in place of the command
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// End the command after this long, counted from its start; 0 is never
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Run in this directory [default: the current one]
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Run in a fresh, empty directory on the worker
    #[arg(long, conflicts_with = "workdir")]
    scratch: bool,
    /// Set a variable, or with NAME alone pass yours on; the only ones that reach workers of other hosts
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<OsString>,
    /// Give the command a terminal
    #[arg(long)]
    pty: bool,
    /// The terminal's size [default: 120x30]
    #[arg(long, value_name = "COLSxROWS", value_parser = parse_size, requires = "pty")]
    size: Option<TerminalSize>,
    /// Leave the worker's sandbox, where the worker allows that
    #[arg(long)]
    elevated: bool,
    /// At a normal exit, also end the processes that detached on purpose
    #[arg(long)]
    kill_leftovers: bool,
    /// An idempotency key: a second request with it gets the same task
    #[arg(long, value_name = "ID")]
    pub run_id: Option<String>,

    /// The queue to wait in [default: default]
    #[arg(long, value_name = "Q", help_heading = "Queue")]
    queue: Option<String>,
    /// Higher goes first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Queue")]
    priority: Option<i32>,
    /// Start no sooner than this
    #[arg(long, value_name = "DURATION", help_heading = "Queue")]
    delay: Option<Span>,
    /// Start only after this task has succeeded; repeat it for several
    #[arg(long, value_name = "LOOKUP", help_heading = "Queue")]
    after: Vec<String>,
    /// Try again up to N times after a failure or a timeout
    #[arg(long, value_name = "N", help_heading = "Queue")]
    retries: Option<u32>,
    /// The pause before the first retry, doubled for each further one [default: 1s]
    #[arg(long, value_name = "DURATION", help_heading = "Queue")]
    retry_delay: Option<Span>,
    /// Also try again if the task is lost, though the first copy may still be running
    #[arg(long, help_heading = "Queue")]
    retry_lost: bool,
    /// If the session has an active task with this key, use that one and start nothing
    #[arg(long, value_name = "KEY", help_heading = "Queue")]
    unique: Option<String>,
    /// Join this managed flow, and take its owner and origin
    #[arg(long, value_name = "LOOKUP", help_heading = "Queue")]
    flow: Option<String>,

    /// The session that owns the task and gets its notices
    #[arg(long, value_name = "KEY", env = drover_bus::home::SESSION_VARIABLE, help_heading = "Notices")]
    session: Option<String>,
    /// done_only, state_changes or silent [default: done_only with --channel and for exec, else silent]
    #[arg(long, value_name = "POLICY", help_heading = "Notices")]
    notify: Option<NotifyPolicy>,
    #[command(flatten)]
    route: RouteFlags,
    /// Put the result in the session's inbox, even if the task is silent
    #[arg(long, help_heading = "Notices")]
    wake: bool,
    /// A file that the task makes, to go with its notice; repeat it for several
    #[arg(long, value_name = "PATH", help_heading = "Notices")]
    result_file: Vec<String>,
}

fn parse_size(text: &str) -> Result<TerminalSize, String> {
    let size = text.split_once(['x', 'X']).and_then(|(cols, rows)| Some((rows.parse().ok()?, cols.parse().ok()?)));
    let size =
        size.map(|(rows, cols)| TerminalSize { rows, cols }).ok_or("write it as columns by rows, such as 120x30")?;
    size.check().map_err(|problem| problem.message)
}

pub fn variable(setting: &OsString) -> Result<(String, OsText), Error> {
    let mut halves = setting.as_bytes().splitn(2, |byte| *byte == b'=').map(std::ffi::OsStr::from_bytes);
    let name = halves.next().unwrap_or_default().to_string_lossy().into_owned();
    ensure_trimmed("variable", &name)?;
    let value = halves.next().map(OsString::from).or_else(|| std::env::var_os(&name));
    let value =
        value.ok_or_else(|| Error::invalid(format!("--env {name}: that variable is not set; write NAME=VALUE")))?;
    Ok((name, value.into()))
}

impl TaskFlags {
    /// Also gives the run id.
    pub fn into_options(self) -> Result<(Options, String)> {
        let flag = |is_set: bool| is_set.then_some(true);
        let list = |items: Vec<String>| Some(items).filter(|items| !items.is_empty());
        let options = Options {
            env: self.env.iter().map(variable).collect::<Result<_, _>>()?,
            label: self.label,
            timeout_ms: self.timeout,
            workdir: self.workdir.map(Into::into),
            scratch: flag(self.scratch),
            pty: flag(self.pty),
            pty_size: self.size,
            stdin: None,
            stdin_piped: None,
            attached: None,
            elevated: flag(self.elevated),
            kill_leftovers: flag(self.kill_leftovers),
            queue: self.queue,
            priority: self.priority,
            delay_ms: self.delay,
            after: list(self.after),
            retries: self.retries,
            retry_delay_ms: self.retry_delay,
            retry_lost: flag(self.retry_lost),
            unique: self.unique,
            flow: self.flow,
            session: self.session,
            notify: self.notify,
            channel: self.route.channel,
            to: self.route.to,
            thread_id: self.route.thread_id,
            wake: flag(self.wake),
            result_files: list(self.result_file),
        };
        Ok((options, self.run_id.unwrap_or_else(fresh_id)))
    }
}
