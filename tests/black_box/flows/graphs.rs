//! Steps that run side by side, on their own queues and in groups; and stopping and retrying them.

use super::*;

/// Ends only if the step named `other` runs at the same time.
fn meet(own: &str, other: &str) -> String {
    format!("'touch {own}.gate; {}; printf {own}'", gate(other))
}

#[test]
fn needs_lets_steps_run_side_by_side() {
    let drover = local("");
    let flow = drover.run_flow(&format!(
        "- {{id: top, run: 'true'}}\n- {{id: a, needs: top, run: {}}}\n- {{id: b, needs: [top], run: {}}}\n- {{id: end, run: echo $a.stdout$b.stdout}}",
        meet("a", "b"),
        meet("b", "a"),
    ));
    assert_holds(
        &flow,
        json!({ "output": ["ab\n"], "steps": [{ "needs": [] }, { "needs": ["top"] }, { "needs": ["top"] }, { "needs": ["a", "b"], "taskId": "4" }] }),
    );
    assert!(drover.ok(&["flow", "show", "f1"]).contains("after a, b"));
}

#[test]
fn a_loop_runs_as_many_rounds_at_once_as_it_is_told() {
    let drover = local("");
    let round = format!("touch $item.json.0.gate; {}; echo $index.json", gate("$item.json.1"));
    let round = round.replace(".0.gate", ".0'.gate'").replace(".1.gate", ".1'.gate'");
    let flow = drover.run_flow(&format!("- id: each\n  for_each: [[a, b], [b, a], [c, a]]\n  concurrency: 2\n  steps:\n  - id: n\n    run: |\n      {round}"));
    assert_holds(&flow, json!({ "output": [{ "n": 0 }, { "n": 1 }, { "n": 2, "item": ["c", "a"] }] }));
    assert_holds(&flow["steps"][5], json!({ "id": "each/2", "parent": "each", "kind": "item", "needs": ["each/0"] }));
}

#[test]
fn a_step_waits_in_its_own_queue() {
    let drover = local("");
    drover.ok(&["queue", "pause", "gpu"]);
    let id = drover
        .start_flow("- {id: a, run: 'true'}\n- {id: b, run: 'true', queue: gpu}", &["--session", "agent:ops:main"]);
    until("the second step", || drover.ok(&["flow", "show", &id]).contains("waiting for queue gpu, which is paused"));
    drover.ok(&["queue", "resume", "gpu"]);
    let task = |queue| json!({ "queue": queue, "parentFlowId": id, "ownerKey": "agent:ops:main" });
    assert_holds(&drover.at_rest(&id), json!({ "status": "succeeded", "tasks": [task("default"), task("gpu")] }));
    assert_eq!(each(&drover.inbox("agent:ops:main"), "text"), ["Flow done: trial (flow f1)."]);
}

#[test]
fn a_retry_repeats_only_what_did_not_finish() {
    let drover = local("");
    drover.write("child.yaml", "steps: [{id: c, run: echo c >> ran}, {id: d, run: 'echo d >> ran; test -e d.gate'}]");
    let flow = drover.run_flow(
        "- {id: a, run: echo a >> ran; echo 7}\n\
         - {id: each, for_each: [1, 2], steps: [{id: b, run: 'echo b$item.json >> ran; [ $item.json = 1 -o -e b.gate ] || { echo why >&2; exit 4; }'}]}\n\
         - {id: sub, workflow: child.yaml}\n\
         - {id: z, run: echo $a.json}",
    );
    assert_holds(
        &flow,
        json!({ "error": "step `each/1/b` failed: exited with code 4: why", "currentStep": "each/1/b" }),
    );
    // The definition was stored when the run began.
    drover.write("flow.yaml", "");
    drover.write("child.yaml", "");
    drover.open_gate("b");
    let failed_again = drover.run(&["flow", "retry", "f1", "--wait", "--json"]);
    assert_failed(&failed_again.json(), "`sub/d`");
    assert_eq!(failed_again.code, 1);
    drover.open_gate("d");
    assert_holds(
        &drover.json(&["flow", "retry", "f1", "--wait"]),
        json!({ "status": "succeeded", "output": [7], "error": null }),
    );
    assert_eq!(drover.read("ran").replace('\n', " "), "a b1 b2 b2 c d d ");
    drover.run(&["flow", "retry", "f1"]).expect_error(1, "is succeeded");
}

