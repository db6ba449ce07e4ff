//! What each role is refused, by NATS and by the gateway.

use super::{Remote, hello, listening, on_loopback, token};
use drover_bus::api::*;
use drover_tests::*;

macro_rules! names {
    (reads: [$($read:ty,)+], writes: [$($write:ty,)+],) => { (vec![$(<$read>::NAME),+], vec![$(<$write>::NAME),+]) };
}

/// The reads, and the writes.
pub fn operations() -> (Vec<&'static str>, Vec<&'static str>) {
    drover_bus::with_operations!(names)
}

fn envelope(params: Value, from_task: Option<&str>) -> String {
    json!({ "v": 1, "params": params, "fromTask": from_task }).to_string()
}

#[test]
fn commands_say_at_once_what_a_role_may_not_do() {
    let gateway = listening("");
    let [viewer, operator, worker] =
        ["viewer", "operator", "worker"].map(|role| Drover::using(&token(&gateway, role, role), ""));
    assert_eq!(operator.ok(&["run", "--queue", "home", "--", "echo seen"]), "seen");
    assert_eq!(viewer.ok(&["tasks", "logs", "1"]), "seen");
    viewer.ok(&["status"]);
    viewer.ok(&["tasks", "watch", "1"]);
    let refused: [(_, &[_]); 6] = [
        (&viewer, &["submit", "--", "true"]),
        (&viewer, &["tasks", "cancel", "1"]),
        (&viewer, &["worker"]),
        (&operator, &["worker"]),
        (&worker, &["submit", "--", "true"]),
        (&worker, &["tasks", "list"]),
    ];
    for (host, args) in refused {
        assert_eq!(host.refusal(args)["code"], "forbidden", "{args:?}");
    }
    operator.run(&["token", "create", "more", "--role", "operator"]).expect_error(1, "on the gateway's host");
    assert_eq!(gateway.tasks().len(), 1);
}

#[test]
fn nats_lets_each_role_use_its_own_subjects_alone() {
    let gateway = on_loopback();
    let (reads, writes) = operations();
    for role in ["viewer", "operator", "worker"] {
        let mut client = NatsClient::connect(&token(&gateway, role, role));
        let (is_worker, is_operator) = (role == "worker", role == "operator");
        let mut publishes = |subject: &str| client.publish(subject, "not a request").is_ok();
        assert!(reads.iter().all(|read| publishes(&format!("drover.api.{read}")) != is_worker), "{role}");
        assert!(writes.iter().all(|write| publishes(&format!("drover.api.{write}")) == is_operator), "{role}");
        assert_eq!(publishes(&format!("drover.worker.{role}.{role}_1.heartbeat")), is_worker);
        let forged = ["drover.worker.other.other_1.lifecycle", "drover.task.1.succeeded", "drover.gateway.beat"];
        let own_orders = format!("drover.control.{role}.{role}_1.assign");
        for subject in forged.into_iter().chain([&own_orders, "_INBOX.drover.a.0", "other.api.task.list"]) {
            assert!(!publishes(subject), "{role} may publish {subject}");
        }

        let mut hears = |subject: &str| client.try_subscribe(subject).is_ok();
        assert!(
            ["drover.task.>", "drover.flow.>", "drover.session.*.wake"].iter().all(|event| hears(event) != is_worker)
        );
        assert_eq!(hears(&own_orders), is_worker);
        for subject in [">", "_INBOX.>", "_INBOX.*.>", "_INBOX.drover.>", "drover.api.>", "drover.worker.>"] {
            assert!(!hears(subject), "{role} may hear {subject}");
        }
        assert!(!hears("drover.control.>") && !hears("drover.control.other.>"), "{role}");
    }
}

