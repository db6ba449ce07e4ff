//! A state directory of a test's own, and the `drover` commands run against it.

use crate::procfs::{keepers_within, processes_within};
use crate::{BINARY_VARIABLE, Running, Signal, Value, eventually, get_binary_path, send_signal, until};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A configuration in which silence makes a task lost within seconds.
pub const SHORT_GRACE: &str = "[tasks]\nlost_grace = '3s'\nsweep_interval = '200ms'\n";

/// The sweeper's first pass comes 5 s after the start whatever this says; there is no second.
pub const RARE_SWEEP: &str = "[tasks]\nsweep_interval = '1h'\n";

#[derive(Clone, Copy, Debug)]
pub enum Bus {
    Nats,
    Socket,
}

#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal ended it.
    pub code: i32,
    pub signal: Option<Signal>,
    pub stdout: String,
    pub stderr: String,
    /// Stdout as it was.
    pub bytes: Vec<u8>,
}

impl Ran {
    /// Asserts the exit code, and returns stdout without its last newline.
    #[track_caller]
    pub fn expect(self, code: i32) -> String {
        assert_eq!(self.code, code, "stdout: {:.2000}\nstderr: {}", self.stdout, self.stderr);
        self.stdout.trim_end().to_owned()
    }

    /// Asserts that SIGINT ended the process, and returns stderr.
    #[track_caller]
    pub fn expect_interrupt(self) -> String {
        assert_eq!(self.signal, Some(Signal::INT), "{self:?}");
        self.stderr
    }

    /// Asserts the exit code, and that stderr names the cause.
    #[track_caller]
    pub fn expect_error(self, code: i32, cause: &str) {
        assert!(self.code == code && self.stderr.contains(cause), "expected {code} and {cause:?}, got {self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|cause| panic!("{cause} in {:.2000}\nstderr: {}", self.stdout, self.stderr))
    }
}

pub struct Drover {
    root: tempfile::TempDir,
    bus: Bus,
    /// Set for every command.
    variables: Vec<(String, String)>,
}

/// A deployment on the socket, which needs no server.
pub fn local(config: &str) -> Drover {
    Drover::new(Bus::Socket, config)
}

impl Drover {
    /// Nothing is started until a command does so.
    pub fn new(bus: Bus, config: &str) -> Self {
        let drover =
            Self { root: tempfile::Builder::new().prefix("drover").tempdir().unwrap(), bus, variables: Vec::new() };
        fs::create_dir(drover.state()).unwrap();
        fs::create_dir(drover.work()).unwrap();
        drover.configure(config);
        drover
    }

    pub fn on_nats(config: &str) -> Self {
        Self::new(Bus::Nats, config)
    }

    /// Every command of it names this server, so none starts anything.
    pub fn using(url: &str, config: &str) -> Self {
        Self::on_nats(config).with_variable("DROVER_NATS_URL", url)
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn configure(&self, config: &str) {
        let bus = if matches!(self.bus, Bus::Nats) { "nats" } else { "socket" };
        fs::write(self.state().join("config.toml"), format!("bus = '{bus}'\n{config}")).unwrap();
    }

    pub fn state(&self) -> PathBuf {
        self.root.path().join("state")
    }

    pub fn ledger(&self) -> PathBuf {
        self.state().join("tasks/runs.sqlite")
    }

    /// Where commands run.
    pub fn work(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// Any program, in the test's directory and environment, with `drover` on its PATH and no stdin.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let path = format!("{}:{}", get_binary_path().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", path).env("HOME", self.root.path()).env("LANG", "C.UTF-8").env("TZ", "UTC");
        command.env(BINARY_VARIABLE, get_binary_path());
        command.env("DROVER_STATE_DIR", self.state()).envs(self.variables.iter().cloned());
        command.current_dir(self.work()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(get_binary_path());
        command.args(args);
        command
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.start(args).finish()
    }

    #[track_caller]
    pub fn run_with_stdin(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Ran {
        let mut running = Running::start(self.command(args).stdin(Stdio::piped()));
        let (mut stdin, input) = (running.stdin(), input.into());
        std::thread::spawn(move || stdin.write_all(&input));
        running.finish()
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> Ran {
        Running::start(self.program("sh").args(["-c", line])).finish()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).expect(0)
    }

    /// The reply, or the error that came in its place. The exit code cannot tell which: it may be a task's.
    #[track_caller]
    pub fn try_json(&self, args: &[&str]) -> Result<Value, Value> {
        let mut reply = self.run(&[&["--json"], args].concat()).json();
        let is_error = reply.as_object().is_some_and(|fields| fields.keys().eq(["error"]));
        if is_error { Err(reply["error"].take()) } else { Ok(reply) }
    }

    /// The reply to a command that must not be refused.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        match self.try_json(args) {
            Ok(reply) => reply,
            Err(error) => panic!("{args:?} was refused: {error}"),
        }
    }

    /// The error of a command that must be refused.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> Value {
        self.try_json(args).expect_err("the command was not refused")
    }

