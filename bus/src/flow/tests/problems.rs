//! What the checker finds in a file, and where.

use crate::Error;
use crate::flow::{Checked, SourceFile, compile};

fn check(text: &str) -> Checked {
    let load = |path: &str| match path {
        "back.yaml" => Ok("steps: [{id: a, workflow: ./sub/../f.yaml}]".into()),
        "child.yaml" => Ok("args: {n: {}}\nsteps: [{id: a, run: 'echo ${n}'}]".into()),
        _ => Err(Error::not_found(format!("cannot read {path}"))),
    };
    compile(&SourceFile { path: "f.yaml".into(), text: text.into() }, &load)
}

fn problems(text: &str) -> Vec<String> {
    check(text).problems.iter().map(ToString::to_string).collect()
}

#[test]
fn each_problem_has_its_line_and_column() {
    let cases = [
        ("- {id: a, run: x}", "4:8: error: the id `a` is used twice"),
        (
            "- id: b\n  run: |\n    true\n    echo $colect.stdout",
            "7:10: error: `$colect.stdout`: there is no step `colect`; did you mean `collect`?",
        ),
        (
            "- {id: b, run: x, stdin: $a.stdot}",
            "4:26: error: `$a.stdot`: a step has no `stdot`; did you mean `stdout`?",
        ),
        ("- {id: b, run: x, aproval: true}", "4:19: error: unknown key `aproval`; did you mean `approval`?"),
        ("- {id: b, run: x, owner: me}", "4:19: warning: the key `owner` has no meaning"),
        ("- {id: b, run: x, when: $a.json = 1}", "4:25: error: the condition does not parse"),
        ("- {id: b, run: x, when: $a.approved}", "4:25: error: `$a.approved`: step `a` has no `approval`"),
        ("- {id: b, run: x $c.json}\n- {id: c, run: x}", "4:18: error: `$c.json`: step `c` comes after this one"),
        ("- {id: b, run: x, needs: c}\n- {id: c, run: x $b.json, needs: []}", "error: these steps wait for each other"),
        ("- {id: b, run: x, needs: [colect]}", "4:27: error: `needs` names `colect`"),
        (
            "- {id: b, pipeline: \"llm.invoke --p 'a | b' | head\"}",
            "4:21: error: Lobster's `pipeline` stages are not supported (llm.invoke, head)",
        ),
        ("- {id: b, run: x, command: y}", "has `run` and `command`"),
        (
            "- id: b\n  run: x\n  when: !$a.json",
            "6:9: error: YAML takes a value that starts with `!` for a tag; put it in quotes",
        ),
        ("- id: b\n  run: x\n  when: ! $a.json", "6:9: error: YAML takes"),
        ("- id: b\n  run: ! test -d /", "5:8: error: YAML takes"),
        (
            "- {id: b, run: x}\nargs: {v: {default: 1.10}}",
            "5:21: error: `1.10` would become the number 1.1; put it in quotes",
        ),
        ("- {id: b, run: x}\nargs: {v: {default: 01234}}", "`01234` would become"),
        ("- {id: b, run: x}\nargs: {v: {default: [1234e5]}}", "`1234e5` would become"),
        ("- {id: b, run: x, stdin: {n: .inf}}", "`.inf` is not a JSON number"),
        ("- {id: b, run: x}\nargs: {v: '`date`'}", "5:11: error: the default of `v`: command substitution"),
        ("- {id: b, run: x}\nargs: {v: 1, w: '${v}'}", "warning: in a default, `v` is an environment variable"),
        ("- {id: b, run: x, cwd: 'dir '}", "4:24: error: `cwd` \"dir \" begins or ends with white space"),
        ("- {id: b, run: x, queue: ' '}", "the queue is empty"),
        ("- {id: b, run: x, timeout: 6M}", "M may mean months"),
        ("- {id: b, approval: {expires: 1d6M}}", "M may mean months"),
        ("- {id: b, run: x, timeout: 1.00E+03}", "`timeout`: \"1.00E+03\" is not a duration"),
        ("- {id: b, run: x, timeout_ms: 1.000}", "in digits only"),
        ("- {id: b, run: x, timeout_ms: 1.00E+03}", "in digits only"),
        ("- id: b\n  run: x\n  timeout_ms: 1,000", "in digits only"),
        ("- {id: b, run: x, stdin: {n: 1,000}}", "4:30: error: inside {…} YAML ends `1,000` at its comma"),
        ("- {id: b, run: x, env: {MODE: 0644}}", "put it in quotes"),
        ("- {id: b, run: x, stdin: {e: [$a.json.e]}}", "4:31: warning: `$a.json.e`: it is not replaced"),
        ("- {id: b, workflow: child.yaml, workflow_args: {n: [$a.json]}}", "warning: `$a.json`: it is not replaced"),
        ("- {id: b, run: x, when: '$a.json != \"${e}\"'}\nargs: {e: {}}", "warning: `${e}`: it is not replaced"),
        ("- {id: b, approval: 'Ship $colect.json?'}", "there is no step `colect`"),
        ("- {id: b, run: x, when: $a.stdout == ok}", "4:25: warning: `$a.stdout`: it keeps its last newline"),
        ("- {id: b, run: x, when: $a.stdout != 0}", "compare `.json`"),
        ("- {id: b, run: x $a.stderr}", "add `2>&1`"),
        ("- id: b\n  run: echo \"`echo \\\"$a.json\\\"`\"", "write $(...) instead"),
        ("- id: b\n  run: |\n    cat <<E\n    ${x#${y:-$a.json}}\n    E", "in a pattern in a here-document"),
        ("- {id: b}", "this step does nothing"),
        ("- {run: x}", "a step needs an `id`"),
        ("- {id: b, run: x, timeout_ms: -1}", "4:31: error: `timeout_ms` must be a whole number"),
        ("- {id: b, run: x, on_error: go}", "use one of: stop, continue, skip_rest"),
        ("- {id: b, input: {prompt: p, responseSchema: {type: word}}}", "`responseSchema` is no JSON Schema"),
        ("- {id: b, run: 'echo ${nmae}'}", "warning: `${nmae}`: no argument"),
        ("- {id: b, workflow: back.yaml}", "back.yaml:1:27: error: f.yaml runs itself"),
        ("- {id: b, run: x, when: true, condition: false}", "warning: `condition` is ignored, since `when` is given"),
        ("- {id: b, run: x, timeout_ms: 5, timeout: 1h}", "give `timeout_ms` or `timeout`, not both"),
        ("- {id: b, approval: {required_approver: a, requiredApprover: b}}", "`requiredApprover` is ignored"),
        ("- {id: b, workflow: gone.yaml}", "4:21: error: cannot read gone.yaml"),
        ("- {id: b, workflow: child.yaml}", "needs a value for its argument `n`"),
        ("- {id: b, for_each: $a.json, steps: [{id: c, run: x $item.name}]}", "did you mean `json.name`?"),
        ("- {id: b, run: x, run: y}", "4:19: error: this cannot be read as YAML"),
        ("- id: b\n   run: [x", "f.yaml:5:"),
    ];
    for (step, expected) in cases {
        let found = problems(&format!("steps:\n- {{id: a, run: x}}\n- {{id: collect, run: x}}\n{step}\n"));
        assert!(found.len() == 1 && found[0].contains(expected), "{step}\n{found:#?}");
    }
}

