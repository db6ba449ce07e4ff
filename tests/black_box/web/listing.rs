//! Searching and filtering tasks, and the counts behind the plots.

use super::lone_gateway;
use drover_tests::*;

fn ids(page: &Value) -> Vec<&str> {
    page["tasks"].as_array().unwrap().iter().map(|task| task["taskId"].as_str().unwrap()).collect()
}

#[test]
fn a_search_reads_a_bounded_stretch_and_goes_on_from_there() {
    let (drover, _gateway, web) = lone_gateway("");
    let mut tasks = vec![json!({ "command": "true" }); 2100];
    tasks[0] = json!({ "command": "echo ÉTÉ 100%" });
    tasks[99] = json!({ "command": "true", "runId": "été" });
    tasks[100] = json!({ "command": "true", "options": { "label": "Été", "queue": "slow" } });
    web.call("task.submit", json!({ "tasks": tasks, "options": { "scratch": true } }));

    let first = web.call("task.list", json!({ "search": " été " }));
    assert_eq!((ids(&first), &first["next"]), (vec!["101"], &json!("101")));
    let second = web.call("task.list", json!({ "search": "été", "before": "101", "limit": 1 }));
    assert_eq!(ids(&second), ["100"]);
    let third = web.call("task.list", json!({ "search": "été", "before": second["next"], "limit": 1 }));
    assert_eq!((ids(&third), &third["next"]), (vec!["1"], &Value::Null));

    assert_eq!(ids(&drover.json(&["tasks", "list", "--search", "%"])), ["1"]);
    assert_eq!(ids(&drover.json(&["tasks", "list", "--queue", "slow", "--status", "queued"])), ["101"]);
}

#[test]
fn a_parent_lists_its_children_and_activity_counts_each_end() {
    let drover = Drover::new(Bus::Socket, "");
    drover.ok(&["run", "--", "drover run -- false; drover run -- true"]);
    let web = Web::open(&drover, &[]);
    assert_eq!(ids(&web.call("task.list", json!({ "parent": "1" }))), ["3", "2"]);
    assert_eq!(ids(&web.call("task.list", json!({ "parent": "1", "status": "failed" }))), ["2"]);

    let ended = &web.call("task.activity", json!({}))["ended"];
    let sum = |status: &str| ended[status].as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>();
    assert_eq!((sum("succeeded"), sum("failed"), sum("lost")), (2, 1, 0));
}

#[test]
fn ids_and_since_select_tasks_and_combine_with_the_filters() {
    let (_drover, _gateway, web) = lone_gateway("");
    let tasks = ["echo a", "echo b", "echo a", "echo b"].map(|command| json!({ "command": command }));
    web.call("task.submit", json!({ "tasks": tasks, "options": { "scratch": true, "session": "ops" } }));
    let since = &web.call("task.changes", json!({}))["seq"];
    for lookup in ["2", "1"] {
        web.call("task.cancel", json!({ "lookup": lookup }));
    }
    for (request, expected) in [
        (json!({ "since": since }), &["2", "1"][..]),
        (json!({ "since": since, "search": "echo a" }), &["1"]),
        (json!({ "since": since, "before": "2" }), &["1"]),
        (json!({ "since": since, "session": "other" }), &[]),
        (json!({ "since": since, "ids": ["1", "3"] }), &["1"]),
        (json!({ "ids": ["1", "4", "4", "99"], "session": "ops" }), &["4", "1"]),
        (json!({ "ids": ["1", "4"], "status": "queued" }), &["4"]),
        (json!({ "ids": [] }), &[]),
    ] {
        assert_eq!(ids(&web.call("task.list", request.clone())), expected, "{request}");
    }
    for (request, status, message) in [
        (json!({ "since": -200_000 }), 413, "more than 100000 behind"),
        (json!({ "ids": vec!["1"; 1001] }), 413, "`ids` has 1001 entries"),
        (json!({ "openFailures": true, "queue": "default" }), 400, "no parameter but `limit`"),
    ] {
        web.send("POST /api/task.list", &[], &request.to_string()).expect_error(status, message);
    }
}
