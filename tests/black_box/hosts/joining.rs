//! `up --listen`, `token` and `worker --nats`.

use super::{Remote, heard, listening, off_loopback, token};
use drover_tests::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

fn secret_of(url: &str) -> &str {
    url.split([':', '@']).nth(2).unwrap()
}

#[test]
fn logs_input_and_cancel_reach_a_task_on_a_host_that_joined() {
    let gateway = listening("namespace = 'team'");
    let url = token(&gateway, "gpu", "worker");
    assert!(url.starts_with("tls://gpu:"), "{url}");
    // By name, which the binary must resolve.
    let remote = Remote::join(&gateway, &url.replace("127.0.0.1", "localhost"));
    let laptop = Drover::using(&token(&gateway, "laptop", "operator"), "");

    let ran = laptop.run_with_stdin(&["run", "--", "tr a-z A-Z; drover tasks progress half >&2"], "typed\n");
    assert_eq!(ran.expect(0), "TYPED");
    let task = gateway.show("1");
    assert_eq!((&task["workerId"], &task["progressSummary"]), (&json!(remote.id), &json!("half")));

    let id = gateway.submit(&[], "seq 300000; echo $$ > pid; exec sleep 300");
    let pid = gateway.pid_in("pid");
    until("the whole log", || laptop.ok(&["tasks", "logs", &id]).lines().count() == 300_000);
    let listed = gateway.json(&["workers", "list"])["workers"].as_array().unwrap().clone();
    let listed = listed.iter().find(|worker| worker["id"] == remote.id).unwrap();
    assert_eq!((&listed["load"], &listed["version"]), (&json!(1), &json!(env!("CARGO_PKG_VERSION"))));
    assert!(listed["host"].is_string() && listed["slots"].is_u64() && listed["lastHeartbeatAt"].is_u64());
    laptop.ok(&["tasks", "cancel", &id]);
    gateway.await_status(&id, "cancelled");
    assert!(!is_alive(pid));
}

#[test]
fn the_configuration_opens_every_address_and_tokens_name_the_advertised_one() {
    if should_skip_without_namespaces() {
        return;
    }
    let (gateway, host) = (
        Drover::on_nats("nats = { listen = ':4222', advertise = '192.0.2.1' }\nworker.queues = ['home']"),
        Drover::on_nats(""),
    );
    let script = format!(
        "drover up --detach >/dev/null && drover token create gpu --role worker > url || exit
        DROVER_STATE_DIR={} drover worker --nats @url >/dev/null 2>&1 &
        drover run --scratch --timeout 60 -- echo joined 2>/dev/null",
        host.state().display()
    );
    assert_eq!(off_loopback(&gateway, &script), "joined");
    assert!(gateway.read("url").contains("@192.0.2.1:4222/drover/"));
}

#[test]
fn a_host_that_joined_is_examined_and_keeps_its_own_deployment_apart() {
    let gateway = listening("");
    let mut remote = Remote::join(&gateway, &token(&gateway, "gpu", "worker"));
    let report = gateway.run(&["doctor"]);
    assert!(report.code == 0 && !report.stdout.contains("not answer"), "{report:?}");
    gateway.run(&["run", "--", "drover tasks watch"]).expect_error(1, "gateway is on another host");

    assert_eq!(remote.host.ok(&["run", "--", "echo its own"]), "its own");
    remote.host.ok(&["down"]);
    assert_eq!(heard(&gateway, &mut remote.worker)["id"], remote.id);
}

#[test]
fn a_worker_keeps_its_task_when_its_secret_and_the_certificate_are_replaced() {
    let gateway = listening("");
    let old = token(&gateway, "gpu", "worker");
    let Remote { worker, host, id } = Remote::join(&gateway, &old);
    let task = gateway.submit(&[], &gate("go"));
    gateway.await_status(&task, "running");
    gateway.ok(&["token", "revoke", "gpu"]);
    worker.finish().expect(1);
    std::fs::remove_file(gateway.state().join("access/certificate.pem")).unwrap();
    gateway.ok(&["restart"]);
    host.run(&["worker", "--nats", &old]).expect_error(1, "not the one that the token pins");

    let mut worker = host.start(&["worker", "--nats", &token(&gateway, "gpu", "worker")]);
    assert_eq!(heard(&gateway, &mut worker)["id"], id);
    gateway.open_gate("go");
    gateway.ok(&["wait", &task]);
}

