//! Many hosts: joining, roles, servers of the user's own, and the files that deploy them.
//! Another host is another state directory.

mod chaos;
mod deploy;
mod identity;
mod joining;
mod limits;
mod protocol;
mod roles;
mod servers;

use drover_bus::fleet::{Hello, Profile};
use drover_tests::*;

/// Up and listening. Its own worker serves only the queue `home`, so other work goes to those that join.
fn listening(config: &str) -> Drover {
    let drover = Drover::on_nats(&format!("{config}\n[worker]\nqueues = ['home']\n"));
    drover.ok(&["up", "--detach", "--listen", &format!("127.0.0.1:{}", free_port())]);
    drover
}

/// The same without TLS, which the tests' own NATS client does not speak.
fn on_loopback() -> Drover {
    let drover = Drover::on_nats("[worker]\nqueues = ['home']\n");
    drover.ok(&["up", "--detach"]);
    drover
}

fn token(drover: &Drover, name: &str, role: &str) -> String {
    drover.ok(&["token", "create", name, "--role", role])
}

/// A worker's first words, for tests that play one.
fn hello(boot: &str, profile: Profile) -> String {
    let hello = Hello { generation: 1, boot: boot.into(), home: "elsewhere".into(), profile };
    json!({ "v": 1, "params": hello }).to_string()
}

/// The gateway's record of the worker, once it is online.
#[track_caller]
fn heard(gateway: &Drover, worker: &mut Running) -> Value {
    eventually("the worker to be heard", || {
        assert!(!worker.has_exited(), "the worker exited: {}", worker.stderr());
        let workers = gateway.try_json(&["workers", "list"]).ok()?["workers"].as_array()?.clone();
        workers.into_iter().find(|listed| listed["pid"] == worker.pid() && listed["online"] == true)
    })
}

struct Remote {
    worker: Running,
    host: Drover,
    id: String,
}

impl Remote {
    #[track_caller]
    fn join(gateway: &Drover, url: &str) -> Self {
        let host = Drover::on_nats("");
        let mut worker = host.start(&["worker", "--nats", url]);
        let id = heard(gateway, &mut worker)["id"].as_str().unwrap().to_owned();
        Self { worker, host, id }
    }
}

/// Runs a script in a network namespace of its own, whose one address besides loopback is 192.0.2.1.
#[track_caller]
fn off_loopback(drover: &Drover, script: &str) -> String {
    let setup = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit";
    let mut command = drover.program("unshare");
    Running::start(command.args(["--map-root-user", "--net", "sh", "-c"]).arg(format!("{setup}\n{script}")))
        .finish()
        .expect(0)
}