#[test]
fn the_variables_of_the_shell_and_of_jq_are_no_references() {
    let command = "for name in a b; do cat $name.json $OUT.json $$.json $dir.json ${name} ${HOME}; done | jq '. as $x | $x.id, $y.size'";
    assert_eq!(problems(&format!("env: {{dir: d}}\nsteps:\n- id: a\n  run: |\n    {command}\n")), [""; 0]);
}

#[test]
fn a_step_without_needs_waits_for_all_above_it() {
    let text =
        "steps: [{id: a, run: x}, {id: b, run: x, needs: a}, {id: c, run: x $a.json, needs: []}, {id: d, run: x}]";
    let (plan, _) = check(text).into_plan().unwrap();
    let needs: Vec<_> = plan.nodes[1..].iter().map(|node| node.needs.clone()).collect();
    assert_eq!(needs, [vec![], vec![1], vec![1], vec![2, 3]]);
}

#[test]
fn what_would_grow_without_bound_is_refused() {
    let levels = (1..12).map(|n| format!("x-{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9)));
    let bomb = format!("x-0: &l0 lol\n{}steps: [{{id: a, run: x}}]", levels.collect::<String>());
    let wide = format!("x-0: &l0 {}\nx-1: [{}]", "a".repeat(1 << 20), "*l0,".repeat(10_000));
    for text in [bomb, wide, "[".repeat(100_000)] {
        assert!(problems(&text)[0].contains("cannot be read as YAML"), "{:?}", problems(&text));
    }
    let many: String = (0..10_001).map(|n| format!("- {{id: s{n}, run: x}}\n")).collect();
    assert!(problems(&format!("steps:\n{many}"))[0].contains("at most 10000 steps"));
    assert!(problems("")[0].contains("error"));
}

#[test]
fn what_keeps_its_meaning_is_not_reported() {
    let text = "# é!\nargs: {a: {default: &n 1.5}, b: {default: [-3, *n, '1.10', !!str 010, !!int 7]}}\nsteps:\n\
        - {id: a, run: '! printf ok', stdin: {price: $5.00, home: '${HOME}'}}\n- {id: b, run: x !, when: $a.stdout == ok}";
    assert_eq!(problems(text), [""; 0]);
}

#[test]
fn a_padded_queue_and_a_fractional_duration_have_their_obvious_meaning() {
    let text = "queue: 'fast '\nsteps:\n- id: a\n  run: x\n  timeout: 1.50\n  stdin: {a: 1,2: b}\n  cwd: |\n    dir\n";
    let (plan, _) = check(text).into_plan().unwrap();
    assert_eq!(plan.files[0].setting.queue.as_deref(), Some("fast"));
    assert_eq!(plan.nodes[1].timeout, Some(crate::Span(1500)));
}

#[test]
fn a_file_that_was_read_before_still_counts_toward_the_depth() {
    let load = |path: &str| match path.parse::<usize>().unwrap() {
        0 => Ok("steps: [{id: a, run: x}]".into()),
        n => Ok(format!("steps: [{{id: a, workflow: '{}'}}]", n - 1)),
    };
    let chain = |length: usize| {
        let steps: String = (0..length).map(|n| format!("- {{id: s{n}, workflow: '{n}'}}\n")).collect();
        compile(&SourceFile { path: "f.yaml".into(), text: format!("steps:\n{steps}") }, &load).into_plan().err()
    };
    assert!(chain(7).is_none());
    assert!(chain(8).unwrap().message.contains("nest at most 8 deep"));
}