    /// A pid from `status --json`, such as `/gateway/pid`, `/bus/pid` or `/workers/0/pid`.
    #[track_caller]
    pub fn pid(&self, pointer: &str) -> u32 {
        eventually(pointer, || self.try_json(&["status"]).ok()?.pointer(pointer)?.as_u64()) as u32
    }

    /// A gateway of its own process, once it answers.
    #[track_caller]
    pub fn start_gateway(&self) -> Running {
        let gateway = self.start(&["gateway"]);
        until("the gateway", || {
            self.try_json(&["status"]).is_ok_and(|status| status["gateway"]["pid"] == gateway.pid())
        });
        gateway
    }

    /// A worker of its own process, once the gateway has heard it.
    #[track_caller]
    pub fn start_worker(&self, flags: &[&str]) -> Running {
        let worker = self.start(&[&["worker"], flags].concat());
        let is_heard =
            |status: Value| Some(status["workers"].as_array()?.iter().any(|heard| heard["pid"] == worker.pid()));
        until("the worker", || self.try_json(&["status"]).ok().and_then(is_heard) == Some(true));
        worker
    }

    /// A role that reads another boot id, as it would after a reboot.
    pub fn start_in_another_boot(&self, role: &str) -> Running {
        self.write("boot_id", "another\n");
        let mounts = ["--dev-bind", "/", "/", "--ro-bind", "boot_id", "/proc/sys/kernel/random/boot_id"];
        Running::start(self.program("bwrap").args(mounts).args(["drover", role]))
    }

    pub fn open_gate(&self, name: &str) {
        self.write(&format!("{name}.gate"), "");
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.work().join(name), content).unwrap();
    }

    /// Empty if the file does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work().join(name)).unwrap_or_default()
    }

    /// Waits for a command to write a pid, with its newline, to this file.
    #[track_caller]
    pub fn pid_in(&self, name: &str) -> u32 {
        eventually(name, || self.read(name).strip_suffix('\n')?.parse().ok())
    }

    /// The processes that descend from this test's commands: each has its state directory in its environment.
    pub fn processes(&self) -> Vec<u32> {
        processes_within(&self.state())
    }

    pub fn keepers(&self) -> Vec<u32> {
        keepers_within(&self.state())
    }
}

impl Drop for Drover {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "drover's log:\n{}",
                fs::read_to_string(self.state().join("logs/drover.log")).unwrap_or_default()
            );
        }
        for _ in 0..200 {
            let left = self.processes();
            left.iter().for_each(|pid| send_signal(*pid, Signal::KILL));
            if left.is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        // A keeper exits by itself once its worker and its command are gone, unless it is stopped.
        self.keepers().into_iter().for_each(|pid| send_signal(pid, Signal::CONT));
    }
}