#[test]
fn the_gateway_answers_only_into_an_inbox() {
    let gateway = on_loopback();
    let mut events = NatsClient::connect(&token(&gateway, "events", "viewer"));
    events.subscribe("drover.task.>");
    let mut viewer = NatsClient::connect(&token(&gateway, "wall", "viewer"));
    viewer.publish("drover.api.gateway.ping drover.task.7.succeeded", &envelope(json!({}), None)).unwrap();
    viewer.request("gateway.ping", json!({}));
    gateway.submit(&[], "true");
    assert_eq!(events.message().0, "drover.task.1.queued");

    let inbox = viewer.open_inbox();
    let mut worker = NatsClient::connect(&token(&gateway, "gpu", "worker"));
    worker.publish(&format!("drover.worker.gpu.gpu_1.call.gateway.ping {inbox}"), &envelope(json!({}), None)).unwrap();
    worker.ask("drover.worker.gpu.gpu_1.call.gateway.ping", &envelope(json!({}), None));
    assert_eq!(viewer.request("task.show", json!({ "lookup": "1" }))["taskId"], "1");
}

#[test]
fn a_worker_token_has_the_rights_of_its_live_tasks_and_no_more() {
    let gateway = on_loopback();
    let url = token(&gateway, "gpu", "worker");
    let remote = Remote::join(&gateway, &url);
    let (own, other) = (gateway.submit(&[], &gate("own")), gateway.submit(&["--queue", "home"], &gate("other")));
    gateway.await_status(&own, "running");
    let neighbour = gateway.await_status(&other, "running")["workerId"].as_str().unwrap().to_owned();
    assert_ne!(neighbour, remote.id);

    let mut worker = NatsClient::connect(&url);
    let mut call = |operation: &str, params: Value, task: Option<&str>| {
        let subject = format!("drover.worker.gpu.{}.call.{operation}", remote.id);
        worker.ask(&subject, &envelope(params, task))["error"]["code"].clone()
    };
    assert_eq!(call("task.progress", json!({ "lookup": own, "text": "fine" }), Some(&own)), Value::Null);
    assert_eq!(call("task.list", json!({}), None), "forbidden");
    assert_eq!(call("task.list", json!({}), Some(&other)), "forbidden");
    assert_eq!(call("task.cancel", json!({ "lookup": other }), Some(&own)), "forbidden");
    assert_eq!(call("task.read", json!({ "lookup": other }), Some(&own)), "forbidden");
    assert_eq!(call("task.cancelAll", json!({}), Some(&own)), "forbidden");
    gateway.open_gate("own");
    gateway.ok(&["wait", &own]);
    assert_eq!(call("task.submit", json!({ "tasks": [{ "argv": ["true"] }] }), Some(&own)), "forbidden");

    // Under its own name in the subject, it claims the id of the other worker, and reports on that one's task.
    let later_start = hello("boot", Default::default()).replace("\"generation\":1", "\"generation\":99");
    worker.publish(&format!("drover.worker.gpu.{neighbour}.hello"), &later_start).unwrap();
    let epoch = worker.ask("drover.worker.gpu.gpu_2.hello", &later_start)["result"]["epoch"].clone();
    let ticket = json!({ "seq": 1, "task": other, "attempt": 1 });
    let report = json!({ "ticket": ticket, "ageMs": 0, "what": { "ended": { "status": "failed" } } });
    for (id, generation) in [(neighbour.as_str(), 1), ("gpu_2", 99)] {
        let credit = drover_bus::launch::PerPool::default();
        let update = json!({
            "epoch": epoch, "generation": generation, "number": 1 << 30, "accepted": 1, "credit": credit, "reports": [report],
        });
        worker.publish(&format!("drover.worker.gpu.{id}.lifecycle"), &envelope(update, None)).unwrap();
    }
    let workers = || gateway.json(&["workers", "list"])["workers"].as_array().unwrap().clone();
    until("its own update", || workers().iter().any(|worker| worker["id"] == "gpu_2" && worker["online"] == true));
    assert!(workers().iter().any(|worker| worker["id"] == neighbour && worker["pid"] != 0));
    gateway.open_gate("other");
    gateway.ok(&["wait", &other]);
}
