//! Copies of a worker, and a worker that is cut off.

use super::{Remote, heard, hello, listening, token};
use drover_tests::*;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

/// With `as_an_image`, the copy's directory seems to have the original's inode, as on a cloned disk.
fn a_copy_is_another_worker(as_an_image: bool) {
    let gateway = listening("");
    let url = token(&gateway, "gpu", "worker");
    let mut original = Remote::join(&gateway, &url);
    let before = gateway.submit(&[], &format!("echo before; {}", gate("go")));
    gateway.await_status(&before, "running");

    let copy = Drover::using(&url, "");
    copy.shell(&format!("cp -a {}/. ../state", original.host.state().display())).expect(0);
    if as_an_image {
        let path = copy.state().join("workers/1/identity.json");
        let mut identity: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        identity["inode"] = path.parent().unwrap().metadata().unwrap().ino().into();
        std::fs::write(path, identity.to_string()).unwrap();
    }
    let mut second = copy.start(&["worker"]);
    assert_ne!(heard(&gateway, &mut second)["id"], original.id);
    assert_eq!(second.stderr().contains("is at work elsewhere"), as_an_image);
    assert_eq!(heard(&gateway, &mut original.worker)["id"], original.id);

    let ids: Vec<_> = (0..20).map(|n| gateway.submit(&[], &format!("echo {n} | tee -a ran; {}", gate("go")))).collect();
    gateway.open_gate("go");
    gateway.ok(&["wait", "--all"]);
    assert_eq!(gateway.read("ran").lines().count(), 20);
    assert!(ids.iter().enumerate().all(|(n, id)| gateway.ok(&["tasks", "logs", id]) == n.to_string()));
    let workers: BTreeSet<_> = gateway.tasks().iter().map(|task| task["workerId"].to_string()).collect();
    assert_eq!(workers.len(), 2);
    assert_eq!(gateway.ok(&["tasks", "logs", &before]), "before");
    gateway.await_status(&before, "succeeded");
}

#[test]
fn a_copied_directory_is_another_worker() {
    a_copy_is_another_worker(false);
}

#[test]
fn a_cloned_disk_is_another_worker() {
    a_copy_is_another_worker(true);
}

#[test]
fn of_two_copies_that_count_the_same_start_one_is_welcomed() {
    let nats = NatsServer::start("");
    let drover = Drover::using(&nats.url(), "");
    let (_gateway, mut client) = (drover.start_gateway(), nats.client());
    let mut start =
        |boot| client.ask("drover.worker.drover.twin.hello", &hello(boot, Default::default()))["error"]["code"].take();
    assert_eq!(["first", "second", "first"].map(&mut start), [Value::Null, json!("conflict"), Value::Null]);
}

#[test]
fn a_worker_that_is_cut_off_loses_its_task_only_after_the_grace() {
    let gateway = listening("[tasks]\nlost_grace = '6s'\nheartbeat_interval = '200ms'\nsweep_interval = '200ms'");
    let remote = Remote::join(&gateway, &token(&gateway, "gpu", "worker"));
    let is_offline = || gateway.json(&["status"])["workers"].as_array().unwrap().len() == 1;
    let start = |name: &str| {
        let id = gateway.submit(
            &["--session", name, "--notify", "done_only"],
            &format!("echo ran >> {name}; {}; exit 3", gate(name)),
        );
        gateway.await_status(&id, "running");
        remote.worker.signal(Signal::STOP);
        gateway.open_gate(name);
        id
    };
    let brief = start("brief");
    until("the worker to be missed", is_offline);
    remote.worker.signal(Signal::CONT);
    assert_eq!(gateway.await_status(&brief, "failed")["exitCode"], 3);

    let long = start("long");
    gateway.await_status(&long, "lost");
    remote.worker.signal(Signal::CONT);
    let task =
        eventually("the late result", || Some(gateway.show(&long)).filter(|task| task["lateResult"].is_object()));
    assert_eq!((&task["status"], &task["lateResult"]["exitCode"]), (&json!("lost"), &json!(3)));
    assert_eq!(gateway.inbox("long").as_array().unwrap().len(), 1);
    assert_eq!((gateway.read("brief"), gateway.read("long")), ("ran\n".into(), "ran\n".into()));
}
