//! The parts that faults strike. Each has a state directory of its own, and each worker only its role's permissions.

use crate::network::{self, Namespace};
use drover_bus::Timestamp;
use drover_tests::*;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

pub const GRACE: Duration = Duration::from_secs(5);
/// There are as many workers as NATS nodes.
pub const OF_EACH: usize = 3;
const TASK_VARIABLE: &str = "DROVER_TASK_ID";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Gateway,
    Node(usize),
    Worker(usize),
    /// One of that worker's.
    Keeper(usize),
}

impl Part {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Node(_) => "node",
            Self::Worker(_) => "worker",
            Self::Keeper(_) => "keeper",
        }
    }

    /// Also the user that it is on the bus.
    pub fn name(self) -> String {
        match self {
            Self::Gateway => self.kind().into(),
            Self::Node(number) => format!("node{number}"),
            Self::Worker(number) | Self::Keeper(number) => format!("worker{number}"),
        }
    }
}

struct Host {
    part: Part,
    process: Option<Child>,
    namespace: Option<Namespace>,
    /// Dropping it ends every process that was started there.
    drover: Drover,
    /// A node's, for clients and for routes.
    ports: (u16, u16),
}

impl Host {
    fn address(&self) -> String {
        self.namespace.as_ref().map_or("127.0.0.1".into(), |namespace| namespace.address.clone())
    }
}

pub struct Site {
    hosts: Vec<Host>,
    /// Parts that ended when nothing had ended them.
    pub crashes: Vec<String>,
}

impl Site {
    pub fn start(is_isolated: bool) -> Self {
        is_isolated.then(network::make_bridge);
        let parts = (0..OF_EACH).map(Part::Node).chain([Part::Gateway]).chain((0..OF_EACH).map(Part::Worker));
        let host = |(number, part)| {
            let drover = Drover::on_nats("");
            let namespace = is_isolated.then(|| Namespace::new(&drover, number));
            Host { part, process: None, namespace, drover, ports: (free_port(), free_port()) }
        };
        let mut site = Self { hosts: parts.clone().enumerate().map(host).collect(), crashes: Vec::new() };
        fs::create_dir(site.evidence().join("notices")).unwrap();
        for host in &site.hosts {
            host.drover.configure(&site.drover_config());
        }
        for node in site.nodes() {
            node.drover.write("nats.conf", site.nats_config(node));
        }
        parts.for_each(|part| site.launch(part));
        site
    }

    fn drover_config(&self) -> String {
        let (grace, notices) = (GRACE.as_secs(), self.evidence().join("notices"));
        format!(
            "nats.allow_plaintext = true\n\
             worker.slots = 8\n\
             tasks = {{ lost_grace = {grace}, heartbeat_interval = '250ms', sweep_interval = '250ms' }}\n\
             channels.files = {{ kind = 'command', command = ['sh', '-c', 'cat > {}/$DROVER_NOTICE_ID.$$'] }}\n",
            notices.display()
        )
    }

    fn nats_config(&self, node: &Host) -> String {
        let user = |name: &str, role: &str| {
            let permissions = node.drover.ok(&["token", "permissions", name, "--role", role]);
            format!("{{ user: {name}, password: word, permissions: {permissions} }}\n")
        };
        let workers: String = (0..OF_EACH).map(|number| user(&Part::Worker(number).name(), "worker")).collect();
        let routes: Vec<_> =
            self.nodes().map(|node| format!("\"nats://{}:{}\"", node.address(), node.ports.1)).collect();
        let (address, (clients, peers), operator) = (node.address(), node.ports, user("operator", "operator"));
        format!(
            "listen: \"{address}:{clients}\"\nwrite_deadline: \"2s\"\n\
             cluster {{ name: chaos, listen: \"{address}:{peers}\", routes: [{}] }}\n\
             authorization {{ users: [{{ user: gateway, password: word }}\n{operator}{workers}] }}\n",
            routes.join(", ")
        )
    }

