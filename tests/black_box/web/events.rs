//! The server-sent event stream.

use super::{lone_gateway, submit};
use drover_tests::*;

#[track_caller]
fn next(stream: &mut Response, name: &str) -> ServerEvent {
    let event = stream.next_event().unwrap();
    assert_eq!(event.name, name, "{event:?}");
    event
}

#[test]
fn a_stream_resumes_after_the_gateway_is_killed() {
    let (drover, gateway, web) = lone_gateway("");
    submit(&web, "echo before the stream");
    let mut stream = web.get("/api/events");
    assert_eq!(next(&mut stream, "hello").data["seq"], 1);
    let seen = submit(&web, "true");
    let last = next(&mut stream, "task");
    assert!(last.data["task"]["taskId"] == seen && last.data["seq"] == 2, "{last:?}");

    drop(gateway);
    let _gateway = drover.start_gateway();
    let missed = submit(&web, "true");
    drover.ok(&["tasks", "cancel", &missed]);
    let mut stream = web.send("GET /api/events?since=0", &[("Last-Event-ID", &last.id)], "");
    assert_eq!(next(&mut stream, "hello").data["resumed"], true);
    let task = &next(&mut stream, "task").data["task"];
    assert!(task["taskId"] == missed && task["status"] == "cancelled", "{task}");
}

#[test]
fn catching_up_gives_every_task_once_and_in_order() {
    let (_drover, _gateway, web) = lone_gateway("");
    let tasks = vec![json!({ "command": "true" }); 2500];
    web.call("task.submit", json!({ "tasks": tasks, "options": { "scratch": true } }));
    let mut stream = web.get("/api/events?since=100");
    next(&mut stream, "hello");
    for seq in 101..=2500 {
        assert_eq!(next(&mut stream, "task").data["seq"], seq);
    }
}

#[test]
fn a_place_that_this_ledger_never_gave_is_not_resumed() {
    let (_drover, _gateway, web) = lone_gateway("");
    submit(&web, "true");
    let from_id = |id| web.send("GET /api/events", &[("Last-Event-ID", id)], "");
    for mut stream in [from_id("another:0"), web.get("/api/events?since=9")] {
        let hello = next(&mut stream, "hello").data;
        assert!(hello["resumed"] == false && hello["seq"] == 1, "{hello}");
    }
    from_id("nonsense").expect_error(400, "Last-Event-ID");
    web.get("/api/events?since=soon").expect_error(400, "since must be a sequence number");
    web.get("/api/events?brief=1").expect_error(400, "brief must be true or false");
    web.get("/api/events?snice=%ff").expect_error(400, "takes since and brief");
}

#[test]
fn a_brief_stream_tells_of_any_change_and_carries_no_task() {
    let (drover, _gateway, web) = lone_gateway("");
    let mut stream = web.get("/api/events?brief=true");
    assert_eq!(next(&mut stream, "hello").data["role"], "operator");
    drover.ok(&["queue", "pause", "default"]);
    assert_eq!(next(&mut stream, "changed").data, json!({ "seq": 0 }));
    submit(&web, "true");
    while next(&mut stream, "changed").data != json!({ "seq": 1 }) {}
}