#[test]
fn the_secret_shows_in_no_title_log_or_task() {
    let gateway = listening("");
    let url = token(&gateway, "gpu", "worker");
    let mut remote = Remote::join(&gateway, &url);
    let mut seen = gateway.ok(&["run", "--", "env; cat /proc/$PPID/environ"]);
    for pid in [gateway.processes(), remote.host.processes()].concat() {
        seen += &in_proc(pid, "cmdline");
    }
    seen += &gateway.shell("cat ../state/logs/*; drover status; drover --json token list; drover token list").expect(0);
    seen += &remote.worker.stderr();
    assert!(seen.contains("worker\0") && seen.contains("DROVER_TASK_ID") && !seen.contains(secret_of(&url)), "{seen}");

    remote.host.write("token", format!("\u{feff}{url}\r\n"));
    drop(remote.worker);
    remote.worker = remote.host.start(&["worker", "--nats", "@token"]);
    assert_eq!(heard(&gateway, &mut remote.worker)["id"], remote.id);
    remote.host.run(&["worker", "--nats", "@absent"]).expect_error(1, "cannot read absent");
}

#[test]
fn nothing_joins_without_tls_the_pinned_certificate_and_a_secret() {
    let (gateway, stranger) = (listening(""), Drover::on_nats(""));
    let url = token(&gateway, "ops", "operator");
    let status = |url: &str| stranger.run(&["status", "--nats", url]);
    status(&url).expect(0);
    let (unpinned, pin) = url.rsplit_once('/').unwrap();
    status(&url.replace(pin, &"0".repeat(64))).expect_error(1, "not the one that the token pins");
    status(&url[..url.len() - 1]).expect_error(1, "cut short");
    status(unpinned).expect_error(1, "give a token's whole URL");
    status(&url.replace(secret_of(&url), "guess")).expect_error(1, "refused the credentials");
    status(&url.replace(&format!("ops:{}@", secret_of(&url)), "")).expect_error(1, "refused the credentials");

    let address = gateway.json(&["status"])["bus"]["listen"].as_str().unwrap().to_owned();
    let mut plain = BufReader::new(std::net::TcpStream::connect(address).unwrap());
    let (mut greeting, mut answer) = (String::new(), Vec::new());
    plain.read_line(&mut greeting).unwrap();
    let connect = json!({ "user": "ops", "pass": secret_of(&url) });
    plain.get_mut().write_all(format!("CONNECT {connect}\r\nPING\r\n").as_bytes()).unwrap();
    let _ = plain.read_to_end(&mut answer);
    assert!(greeting.contains("\"tls_required\":true") && !String::from_utf8_lossy(&answer).contains("PONG"));
}

#[test]
fn revoking_a_token_cuts_its_connections_and_no_other() {
    let gateway = listening("");
    let (old, viewer) = (token(&gateway, "old", "worker"), token(&gateway, "wall", "viewer"));
    let (revoked, kept) = (Remote::join(&gateway, &old), Remote::join(&gateway, &token(&gateway, "new", "worker")));
    let wall = Drover::using(&viewer, "");
    let id = gateway.submit(&["--queue", "home"], &gate("go"));
    let watching = wall.start(&["tasks", "watch", &id]);
    until("the viewer to watch", || !watching.stdout().is_empty());

    gateway.ok(&["token", "revoke", "old"]);
    gateway.ok(&["token", "revoke", "wall"]);
    revoked.worker.finish().expect_error(1, "refused the credentials");
    watching.finish().expect_error(1, "refused the credentials");
    gateway.run(&["token", "revoke", "old"]).expect_error(1, "there is no token");
    assert_eq!(gateway.json(&["token", "list"])["tokens"].as_array().unwrap().len(), 1);
    assert_eq!(kept.worker.stderr().matches("is working").count(), 1);
    gateway.ok(&["workers", "drain", &revoked.id]);
    gateway.ok(&["run", "--", "true"]);
}

