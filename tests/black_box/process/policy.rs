//! What a worker agrees to run: security levels, the allowlist and approvals.

use super::calls::Calls;
use drover_tests::*;

fn await_approval(drover: &Drover, id: &str) -> Value {
    eventually("the request for approval", || {
        let list = drover.json(&["approvals", "list"]);
        list["approvals"].as_array()?.iter().find(|approval| approval["approvalId"] == id).cloned()
    })
}

#[test]
fn deny_runs_nothing_by_any_door() {
    let drover = Drover::on_nats("[exec]\nsecurity = 'deny'\nask = 'always'");
    drover.run(&["run", "--", "touch ran"]).expect_error(126, "\"deny\"");
    drover.run(&["exec", "--elevated", "--", "touch ran"]).expect_error(126, "\"deny\"");
    let reply = drover.tool(json!({ "tool": "exec", "command": "touch ran", "security": "full" }));
    assert!(reply["status"] == "failed" && text(&reply["text"]).contains("\"deny\""), "{reply}");
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn the_allowlist_judges_an_argv() {
    let drover = Drover::on_nats("[exec]\nsecurity = 'allowlist'\nallowlist = ['echo', 'seq 1', 'printenv']");
    assert_eq!(drover.ok(&["run", "--", "echo", "a; touch ran"]), "a; touch ran");
    assert_eq!(drover.ok(&["run", "--", "echo 'two  words' \"x\""]), "two  words x");
    assert_eq!(drover.ok(&["run", "--", "seq 1 2"]), "1\n2");
    drover.write("echo", "#!/bin/sh\ntouch ran\n");
    drover.shell("chmod +x echo").expect(0);
    for line in [
        "touch ran",
        "seq 2 3",
        "seq 10",
        "./echo",
        "echo; touch ran",
        "echo && touch ran",
        "echo\ntouch ran",
        "echo | touch ran",
        "echo $(touch ran)",
        "echo \"`touch ran`\"",
        "echo > ran",
        "A=b echo",
    ] {
        drover.run(&["run", "--", line]).expect_error(126, "allowlist");
    }
    drover.run(&["run", "--", "sh", "-c", "echo"]).expect_error(126, "allowlist");
    drover.run(&["run", "--env", "A=b", "--", "echo"]).expect_error(126, "sets variables");
    assert_eq!(drover.shell("PATH=$PWD:$PATH drover run -- echo real").expect(0), "real");
    drover.shell("CALLERS=1 drover run -- printenv CALLERS").expect(1);
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn a_command_that_awaits_approval_holds_no_slot() {
    let drover =
        Drover::on_nats("[worker]\nslots = 1\n[exec]\nsecurity = 'allowlist'\nallowlist = ['echo']\nask = 'on-miss'");
    let (allowed, denied) = (drover.submit(&["--env", "A=b"], "echo $A >> ran"), drover.submit(&[], "touch denied"));
    assert_holds(&await_approval(&drover, &allowed), json!({ "command": "echo $A >> ran", "env": ["A"] }));
    await_approval(&drover, &denied);
    assert!(text(&drover.show(&allowed)["waitingFor"]).contains("approval"));
    assert_eq!(drover.ok(&["run", "--", "echo free"]), "free");

    drover.ok(&["restart"]);
    assert_eq!(drover.read("ran"), "");
    drover.ok(&["approvals", "allow", &allowed]);
    drover.await_status(&allowed, "succeeded");
    drover.ok(&["approvals", "allow", &allowed]);
    drover.ok(&["approvals", "deny", &denied]);
    assert!(text(&drover.await_status(&denied, "failed")["error"]).contains("denied"));
    drover.run(&["approvals", "allow", &denied]).expect_error(1, "waits for no approval");
    assert!(drover.read("ran") == "b\n" && !drover.work().join("denied").exists());

    let again = drover.json(&["tasks", "retry", &allowed]);
    await_approval(&drover, &text(&again["taskId"]));
}

#[test]
fn an_exec_that_awaits_approval_is_a_session() {
    let drover = Drover::on_nats("[exec]\nask = 'always'");
    let (allowed, killed) = (drover.background(&[], "echo ran"), drover.background(&[], "true"));
    await_approval(&drover, &allowed);
    await_approval(&drover, &killed);
    assert!(text(&drover.act(&allowed, "poll", json!({}))["text"]).contains("approval"));
    drover.ok(&["process", "kill", &killed]);
    drover.ok(&["approvals", "allow", &allowed]);
    assert_eq!(drover.drain(&allowed).0, "ran\n");
    assert_eq!(drover.ok(&["approvals", "list"]), "Nothing waits for approval.");
}

#[test]
fn an_unanswered_request_expires() {
    let drover = Drover::on_nats("[exec]\nask = 'always'\napproval_timeout = '200ms'");
    drover.run(&["run", "--retries", "2", "--", "touch ran"]).expect_error(126, "approv");
    drover.run(&["approvals", "allow", "1"]).expect_error(1, "waits for no approval");
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn an_approved_command_cannot_approve_its_children() {
    let drover = Drover::on_nats("[exec]\nask = 'always'");
    let parent = drover.submit(&[], "drover approvals allow $(drover submit -- true)");
    await_approval(&drover, &parent);
    drover.ok(&["approvals", "allow", &parent]);
    drover.await_status(&parent, "failed");
    await_approval(&drover, "2");
}
