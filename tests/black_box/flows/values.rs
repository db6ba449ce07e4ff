//! Values on their way from one step to the next: whole, unchanged, and never run.

use super::*;

#[test]
fn output_is_data_in_a_command() {
    let drover = local("");
    let hostile = "$(touch x) `touch x` \"; touch x; \" '; touch x; ' $read.stdout ${v} *";
    drover.write("value", hostile);
    let steps = "- {id: read, run: cat value}\n- id: use\n  run: printf '%s\\n' $read.stdout \"$read.stdout\" '$read.stdout' ${v} \"${UNSET:-own}\"";
    let flow = drover.at_rest(&drover.start_flow(steps, &["--arg", &format!("v={hostile}")]));
    assert_eq!(flow["output"], json!([format!("{hostile}\n").repeat(4) + "own\n"]));
    assert!(!drover.work().join("x").exists());
    assert!(!flow["tasks"].to_string().contains("touch"), "a value is in a task's record");
}

#[test]
fn sixteen_mebibytes_of_any_bytes_pass_whole_and_one_more_fails() {
    let drover = Drover::on_nats("");
    let flow = drover.run_flow(
        "- {id: make, run: head -c 16777216 /dev/urandom | tee made; echo noise >&2}\n\
         - {id: take, run: cmp - made, stdin: $make.stdout}\n\
         - {id: flood, run: head -c 16777217 /dev/zero, on_error: continue}\n\
         - {id: endless, run: exec yes}",
    );
    assert_eq!(statuses(&flow), "make:succeeded take:succeeded flood:failed endless:failed");
    assert_failed(&flow, "over the limit of 16 MiB");
    assert!(drover.run(&["flow", "output", "f1", "make"]).bytes == std::fs::read(drover.work().join("made")).unwrap());
}

#[test]
fn large_outputs_that_end_together_all_arrive() {
    let drover = local("");
    let (gateway, _worker) = (drover.start_gateway(), drover.start_worker(&["--slots", "4"]));
    let step =
        |n| format!("- {{id: s{n}, needs: [], run: 'echo $$ > pid{n}; {}; head -c 13000000 /dev/zero'}}\n", gate("go"));
    let id =
        drover.start_flow(&((0..4).map(step).collect::<String>() + "- {id: n, run: wc -c, stdin: $s3.stdout}"), &[]);
    let pids = [0, 1, 2, 3].map(|n| drover.pid_in(&format!("pid{n}")));
    drop(gateway);
    drover.open_gate("go");
    until("the commands' ends", || !pids.into_iter().any(is_alive));
    let _gateway = drover.start_gateway();
    assert_eq!(drover.at_rest(&id)["output"], json!([13_000_000]));
}

