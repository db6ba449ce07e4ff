//! Runs whose supervisors, keeper or host go away.

use super::*;

const RESUMES: &str = "resume = true\nenv = { LOADS = '1', ON_LOAD = ";
const WORKS: &str = "tool work | gate a | say done";

fn kill_keeper(drover: &Drover, id: &str) {
    let client = number(&drover.await_field(id, "progressSummary", "work")["pid"]);
    send_signal(parent_of(client as u32), Signal::KILL);
}

#[test]
fn a_run_ends_with_its_worker_and_gateway_dead_and_its_answer_arrives() {
    let drover = with_agent("");
    let roles = (drover.start_gateway(), drover.start_worker(&[]));
    let id = drover.spawn(&[], WORKS);
    let client = number(&drover.await_field(&id, "progressSummary", "work")["pid"]);
    drop(roles);
    drover.open_gate("a");
    until("the run's end", || !is_alive(client as u32));
    let _roles = (drover.start_gateway(), drover.start_worker(&[]));
    assert_holds(&drover.ended(&id), json!({ "status": "succeeded", "terminalSummary": "done", "attempt": 1 }));
}

#[test]
fn a_run_whose_keeper_is_killed_resumes_only_if_that_was_asked_for_and_offered() {
    for config in ["env = { LOADS = '1' }", "resume = true"] {
        let drover = with_agent(config);
        kill_keeper(&drover, &drover.spawn(&[], WORKS));
        assert_holds(&drover.ended("1"), json!({ "status": "lost", "attempt": 1 }));
    }
    let drover = with_agent(&format!("{RESUMES}'say resumed' }}"));
    kill_keeper(&drover, &drover.spawn(&[], WORKS));
    assert_holds(&drover.ended("1"), json!({ "status": "succeeded", "terminalSummary": "resumed", "resumes": 1 }));
    assert!(drover.prompts()[1].contains("was cut off"));
    assert_eq!((drover.heard("session/new").len(), each(&drover.inbox("main"), "taskId")), (1, vec!["1".into()]));
}

#[test]
fn a_run_resumes_after_a_reboot() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = with_agent(&format!("{RESUMES}'say resumed' }}"));
    let (_gateway, worker) = (drover.start_gateway(), drover.start_worker(&[]));
    drover.await_field(&drover.spawn(&[], WORKS), "progressSummary", "work");
    drop(worker);
    kill_keeper(&drover, "1");
    let _worker = drover.start_in_another_boot("worker");
    let attempts = json!([{ "error": "its host restarted while it ran" }]);
    assert_holds(
        &drover.ended("1"),
        json!({ "status": "succeeded", "terminalSummary": "resumed", "attempts": attempts }),
    );
}

#[test]
fn an_agent_that_crashes_at_every_resume_is_given_up() {
    let drover = with_agent(&format!("{RESUMES}'crash corrupt state' }}"));
    kill_keeper(&drover, &drover.spawn(&[], WORKS));
    let task = drover.ended("1");
    assert_holds(&task, json!({ "status": "lost", "attempt": 3 }));
    assert_contains(&task["error"], "given up after 2 tries to resume it");
    assert_contains(&task["error"], "corrupt state");
    assert_eq!(drover.heard("session/load").len(), 2);
}

#[test]
fn a_cancelled_follow_up_leaves_the_running_turn_resumable() {
    let drover = with_agent(&format!("{RESUMES}'say resumed' }}"));
    let key = text(&drover.json(&["spawn", "--mode", "session", WORKS])["childSessionKey"]);
    drover.await_field("1", "progressSummary", "work");
    drover.ok(&["tasks", "cancel", &drover.ok(&["session", "send", &key, "say never"])]);
    kill_keeper(&drover, "1");
    assert_eq!(drover.ended("1")["terminalSummary"], "resumed");
}
