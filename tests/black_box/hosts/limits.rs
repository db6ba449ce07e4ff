//! Messages that are malformed, too large, too deep or of another version.

use super::roles::operations;
use super::{hello, on_loopback, token};
use drover_bus::fleet::Profile;
use drover_tests::*;

#[test]
fn every_operation_refuses_bad_messages_and_the_gateway_stays_up() {
    let gateway = on_loopback();
    let (pid, mut client) = (gateway.pid("/gateway/pid"), NatsClient::connect(&token(&gateway, "ops", "operator")));
    let nested = |open: &str, close: &str| format!("{}0{}", open.repeat(20_000), close.repeat(20_000));
    let deep = [nested("[", "]"), nested("{\"options\":", "}")].map(|deep| format!("{{\"v\":1,\"params\":{deep}}}"));
    let malformed = ["", "{", "null", "\0\u{ff}", "{\"v\":1}", "{\"v\":1,\"params\":7}", "{\"v\":-1,\"params\":{}}"];
    let (reads, writes) = operations();
    for operation in reads.iter().chain(&writes) {
        for payload in malformed.into_iter().chain(deep.iter().map(String::as_str)) {
            let code = client.request_raw(operation, payload)["error"]["code"].take();
            assert!(code == "invalid" || code == "too_large", "{operation} gave {code} for {payload:.40}");
        }
        let newer = client.request_raw(operation, r#"{"v":2,"params":{"new":true}}"#)["error"].take();
        assert!(newer["code"] == "protocol" && newer["message"].as_str().unwrap().contains("version 2 met version 1"));
    }
    for (operation, params, code) in [
        ("task.shwo", "{}", "not_found"),
        ("task.list", r#"{"status":"done"}"#, "invalid"),
        ("task.submit", r#"{"tasks":[{"argv":["true"]}]}"#, "invalid"),
        ("task.submit", &format!(r#"{{"tasks":{}}}"#, "[".repeat(100_000)), "too_large"),
    ] {
        let reply = client.request_raw(operation, &format!(r#"{{"v":1,"params":{params}}}"#));
        assert_eq!(reply["error"]["code"], code, "{operation} {params:.60}");
    }
    assert_eq!(gateway.tasks().len(), 0);
    assert_eq!(client.request("gateway.ping", json!({}))["pid"], pid);
}

#[test]
fn a_message_past_the_largest_is_refused_before_it_has_all_arrived() {
    let gateway = on_loopback();
    let mut client = NatsClient::connect(&token(&gateway, "wall", "viewer"));
    let (inbox, part) = (client.open_inbox(), " ".repeat(1_000_000));
    let header = "NATS/1.0\r\nDrover-Part: big 0 100\r\n\r\n";
    let (header_size, size) = (header.len(), header.len() + part.len());
    client.send(&format!("HPUB drover.api.task.list {inbox} {header_size} {size}\r\n{header}{part}\r\n"));
    assert_eq!(client.message().1["error"]["code"], "too_large");
}

#[test]
fn lists_are_paged_to_fit_a_message_and_the_cli_reads_every_page() {
    let server = NatsServer::start("max_payload: 16384");
    let drover = Drover::using(&server.url(), "[exec]\nask = 'always'");
    let _roles = (drover.start_gateway(), drover.start_worker(&[]));
    let (mut client, long) = (server.client(), "x".repeat(1900));
    for n in 0..10 {
        let payload = json!({ "kind": "systemEvent", "text": long });
        let schedule = json!({ "kind": "every", "everyMs": 86_400_000 });
        client.request(
            "cron.add",
            json!({ "id": format!("j{n}"), "name": &long[..900], "schedule": schedule, "payload": payload }),
        );
        (0..2).for_each(|_| drop(client.request("cron.run", json!({ "job": "j0" }))));
        drover.submit(&[], &format!("echo {long}"));
    }
    let listed = |args: &[&str], key: &str| drover.json(args)[key].as_array().unwrap().len();
    until("every request for approval", || listed(&["approvals", "list"], "approvals") == 10);
    assert_eq!(client.request("approval.list", json!({}))["more"], true);
    assert_eq!(client.request("cron.list", json!({}))["more"], true);
    assert_eq!(client.request("cron.runs", json!({ "job": "j0" }))["hasMore"], true);
    assert_eq!(listed(&["cron", "list"], "jobs"), 10);
    assert_eq!(listed(&["cron", "runs", "j0"], "entries"), 20);
    assert_eq!(listed(&["cron", "runs", "j0", "--limit", "19"], "entries"), 19);
}

#[test]
fn a_worker_that_speaks_nonsense_or_another_version_is_told_and_harms_nothing() {
    let gateway = on_loopback();
    let (pid, mut worker) = (gateway.pid("/gateway/pid"), NatsClient::connect(&token(&gateway, "gpu", "worker")));
    let on = |host: &str| {
        hello("boot", Profile { host: host.into(), slots: u32::MAX, queues: vec!["odd".into()], ..Profile::default() })
    };
    let mut say = |payload: &str| worker.ask("drover.worker.gpu.gpu_1.hello", payload);
    let newer = say(&on("h").replace("\"v\":1", "\"v\":2"));
    assert!(newer["error"]["message"].as_str().unwrap().contains("protocol version 2 met version 1"));
    assert_eq!(say(&on(&"h".repeat(20_000)))["error"]["code"], "too_large");
    assert_eq!(say("[[[")["error"]["code"], "invalid");
    let epoch = say(&on("h"))["result"]["epoch"].take();

    let mut credit = drover_bus::launch::PerPool::default();
    credit[drover_bus::launch::Pool::Queue] = u32::MAX;
    let id = gateway.submit(&["--queue", "odd"], "true");
    let ticket = json!({ "seq": 1, "task": id, "attempt": 1 });
    let ended = json!({ "ended": { "status": "succeeded", "ranMs": u64::MAX } });
    let mut update = |number: u64, accepted: i64, reports: Value| {
        let update = json!({
            "epoch": epoch, "generation": 1, "number": number, "accepted": accepted, "credit": credit,
            "reports": reports, "live": [{ "ticket": ticket, "quietMs": u64::MAX }],
        });
        worker.publish("drover.worker.gpu.gpu_1.heartbeat", &json!({ "v": 1, "params": update }).to_string()).unwrap();
    };
    [i64::MAX, i64::MIN, 0].into_iter().for_each(|accepted| update(1, accepted, json!([])));
    until("the assignment", || gateway.show(&id)["workerId"] == "gpu_1");
    update(u64::MAX, 1, json!([{ "ticket": ticket, "ageMs": u64::MAX, "what": ended }]));
    gateway.await_status(&id, "succeeded");
    gateway.ok(&["tasks", "show", &id]);
    gateway.ok(&["run", "--queue", "home", "--", "true"]);
    assert_eq!(gateway.pid("/gateway/pid"), pid);
}