#[test]
fn a_value_that_is_not_there_fails_the_step_that_needs_it() {
    let drover = local("");
    for (prints, uses, cause) in [
        ("echo hello", "run: touch ran, stdin: $a.json", "the output of `a` is not JSON"),
        ("true", "run: touch ran, when: $a.json.ok", "is not JSON: it is empty"),
        ("echo {}", "run: touch ran $a.json.name", "`$a.json.name` has no value"),
        ("echo {}", "for_each: $a.json, steps: [{id: c, run: touch ran}]", "not a JSON array"),
        (
            "seq -s, 10001 | sed \"s/.*/[&]/\"",
            "for_each: $a.json, steps: [{id: c, run: touch ran}]",
            "at most 10000 items",
        ),
        ("head -c 200000 /dev/zero | tr \"\\0\" a", "run: touch ran $a.stdout", "pass it as `stdin`"),
        ("echo x", "run: touch ran $(($a.stdout))", "not a whole number"),
        ("true", "run: touch ran, cwd: $a.stdout", "is empty"),
        ("true", "run: touch ran, cwd: nowhere", "no worker has the directory"),
    ] {
        let flow =
            drover.run_flow(&format!("- {{id: a, run: '{prints}'}}\n- {{id: b, {uses}}}\n- {{id: z, run: touch ran}}"));
        assert_failed(&flow, cause);
        assert_eq!(statuses(&flow), "a:succeeded b:failed z:pending");
    }
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn steps_have_the_callers_environment_and_the_records_do_not() {
    let drover = local("");
    drover.ok(&["up", "--detach"]);
    drover.write("flow.yaml", "steps: [{id: a, run: 'echo $OWN $NAMED > seen', env: {STEP: s3cret-c}}]");
    let shown = drover.shell("OWN=s3cret-a drover flow run flow.yaml --env NAMED=s3cret-b --wait --json").expect(0);
    assert_eq!(drover.read("seen"), "s3cret-a s3cret-b\n");
    assert!(!shown.contains("s3cret"), "{shown}");
}

#[test]
fn a_key_is_the_longest_that_exists() {
    let drover = local("");
    drover.write(
        "j",
        r#"{"content":"A","content-type":"B","caf":"C","café":"D","名":{"a-b":[5]},"n":3,"dc":1,"dc:x":2}"#,
    );
    let flow = drover.run_flow(
        "- {id: j, run: cat j}\n- {id: whole, run: cat, stdin: $j.json.content-type, when: $j.json.content-type == B}\n\
         - {id: part, run: cat, stdin: $j.json.content-x.txt, when: '!$j.json.content-x'}\n\
         - {id: z, run: echo $whole.stdout $part.stdout $j.json.café $j.json.content-type-2 $j.json.名.a-b.0/x $(($j.json.n-1)) $j.json.dc:x $j.json.caf-$j.json.n}",
    );
    assert_eq!(flow["output"], json!(["B A-x.txt D B-2 5/x 2 2 C-3\n"]), "{flow:#}");
}

#[test]
fn no_number_is_rounded_on_its_way() {
    let (drover, n) = (local(""), "12345678901234567890123");
    let object = format!(r#"{{"id":{n},"f":0.1234567890123456789012,"s":"1.0 \" é"}}"#);
    drover.write("j", format!("[ {} ]", object.replace('é', "\\u00e9")));
    drover.write("child.yaml", "steps: [{id: c, run: cat j}]");
    drover.run_flow(
        "- {id: p, parallel: {branches: [{id: j, workflow: child.yaml}]}}\n\
         - {id: list, run: cat j}\n- {id: each, for_each: $list.json, steps: [{id: a, run: echo $item.json.id}]}\n\
         - {id: z, run: echo $p.json.j.id $each.json.0.a; cat, stdin: $j.json}",
    );
    assert_eq!(drover.ok(&["flow", "output", "f1", "z"]), format!("{n} {n}\n{object}"));
}

#[test]
fn the_json_of_a_step_without_a_result_is_never_empty() {
    let drover = local("");
    for (first, cause) in
        [("run: exit 3, on_error: continue", "failed: exited with code 3"), ("run: x, when: false", "was skipped")]
    {
        for uses in [
            "run: touch ran$a.json.dir",
            "run: touch ran, env: {D: $a.json}",
            "run: touch ran, cwd: ./$a.json.dir",
            "run: touch ran, stdin: $a.json",
        ] {
            let flow = drover.run_flow(&format!("- {{id: a, {first}}}\n- {{id: b, when: '!$a.json.dir', {uses}}}"));
            assert_failed(&flow, &format!("has no value: step `a` {cause}"));
        }
    }
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn a_branch_that_prints_text_can_win_and_be_read_by_its_id() {
    let drover = local("");
    let flow = drover.run_flow(
        "- {id: each, for_each: [1, 2], steps: [{id: b, run: 'true'}]}\n\
         - {id: p, parallel: {wait: any, branches: [{id: a, run: printf won}]}}",
    );
    assert_eq!(flow["output"], json!([{ "a": "won" }]));
    assert_eq!(drover.ok(&["flow", "output", "f1", "a"]), "won");
    drover.run(&["flow", "output", "f1", "b"]).expect_error(1, "such as each/0/b, each/1/b");
}

#[test]
fn a_setting_is_read_where_it_is_written() {
    let drover = local("");
    drover.shell("mkdir outer").expect(0);
    let flow = drover.run_flow(
        "- {id: name, run: printf top}\n\
         - {id: repos, for_each: [outer], env: {REPO: $item.json, TOP: $name.stdout}, cwd: $item.json, steps: [\
              {id: files, for_each: [inner], env: {FILE: $item.json}, steps: [\
                {id: name, run: printf hidden}, {id: say, run: 'echo $REPO $FILE $TOP > said'}]}]}",
    );
    assert_eq!((&flow["status"], &*drover.read("outer/said")), (&json!("succeeded"), "outer inner top\n"));
}

#[test]
fn a_step_that_the_files_env_names_is_waited_for_by_those_below_it() {
    let drover = local("");
    let flow = drover.run_flow(
        "- {id: login, run: 'printf %s ${TOKEN-unset}-key'}\n- {id: call, needs: [], run: 'printf %s $TOKEN'}\n\
         env: {TOKEN: $login.stdout}",
    );
    assert_holds(&flow, json!({ "output": ["unset-key"], "steps": [{}, { "needs": ["login"] }] }));
    for setting in ["env: {T: $logni.stdout}", "cwd: $logni.stdout"] {
        drover.write("typo.yaml", format!("{setting}\nsteps: [{{id: login, run: x}}, {{id: call, run: x}}]"));
        let checked = drover.shell("drover flow check typo.yaml 2>&1").expect(1);
        assert!(checked.contains("there is no step `logni`; did you mean `login`?"), "{checked}");
    }
}

#[test]
fn rounds_share_an_outer_result_and_keep_their_own() {
    let drover = local("");
    drover.write("list", r#"{"go": true, "name": "n", "items": [1, 2]}"#);
    let steps = "- {id: l, run: cat list}\n- {id: each, for_each: $l.json.items, concurrency: 2, steps: [\
        {id: own, stdin: $item.json, run: cat}, {id: say, when: $l.json.go, run: 'printf %s $l.json.name-x$own.json'}]}";
    assert_holds(&drover.run_flow(steps)["output"], json!([{ "say": "n-x1" }, { "say": "n-x2" }]));
}
