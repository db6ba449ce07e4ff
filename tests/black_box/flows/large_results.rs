//! A group whose gathered result is over 16 MiB succeeds, and only a step that uses that result fails.

use super::*;

/// JSON writes each NUL as six bytes.
const PRINT: &str = "run: head -c 1500000 /dev/zero";

#[test]
fn only_a_step_that_uses_the_result_fails() {
    let drover = local("");
    let each = format!("for_each: [1, 2], steps: [{{id: s, {PRINT}}}]");
    drover.write("child.yaml", format!("steps: [{{id: inner, {each}}}]"));
    for group in [
        each.clone(),
        "workflow: child.yaml".into(),
        format!("parallel: {{branches: [{{id: inner, {each}}}]}}"),
        format!("parallel: {{wait: any, branches: [{{id: inner, {each}}}]}}"),
    ] {
        let flow = drover.run_flow(&format!(
            "- {{id: group, {group}}}\n- {{id: free, run: 'true', when: '!$group.error'}}\n\
             - {{id: test, run: 'true', when: $group.json, on_error: continue}}\n- {{id: read, run: cat, stdin: $group.stdout}}"
        ));
        assert!(statuses(&flow).ends_with("free:succeeded test:failed read:failed"), "{flow:#}");
        assert_failed(&flow, "step `read` failed: the result of step `group` was not stored");
        assert_failed(&flow, "over the limit of 16 MiB");
    }
}

#[test]
fn gates_views_and_cron_delivery_work_without_the_result() {
    let drover = local("");
    let each = format!("for_each: [1, 2], steps: [{{id: s, {PRINT}}}]");
    drover.write(
        "job.yaml",
        format!(
            "steps:\n- {{id: first, {each}, approval: true}}\n\
             - {{id: ask, input: {{prompt: p, responseSchema: {{}}, defaults: 1}}}}\n- {{id: last, {each}}}"
        ),
    );
    drover.ok(&["cron", "add", "--name", "job", "--every", "1h", "--flow", "job.yaml", "--announce"]);
    drover.ok(&["cron", "run", "job"]);
    for step in ["first", "ask"] {
        let gate = &drover.at_rest("f1")["gates"][0];
        assert_holds(gate, json!({ "step": step, "items": null }));
        assert_contains(&gate["preview"], "over the limit of 16 MiB");
        drover.ok(&["flow", "approve", "f1"]);
    }
    assert_holds(&drover.at_rest("f1"), json!({ "status": "succeeded", "output": null }));
    assert!(drover.ok(&["flow", "show", "f1"]).contains("The output exceeds the size limit"));
    drover.run(&["flow", "output", "f1", "last"]).expect_error(1, "over the limit of 16 MiB");
    assert_eq!(drover.run(&["flow", "output", "f1", "last/1/s"]).bytes.len(), 1_500_000);
    drover.await_status("1", "succeeded");
    assert_contains(
        &drover.inbox("main")[2]["text"],
        "Flow f1 succeeded, but the result of step `last` was not stored",
    );
}