#[test]
fn a_failure_lets_running_steps_finish_and_starts_no_more() {
    let drover = local("");
    let steps = format!(
        "- {{id: slow, run: '{}'}}\n- {{id: next, run: 'true'}}\n- {{id: bad, needs: [], run: exit 1}}",
        gate("slow")
    );
    let id = drover.start_flow(&steps, &[]);
    until("the failure", || statuses(&drover.flow(&id)) == "slow:running next:pending bad:failed");
    drover.open_gate("slow");
    assert_eq!(statuses(&drover.at_rest(&id)), "slow:succeeded next:pending bad:failed");
}

#[test]
fn a_group_that_times_out_is_stopped_and_tried_again_whole() {
    let drover = local("");
    let flow = drover.run_flow(
        "- id: both\n  retry: {max: 2, delay_ms: 0}\n  parallel:\n    timeout_ms: 200\n    branches:\n\
         \x20   - {id: one, run: exec sleep 100}\n    - {id: two, run: exec sleep 100}",
    );
    assert_failed(&flow, "step `both` failed: timed out after 200ms");
    assert_eq!(each(&flow["tasks"], "status"), ["cancelled"; 4]);
}

#[test]
fn a_cancel_stops_every_branch_and_is_not_tolerated_or_retried() {
    let drover = local("");
    let branch =
        |id| format!("{{id: {id}, run: 'echo $$ > {id}; exec sleep 100', retry: {{max: 5}}, on_error: continue}}");
    let pause = "{id: c, run: exit 1, retry: {max: 2, delay_ms: 999999}}";
    let steps = format!(
        "- {{id: all, parallel: {{branches: [{}, {}, {pause}]}}}}\n- {{id: z, run: 'true'}}",
        branch("a"),
        branch("b")
    );
    let id = drover.start_flow(&steps, &[]);
    let pids = ["a", "b"].map(|name| drover.pid_in(name));
    until("the pause", || statuses(&drover.flow(&id)).contains("c:delayed"));
    assert_eq!(drover.ok(&["flow", "cancel", &id]), "Cancelled flow f1.");
    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(statuses(&drover.flow(&id)), "all:cancelled all/a:cancelled all/b:cancelled all/c:cancelled z:pending");
    drover.run(&["flow", "retry", &id]).expect_error(1, "is cancelled");
}

#[test]
fn a_cancel_of_one_step_fails_the_flow_whatever_its_policy() {
    let drover = local("");
    let inner = format!("{{id: a, run: 'echo $$ > pid; {}', on_error: continue, retry: {{max: 3}}}}", gate("a"));
    let id = drover.start_flow(
        &format!("- {{id: each, for_each: [1], on_error: continue, steps: [{inner}]}}\n- {{id: z, run: 'true'}}"),
        &[],
    );
    drover.pid_in("pid");
    drover.ok(&["down", "--cancel"]);
    assert_failed(&drover.flow(&id), "step `each/0/a` failed: task 1 was cancelled");
    drover.open_gate("a");
    assert_eq!(
        each(&drover.json(&["flow", "retry", &id, "--wait"])["tasks"], "status"),
        ["cancelled", "succeeded", "succeeded"]
    );
}

#[test]
fn a_step_that_waits_for_a_flow_of_its_own_lends_its_slot() {
    let drover = local("[worker]\nslots = 1");
    drover.write("inner.yaml", "steps: [{id: a, run: echo 5}]");
    let flow = drover.run_flow(
        "- {id: outer, run: drover flow run inner.yaml --wait --json}\n- {id: n, run: echo $outer.json.output.0}",
    );
    assert_eq!(flow["output"], json!([5]));
    assert_eq!(drover.flow("f2")["parentTaskId"], "1");
}

#[test]
fn a_long_row_of_skipped_steps_needs_no_stack() {
    let drover = local("");
    let steps: String = (0..5000).map(|n| format!("- {{id: s{n}, run: x, when: false}}\n")).collect();
    assert_holds(
        &drover.run_flow(&format!("{steps}- {{id: z, run: echo 1}}")),
        json!({ "output": [1], "taskSummary": { "total": 1 } }),
    );
}
