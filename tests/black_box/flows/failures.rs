//! How far a failure reaches into loops and nested workflows, and going on after it.

use super::*;

#[test]
fn a_failure_starts_nothing_more_in_a_workflow_beside_it() {
    let drover = local("");
    let slow = format!("{{id: slow, run: 'echo slow >> ran; {}'}}", gate("slow"));
    let asks = format!("{{id: asks, needs: [], run: '{}', approval: true}}", gate("slow"));
    drover.write("child.yaml", format!("steps: [{slow}, {{id: late, run: echo late >> ran}}, {asks}]"));
    let id = drover.start_flow("- {id: test, run: test -e ok.gate}\n- {id: w, workflow: child.yaml, needs: []}", &[]);
    until("the failure", || statuses(&drover.flow(&id)).starts_with("test:failed"));
    drover.open_gate("slow");
    assert_eq!(
        statuses(&drover.at_rest(&id)),
        "test:failed w:cancelled w/slow:succeeded w/late:pending w/asks:cancelled"
    );
    assert_eq!(each(&drover.inbox("main"), "text"), [""; 0]);

    drover.open_gate("ok");
    assert_eq!(drover.json(&["flow", "retry", &id, "--wait"])["status"], "waiting");
    assert_holds(
        &drover.json(&["flow", "approve", &id, "--wait"]),
        json!({ "status": "succeeded", "taskSummary": { "total": 5 } }),
    );
    assert_eq!(drover.read("ran"), "slow\nlate\n");
}

#[test]
fn a_failure_deep_in_a_loop_closes_every_gate_at_once() {
    let drover = local("");
    let work = format!("'[ $item.json = 0 ] || {{ {}; test -e ok.gate; }}'", gate("bad"));
    let steps = format!(
        "- {{id: each, for_each: [0, 1], concurrency: 2, steps: [{{id: a, run: {work}}}, {{id: ask, approval: true}}]}}\n\
         - {{id: slow, needs: [], run: '{}'}}\n- {{id: next, needs: slow, run: 'true'}}",
        gate("slow")
    );
    let id = drover.start_flow(&steps, &[]);
    until("the question", || statuses(&drover.flow(&id)).contains("each/0/ask:waiting"));
    drover.open_gate("bad");
    until("the failure", || statuses(&drover.flow(&id)).contains("each/1/a:failed"));
    assert_holds(&drover.flow(&id), json!({ "status": "running", "gates": null }));
    drover.open_gate("slow");
    let flow = drover.at_rest(&id);
    assert_failed(&flow, "step `each/1/a` failed");
    assert!(statuses(&flow).ends_with("slow:succeeded next:pending"));
    drover.open_gate("ok");
    assert_eq!(each(&drover.json(&["flow", "retry", &id, "--wait"])["gates"], "step"), ["each/0/ask", "each/1/ask"]);
}

#[test]
fn a_failure_that_a_group_absorbs_reaches_no_further() {
    let drover = local("");
    let branches = "parallel: {branches: [{id: bad, run: 'test -e again || ! touch again'}, {id: q, approval: true}]}";
    for (policy, open) in [("retry: {max: 2, delay_ms: 0}", &["ask", "g/q"][..]), ("on_error: continue", &["ask"])] {
        let flow =
            drover.run_flow(&format!("- {{id: ask, approval: true}}\n- {{id: g, needs: [], {policy}, {branches}}}"));
        assert_eq!(each(&flow["gates"], "step"), open);
        std::fs::remove_file(drover.work().join("again")).unwrap();
    }
}

#[test]
fn a_group_whose_member_was_cut_short_is_not_tolerated() {
    let drover = local("");
    let work =
        format!("{{id: b, retry: {{max: 3}}, run: 'echo $$ > pid; {}; test -e ok.gate && echo b >> ran'}}", gate("b"));
    let steps = format!(
        "- {{id: a, run: '{}; test -e ok.gate'}}\n- {{id: each, needs: [], on_error: continue, for_each: [0], steps: [{work}]}}",
        gate("a")
    );
    let id = drover.start_flow(&steps, &[]);
    drover.pid_in("pid");
    drover.open_gate("a");
    until("the failure", || statuses(&drover.flow(&id)).starts_with("a:failed"));
    drover.open_gate("b");
    assert_failed(&drover.at_rest(&id), "step `a` failed");
    drover.open_gate("ok");
    assert_eq!(drover.json(&["flow", "retry", &id, "--wait"])["status"], "succeeded");
    assert_eq!(drover.read("ran"), "b\n");
}

#[test]
fn a_group_that_skips_the_rest_can_still_time_out() {
    let drover = local("");
    let skips = "{id: a, approval: {expires: 1ms}, on_error: skip_rest}";
    let steps = format!("- {{id: g, parallel: {{timeout_ms: 1000, branches: [{skips}, {{id: b, run: sleep 100}}]}}}}");
    let id = drover.start_flow(&steps, &[]);
    until("the end", || drover.flow(&id)["endedAt"].is_i64());
    assert_failed(&drover.flow(&id), "step `g` failed: timed out");
}

#[test]
fn a_cancel_that_comes_just_too_late_keeps_the_result_and_still_stops_the_flow() {
    let drover = local("");
    let steps = format!("- {{id: a, run: 'echo $$ >> pid; {}'}}\n- {{id: b, run: 'true'}}", gate("a"));
    let flow = drover.start_flow(&steps, &[]);
    drover.await_status("1", "running");
    let (worker, command) = (drover.pid("/workers/0/pid"), drover.pid_in("pid"));
    send_signal(worker, Signal::STOP);
    drover.open_gate("a");
    until("the keeper to reap the command", || !std::path::Path::new(&format!("/proc/{command}")).exists());
    let cancel = drover.start(&["tasks", "cancel", "1"]);
    until("the cancel to be stored", || !drover.show("1")["cancelRequestedAt"].is_null());
    send_signal(worker, Signal::CONT);
    cancel.finish();
    let stopped = drover.at_rest(&flow);
    assert_failed(&stopped, "task 1 was cancelled");
    assert_eq!(statuses(&stopped), "a:succeeded b:pending");
    drover.ok(&["flow", "retry", &flow]);
    assert_eq!(statuses(&drover.at_rest(&flow)), "a:succeeded b:succeeded");
    assert_eq!(drover.pid_in("pid"), command);
}
