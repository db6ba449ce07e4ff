//! Input is accepted with its obvious meaning, or rejected with its cause.

use drover_tests::*;

#[test]
fn ambiguous_or_ineffective_input_is_rejected_with_its_cause() {
    let drover = local("[agents.bot]\nprotocol = 'plain'\ncommand = ['cat']\n");
    drover.write("flow.yaml", "steps: [{id: only, run: 'true'}]");
    let cases = [
        ("submit --queue 'builds ' -- true", "white space"),
        ("submit --session 'ops ' -- true", "white space"),
        ("submit --run-id 'once ' -- true", "white space"),
        ("submit --unique 'key ' -- true", "white space"),
        ("submit --workdir '/tmp ' -- true", "white space"),
        ("queue pause 'builds '", "white space"),
        ("worker --queue 'builds '", "white space"),
        ("flow run flow.yaml --queue 'builds '", "white space"),
        ("flow create goal --controller mine --session 'ops '", "white space"),
        ("agent --session 'chat ' --message hello", "white space"),
        ("cron add --every 1h --queue 'builds ' -- true", "white space"),
        ("cron add --every 1h --workdir '' -- true", "is empty"),
        ("submit --timeout 6M -- true", "ambiguous"),
        ("cron add --every 1M -- true", "ambiguous"),
        ("cron add --at 1M -- true", "ambiguous"),
        ("submit --delay 1,000 -- true", "not a duration"),
        ("submit --retry-delay 5s -- true", "without retries"),
        ("cron add --every 1h --retry-delay 5s -- true", "without --retries"),
        ("cron add --every 1h --delete-after-run -- true", "one-shot"),
        ("cron add --every 1h --missed skip --missed-cap 3 -- true", "--missed all"),
        ("cron add --every 1h --retries 1 --system-event tick", "cannot fail"),
    ];
    for (arguments, cause) in cases {
        let output = drover.shell(&format!("drover {arguments}"));
        assert!(output.code != 0 && output.stderr.contains(cause), "{arguments}: {output:?}");
    }
    let in_latin1 = "name=$(printf 'caf\\351') && mkdir -p $name && cd $name && drover";
    drover.shell(&format!("{in_latin1} cron add --every 1h -- true")).expect_error(1, "not UTF-8");
    drover.shell(&format!("{in_latin1} spawn hello")).expect_error(1, "not UTF-8");
    assert_eq!((drover.tasks().len(), &drover.json(&["cron", "status"])["jobs"]), (0, &json!(0)));
    drover.shell(&format!("{in_latin1} run -- true")).expect(0);
}

#[test]
fn lookup_ignores_surrounding_white_space() {
    let drover = local("");
    drover.complete(&["--run-id", "once", "--session", "ops", "--queue", "builds"], "true");
    for lookup in ["1 ", " once", "ops\r"] {
        assert_eq!(drover.show(lookup)["taskId"], "1");
    }
    assert_eq!(each(&drover.json(&["tasks", "list", "--queue", "builds "])["tasks"], "taskId"), ["1"]);
    assert_eq!(drover.json(&["cron", "add", "--name", "backup ", "--every", "1h", "--", "true"])["name"], "backup");
    assert_eq!(drover.json(&["cron", "show", "backup "])["name"], "backup");
}
