//! Approvals and inputs.

use super::*;

const TWO_GATES: &str = "- {id: one, run: echo x >> ran; echo the plan, approval: Go on?}\n- {id: two, approval: true}";

#[test]
fn a_gate_holds_no_slot_sends_a_notice_and_takes_its_token_once() {
    let drover = local("[worker]\nslots = 1");
    let flow = drover.run_flow(TWO_GATES);
    let token = text(&flow["gates"][0]["token"]);
    assert_holds(
        &flow,
        json!({ "status": "waiting", "currentStep": "one", "waitJson": { "kind": "approval", "token": token } }),
    );
    assert_eq!(drover.ok(&["run", "--", "echo free"]), "free");
    let notice = format!(
        "Flow needs approval: trial (flow f1). Go on? Answer with `drover flow approve {token}` or `drover flow reject {token}`.\nthe plan"
    );
    assert_eq!(each(&drover.inbox("main"), "text"), [notice]);
    assert!(drover.ok(&["approvals", "list"]).contains(&format!("drover flow approve {token}")));

    drover.ok(&["restart"]);
    assert_eq!(statuses(&drover.json(&["flow", "approve", &token, "--wait"])), "one:succeeded two:waiting");
    drover.run(&["flow", "approve", &token]).expect_error(1, "was used or has expired");
    drover.run(&["flow", "reject", &token]).expect_error(1, "was used or has expired");
    let rejected = drover.json(&["flow", "reject", "f1", "--by", "ops"]);
    assert_holds(
        &rejected,
        json!({ "status": "cancelled", "error": "step `two` was rejected by ops", "gates": null, "waitJson": null }),
    );
    assert_eq!(drover.read("ran"), "x\n");
}

#[test]
fn a_repeated_request_does_not_answer_the_next_gate() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), "");
    let (_gateway, mut client) = (drover.start_gateway(), server.client());
    drover.run_flow("- {id: one, approval: true}\n- {id: two, approval: true}");
    for _ in 0..2 {
        let flow = client.request("flow.answer", json!({ "lookup": "f1", "approve": true, "requestId": "r" }));
        assert_eq!(statuses(&flow), "one:succeeded two:waiting");
    }
}

#[test]
fn a_gate_expires_and_a_retry_asks_again_without_running_its_command() {
    let drover = local("");
    let id =
        drover.start_flow("- {id: a, run: echo x >> ran, approval: {expires: 200ms}}\n- {id: b, run: touch b}", &[]);
    for asked in 1..=2 {
        assert_failed(
            &eventually("the expiry", || Some(drover.flow(&id)).filter(|flow| flow["endedAt"].is_i64())),
            "expired",
        );
        assert_eq!(each(&drover.inbox("main"), "text").len(), asked);
        drover.ok(&["flow", "retry", &id]);
    }
    assert_eq!((drover.read("ran"), drover.work().join("b").exists()), ("x\n".into(), false));
}

#[test]
fn an_input_must_fit_its_schema() {
    let drover = local("");
    drover.run_flow("- {id: ask, input: {prompt: How many?, responseSchema: {properties: {n: {type: integer}}}}}\n- {id: use, run: echo $ask.response.n}");
    drover.run(&["flow", "approve", "f1"]).expect_error(1, "--response-json");
    drover.run(&["flow", "approve", "f1", "--response-json", r#"{"n": "six"}"#]).expect_error(1, "at /n");
    assert_eq!(
        drover.json(&["flow", "approve", "f1", "--response-json", r#"{"n": 6}"#, "--wait"])["output"],
        json!([6])
    );
}

#[test]
fn only_the_right_person_approves_and_never_a_step() {
    let drover = local("");
    let steps = "- {id: a, approval: {require_different_approver: true}}\n\
        - {id: b, needs: [], approval: {required_approver: release}}\n\
        - {id: own, needs: [], run: 'drover flow approve f1 --step a --by x 2>&1; true'}\n\
        - {id: z, run: echo $a.approvedBy $a.initiatedBy}";
    drover.at_rest(&drover.start_flow(steps, &["--by", "author"]));
    assert!(drover.ok(&["flow", "output", "f1", "own"]).contains("runs inside task 1"));
    drover.run(&["flow", "approve", "f1"]).expect_error(1, "several steps (a, b)");
    drover.run(&["flow", "approve", "f1", "--step", "a", "--by", "author"]).expect_error(1, "someone other than");
    drover.run(&["flow", "approve", "f1", "--step", "b", "--by", "ops"]).expect_error(1, "approval of \"release\"");
    drover.ok(&["flow", "approve", "f1", "--step", "a", "--by", "ops"]);
    assert_eq!(drover.json(&["flow", "approve", "f1", "--by", "release", "--wait"])["output"], json!(["ops author\n"]));
}

#[test]
fn a_flow_that_has_failed_elsewhere_withdraws_its_question() {
    let drover = local("");
    let flow = drover.run_flow("- {id: ask, approval: true}\n- {id: bad, needs: [], run: test -e bad.gate}");
    assert_holds(&flow, json!({ "status": "failed", "gates": null }));
    drover.open_gate("bad");
    assert_eq!(statuses(&drover.json(&["flow", "retry", "f1", "--wait"])), "ask:waiting bad:succeeded");
}

#[test]
fn a_question_takes_references() {
    let drover = local("");
    let steps = "- {id: a, run: echo 7, approval: {prompt: 'Ship $a.json for $5.00?', preview: 'by ${v}', required_approver: '${v}'}}\n\
        - {id: b, input: {prompt: 'Why $a.json?', responseSchema: {}}}";
    let flow = drover.at_rest(&drover.start_flow(steps, &["--arg", "v=ops"]));
    assert_holds(
        &flow["gates"][0],
        json!({ "prompt": "Ship 7 for $5.00?", "preview": "by ops", "requiredApprover": "ops" }),
    );
    assert_eq!(drover.json(&["flow", "approve", "f1", "--by", "ops", "--wait"])["gates"][0]["prompt"], "Why 7?");
    assert_failed(&drover.at_rest(&drover.start_flow(steps, &["--arg", "v="])), "in its `approval` is empty");
}

#[test]
fn a_gate_in_a_group_answers_to_its_id() {
    let drover = local("");
    drover.run_flow(
        "- {id: p, parallel: {branches: [{id: ask, approval: true}, {id: task, approval: true}]}}\n\
         - {id: twice, approval: true}\n\
         - {id: each, for_each: [0, 1], concurrency: 2, steps: [{id: q, approval: true}, {id: twice, approval: true}]}",
    );
    let approve = |step: &str| drover.run(&["flow", "approve", "f1", "--step", step]);
    ["ask", "task", "twice"].into_iter().for_each(|step| drop(approve(step).expect(0)));
    approve("q").expect_error(1, "several steps (each/0/q, each/1/q)");
    approve("each/0/q").expect(0);
    approve("twice").expect_error(1, "waits for no answer");
}
