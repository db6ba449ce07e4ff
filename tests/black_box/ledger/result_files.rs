//! Work that is silent toward its channel, wakes its requester, and names the files that it made.

use drover_tests::*;

const WAKING: [&str; 7] = ["--session", "s", "--channel", "ops", "--wake", "--result-file", "a.png"];
const DRAW: &str = "echo A > a.png; echo B > b.png; drover tasks progress --result-file a.png --result-file b.png";

#[test]
fn files_that_the_requester_did_not_deliver_go_to_the_origin_once() {
    let hook = Webhook::accepting();
    let drover = local(&hook.config(""));
    let id = drover.complete(&WAKING, DRAW);
    assert_holds(&drover.show(&id), json!({ "notifyPolicy": "silent", "deliveryStatus": "session_queued" }));
    let notices = drover.inbox("s");
    assert_holds(
        &notices,
        json!([{ "taskId": id, "files": [drover.work().join("a.png"), drover.work().join("b.png")] }]),
    );

    let ack = |file: &str| drover.run(&["session", "ack", "s", &text(&notices[0]["noticeId"]), "--delivered", file]);
    ack("a.jpg").expect_error(1, "a.jpg");
    ack("a.png").expect(0);
    ack("a.png").expect(0);
    until("the file to be sent", || hook.accepted() != json!([]));
    assert_holds(&hook.accepted(), json!([{ "files": [{ "name": "b.png", "contentBase64": "Qgo=" }] }]));
}

#[test]
fn files_go_to_the_origin_when_the_requester_stays_away() {
    let hook = Webhook::accepting();
    let drover = local(&hook.config("files_grace = '200ms'"));
    let id = drover.submit(&WAKING, DRAW);
    until("the files to be sent", || hook.accepted() != json!([]));
    assert_eq!(drover.show(&id)["deliveryStatus"], "session_queued");
    drover.ok(&["session", "ack", "s", &text(&drover.inbox("s")[0]["noticeId"])]);

    // It follows whatever the acknowledgement sent by the same route.
    let marker = drover.submit(&["--session", "s", "--channel", "ops"], "true");
    drover.await_field(&marker, "deliveryStatus", "delivered");
    assert_holds(&hook.accepted(), json!([{ "files": [{ "name": "a.png" }, { "name": "b.png" }] }, { "files": null }]));
}

#[test]
fn a_task_that_notifies_and_wakes_sends_its_files_directly() {
    let hook = Webhook::accepting();
    let drover = local(&hook.config(""));
    let id = drover.submit(&[&WAKING[..], &["--notify", "done_only"]].concat(), "echo A > a.png");
    drover.await_field(&id, "deliveryStatus", "delivered");
    assert_holds(&hook.accepted(), json!([{ "files": [{ "contentBase64": "QQo=" }] }]));
    assert_holds(&drover.inbox("s"), json!([{ "taskId": id, "files": null }]));
}

#[test]
fn a_file_that_cannot_be_had_is_named_with_the_reason() {
    let hook = Webhook::accepting();
    let drover = local(&hook.config(""));
    let id = drover.submit(&["--channel", "ops", "--result-file", "gone", "--result-file", "a.png"], "echo A > a.png");
    drover.await_field(&id, "deliveryStatus", "delivered");
    assert_holds(&hook.accepted(), json!([{ "files": [{ "contentBase64": null }, { "contentBase64": "QQo=" }] }]));
    let said = text(&hook.accepted()[0]["text"]);
    assert!(said.contains("Not attached: ") && said.contains("No such file"), "{said}");
}
