//! Whole files: those whose results Lobster agrees on, the examples, and ones that are wrong or oddly saved.

use super::*;
use std::fs;

/// The first line of each file holds what Lobster 2026.5.22 made of it, given the same arguments and answers.
#[test]
fn results_are_the_same_as_under_lobster() {
    let drover = local("");
    let files = fs::read_dir(project_file("tests/black_box/flows/agreed")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.is_file()).collect();
    assert_eq!(files.len(), 16);
    for path in files {
        let source = fs::read_to_string(&path).unwrap();
        let header = |name: &str| source.lines().find_map(|line| line.strip_prefix(&format!("# {name}: ")));
        let args = header("args").unwrap_or("{}");
        let mut flow = drover.json(&["flow", "run", path.to_str().unwrap(), "--args-json", args, "--wait"]);
        let mut asked = Vec::new();
        while let Some(gate) = flow["gates"].get(0) {
            asked.push(json!([gate["prompt"], gate["items"]]));
            let token = text(&gate["token"]);
            flow = match header("answer") {
                Some("reject") => drover.json(&["flow", "reject", &token]),
                Some(response) => drover.json(&["flow", "approve", &token, "--response-json", response, "--wait"]),
                None => drover.json(&["flow", "approve", &token, "--wait"]),
            };
        }
        let expected: Value = serde_json::from_str(header("result").unwrap()).unwrap();
        let ours = [&flow["status"], &flow["output"], &Some(asked).filter(|asked| !asked.is_empty()).into()];
        assert_eq!(
            ours,
            [&expected["status"], &expected["output"], &expected["asked"]],
            "{}: {flow:#}",
            path.display()
        );
    }
}

#[test]
fn the_examples_run() {
    let drover = Drover::on_nats("");
    let example = |name: &str, line: &str| {
        drover.shell(&format!("cd '{}' && {line}", project_file("examples").join(name).display()))
    };
    let shown = example("weekly-report", "drover flow run weekly-report.lobster --arg week=7 --wait").expect(0);
    assert!(
        shown.contains("✓ generate-report") && shown.ends_with("Delivered: Week 7: 12 opened, 9 closed."),
        "{shown}"
    );

    example("weekly-report", "./controller 8").expect(0);
    let driven = drover.flow("f2");
    assert_holds(&driven, json!({ "status": "succeeded", "revision": 4, "currentStep": "deliver" }));
    assert_eq!(each(&driven["tasks"], "label"), ["gather-data", "generate-report", "deliver"]);

    if should_skip_without(&["jq"]) {
        return;
    }
    let brief = example("market-intel", "PATH=$PWD:$PATH drover flow run market-intel.lobster --wait --json").json();
    assert!(text(&brief["gates"][0]["preview"]).starts_with("News on chips and freight\n- https://example.com/chips"));
    let brief = drover.json(&["flow", "approve", "f3", "--wait"]);
    assert_eq!(brief["output"], json!([{ "delivered": "News on chips and freight" }]));
}

#[test]
#[ignore = "needs real samples in the folder that DROVER_SAMPLES names"]
fn real_workflows_pass_the_check() {
    let samples: Vec<_> = fs::read_dir(real_samples("lobster")).unwrap().collect();
    assert!(!samples.is_empty());
    let drover = local("");
    for sample in samples {
        let checked = drover.json(&["flow", "check", sample.unwrap().path().to_str().unwrap()]);
        assert_eq!(checked, json!({ "ok": true, "problems": [] }));
    }
}

#[test]
fn a_file_with_an_error_runs_nothing() {
    let drover = local("");
    drover.write("bad.yaml", "steps:\n  - {id: a, run: touch ran}\n  - id: b\n    pipeline: head --n 1 | json\n");
    drover
        .run(&["flow", "run", "bad.yaml"])
        .expect_error(1, "bad.yaml:4:15: error: Lobster's `pipeline` stages are not supported (head, json)");
    let checked = drover.run(&["flow", "check", "bad.yaml", "--json"]);
    assert_holds(
        &checked.json(),
        json!({ "ok": false, "problems": [{ "severity": "error", "line": 4, "column": 15 }] }),
    );
    assert_eq!(checked.code, 1);

    drover.write("args.yaml", "args: {week: {}}\nsteps: [{id: a, run: 'touch ran ${week}'}]");
    drover.run(&["flow", "run", "args.yaml"]).expect_error(1, "needs a value for its argument `week`");
    drover
        .run(&["flow", "run", "args.yaml", "--arg", "weak=1"])
        .expect_error(1, "has no argument `weak`; it has: week");
    drover.write("wide.yaml", b"\xff\xfes\0t\0");
    drover.run(&["flow", "run", "wide.yaml"]).expect_error(1, "not UTF-8");
    assert_eq!(drover.json(&["flow", "list"]), json!({ "count": 0, "status": null, "flows": [] }));
    assert!(!drover.work().join("ran").exists());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let drover = local("");
    let clean = "steps:\n  - id: a\n    run: |\n      cat <<END\n      one\n      END\n  - id: b\n    run: cat\n    stdin: $a.stdout\n";
    let as_json = r#"{"steps": [{"id": "a", "run": "echo one"},	{"id": "b", "run": "cat", "stdin": " $a.stdout "}]}"#;
    let spaced = format!("\n---\n{}\n\n", clean.replace(": ", " :   ").replace("cat\n", "cat  \n\n"));
    for saved in [clean.into(), format!("\u{feff}{}", clean.replace('\n', "\r\n")), spaced, as_json.into()] {
        let flow = drover.run_with_stdin(&["flow", "run", "-", "--wait", "--json"], saved.clone()).json();
        assert_eq!(flow["output"], json!(["one\n"]), "{saved:?}: {flow:#}");
    }
}

#[test]
fn a_run_id_starts_one_flow() {
    let drover = local("");
    let ids = [(); 2].map(|()| drover.start_flow("- {id: a, run: echo x >> ran}", &["--run-id", "once"]));
    assert_eq!((ids, &drover.at_rest("once")["status"]), (["f1".into(), "f1".into()], &json!("succeeded")));
    assert_eq!(drover.read("ran"), "x\n");
    drover.run(&["flow", "run", "flow.yaml", "--run-id", "once", "--arg", "a=1"]).expect_error(1, "belongs to flow f1");
}
