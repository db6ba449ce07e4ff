//! A retry goes through the task's owner, and keeps its dependencies.

use super::freeze_worker_until_lost;
use drover_tests::*;

const PLAIN_AGENT: &str = "[agents.bot]\nprotocol = 'plain'\ncommand = ['sh']\n";

#[test]
fn retry_waits_for_the_retry_of_its_dependency() {
    let drover = local("");
    let build = drover.submit(&[], &format!("[ -e fixed ] && {{ {}; }}", gate("built")));
    let deploy = drover.complete(&["--after", &build], "true");
    drover.run(&["tasks", "retry", &deploy]).expect_error(1, "depends on task 1, which ended as failed");

    drover.write("fixed", "");
    assert_eq!(drover.ok(&["tasks", "retry", &build]), "3");
    drover.run(&["tasks", "retry", &build]).expect_error(1, "its retry, task 3, is still");
    assert_holds(
        &drover.json(&["tasks", "retry", &deploy]),
        json!({ "after": ["3"], "waitingFor": "task 3 to succeed" }),
    );
    drover.open_gate("built");
    drover.ok(&["wait", "4"]);
    assert_eq!(drover.show(&build)["retriedBy"], "3");
    assert_holds(&drover.json(&["status"])["tasks"], json!({ "failures": 0, "byStatus": { "failed": 2 } }));
}

#[test]
fn repeated_retry_request_makes_one_copy() {
    let drover = local("");
    drover.complete(&["--session", "work"], "false");
    for _ in 0..2 {
        assert_eq!(drover.ok(&["tasks", "retry", "work", "--run-id", "again"]), "2");
        drover.await_status("2", "failed");
    }
    assert_eq!(drover.json(&["status"])["tasks"]["failures"], 1);
}

#[test]
fn retry_of_a_step_task_retries_its_flow() {
    let drover = local("");
    let steps = "[{id: prepare, run: echo prepare >> log}, {id: charge, run: 'test -e fixed && echo charge >> log'}";
    drover.write("flow.yaml", format!("steps: {steps}, {{id: receipt, run: echo receipt >> log}}]"));
    drover.run(&["flow", "run", "flow.yaml", "--wait"]).expect(1);
    drover.run(&["tasks", "retry", "1"]).expect_error(1, "a step that succeeded does not run again");

    drover.write("fixed", "");
    for _ in 0..2 {
        let retry = drover.json(&["tasks", "retry", "2", "--run-id", "again"]);
        assert_holds(&retry, json!({ "taskId": "3", "parentFlowId": "f1" }));
        drover.ok(&["flow", "show", "f1", "--wait"]);
    }
    drover.run(&["tasks", "retry", "2"]).expect_error(1, "drover flow show f1");
    assert_eq!(drover.read("log"), "prepare\ncharge\nreceipt\n");
    assert_eq!(drover.show("2")["retriedBy"], "3");
}

#[test]
fn flow_retry_reuses_the_late_success_of_a_lost_step() {
    let drover = local(SHORT_GRACE);
    let charge = format!("{}; echo charge >> log; echo paid", gate("charge"));
    drover.write(
        "flow.yaml",
        format!("steps: [{{id: charge, run: '{charge}'}}, {{id: receipt, run: cat, stdin: $charge.stdout}}]"),
    );
    drover.ok(&["flow", "run", "flow.yaml"]);
    let worker_pid = freeze_worker_until_lost(&drover, "1");
    drover.open_gate("charge");
    send_signal(worker_pid, Signal::CONT);
    until("the late result", || drover.show("1")["lateResult"]["status"] == "succeeded");
    assert_eq!(drover.json(&["flow", "retry", "f1", "--wait"])["output"], json!(["paid\n"]));
    assert_eq!(drover.read("log"), "charge\n");
}

#[test]
fn retry_of_a_managed_task_stays_in_its_flow() {
    let drover = local("");
    drover.ok(&["flow", "create", "Import", "--controller", "importer"]);
    drover.complete(&["--flow", "f1"], "false");
    assert_eq!(drover.json(&["tasks", "retry", "1"])["parentFlowId"], "f1");
    drover.ok(&["flow", "cancel", "f1"]);
    drover.run(&["tasks", "retry", "2"]).expect_error(1, "its flow f1 has ended");
}

#[test]
fn mirrored_flow_keeps_its_id_through_a_retry() {
    let drover = local(PLAIN_AGENT);
    drover.ok(&["spawn", "test -e fixed"]);
    drover.run(&["flow", "show", "t1", "--wait"]).expect(1);
    drover.run(&["flow", "retry", "t1", "--wait"]).expect(1);
    drover.write("fixed", "");
    let flow = drover.json(&["flow", "retry", "t1", "--wait"]);
    assert_holds(&flow, json!({ "flowId": "t1", "status": "succeeded", "tasks": [{ "taskId": "3" }] }));
    assert_eq!(each(&drover.json(&["flow", "list"])["flows"], "flowId"), ["t1"]);
    drover.run(&["flow", "retry", "t1"]).expect_error(1, "only one that failed");
}

#[test]
fn turn_does_not_start_after_a_failed_dependency_of_its_session() {
    let drover = local(PLAIN_AGENT);
    let first = drover.json(&["spawn", "--mode", "session", &format!("{}; exit 1", gate("fail"))]);
    let session = text(&first["childSessionKey"]);
    let dependent = drover.ok(&["session", "send", &session, "--after", "1", "touch ran"]);
    let independent = drover.ok(&["session", "send", &session, "true"]);
    drover.open_gate("fail");
    drover.ok(&["wait", &independent]);
    assert_contains(&drover.show(&dependent)["error"], "never started");
}
