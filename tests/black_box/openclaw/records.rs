//! What each kind of record becomes.

use super::*;

on_both_buses!(tasks_and_flows_arrive_finished_and_under_their_old_ids);

fn with_tasks_and_flows(drover: &Drover) {
    let tasks = "INSERT INTO task_runs VALUES
        ('old-child', 'cli', 'make', 'running', 2000, 2100, NULL, 'agent:a:main', 'shared', NULL, NULL, 'old-managed', 'old-agent', 'pending', 'done_only', NULL),
        ('old-agent', 'subagent', 'plan', 'succeeded', 1000, 900, 1500, 'agent:a:main', 'shared', NULL, 'x\x1b[2J', 'old-mirror', NULL, 'delivered', 'done_only', 'blocked'),
        ('old-digits', 'cli', 'count', 'failed', 3000, NULL, NULL, 'system:cli:x', '17', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        INSERT INTO task_delivery_state VALUES ('old-agent', '{\"channel\":\"telegram\",\"to\":\"5\",\"threadId\":7}')";
    database(drover, "tasks/runs.sqlite", &format!("{TASKS} {tasks}"));
    let flows = "CREATE TABLE flow_runs (flow_id, shape, owner_key, revision, status, goal, blocked_task_id, state_json, created_at, updated_at, ended_at);
        INSERT INTO flow_runs VALUES ('old-mirror', 'single_task', 'agent:a:main', 2, 'succeeded', 'plan', NULL, NULL, 1000, 1500, 1500),
            ('old-managed', NULL, 'agent:a:main', 4, 'blocked', 'ship', 'old-child', '{\"n\":[1]}', 1900, 2200, NULL)";
    database(drover, "flows/registry.sqlite", flows);
}

fn tasks_and_flows_arrive_finished_and_under_their_old_ids(bus: Bus) {
    let drover = Drover::new(bus, "");
    with_tasks_and_flows(&drover);
    let rehearsed = import(&drover, &["--dry-run"]);
    assert!(!drover.ledger().exists());
    let report = import(&drover, &[]);
    assert_holds(&report, without(&rehearsed, &["dryRun"]));
    assert_eq!((added(&report), &report["lost"]), ([3, 2, 0], &json!(2)));
    assert_eq!(
        remarks(&report, "leftOut"),
        [
            "old-child: its run id, which another task has too",
            "old-agent: terminal_outcome",
            "old-child: its notice, which had not been sent"
        ]
    );

    drover.ok(&["tasks", "maintenance", "--apply"]);
    let origin = json!({ "channel": "telegram", "to": "5", "threadId": "7" });
    let agent = json!({ "taskId": "1", "formerId": "old-agent", "createdAt": 900, "requesterOrigin": origin });
    assert_holds(&drover.show("shared"), agent);
    let child = json!({ "status": "lost", "parentTaskId": "1", "parentFlowId": "old-managed", "endedAt": 2100 });
    assert_holds(&drover.show("old-child"), child);
    assert_holds(&drover.show("old-digits"), json!({ "runId": "old-digits", "scopeKind": "system" }));
    assert!(!drover.ok(&["tasks", "list"]).contains('\x1b'));

    let flow = |id| drover.json(&["tasks", "flow", "show", id]);
    let managed = json!({ "status": "lost", "revision": 4, "blockedTaskId": "2", "stateJson": { "n": [1] }, "taskSummary": { "total": 1 } });
    assert_holds(&flow("old-managed"), managed);
    assert_holds(&flow("old-mirror"), json!({ "flowId": "t1", "syncMode": "task_mirrored" }));
    assert_eq!(drover.json(&["tasks", "flow", "list"])["count"], 2);
    assert_eq!(drover.inbox("agent:a:main"), json!([]));
    let audit = drover.json(&["tasks", "audit"]);
    assert_eq!((&audit["count"], &audit["findings"][0]["code"]), (&json!(1), &json!("lost")));
}

#[test]
fn a_second_import_adds_nothing_even_after_pruning() {
    let drover = Drover::new(Bus::Socket, "[tasks]\nretention = '1s'\nsweep_interval = '100ms'\n")
        .with_variable("OPENCLAW_STATE_DIR", "claw");
    with_tasks_and_flows(&drover);
    write(&drover, "cron/jobs.json", "[{id: 'a', schedule: '0 0 1 1 *', text: 'hello'}]");
    assert!(drover.ok(&["doctor"]).contains("drover import openclaw claw"));
    assert_eq!(added(&import(&drover, &[])), [3, 2, 1]);
    assert!(!drover.ok(&["doctor"]).contains("openclaw"));
    drover.ok(&["cron", "rm", "a"]);
    until("the sweep", || drover.tasks().is_empty() && drover.json(&["tasks", "flow", "list"])["count"] == 0);
    for flags in [&["--dry-run"], &["--enable"]] {
        let again = import(&drover, flags);
        assert_eq!((added(&again), &again["tasks"]["known"], &again["enabled"]), ([0; 3], &json!(3), &json!(0)));
    }
    drover.run(&["tasks", "show", "old-agent"]).expect_error(1, "no task");
}

const JOBS: &str = "\u{feff}// Edited by hand.\r\n{ version: 1, jobs: [\r
    { jobId: 'my tick', name: 'tick', schedule: { everyMs: 1000 }, payload: { kind: 'Command', argv: ['sh', '-c', 'pwd'] }, },
    { id: 'off', agentId: 'ops', enabled: false, schedule: { cron: '0 9 * * *' }, payload: { message: 'hi', model: 'm', deliver: true, provider: 'telegram', to: -100 } },
    { id: 'spent', schedule: { kind: 'at', atMs: 86400000 }, payload: { kind: 'systemEvent', text: 'late' }, failureAlert: false },
    { id: 'exit', schedule: { kind: 'on-exit', command: 'x' }, text: 'x' },
    { id: 'gated', schedule: '* * * * *', text: 'x', trigger: { script: 'x' } },
    { id: 'wrong', schedule: '61 * * * *', text: 'x' },
] }";

