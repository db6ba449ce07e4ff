//! Agents that start work of their own.

use super::*;

#[test]
fn a_parent_that_waits_for_its_child_on_one_slot_gets_its_answer() {
    let drover = with_agent("[worker]\nslots = 1\n[subagents]\nmax_concurrent = 1\n");
    let through_mcp = r#"mcp sessions_spawn {"task":"say from the child"} | mcp tasks {"action":"wait","taskId":2}"#;
    assert_eq!(drover.ended(&drover.spawn(&[], through_mcp))["terminalSummary"], "Task 2 succeeded. from the child");
    assert_holds(
        &drover.show("2"),
        json!({ "parentTaskId": "1", "requesterSessionKey": drover.show("1")["childSessionKey"] }),
    );
    let polls = r#"mcp sessions_spawn {"task":"sh touch done.gate"} | gate done"#;
    assert_eq!(drover.ended(&drover.spawn(&[], polls))["status"], "succeeded");
    let through_the_shell = "sh drover spawn 'say again' >/dev/null 2>&1; drover session inbox $DROVER_SESSION --wait";
    assert_contains(&drover.ended(&drover.spawn(&[], through_the_shell))["terminalSummary"], "(task 6). again");
}

#[test]
fn depth_and_children_are_limited() {
    let drover = with_agent("[subagents]\nmax_spawn_depth = 1\nmax_children = 2\n");
    let nested = drover.ended(&drover.spawn(&[], "sh drover run -- drover spawn --session other 'say hi'"));
    assert_contains(&nested["terminalSummary"], "only 1 deep");
    let children = [1, 2].map(|_| drover.spawn(&["--session", "s"], "gate a"));
    drover.run(&["spawn", "--session", "s", "say hi"]).expect_error(1, "2 active children");
    drover.open_gate("a");
    drover.ok(&["wait", &children[0]]);
    drover.spawn(&["--session", "s"], "say hi");
}

#[test]
fn only_so_many_run_at_once() {
    let drover = with_agent("[subagents]\nmax_concurrent = 1\n");
    drover.await_status(&drover.spawn(&[], "gate a"), "running");
    let second = drover.spawn(&[], "say hi");
    assert_contains(&drover.show(&second)["waitingFor"], "limit of 1");
    drover.open_gate("a");
    drover.ok(&["wait", &second]);
}

#[test]
fn stopping_a_session_or_a_run_stops_its_descendants() {
    let drover = with_agent("");
    let spawns = r#"mcp sessions_spawn {"task":"gate never"}"#;
    drover.ended(&drover.spawn(&["--session", "boss"], spawns));
    drover.await_status("2", "running");
    drover.ok(&["session", "stop", "boss"]);
    assert_eq!(drover.show("2")["status"], "cancelled");

    let parent = drover.spawn(&[], &format!("{spawns} | sh drover submit -- sleep 600 | tool ready | gate never"));
    drover.await_field(&parent, "progressSummary", "ready");
    drover.ok(&["tasks", "cancel", &parent]);
    assert_eq!(["4", "5"].map(|id| text(&drover.ended(id)["status"])), ["cancelled"; 2]);
}

#[test]
fn a_flow_that_an_agent_left_at_a_gate_is_stopped_with_it() {
    let drover = with_agent("");
    drover.write("ask.yaml", "steps: [{ id: ask, approval: true }]");
    let id = drover.spawn(
        &[],
        r#"mcp flows {"action":"run","file":"ask.yaml"} | mcp flows {"action":"list"} | tool ready | gate never"#,
    );
    drover.await_field(&id, "progressSummary", "ready");
    assert!(drover.ok(&["tasks", "logs", &id]).contains("managed"));
    drover.ok(&["tasks", "cancel", &id]);
    assert_eq!(drover.json(&["flow", "show", "f1"])["status"], "cancelled");
}

#[test]
fn helpers_end_with_a_one_shot_run_and_its_result_stands() {
    let drover = with_agent("");
    let script = r#"mcp exec {"command":"sleep 600","background":true} | sh setsid sleep 600 >/dev/null 2>&1 & echo $! >browser | tool x | say done"#;
    assert_holds(
        &drover.ended(&drover.spawn(&[], script)),
        json!({ "status": "succeeded", "terminalSummary": "done" }),
    );
    assert!(!is_alive(drover.pid_in("browser")));
    assert_eq!(drover.ended("2")["status"], "cancelled");
}

#[test]
fn an_agent_reaches_no_other_sessions_inbox_or_jobs() {
    let drover = with_agent("");
    drover.ok(&["cron", "add", "--name", "theirs", "--every", "1h", "--command", "true"]);
    let tries = "drover session inbox main; drover cron rm theirs; drover cron list; drover cron add --every 1h --command true; drover submit --session main -- true; drover session wake main --text hi";
    let said = drover.ok(&["tasks", "answer", "--wait", &drover.spawn(&[], &format!("sh {tries}"))]);
    for refusal in
        ["only on its own session", "has no cron job \"theirs\"", "may not schedule", "start work only in its own"]
    {
        assert!(said.contains(refusal), "{said}");
    }
    assert_eq!(said.matches("only on its own session").count(), 2);
    assert_eq!(each(&drover.json(&["cron", "list"])["jobs"], "name"), ["theirs"]);
}

#[test]
fn an_agents_own_variables_reach_nothing_that_it_starts() {
    let drover = with_agent("env = { KEY = 'hush', MODE = 'own' }").with_variable("MODE", "callers");
    let look = "sh echo $KEY $MODE; drover run -- 'echo ${KEY:-none} $MODE'";
    assert_eq!(drover.ok(&["agent", "--message", look]), "hush own\nnone callers");
    assert_eq!(drover.ok(&["agent", "--env", "KEY=named", "--message", "sh echo $KEY"]), "named");
}