    fn nodes(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| matches!(host.part, Part::Node(_)))
    }

    fn index_of(&self, part: Part) -> usize {
        self.hosts.iter().position(|host| host.part.name() == part.name()).unwrap()
    }

    fn host(&self, part: Part) -> &Host {
        &self.hosts[self.index_of(part)]
    }

    pub fn url(&self, user: &str) -> String {
        let urls = self.nodes().map(|node| format!("nats://{user}:word@{}:{}", node.address(), node.ports.0));
        urls.collect::<Vec<_>>().join(",")
    }

    /// Where all work runs, and leaves its files.
    pub fn evidence(&self) -> PathBuf {
        self.host(Part::Gateway).drover.work()
    }

    pub fn launch(&mut self, part: Part) {
        let (index, url) = (self.index_of(part), self.url(&part.name()));
        let log = fs::File::options().create(true).append(true).open(self.evidence().join(part.name() + ".log"));
        let host = &mut self.hosts[index];
        let (program, arguments) = match part {
            Part::Node(_) => ("nats-server".into(), vec!["--config", "nats.conf"]),
            _ => (get_binary_path().to_owned(), vec![part.kind()]),
        };
        let mut command = match &host.namespace {
            Some(namespace) => namespace.command(&host.drover, program),
            None => host.drover.program(program),
        };
        command.args(arguments).env("PATH", search_path()).env("DROVER_NATS_URL", url).stderr(log.unwrap());
        // An orphaned group is hung up as a whole if a member is stopped, so no part shares the run's.
        host.process = Some(command.process_group(0).spawn().unwrap());
    }

    pub fn pid(&self, part: Part) -> Option<u32> {
        self.host(part).process.as_ref().map(Child::id)
    }

    pub fn kill(&mut self, part: Part) {
        let index = self.index_of(part);
        if let Some(mut process) = self.hosts[index].process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn revive_the_crashed(&mut self) {
        for index in 0..self.hosts.len() {
            let Host { part, process, .. } = &mut self.hosts[index];
            if let (part, Some(status)) = (*part, process.as_mut().and_then(|process| process.try_wait().unwrap())) {
                self.crashes.push(format!("{} ended by itself before {:?}: {status}", part.name(), Timestamp::now()));
                self.launch(part);
            }
        }
    }

    /// One that has a command, if any does.
    pub fn keeper(&self, of: Part) -> Option<u32> {
        let is_busy = |pid: &u32| !in_proc(*pid, &format!("task/{pid}/children")).is_empty();
        self.host(of).drover.keepers().into_iter().max_by_key(is_busy)
    }

    pub fn black_holes(&self, part: Part, change: &str, others: &[Part]) {
        let (host, addresses) = (self.host(part), others.iter().map(|other| self.host(*other).address()));
        host.namespace.as_ref().unwrap().black_holes(&host.drover, change, &addresses.collect::<Vec<_>>());
    }

    /// The processes that tasks started.
    pub fn commands(&self) -> Vec<String> {
        let pids = self.hosts.iter().flat_map(|host| host.drover.processes());
        pids.filter(|pid| variable_of(*pid, TASK_VARIABLE).is_some()).map(describe).collect()
    }

    /// Asks each of drover's roles to stop. Returns the processes that outlast them.
    pub fn stop(&mut self, patience: Duration) -> Vec<String> {
        let (began, commands) = (Instant::now(), self.commands());
        let roles = || self.hosts.iter().filter(|host| !matches!(host.part, Part::Node(_)));
        roles().filter_map(|host| self.pid(host.part)).for_each(|pid| send_signal(pid, Signal::TERM));
        loop {
            let running = roles().filter_map(|host| self.pid(host.part)).filter(|pid| is_alive(*pid));
            let left: Vec<_> = running.chain(roles().flat_map(|host| host.drover.keepers())).collect();
            if left.is_empty() || !commands.is_empty() || began.elapsed() > patience {
                return left.into_iter().map(describe).collect();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Copies the gateway's directory to where it outlasts the run.
    pub fn keep(&self) -> PathBuf {
        let kept = tempfile::Builder::new().prefix("drover-chaos-").tempdir().unwrap().keep();
        self.host(Part::Gateway).drover.shell(&format!("cp -a ../state ../work {}", kept.display()));
        kept
    }
}

fn describe(pid: u32) -> String {
    let task = variable_of(pid, TASK_VARIABLE).map_or_default(|id| format!("of task {id}"));
    format!("process {pid}: {} {task}", in_proc(pid, "cmdline").replace('\0', " "))
}
