//! Sessions: their inboxes, their wake events and their last routes.

use drover_tests::*;

#[test]
fn a_notice_stays_through_restarts_until_it_is_acknowledged() {
    let mut cluster = Cluster::start("");
    let id = cluster.done(json!({ "session": "s", "notify": "done_only" }));
    cluster.kill_and_restart_gateway();
    let notices = cluster.drover.inbox("s");
    assert_holds(&notices, json!([{ "taskId": id, "text": "Background task done: work elsewhere (task 1)." }]));
    assert_eq!(cluster.drover.inbox("s"), notices);

    let notice = text(&notices[0]["noticeId"]);
    cluster.drover.run(&["session", "ack", "other", &notice]).expect_error(1, "has no notice");
    cluster.drover.run(&["session", "ack", "s", &notice, "99"]).expect_error(1, "has no notice 99");
    assert_eq!(cluster.drover.json(&["session", "ack", "s", &notice])["acknowledged"], 1);
    assert_eq!(cluster.drover.json(&["session", "ack", "s", &notice])["acknowledged"], 0);
    cluster.kill_and_restart_gateway();
    assert_eq!(cluster.drover.inbox("s"), json!([]));
}

#[test]
fn a_waiting_reader_gets_the_next_notice_even_across_a_restart() {
    let mut cluster = Cluster::start("");
    let reader = cluster.drover.start(&["session", "inbox", "s", "--wait"]);
    cluster.drover.run(&["session", "inbox", "s", "--wait", "--timeout", "200ms"]).expect(75);
    cluster.kill_and_restart_gateway();
    cluster.drover.ok(&["session", "wake", "other", "--text", "not yours"]);
    cluster.drover.ok(&["session", "wake", "s", "--text", "yours"]);
    assert_eq!(reader.finish().expect(0), "2  yours");
}

#[test]
fn a_long_inbox_is_read_whole() {
    let Cluster { drover, .. } = &Cluster::start("");
    let submit = ["submit", "--session", "s", "--notify", "done_only", "--batch", "-"];
    drover.run_with_stdin(&submit, "true\n".repeat(1100)).expect(0);
    drover.ok(&["session", "stop", "s"]);
    assert_eq!(each(&drover.inbox("s"), "noticeId"), (1..=1100).map(|id| id.to_string()).collect::<Vec<_>>());
}

#[test]
fn odd_session_keys_have_inboxes_and_wake_subjects_of_their_own() {
    let mut cluster = Cluster::start("");
    let mut wakes = cluster.server.client();
    wakes.subscribe("drover.session.*.wake");
    for (key, token) in [
        ("a.b", "a%2Eb"),
        ("a%2Eb", "a%252Eb"),
        ("*", "%2A"),
        (">", "%3E"),
        ("a b'", "a%20b%27"),
        ("جل", "%D8%AC%D9%84"),
    ] {
        let id = cluster.done(json!({ "session": key, "notify": "done_only" }));
        let (subject, wake) = wakes.message();
        assert_eq!(subject, format!("drover.session.{token}.wake"));
        assert_holds(&wake, json!({ "sessionKey": key, "notice": { "taskId": id } }));
        assert_eq!(cluster.drover.inbox(key), json!([wake["notice"]]));
        assert_eq!(cluster.drover.show(key)["taskId"], id);
    }
}

#[test]
fn a_repeated_wake_adds_nothing_but_another_sessions_is_no_repeat() {
    let mut cluster = Cluster::start("");
    for session in ["a", "a", "b"] {
        cluster.client.request("session.wake", json!({ "session": session, "text": "hello", "requestId": "1" }));
    }
    assert_eq!(["a", "b"].map(|session| each(&cluster.drover.inbox(session), "text")), [["hello"], ["hello"]]);
}

#[test]
fn the_last_route_fills_in_a_missing_target() {
    let hook = Webhook::accepting();
    let mut cluster = Cluster::start(&hook.config(""));
    for options in [
        json!({ "session": "s", "channel": "ops", "to": "alice", "threadId": "7" }),
        json!({ "session": "s", "channel": "ops" }),
        json!({ "session": "s", "channel": "last" }),
        json!({ "session": "s", "to": "bob" }),
        json!({ "session": "other", "channel": "ops" }),
    ] {
        let id = cluster.done(options);
        cluster.drover.await_field(&id, "deliveryStatus", "delivered");
    }
    let alice = json!({ "to": "alice", "threadId": "7" });
    assert_holds(&hook.accepted(), json!([alice, alice, alice, { "to": "bob", "threadId": null }, { "to": null }]));
    assert_holds(
        &cluster.drover.json(&["session", "list"])["sessions"],
        json!([{ "sessionKey": "other" }, { "sessionKey": "s", "lastRoute": { "channel": "ops", "to": "bob" } }]),
    );
}

#[test]
fn a_groups_notice_goes_to_its_requester() {
    let hook = Webhook::accepting();
    let mut cluster = Cluster::start(&hook.config(""));
    for group in ["agent:main:telegram:group:-100", "agent:main:slack:channel:C1"] {
        let id = cluster.done(json!({ "session": group, "channel": "ops" }));
        assert_eq!(each(&cluster.drover.inbox(group), "taskId"), [id]);
    }
    let id = cluster.done(json!({ "session": "agent:group:main", "channel": "ops" }));
    assert_eq!(cluster.drover.inbox("agent:group:main"), json!([]), "an agent's name makes no group");
    cluster.drover.await_field(&id, "deliveryStatus", "delivered");
    assert_holds(&hook.accepted(), json!([{ "task": { "taskId": id } }]));
}
