//! Flows in the audit and the sweep.

use super::*;

#[test]
fn the_audit_finds_flows_that_nobody_moves() {
    let drover = local(&format!("{RARE_SWEEP}stale_running = '1h'"));
    let create = |status| drover.ok(&["flow", "create", "g", "--controller", "c", "--status", status]);
    let [_abandoned, busy, blocked] = ["running"; 3].map(create);
    drover.submit(&["--flow", &busy], "sleep 100");
    drover.ok(&["flow", "wait", &blocked, "--revision", "0", "--blocked-task", "1"]);
    drover.run_flow("- {id: a, approval: true}");
    assert_eq!(each(&drover.findings(), "code"), ["blocked_task_missing"]);

    drover.sql().execute("UPDATE flows SET created_at = 0, updated_at = key", []).unwrap();
    let found = drover.findings();
    let found: Vec<_> =
        each(&found, "token").into_iter().zip(each(&found, "code")).map(|(id, code)| format!("{id} {code}")).collect();
    assert_eq!(
        found,
        [
            "f1 stale_running",
            "f1 missing_linked_tasks",
            "f3 stale_blocked",
            "f3 blocked_task_missing",
            "f4 stale_waiting"
        ]
    );
    let filtered = drover.json(&["tasks", "audit", "--code", "stale_waiting"]);
    let summary = json!({ "total": 0, "taskFlows": { "total": 5, "errors": 2, "byCode": { "cancel_stuck": 0 } }, "combined": { "total": 5 } });
    assert_holds(
        &filtered,
        json!({ "count": 5, "summary": summary, "findings": [{ "kind": "task_flow", "flow": { "flowId": "f4" } }] }),
    );
    until("the remedies to clear the audit", || {
        let remedied = drover.findings().get(0).map(|finding| drover.shell(&text(&finding["remedy"])).expect(0));
        remedied.is_none()
    });
}

#[test]
fn the_sweep_finishes_a_stuck_cancel() {
    let drover = local("[tasks]\nsweep_interval = '100ms'");
    let id = drover.ok(&["flow", "create", "g", "--controller", "c"]);
    drover.ok(&["down"]);
    drover.sql().execute("UPDATE flows SET cancel_requested_at = 1, updated_at = 1", []).unwrap();
    assert_eq!(each(&drover.findings(), "code"), ["cancel_stuck", "inconsistent_timestamps"]);
    drover.ok(&["up", "--detach"]);
    assert_eq!(drover.at_rest(&id)["cancelRequestedAt"], 1);
    assert_eq!((&drover.flow(&id)["status"], drover.findings()), (&json!("cancelled"), json!([])));
}

#[test]
fn pruning_spares_a_live_flow_and_leaves_nothing_of_an_ended_one() {
    let drover = local(&format!("{RARE_SWEEP}retention = '1ms'"));
    drover.run_flow("- {id: a, run: echo 1, approval: true}\n- {id: b, run: echo $a.json > seen}");
    drover.ok(&["run", "--", "true"]);
    let prune_to = |count: usize| {
        until("the pruning", || {
            drover.ok(&["tasks", "maintenance", "--apply"]);
            drover.tasks().len() == count
        })
    };
    prune_to(1);
    assert_holds(&drover.flow("f1"), json!({ "status": "waiting", "tasks": [{ "taskId": "1" }] }));

    drover.ok(&["flow", "approve", "f1"]);
    prune_to(0);
    assert_eq!(drover.read("seen"), "1\n");
    for table in [
        "flows",
        "flow_steps",
        "flow_values",
        "flow_gates",
        "flow_tasks",
        "flow_requests",
        "surroundings",
        "environments",
    ] {
        let rows: i64 = drover.sql().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
        assert_eq!(rows, 0, "{table}");
    }
    assert_eq!(drover.ok(&["flow", "create", "g", "--controller", "c"]), "f2");
}
