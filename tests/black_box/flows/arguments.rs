//! Arguments: defaults that name variables, the short form of a default, and lists.

use super::*;

const SEND: &str = "args: {channel: '${CHANNEL:-mail}', target: {default: '${TARGET}'}, path: ~/x}\n\
    steps: [{id: send, run: 'printf \"%s|%s|%s\" ${channel} ${target} ${path}'}]";

fn run_in_shell(drover: &Drover, variables: &str, flags: &str) -> Value {
    drover.shell(&format!("{variables} drover flow run flow.yaml --wait --json {flags}")).json()
}

#[test]
fn defaults_are_expanded_and_given_values_are_not() {
    let drover = local("");
    drover.ok(&["up", "--detach"]);
    drover.write("flow.yaml", SEND);
    for (variables, flags, expected) in [
        ("HOME=/h TARGET=ops", "", "mail|ops|/h/x"),
        ("HOME=/h CHANNEL=own TARGET='$(touch ran) $HOME'", "--env CHANNEL=named", "named|$(touch ran) $HOME|/h/x"),
        ("HOME=/h", "--arg 'channel=$HOME' --arg 'path=~/y'", "$HOME||~/y"),
    ] {
        assert_eq!(run_in_shell(&drover, variables, flags)["output"], json!([expected]));
    }
    drover
        .shell("HOME= drover flow run flow.yaml")
        .expect_error(1, "the default of `path`: the variable HOME is unset");

    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "flow.yaml", "--env", "TARGET=job"]);
    drover.shell("CHANNEL=other drover cron run job").expect(0);
    let home = drover.shell("echo $HOME").expect(0);
    assert_eq!(drover.at_rest("f4")["output"], json!([format!("mail|job|{}/x", home.trim())]));

    drover.write("flow.yaml", "args: {day: $(touch ran)}\nsteps: [{id: a, run: 'echo ${day}'}]");
    assert!(drover.run(&["flow", "check", "flow.yaml"]).expect(1).contains("command substitution with `$(…)`"));
    drover.run(&["flow", "run", "flow.yaml"]).expect_error(1, "the default of `day`");
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn a_client_without_a_state_directory_supplies_the_variables() {
    let server = NatsServer::start("");
    let (host, client) = (Drover::using(&server.url(), ""), Drover::using(&server.url(), ""));
    let (_gateway, _worker) = (host.start_gateway(), host.start_worker(&[]));
    client.write("flow.yaml", SEND);
    assert_eq!(run_in_shell(&client, "HOME=/h TARGET=ops", "--scratch")["output"], json!(["mail|ops|/h/x"]));

    let params = json!({ "files": [{ "path": "flow.yaml", "text": SEND }], "options": { "scratch": true } });
    let reply = server.client().request_raw("flow.run", &json!({ "v": 1, "params": params }).to_string());
    assert_contains(&reply["error"]["message"], "the variable HOME, but the flow has no caller's environment");
}

#[test]
fn a_nested_default_survives_a_restore_and_no_other_variable_does() {
    let drover = local("");
    drover.write(
        "child.yaml",
        "args: {a: '${TARGET:-lost}', b: $OVERRIDDEN}\nsteps: [{id: c, run: 'printf %s ${a}${b}'}]",
    );
    drover.write(
        "flow.yaml",
        "steps: [{id: ask, approval: true}, {id: child, workflow: child.yaml, workflow_args: {b: ' $HOME'}}]",
    );
    run_in_shell(&drover, "TARGET=ops OVERRIDDEN=s3cret UNUSED=s3cret", "");
    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "flow.yaml"]);
    // A backup omits the environment of a job if it is more than the minimal one, as an API client can make it.
    let extend = "UPDATE environments SET variables = json_insert(variables, '$[#]', json_array('TARGET', 's3cret'))";
    drover.sql().execute(extend, []).unwrap();
    drover.ok(&["backup", "copy"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(drover.work().join("copy")).unwrap()).contains("s3cret"));
    drover.ok(&["down"]);
    drover.ok(&["restore", "copy"]);
    drover.ok(&["resume"]);
    let run = text(&drover.json(&["cron", "run", "job"])["taskId"]);
    assert_contains(
        &drover.await_status(&run, "failed")["error"],
        "TARGET, but the backup omitted the job's environment",
    );
    drover.ok(&["resume", "--with-minimal-env"]);
    assert_eq!(drover.json(&["flow", "approve", "f1", "--wait"])["output"], json!(["ops $HOME"]));
}

#[test]
fn a_list_is_joined_by_commas_and_still_drives_a_loop() {
    let drover = local("");
    let each = "{id: each, for_each: '${list}', steps: [{id: s, run: 'printf %s $item.json'}]}";
    drover.write("child.yaml", format!("args: {{list: }}\nsteps: [{each}]"));
    drover.write(
        "flow.yaml",
        format!(
            "args: {{repo: x, list: [a, 'b,c']}}\nsteps:\n- {each}\n\
             - {{id: child, workflow: child.yaml, workflow_args: {{list: '${{list}}'}}}}\n\
             - {{id: say, run: 'printf \"%s \" ${{repo}} ${{list}} $LOBSTER_ARG_LIST $each.json.1.s $child.json.1.s'}}"
        ),
    );
    assert_eq!(run_in_shell(&drover, "", "")["output"], json!(["x a,b,c a,b,c b,c b,c "]));
    assert_eq!(
        run_in_shell(&drover, "", r#"--args-json '{"list": [1, [2, 3]]}'"#)["output"],
        json!(["x 1,2,3 1,2,3 [2,3] [2,3] "])
    );
}
