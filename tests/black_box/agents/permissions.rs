//! What an agent asks to do.

use super::*;

#[test]
fn each_mode_answers_what_it_covers() {
    for (mode, kind, answer) in [
        ("approve-reads", "read", "allow_once"),
        ("approve-reads", "search", "allow_once"),
        ("approve-all", "delete", "allow_once"),
        ("deny-all", "read", "reject_once"),
    ] {
        let drover = with_agent(&format!("permission_mode = '{mode}'"));
        assert_eq!(drover.ok(&["agent", "--message", &format!("ask {kind}")]), answer);
    }
}

#[test]
fn the_rest_waits_for_a_person_through_a_restart_and_a_denial_reaches_the_requester() {
    let drover = with_agent("");
    let id = drover.spawn(&[], "ask edit | ask execute");
    assert_contains(&drover.await_field(&id, "waitingFor", "approval of edit notes")["waitingFor"], "expires in");
    let approvals = drover.json(&["approvals", "list"]);
    assert_holds(&approvals["approvals"], json!([{ "approvalId": id, "command": "edit notes {\"path\":\"notes\"}" }]));
    assert_contains(&drover.inbox("main")[0]["text"], &format!("drover approvals allow {id}"));
    drover.ok(&["restart"]);
    drover.ok(&["approvals", "allow", &id]);
    drover.await_field(&id, "waitingFor", "approval of execute notes");
    drover.ok(&["approvals", "deny", &id]);
    assert_holds(
        &drover.ended(&id),
        json!({ "status": "succeeded", "terminalSummary": "reject_once", "waitingFor": null }),
    );
    assert!(drover.ok(&["tasks", "logs", &id]).contains("\nallow_once\n"));
    assert_contains(
        &drover.inbox("main")[2]["text"],
        "Permission denied: execute notes {\"path\":\"notes\"} (the operator denied it)",
    );
    assert_eq!(drover.json(&["approvals", "list"])["approvals"], json!([]));
}

#[test]
fn a_request_expires_and_an_agent_cannot_approve_its_own() {
    let drover = with_agent("approval_timeout = '1s'");
    let ran = drover.run(&["agent", "--message", "ask edit | sh drover approvals allow $DROVER_TASK_ID"]);
    assert!(ran.stdout.starts_with("reject_once") && ran.stdout.contains("may act only on itself"), "{ran:?}");
    ran.expect_error(0, "nobody approved it in time");
}

#[test]
fn a_cancel_answers_the_open_request() {
    let drover = with_agent("");
    let id = drover.spawn(&[], "ask edit");
    drover.await_field(&id, "waitingFor", "approval");
    assert_holds(&drover.json(&["tasks", "cancel", &id])["task"], json!({ "status": "cancelled", "permission": null }));
    assert!(drover.read("heard.jsonl").contains("{\"outcome\":\"cancelled\"}"));
    drover.run(&["approvals", "allow", &id]).expect_error(1, "waits for no approval");
}

#[test]
fn no_number_invalidates_a_message_and_the_approver_sees_every_digit() {
    let drover = with_agent("");
    let input = r#"{"id":18446744073709551617,"low":-9223372036854775809,"ratio":0.25}"#;
    // Python prints this cost as 1e-05.
    let id = drover.spawn(&[], &format!("usage 0.00001 | input {input} | ask edit"));
    assert_contains(&drover.await_field(&id, "waitingFor", "approval of")["permission"]["action"], input);
    drover.ok(&["approvals", "allow", &id]);
    assert_holds(&drover.ended(&id), json!({ "status": "succeeded", "usage": { "cost": 0.00001 } }));
    assert!(drover.ok(&["tasks", "logs", &id]).contains("annotated"));
}
