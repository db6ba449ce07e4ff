//! Conversations that go on, and sessions that are closed.

use super::*;

#[test]
fn follow_ups_take_turns_in_the_session_that_the_agent_loads() {
    let drover = with_agent("env = { LOADS = '1' }");
    let key =
        text(&drover.json(&["spawn", "--runtime", "acp", "--mode", "session", "gate a | error no"])["childSessionKey"]);
    let second = drover.shell(&format!("cd / && drover session send {key} 'say second'")).expect(0);
    assert_eq!(drover.show(&second)["waitingFor"], "task 1 to end");
    drover.open_gate("a");
    let expected =
        json!({ "status": "succeeded", "runtime": "acp", "childSessionKey": key, "terminalSummary": "second" });
    assert_holds(&drover.ended(&second), expected);
    assert_eq!(drover.heard("session/load")[0]["sessionId"], drover.heard("session/prompt")[0]["sessionId"]);
    assert_eq!(drover.prompts()[1], "say second");
    drover.ok(&["session", "stop", &key]);
    drover.run(&["session", "send", &key, "hi"]).expect_error(1, "no agent session");
}

#[test]
fn an_agent_that_cannot_load_is_told_the_earlier_turns() {
    let drover = with_agent("");
    for message in ["say first", "say second"] {
        drover.ok(&["agent", "--session", "chat", "--message", message]);
    }
    assert_eq!(
        drover.prompts()[1],
        "Earlier in this conversation:\n\nUser: say first\n\nYou: first\n\nThe new message:\n\nsay second"
    );
    let once = text(&drover.json(&["spawn", "gate never"])["childSessionKey"]);
    drover.run(&["session", "send", &once, "hi"]).expect_error(1, "--mode session");
}

#[test]
fn a_later_turn_reaches_what_an_earlier_one_started() {
    let drover = with_agent("");
    drover.ok(&["agent", "--session", "chat", "--message", r#"mcp exec {"command":"sleep 600","background":true}"#]);
    drover.ok(&["agent", "--session", "chat", "--message", r#"mcp process {"action":"kill","sessionId":2}"#]);
    assert_eq!(drover.show("2")["status"], "cancelled");
}

#[test]
fn the_sweeper_closes_what_is_finished_or_stale_and_passes_on_unread_notices() {
    let drover = with_agent("[tasks]\nsweep_interval = '200ms'\n[subagents]\nsession_ttl = '1s'\n");
    drover.ok(&["cron", "add", "--every", "1d", "--session", "session:bound", "--message", "hi"]);
    for session in ["bound", "stale"] {
        drover.ok(&["agent", "--session", session, "--message", "say hi"]);
    }
    drover.ended(&drover.spawn(&["--notify", "silent"], r#"mcp sessions_spawn {"task":"gate a \u007c say unread"} | sh drover cron add --name left --every 1d --system-event hi"#));
    drover.open_gate("a");
    assert_contains(&drover.json(&["session", "inbox", "main", "--wait"])["notices"][0]["text"], "(task 4).\nunread");
    assert_eq!(drover.json(&["cron", "show", "left"])["sessionKey"], "agent:main:main");
    until("only the bound session to be open", || {
        let mut sessions = drover.json(&["session", "list"])["sessions"].as_array().unwrap().clone();
        sessions.retain(|session| session["agentId"] == "bot");
        each(&sessions.into(), "sessionKey") == ["bound"]
    });
}

#[test]
fn a_turn_needs_success_only_of_tasks_outside_its_session() {
    let drover = with_agent("");
    let needed = drover.submit(&["--delay", "1h"], "true");
    let turn = drover.spawn(&["--mode", "session", "--after", &needed], "say hi");
    assert_eq!(drover.show(&turn)["waitingFor"], "task 1 to succeed");
}
