//! The top level of the command line.

use crate::app::App;
use crate::{
    agents, approvals, backup, cron, deployment, doctor, man, mcp, openclaw, process, queues, sessions, tasks, ui,
    work, workers,
};
use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use drover_bus::home::NATS_URL_VARIABLE;
use std::io::Write;

/// Background work that people and agents can trust: start it, walk away, and be told what really happened.
#[derive(Parser)]
#[command(name = "drover", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON: one value, or one per line for a stream
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Use this NATS server, or the URL in @FILE; commands then start nothing here
    #[arg(long, global = true, value_name = "URL", env = NATS_URL_VARIABLE, hide_env_values = true, help_heading = "Global options")]
    pub nats: Option<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command as if you had typed it, and keep its record
    Run(work::Run),
    /// Queue a command, or a batch of them, and print the task id
    Submit(work::Submit),
    /// Wait for tasks to end, and exit as they did
    Wait(work::Wait),
    /// Run a command here, in this terminal, and keep its record
    Track(work::Track),
    /// List, inspect, cancel and audit tasks
    Tasks(tasks::Tasks),
    /// Run a command, and leave it in the background if it takes a while
    Exec(process::Exec),
    /// Read, type into and end background commands
    Process(process::Process),
    /// Take one exec or process tool call as JSON on stdin, and print its result
    Tool(process::Tool),
    /// Start an agent on a task in the background, and print the task id
    Spawn(agents::Spawn),
    /// Give an agent a message, wait, and print its answer
    Agent(agents::Agent),
    /// Serve drover's tools to an agent, over MCP on stdio
    Mcp(mcp::Mcp),
    /// Run commands and agents, and send events, on a schedule
    Cron(Group<cron::Cron>),
    /// Run and steer work of many steps
    Flow(Group<crate::flow::Flow>),
    /// List, pause and limit queues
    Queue(Group<queues::Queue>),
    /// List and drain workers
    Workers(Group<workers::Workers>),
    /// Allow or deny what waits for approval
    Approvals(Group<approvals::Approvals>),
    /// Read a session's notices, send its agent a message, or stop it
    Session(Group<sessions::Session>),
    /// Show the bus, the gateway, the workers and the tasks at a glance
    Status,
    /// Turn on the dashboard and the HTTP API, and print a link that signs you in
    Ui(ui::Ui),
    /// Start a gateway, a bus and a worker, and restart any that dies
    Up(deployment::Up),
    /// Stop what `up` started
    Down(deployment::Down),
    /// Restart the deployment with this binary and the current configuration; running commands go on
    Restart,
    /// Check the ledger, the bus, disks, clocks and agents, and name each remedy
    Doctor,
    /// Copy the ledger to a file, even while drover runs
    Backup(backup::Backup),
    /// Put a backup in the ledger's place, with queues and cron paused
    Restore(backup::Restore),
    /// Let queues and cron go on after a restore
    Resume(backup::Resume),
    /// Take over the records of another system
    Import(Group<openclaw::Import>),
    /// Have the host start drover at boot
    Service(Group<deployment::Service>),
    /// Create, list and revoke the tokens with which other hosts and programs join
    Token(Group<deployment::TokenCommand>),
    /// Run the gateway alone, in the foreground
    Gateway(deployment::Gateway),
    /// Run a worker alone, in the foreground
    Worker(deployment::Worker),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    Man(man::Man),
    #[command(name = deployment::NATS_COMMAND, hide = true)]
    Nats,
}

// Unlike a nested enum, a struct has its subcommands built only when it is named.
#[derive(Args)]
pub struct Group<Verb: Subcommand> {
    #[command(subcommand)]
    verb: Verb,
}

impl Command {
    pub fn gives_command_exit_code(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Wait(_) | Self::Exec(_) | Self::Track(_) | Self::Agent(_))
            || matches!(self, Self::Submit(submit) if submit.wait)
    }

    /// Returns the exit code.
    pub async fn run(self, app: &App) -> Result<u8> {
        let done = |()| 0;
        match self {
            Self::Run(run) => run.run(app).await,
            Self::Submit(submit) => submit.run(app).await,
            Self::Wait(wait) => wait.run(app).await,
            Self::Track(track) => track.run(app).await,
            Self::Tasks(tasks) => tasks.run(app).await,
            Self::Exec(exec) => exec.run(app).await,
            Self::Process(process) => process.run(app).await,
            Self::Tool(tool) => tool.run(app).await,
            Self::Spawn(spawn) => spawn.run(app).await,
            Self::Agent(agent) => agent.run(app).await,
            Self::Mcp(mcp) => mcp.run(app).await.map(done),
            Self::Cron(cron) => cron.verb.run(app).await,
            Self::Flow(flow) => flow.verb.run(app).await,
            Self::Service(service) => service.verb.run(app).await.map(done),
            Self::Queue(queue) => queue.verb.run(app).await.map(done),
            Self::Workers(workers) => workers.verb.run(app).await.map(done),
            Self::Approvals(approvals) => approvals.verb.run(app).await.map(done),
            Self::Session(session) => session.verb.run(app).await,
            Self::Status => deployment::status(app).await.map(done),
            Self::Ui(ui) => ui.run(app).await.map(done),
            Self::Up(up) => up.run(app).await,
            Self::Down(down) => down.run(app).await.map(done),
            Self::Restart => deployment::restart(app).await.map(done),
            Self::Doctor => doctor::doctor(app).await,
            Self::Backup(backup) => backup.run(app).await.map(done),
            Self::Restore(restore) => restore.run(app).map(done),
            Self::Resume(resume) => resume.run(app).await.map(done),
            Self::Token(token) => token.verb.run(app).await.map(done),
            Self::Import(import) => import.verb.run(app).await.map(done),
            Self::Gateway(gateway) => gateway.run(app).await,
            Self::Worker(worker) => worker.run(app).await,
            Self::Nats => deployment::become_nats_server(app).map(done),
            Self::Man(man) => man.run(app).map(done),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "drover", &mut script);
                Ok(std::io::stdout().write_all(&script).map(done)?)
            }
        }
    }
}
