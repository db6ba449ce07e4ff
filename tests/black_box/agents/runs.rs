//! One run: its verdict, its answer, its transcript, and agents that misbehave.

use super::*;

fn a_spawn_returns_at_once_and_its_answer_reaches_the_requester(bus: Bus) {
    let drover = Drover::new(bus, &scripted("bot"));
    let script = "say Looking. | think hmm | plan read fix test | gate a | tool grep | gate b | completed grep | novelty \
        | usage | say All  | say fixed.";
    let spawned = drover.json(&["spawn", "--session", "agent:me:main", script]);
    let id = text(&spawned["taskId"]);
    assert_eq!(spawned["status"], "accepted");
    assert!(text(&spawned["childSessionKey"]).starts_with("agent:bot:subagent:"));
    drover.await_field(&id, "progressSummary", "1 of 3 steps done: fix");
    drover.open_gate("a");
    drover.await_field(&id, "progressSummary", "grep");
    drover.open_gate("b");
    let usage = json!({ "inputTokens": 100, "outputTokens": 20, "contextTokens": 120, "cost": 0.25 });
    let record = json!({ "status": "succeeded", "runtime": "subagent", "agentId": "bot", "terminalSummary": "All fixed.", "usage": usage });
    assert_holds(&drover.ended(&id), record);
    assert!(text(&drover.inbox("agent:me:main")[0]["text"]).ends_with(&format!("(task {id}).\nAll fixed.")));
    let transcript = "Looking.\n[thinking] hmm\n[plan] [x] read\n[plan] [>] fix\n[plan] [ ] test\n[tool] grep\n\
        [tool done] grep\n    output of the tool\nAll fixed.";
    assert_eq!(drover.ok(&["tasks", "logs", &id]), format!("> {script}\n{transcript}"));
}

on_both_buses!(a_spawn_returns_at_once_and_its_answer_reaches_the_requester);

#[test]
fn the_verdict_is_the_protocols_and_never_the_proses() {
    let drover = with_agent("");
    for (script, error) in [
        ("say half an answer | error model overloaded", "model overloaded"),
        ("say half an answer | stop max_tokens", "max_tokens"),
        ("say half an answer | stop refusal", "refusal"),
        ("say half an answer | stop something_new", "something_new"),
        ("say half an answer | crash out of memory", "exited with code 3; its stderr: out of memory"),
    ] {
        let task = drover.ended(&drover.spawn(&["--label", "job"], script));
        assert_holds(&task, json!({ "status": "failed", "terminalSummary": null }));
        assert_contains(&task["error"], error);
    }
    assert!(each(&drover.inbox("main"), "text").iter().all(|text| text.contains("failed") && !text.contains("half")));
    let task = drover.ended(&drover.spawn(&["--runtime", "acp"], "say failed | tool make | failed make"));
    assert_holds(&task, json!({ "status": "succeeded", "runtime": "acp", "terminalSummary": "failed" }));
    assert_eq!(drover.heard("session/new").last().unwrap()["mcpServers"], json!([]));
}

#[test]
fn an_agent_that_cannot_be_spoken_to_fails_with_the_cause_and_frees_its_slot() {
    let agents = [
        ("missing", "['/no/such/agent']", "/no/such/agent"),
        ("dies", "['sh', '-c', 'echo no licence >&2; exit 9']", "code 9; its stderr: no licence"),
        ("junk", "['sh', '-c', 'echo Welcome; exec sleep 600']", "printed \"Welcome\""),
        ("binary", "['sh', '-c', 'printf \"\\377\\n\"; exec sleep 600']", "not text"),
        ("endless", "['cat', '/dev/zero']", "longer than 32 MiB"),
        ("mute", "['sleep', '600']\nstart_timeout = '1s'", "no session within 1s"),
        ("orphans", "['sh', '-c', 'sleep 600 & exit 5']", "code 5"),
    ];
    let tables: String =
        agents.iter().map(|(name, command, _)| format!("[agents.{name}]\ncommand = {command}\n")).collect();
    let drover = with_agent(&format!("env = {{ NEEDS_LOGIN = '1' }}\n{tables}[worker]\nslots = 1\n"));
    for (name, _, cause) in agents.into_iter().chain([("bot", "", "needs a login")]) {
        let task = drover.ended(&drover.spawn(&["--agent", name], "say hi"));
        assert_holds(&task, json!({ "status": "failed", "survivors": null }));
        assert_contains(&task["error"], cause);
    }
    drover.run(&["spawn", "--agent", "nobody", "hi"]).expect_error(1, "no worker has the agent \"nobody\"");
    assert_eq!(drover.tasks()[0]["status"], "failed");
    drover.run(&["spawn", "hi"]).expect_error(1, "default_agent");
    drover.run(&["tasks", "retry", &text(&drover.tasks()[0]["taskId"])]).expect_error(1, "had no agent");
    drover.run(&["spawn", " "]).expect_error(1, "empty");
}