#[test]
fn a_running_deployment_opens_without_losing_work_and_closes_at_down() {
    let gateway = Drover::on_nats("");
    let id = gateway.submit(&[], &gate("go"));
    gateway.run(&["token", "create", "gpu", "--role", "worker"]).expect_error(0, "on this host alone");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    gateway.run(&["up", "-d", "--listen", &taken.local_addr().unwrap().to_string()]).expect_error(1, "in use");

    let address = format!("127.0.0.1:{}", free_port());
    assert_eq!(gateway.json(&["up", "--detach", "--listen", &address])["bus"]["listen"], address);
    let mut remote = Remote::join(&gateway, &gateway.ok(&["token", "show", "gpu"]));
    assert_eq!(gateway.json(&["restart"])["bus"]["listen"], address);
    let supervisor = gateway.pid("/supervisor/pid");
    send_signal(supervisor, Signal::KILL);
    until("the supervisor to die", || !is_alive(supervisor));
    assert_eq!(gateway.json(&["restart"])["bus"]["listen"], address);
    heard(&gateway, &mut remote.worker);
    gateway.open_gate("go");
    gateway.ok(&["wait", &id]);

    gateway.ok(&["down"]);
    assert_eq!(gateway.json(&["up", "--detach"])["bus"]["listen"], Value::Null);
    assert!(std::net::TcpStream::connect(&address).is_err());
}

#[test]
fn the_gateways_own_host_does_not_go_through_the_tls_server() {
    let gateway = listening("");
    let nats = gateway.pid("/bus/pid");
    send_signal(nats, Signal::STOP);
    assert_eq!(gateway.run_with_stdin(&["run", "--queue", "home", "--", "cat"], "local").expect(0), "local");
}

#[test]
fn on_the_socket_a_token_has_a_secret_and_no_url() {
    let drover = Drover::new(Bus::Socket, "");
    let created = drover.json(&["token", "create", "web", "--role", "VIEWER"]);
    assert!(created["url"].is_null() && created["role"] == "viewer" && created["secret"].is_string());
    drover.run(&["token", "create", "web", "--role", "viewer"]).expect_error(1, "there is a token");
    drover.run(&["token", "create", "a.>", "--role", "viewer"]).expect_error(1, "not a token name");
    drover.run(&["up", "--detach", "--listen", "127.0.0.1"]).expect_error(1, "other hosts join over NATS");
}

#[test]
fn another_local_user_reaches_neither_the_socket_nor_a_secret_nor_the_ledger() {
    if !rustix::process::geteuid().is_root() {
        return report_skip("only root can act as another user");
    }
    let gateway = listening("");
    token(&gateway, "gpu", "worker");
    for open in [gateway.state().parent().unwrap(), &gateway.state()] {
        std::fs::set_permissions(open, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let look = "cd ../state; for file in config.toml run/gateway.sock run/bus.json run/nats.conf tasks/runs.sqlite \
        access/tokens.json access/key.pem workers/0/door.sock logs/nats.log; do test -e $file && echo $file; done; true";
    assert_eq!(gateway.shell(look).expect(0).lines().count(), 9);
    let as_nobody = Running::start(gateway.program("sh").args(["-c", look]).uid(65534).gid(65534));
    assert_eq!(as_nobody.finish().expect(0), "config.toml");
}

#[test]
fn what_acts_on_the_gateways_files_is_refused_on_another_host() {
    let (gateway, other) = (listening(""), Drover::on_nats(""));
    let operator = token(&gateway, "op", "operator");
    other.ok(&["run", "--", "true"]);
    other.ok(&["down"]);
    for command in [&["backup", "file"][..], &["token", "revoke", "op"], &["restart"]] {
        other.run(&[&["--nats", &operator], command].concat()).expect_error(1, "on the gateway's");
    }
    other.ok(&["tasks", "--nats", &operator, "list"]);
    for mistyped in [&["worker", &operator][..], &["status", "--nats", &format!("@{operator}")]] {
        let ran = other.run(mistyped);
        assert!(ran.code != 0 && ran.stderr.contains("tls://…@"), "{ran:?}");
    }
}

#[test]
fn a_worker_that_is_cut_off_says_why_and_the_doctor_names_it() {
    let gateway = listening("");
    let remote = Remote::join(&gateway, &token(&gateway, "far", "worker"));
    gateway.ok(&["down"]);
    gateway.ok(&["up", "--detach"]);
    until("the worker's warning", || remote.worker.stderr().contains("the worker keeps trying"));
    assert!(gateway.run(&["doctor"]).stdout.contains(&format!("{} does not answer", remote.id)));
}
