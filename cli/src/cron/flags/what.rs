//! What a job does, and for which session.

use super::set;
use crate::flow::file::{ArgFlags, gather};
use crate::work::variable;
use anyhow::Result;
use clap::Args;
use drover_bus::cron::{AgentPayload, CommandPayload, FlowPayload, JobSpec, Payload, SessionTarget, WakeMode};
use drover_bus::session::key_of;
use drover_bus::{Error, Span};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::str::FromStr;

#[derive(Args)]
#[group(skip)]
pub struct What {
    /// A shell line
    #[arg(long, value_name = "LINE", group = "payload")]
    command: Option<String>,
    /// A program and its arguments, as a JSON array
    #[arg(long, value_name = "JSON", group = "payload")]
    command_argv: Option<String>,
    /// Put this text in the session's inbox
    #[arg(long, value_name = "TEXT", group = "payload")]
    system_event: Option<String>,
    /// Give this to an agent; its answer is announced unless you say --no-deliver
    #[arg(long, value_name = "TEXT", group = "payload")]
    pub message: Option<String>,
    /// Run this workflow, as the file is now; give it again to `cron edit` after a change
    #[arg(long, value_name = "FILE", group = "payload")]
    flow: Option<String>,
    #[command(flatten)]
    args: ArgFlags,
    /// [default: the current directory]
    #[arg(long, value_name = "DIR", visible_alias = "workdir")]
    command_cwd: Option<String>,
    /// Set a variable; the command otherwise has your PATH and account, and nothing else of your shell
    #[arg(long, value_name = "NAME=VALUE", visible_alias = "env")]
    command_env: Vec<OsString>,
    /// The command's stdin
    #[arg(long, value_name = "TEXT")]
    command_input: Option<String>,
    /// End a run after this long; 0 is never [default: never, and 3600 for a message]
    #[arg(long, value_name = "SECONDS", visible_alias = "timeout")]
    timeout_seconds: Option<Span>,
    /// End a run that has printed nothing for this long
    #[arg(long, value_name = "SECONDS")]
    no_output_timeout_seconds: Option<Span>,
    /// Keep no more of a run's log than this, besides its last 16 KiB
    #[arg(long, value_name = "BYTES")]
    output_max_bytes: Option<u64>,
    /// main, isolated or session:ID [default: main for an event, and otherwise isolated]
    #[arg(long, value_name = "TARGET")]
    session: Option<String>,
    /// The session that owns the runs, in place of the main one
    #[arg(long, value_name = "KEY")]
    session_key: Option<String>,
    /// The agent that takes a message; also short for --session-key agent:ID:main
    #[arg(long, value_name = "ID", conflicts_with = "session_key")]
    agent: Option<String>,
    #[arg(long, alias = "clear-agent", conflicts_with_all = ["session_key", "agent"])]
    clear_session_key: bool,
    /// now, or next-heartbeat to leave an event in the inbox without waking anyone
    #[arg(long, value_name = "MODE")]
    wake: Option<WakeMode>,
    /// The command, as for `drover run`
    #[arg(last = true, value_name = "CMD", group = "payload")]
    trailing: Vec<String>,
}

fn apply_flow(file: Option<String>, args: Map<String, Value>, payload: &mut Payload) -> Result<(), Error> {
    if file.is_some() && !matches!(payload, Payload::Flow(_)) {
        *payload = Payload::Flow(FlowPayload::default());
    }
    match payload {
        Payload::Flow(flow) => {
            flow.args.extend(args);
            // A null takes an argument away again.
            flow.args.retain(|_, value| !value.is_null());
            set(&mut flow.files, file.map(|file| gather(&file, &flow.args)).transpose()?);
            Ok(())
        }
        _ if args.is_empty() => Ok(()),
        _ => Err(Error::invalid("this job runs no workflow, so it takes no arguments for one")),
    }
}

impl What {
    pub fn apply(mut self, spec: &mut JobSpec) -> Result<()> {
        let listed = self.command_argv.map(|json| serde_json::from_str::<Vec<String>>(&json));
        let listed = listed
            .transpose()
            .map_err(|cause| Error::invalid(format!("--command-argv must be a JSON array of strings: {cause}")))?;
        let line = self.command.or_else(|| if self.trailing.len() == 1 { self.trailing.pop() } else { None });
        let argv = line
            .map(|line| vec!["sh".into(), "-c".into(), line])
            .or(listed)
            .or(Some(self.trailing).filter(|argv| !argv.is_empty()));
        let kind = std::mem::discriminant(&spec.payload);
        match (self.system_event, self.message, &mut spec.payload) {
            (Some(text), _, payload) => *payload = Payload::SystemEvent { text },
            (_, Some(message), Payload::AgentTurn(turn)) => turn.message = message,
            (_, Some(message), payload) => {
                *payload = Payload::AgentTurn(AgentPayload { message, ..Default::default() })
            }
            (_, _, Payload::Command(_)) => {}
            (_, _, payload) => set(payload, argv.as_ref().map(|_| Payload::Command(CommandPayload::default()))),
        }
        apply_flow(self.flow, self.args.into_map(), &mut spec.payload)?;
        if kind != std::mem::discriminant(&spec.payload) {
            spec.session_target.take_if(|target| !matches!(target, SessionTarget::Session(_)));
        }
        set(&mut spec.session_target, self.session.as_deref().map(SessionTarget::from_str).transpose()?);
        set(&mut spec.session_key, self.session_key.or(self.agent.map(|agent| key_of(Some(&agent), "main"))));
        spec.session_key.take_if(|_| self.clear_session_key);
        set(&mut spec.wake_mode, self.wake);

        let seconds = |span: Option<Span>| span.map(|span| span.0.div_ceil(1000));
        if let Payload::AgentTurn(turn) = &mut spec.payload {
            set(&mut turn.cwd, self.command_cwd.take());
            set(&mut turn.timeout_seconds, seconds(self.timeout_seconds.take()));
        }
        let mut env = BTreeMap::new();
        for setting in &self.command_env {
            let (name, value) = variable(setting)?;
            let value =
                value.0.into_string().map_err(|_| Error::invalid(format!("the value of {name} is not UTF-8")))?;
            env.insert(name, value);
        }
        if let Payload::Flow(flow) = &mut spec.payload {
            set(&mut flow.cwd, self.command_cwd.take());
            set(&mut flow.timeout_seconds, seconds(self.timeout_seconds.take()));
            flow.env.append(&mut env);
        }
        let mut unused = CommandPayload::default();
        let command = if let Payload::Command(command) = &mut spec.payload { command } else { &mut unused };
        set(&mut command.argv, argv);
        set(&mut command.cwd, self.command_cwd);
        set(&mut command.input, self.command_input);
        set(&mut command.timeout_seconds, seconds(self.timeout_seconds));
        set(&mut command.no_output_timeout_seconds, seconds(self.no_output_timeout_seconds));
        set(&mut command.output_max_bytes, self.output_max_bytes);
        command.env.append(&mut env);
        if unused != CommandPayload::default() {
            return Err(Error::invalid("this job runs no command, so it takes none of a command's flags").into());
        }
        Ok(())
    }
}