#[test]
fn jobs_arrive_disabled_with_their_history_and_run_once_enabled() {
    let drover = Drover::new(Bus::Socket, "");
    write(&drover, "cron/jobs.json", JOBS);
    write(
        &drover,
        "cron/jobs-state.json",
        r#"{"version":1,"jobs":{"off":{"updatedAtMs":77,"state":{"consecutiveErrors":2}}}}"#,
    );
    let history = r#"{"ts":1100,"jobId":"my tick","status":"ok","summary":"first","runAtMs":1000,"durationMs":50}
        {"ts":2100,"jobId":"my tick","status":"skipped","error":"quiet hours"}
        {"ts":3100,"jobId":"my tick","status":"error","error":"cron: job execution timed out","runAtMs":3000}
        {"ts":41"#;
    write(&drover, "cron/runs/my tick.jsonl", history);

    let report = import(&drover, &[]);
    assert_eq!(added(&report), [2, 0, 3]);
    let left_out = remarks(&report, "leftOut");
    let expected = ["cron/runs/my tick.jsonl:4:", "off: payload.model", "exit: all", "gated: all", "wrong: all"];
    assert!(
        left_out.len() == 5 && left_out.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
        "{left_out:#?}"
    );
    assert!(remarks(&report, "warnings").iter().any(|line| line.contains("[channels.telegram]")));
    assert!(remarks(&report, "warnings").iter().any(|line| line.contains("[agents.ops]")));
    assert_eq!(drover.json(&["cron", "list"])["total"], 0);
    let delivery = json!({ "mode": "announce", "channel": "telegram", "to": "-100" });
    let off = json!({ "payload": { "kind": "agentTurn" }, "delivery": delivery, "updatedAtMs": 77, "state": { "consecutiveErrors": 2 } });
    assert_holds(&drover.json(&["cron", "show", "off"]), off);
    let runs = || drover.json(&["cron", "runs", "my-tick"])["entries"].as_array().unwrap().clone();
    let expected = [
        json!({ "taskStatus": "timed_out" }),
        json!({ "reason": "quiet hours" }),
        json!({ "summary": "first", "durationMs": 50 }),
    ];
    runs().iter().zip(&expected).for_each(|(run, expected)| assert_holds(run, expected.clone()));
    assert_eq!((runs().len(), drover.ok(&["tasks", "logs", "cron:my tick:1000"])), (3, "first".into()));

    assert_eq!(import(&drover, &["--enable", "--dry-run"])["enabled"], 1);
    assert_eq!(drover.json(&["cron", "list"])["total"], 0);
    let report = import(&drover, &["--enable"]);
    assert_eq!((added(&report), &report["enabled"]), ([0; 3], &json!(1)));
    assert!(remarks(&report, "warnings").contains(&"spent: its time has passed, so it stays disabled".into()));
    let home = drover.work().parent().unwrap().display().to_string();
    until("a run in the home directory", || runs().iter().any(|run| run["summary"] == home));
}

#[test]
fn a_live_wal_is_read_and_no_byte_of_the_source_changes() {
    let drover = Drover::new(Bus::Socket, "");
    let insert = "INSERT INTO task_runs (task_id, runtime, task, status, created_at) VALUES ('in-wal', 'cli', 'x', 'succeeded', 1);
        CREATE TABLE auth (token); INSERT INTO auth VALUES ('kept there'); CREATE TABLE unused (a)";
    let _live = database(&drover, "state/openclaw.sqlite", &format!("PRAGMA journal_mode = WAL; {TASKS} {insert}"));
    let state = || drover.shell("find claw -printf '%p %s %T@\\n' -type f -exec cksum {} \\;").expect(0);
    let before = state();
    assert_eq!(added(&import(&drover, &["--newer-than", "1d"])), [0; 3]);
    let report = import(&drover, &[]);
    assert_eq!(
        (added(&report), remarks(&report, "leftOut")),
        ([1, 0, 0], vec!["state/openclaw.sqlite: the tables auth".into()])
    );
    assert!(before.contains("sqlite-wal") && state() == before);
}

#[test]
fn numbers_keep_every_digit_in_a_flows_state_and_in_json5() {
    let drover = local("");
    let state = "[18446744073709551617,0.1234567890123456789012345]";
    let flows = format!(
        "CREATE TABLE flow_runs (flow_id, status, goal, state_json, created_at, updated_at);
        INSERT INTO flow_runs VALUES ('old', 'waiting', 'ship', '{state}', 1000, 1500)"
    );
    database(&drover, "flows/registry.sqlite", &flows);
    let jobs = "{version: 1.0, jobs: [{id: 'job', name: 'at 1.50', schedule: '0 7 * * *', enabled: false, // 1.5 '
        payload: {argv: ['true'], timeoutSeconds: 0.5},
        delivery: {mode: 'none', to: 1234567890123456789012345678901234567890123, threadId: 1712345678.000100}}]}";
    write(&drover, "cron/jobs.json", jobs);
    assert_eq!(added(&import(&drover, &[])), [0, 1, 1]);
    assert_eq!(drover.json(&["flow", "show", "old"])["stateJson"].to_string(), state);
    let delivery = json!({ "to": "1234567890123456789012345678901234567890123", "threadId": "1712345678.000100" });
    let expected = json!({ "name": "at 1.50", "payload": { "timeoutSeconds": 1 }, "delivery": delivery });
    assert_holds(&drover.json(&["cron", "get", "job"]), expected);
}
