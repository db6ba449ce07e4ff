//! Cron jobs that give an agent a message.

use super::*;

fn run_job(drover: &Drover, flags: &[&str], message: &str) -> Value {
    let job = text(&drover.json(&[&["cron", "add", "--every", "1d", "--message", message], flags].concat())["id"]);
    drover.run(&["cron", "run", &job, "--wait"]);
    drover.show(&text(&drover.json(&["cron", "runs", &job])["entries"][0]["taskId"]))
}

#[test]
fn the_specs_command_keeps_its_conversation_and_announces_each_answer() {
    let drover = local("");
    let sent = drover.work().join("sent");
    let channel = format!(
        "[channels.slack]\nkind = 'command'\ncommand = ['sh', '-c', 'cat >>{}; echo \"$DROVER_TO\" >>{0}']\n",
        sent.display()
    );
    drover.configure(&format!(
        "[agents.echo]\nprotocol = 'plain'\ncommand = ['sh', '-c', 'echo said $(grep -c Lobster)']\n{channel}"
    ));
    let add = r#"drover cron add --name "Pazar istihbaratı özeti" --cron "0 7 * * 1-5" --tz "America/New_York" \
        --session session:market-intel --message "market-intel Lobster iş akışını çalıştır." \
        --announce --channel slack --to "channel:C1234567890" --json"#;
    let job = drover.shell(add).json();
    assert_holds(&job, json!({ "sessionTarget": "session:market-intel", "payload": { "kind": "agentTurn" } }));
    for answer in ["said 1", "said 2"] {
        drover.ok(&["cron", "run", &text(&job["id"]), "--wait"]);
        until(answer, || drover.read("sent").contains(answer));
    }
    assert!(drover.read("sent").contains("channel:C1234567890"));
}

#[test]
fn a_run_is_isolated_or_in_the_main_session_and_may_say_nothing() {
    let drover = with_agent("");
    let isolated = run_job(&drover, &[], "say NO_REPLY");
    assert_holds(
        &isolated,
        json!({ "runtime": "cron", "status": "succeeded", "notifyPolicy": "silent", "deliveryStatus": "not_applicable" }),
    );
    assert_contains(&isolated["childSessionKey"], "agent:bot:cron:");
    let copy = drover.ended(&drover.ok(&["tasks", "retry", "1"]));
    assert_eq!(copy["status"], "succeeded");
    assert_contains(&copy["childSessionKey"], ":run:2");
    assert_eq!(run_job(&drover, &["--session", "main"], "say news")["childSessionKey"], "agent:main:main");
    assert_contains(&run_job(&drover, &["--agent", "typo"], "say hi")["error"], "no worker has the agent \"typo\"");
    assert_eq!(each(&drover.inbox("main"), "text"), ["news"]);
}

#[test]
fn delivery_waits_for_descendants_and_gives_their_last_word() {
    let drover = with_agent("");
    let run = run_job(&drover, &[], r#"sh drover spawn "gate a $(printf '|') say the report" | tool x | say On it."#);
    assert_holds(&run, json!({ "status": "succeeded", "deliveryStatus": "pending" }));
    drover.ok(&["restart"]);
    assert_eq!(drover.inbox("main"), json!([]));
    drover.open_gate("a");
    assert_holds(
        &drover.json(&["session", "inbox", "main", "--wait"])["notices"],
        json!([{ "taskId": "1", "text": "the report" }]),
    );
    assert_eq!(drover.inbox(&text(&run["childSessionKey"])), json!([]));
}

#[test]
fn a_run_whose_descendants_have_nothing_to_say_keeps_its_own_word() {
    let drover = with_agent("");
    run_job(&drover, &[], r#"mcp sessions_spawn {"task":"gate a \u007c say NO_REPLY"} | tool x | say the report"#);
    drover.open_gate("a");
    assert_eq!(each(&drover.json(&["session", "inbox", "main", "--wait"])["notices"], "text"), ["the report"]);
}

#[test]
fn a_child_that_outlives_the_run_still_hears_of_its_own_child() {
    let drover = with_agent("");
    drover.write("child", "gate a | sh drover spawn 'say deep' >/dev/null 2>&1; drover session inbox $DROVER_SESSION --wait >/dev/null; echo summed up");
    run_job(&drover, &[], "sh drover spawn - <child");
    drover.open_gate("a");
    assert_eq!(each(&drover.json(&["session", "inbox", "main", "--wait"])["notices"], "text"), ["summed up"]);
}

#[test]
fn an_agent_finds_its_sessions_job_by_name_and_changes_it_without_seeing_its_secrets() {
    let drover = with_agent("");
    let add = |session| {
        let flags = "--name j --every 1d --env KEY=hush --webhook http://127.0.0.1:1/hush --command true";
        text(&drover.shell(&format!("drover cron add --json --session-key {session} {flags}")).json()["id"])
    };
    let (ours, theirs) = (add("agent:main:main"), add("other"));
    run_job(&drover, &["--session", "main"], "sh drover cron disable j --json >seen 2>&1");
    let seen = drover.read("seen");
    assert_eq!((seen.matches("hush").count(), seen.matches("(hidden)").count()), (0, 2), "{seen}");
    assert_holds(
        &drover.json(&["cron", "show", &ours]),
        json!({ "enabled": false, "payload": { "env": { "KEY": "hush" } } }),
    );
    assert_eq!(drover.json(&["cron", "show", &theirs])["enabled"], true);
}
