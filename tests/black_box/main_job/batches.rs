//! Batches: all of one is queued, or none.

use drover_tests::*;

on_both_buses!(a_batch_runs_each_line_once_however_often_it_is_sent);

fn a_batch_runs_each_line_once_however_often_it_is_sent(bus: Bus) {
    let drover = Drover::new(bus, "");
    let batch: String = (0..300).map(|n| format!("echo {n} >> ran\n")).collect();
    let send =
        || drover.run_with_stdin(&["submit", "--batch", "-", "--run-id", "nightly", "--wait"], batch.clone()).expect(0);
    let ids = send();
    assert_eq!(ids.lines().collect::<Vec<_>>(), (1..=300).map(|id| id.to_string()).collect::<Vec<_>>());
    assert_eq!((send(), drover.read("ran").lines().count()), (ids, 300));
    assert_eq!(drover.show("nightly:300")["task"], "echo 299 >> ran");
}

#[test]
fn a_file_reads_the_same_as_people_save_it() {
    let drover = Drover::on_nats("");
    drover.write("lines", "\u{feff}# a comment\r\n\r\n  printf one > a\r\nprintf two > b");
    drover.write("objects", "\u{feff}{ \"argv\": [\"touch\", \"c d\"] }\r\n\r\n{\"command\":\"printf $X > e\",\"env\":{\"X\":\"three\"},\"timeout\":\"1m\",\"label\":\"L\"}");
    drover.ok(&["submit", "--batch", "lines", "--wait"]);
    drover.ok(&["submit", "--batch-json", "objects", "--label", "default", "--wait"]);
    assert_eq!(["a", "b", "e"].map(|name| drover.read(name)), ["one", "two", "three"]);
    assert!(drover.work().join("c d").exists());
    assert_eq!(
        (&drover.show("3")["label"], &drover.show("4")["label"], &drover.show("4")["timeoutMs"]),
        (&json!("default"), &json!("L"), &json!(60_000))
    );
}

#[test]
fn a_bad_line_is_named_and_nothing_is_queued() {
    let drover = Drover::on_nats("");
    drover.submit(&["--run-id", "taken"], "true");
    let cases = [
        ("{\"argv\":", "not a JSON object"),
        ("[\"true\"]", "not a JSON object"),
        ("{\"argv\":[]}", "the command is empty"),
        ("{\"argv\":[\"a\\u0000\"]}", "NUL byte"),
        ("{\"argv\":[\"true\"],\"lable\":\"x\"}", "the nearest known key is `label`"),
        ("{\"argv\":[\"true\"],\"workdir\":\"nowhere\"}", "does not exist"),
        ("{\"argv\":[\"true\"],\"after\":\"77777\"}", "unknown dependency"),
        ("{\"argv\":[\"false\"],\"runId\":\"taken\"}", "has another command"),
    ];
    for (line, cause) in cases {
        drover.write("batch", format!("{}\n{line}\n", "{\"argv\":[\"true\"]}\n".repeat(3)));
        let ran = drover.run(&["submit", "--batch-json", "batch"]);
        assert!(ran.stderr.contains("batch, line 5: "), "{ran:?}");
        ran.expect_error(1, cause);
    }
    drover.run(&["submit", "--batch", "batch", "--unique", "key"]).expect_error(1, "only a batch's first line");
    drover.write("batch", b"true\necho caf\xe9\n");
    drover.run(&["submit", "--batch", "batch"]).expect_error(1, "line 2: it is not UTF-8");
    assert_eq!(
        (drover.json(&["status"])["tasks"]["total"].as_i64(), drover.submit(&[], "true").as_str()),
        (Some(1), "2")
    );
}

#[test]
fn short_tasks_do_not_wait_behind_a_long_one_that_they_were_sent_ahead_of() {
    let drover = Drover::on_nats("[worker]\nslots = 1\n");
    drover.write("batch", format!("{}{}\n{}", "true\n".repeat(200), gate("go"), "true\n".repeat(50)));
    drover.ok(&["submit", "--batch", "batch"]);
    drover.await_status("201", "running");
    let _second = drover.start_worker(&[]);
    until("the rest to finish", || drover.json(&["status"])["tasks"]["byStatus"]["succeeded"] == 250);
}

#[test]
fn a_batch_shows_its_progress_on_a_terminal() {
    let (drover, screen) = (Drover::on_nats(""), Drover::new(Bus::Socket, ""));
    drover.ok(&["up", "--detach"]);
    drover.write("batch", format!("true\ntrue\n{}\n", gate("go")));
    let line = format!(
        "cd {}; DROVER_STATE_DIR={} drover submit --batch batch --wait",
        drover.work().display(),
        drover.state().display()
    );
    let terminal = screen.submit(&["--pty"], &line);
    until("the bar", || screen.run(&["process", "log", &terminal, "--screen"]).stdout.contains("2/3"));
    drover.open_gate("go");
    screen.ok(&["wait", &terminal]);
    assert!(screen.ok(&["process", "log", &terminal, "--screen"]).ends_with("3 tasks: 3 succeeded"));
}