#[test]
fn drover_agent_waits_and_prints_the_whole_answer() {
    let drover = with_agent("");
    assert_eq!(drover.ok(&["agent", "--message", "long 100000"]), "x".repeat(100_000));
    assert_holds(&drover.show("1"), json!({ "runtime": "cli", "notifyPolicy": "silent" }));
    assert_eq!(drover.ok(&["tasks", "answer", "1"]).len(), 100_000);
    drover.run(&["agent", "--message", "error no credit"]).expect_error(1, "no credit");
    let waiting = drover.start(&["agent", "--message", "tool think | gate never"]);
    drover.await_field("3", "progressSummary", "think");
    waiting.signal(Signal::INT);
    assert!(waiting.finish().expect_interrupt().contains("cancelled"));
    assert_eq!(drover.inbox("main"), json!([]));
}

#[test]
fn a_plain_command_can_be_an_agent() {
    let agent =
        "[agents.upper]\nprotocol = 'plain'\ncommand = ['sh', '-c', 'echo noise >&2; tr a-z A-Z; exit ${CODE:-0}']";
    let drover = local(agent);
    assert_eq!(
        drover.run_with_stdin(&["agent", "--message", "-"], "\u{feff}hello $(x) سلام").expect(0),
        "HELLO $(X) سلام"
    );
    drover.run(&["agent", "--env", "CODE=2", "--message", "hi"]).expect_error(1, "code 2; its stderr: noise");
}

#[test]
fn a_cancel_asks_first_and_then_ends_the_whole_tree() {
    let drover = with_agent("");
    let id = drover.spawn(&[], "sh setsid sleep 600 >/dev/null 2>&1 & echo $! >browser | gate never");
    let browser = drover.pid_in("browser");
    assert_holds(
        &drover.json(&["tasks", "cancel", &id])["task"],
        json!({ "status": "cancelled", "stopReason": "cancelled" }),
    );
    assert_eq!(drover.heard("session/cancel").len(), 1);
    assert!(!is_alive(browser));
}

#[test]
fn an_agent_that_ignores_everything_is_killed_at_its_timeout() {
    let drover = with_agent("[worker]\nslots = 1\n");
    let id = drover.spawn(&["--timeout", "5s"], "sh echo $PPID >agent | hang");
    let agent = drover.pid_in("agent");
    assert_contains(&drover.json(&["session", "inbox", "main", "--wait"])["notices"][0]["text"], "timed out");
    assert_eq!((text(&drover.show(&id)["status"]), is_alive(agent)), ("timed_out".into(), false));
    drover.ok(&["run", "--", "true"]);
}

#[test]
fn a_run_goes_only_to_a_worker_that_has_its_agent() {
    let server = NatsServer::start("");
    let (here, there) = (Drover::using(&server.url(), ""), Drover::using(&server.url(), &scripted("bot")));
    let _roles = (here.start_gateway(), here.start_worker(&[]), there.start_worker(&[]));
    assert_eq!(here.ok(&["agent", "--message", "sh echo $DROVER_STATE_DIR"]), there.state().display().to_string());
}

#[test]
fn a_confined_worker_gives_an_agent_no_way_around_its_policy() {
    let listed = with_agent("[exec]\nsecurity = 'allowlist'\nallowlist = ['true']\n").with_variable("PLANTED", "yes");
    assert_eq!(listed.ok(&["agent", "--message", "sh echo ${PLANTED:-no}"]), "no");
    listed.run(&["agent", "--env", "LD_PRELOAD=x", "--message", "say hi"]).expect_error(126, "no --env");
    with_agent("[exec]\nsandbox = true\n").run(&["agent", "--message", "say hi"]).expect_error(126, "sandbox");
}
