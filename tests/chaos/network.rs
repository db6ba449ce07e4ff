//! A network of the run's own: a namespace for each part, joined by a bridge in the run's namespace.
//! None has a name, so each ends with its last process.

use drover_tests::{Drover, Running, search_path, until};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Holds the namespace that the run has left, which proves that it is in another.
const OUTER_NAMESPACE: &str = "DROVER_CHAOS_OUTER_NAMESPACE";

/// Starts this program again in a new network namespace, if it may make one. Returns whether it is in one.
pub fn enter_own_namespace() -> bool {
    let Ok(current) = std::fs::read_link("/proc/self/ns/net") else { return false };
    if let Some(outer) = std::env::var_os(OUTER_NAMESPACE) {
        return outer != current;
    }
    if !Command::new("unshare").args(["--net", "true"]).output().is_ok_and(|trial| trial.status.success()) {
        return false;
    }
    let mut again = Command::new("unshare");
    again.arg("--net").arg(std::env::current_exe().unwrap()).args(std::env::args_os().skip(1));
    panic!("cannot run unshare: {}", again.env(OUTER_NAMESPACE, current).exec())
}

pub fn make_bridge() {
    let script = "ip link add name hub type bridge; ip address add 10.0.0.1/24 dev hub; ip link set dev hub up";
    run(Command::new("sh"), &format!("{script}; ip link set dev lo up"));
}

fn run(mut shell: Command, script: &str) {
    let ran = shell.args(["-ec", script]).env("PATH", search_path()).output().unwrap();
    assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
}

pub struct Namespace {
    holder: Running,
    pub address: String,
}

impl Namespace {
    pub fn new(owner: &Drover, number: usize) -> Self {
        let holder = Running::start(owner.program("unshare").args(["--net", "sh", "-c", "echo; exec sleep 1000000"]));
        until("a network namespace", || !holder.stdout().is_empty());
        let (pid, address) = (holder.pid(), format!("10.0.0.{}", 10 + number));
        let plug = format!("ip link add name v{number} type veth peer name wire netns {pid}");
        run(Command::new("sh"), &format!("{plug}; ip link set dev v{number} master hub up"));
        let namespace = Self { holder, address };
        let setup = format!("ip address add {}/24 dev wire; ip link set dev wire up", namespace.address);
        run(namespace.command(owner, "sh"), &format!("{setup}; ip link set dev lo up"));
        namespace
    }

    pub fn command(&self, owner: &Drover, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = owner.program("nsenter");
        command.arg(format!("--net=/proc/{}/ns/net", self.holder.pid())).arg(program);
        command
    }

    /// `change` is `add` or `delete`. What is sent to such an address is dropped, and no connection is told.
    pub fn black_holes(&self, owner: &Drover, change: &str, addresses: &[String]) {
        let routes: Vec<_> = addresses.iter().map(|address| format!("ip route {change} blackhole {address}")).collect();
        run(self.command(owner, "sh"), &routes.join("; "));
    }
}
