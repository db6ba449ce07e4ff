//! The subjects are a public interface.

use drover_tests::*;

on_both_buses!(watch_prints_each_change_and_catches_up_after_an_outage);

#[test]
fn a_plain_nats_client_can_submit_and_sees_each_status_in_order() {
    let nats = NatsServer::start("");
    let drover = Drover::using(&nats.url(), "");
    let _parts = (drover.start_gateway(), drover.start_worker(&[]));
    let (mut events, mut api) = (nats.client(), nats.client());
    events.subscribe("drover.task.>");
    let submitted =
        api.request("task.submit", json!({ "tasks": [{ "argv": ["true"] }], "options": { "workdir": "/" } }));
    assert_eq!(submitted["task"]["taskId"], "1");
    for (seq, status) in (1..).zip(["queued", "running", "succeeded"]) {
        let (subject, event) = events.message();
        assert_eq!(
            (subject, &event["seq"], &event["task"]["status"]),
            (format!("drover.task.1.{status}"), &json!(seq), &json!(status))
        );
    }
}

fn watch_prints_each_change_and_catches_up_after_an_outage(bus: Bus) {
    let drover = Drover::new(bus, "[tasks]\nheartbeat_interval = '200ms'\n");
    let id = drover.submit(&["--delay", "1h"], "true");
    let one = drover.start(&["--json", "tasks", "watch", &id]);
    let all = drover.start(&["tasks", "watch"]);
    until("both to watch", || one.stdout().contains("queued") && all.stderr().contains("watching drover.task.>"));
    drover.ok(&["run", "--", "true"]);
    until("the run's end", || all.stdout().contains("task 2 succeeded"));
    let statuses: Vec<_> = all.stdout().lines().map(|line| line.split([' ', ':']).nth(5).unwrap().to_owned()).collect();
    assert_eq!(statuses, ["queued", "running", "succeeded"]);

    // Stopped and cut off, they miss the events for good.
    [&one, &all].iter().for_each(|watch| watch.signal(Signal::STOP));
    drover.ok(&["restart"]);
    drover.ok(&["tasks", "cancel", &id]);
    [&one, &all].iter().for_each(|watch| watch.signal(Signal::CONT));
    until("the missed cancel", || all.stdout().contains("task 1 cancelled"));
    let last: Value = serde_json::from_str(one.finish().expect(0).lines().last().unwrap()).unwrap();
    assert_eq!((&last["seq"], &last["task"]["status"]), (&json!(5), &json!("cancelled")));
}
