//! A damaged or unknown file is named, and nothing is imported.

use super::*;

const ONE_TASK: &str =
    "INSERT INTO task_runs (task_id, runtime, task, status, created_at) VALUES ('fine', 'cli', 'x', 'failed', 1);";

#[test]
fn one_bad_file_stops_the_whole_import() {
    let drover = Drover::new(Bus::Socket, "");
    let refused = |cause: &str| drover.run(&["import", "openclaw", "claw"]).expect_error(1, cause);
    refused("cannot read the directory claw");
    write(&drover, "notes.txt", "");
    refused("claw is not OpenClaw's");

    database(&drover, "tasks/runs.sqlite", &format!("{TASKS} {ONE_TASK}"));
    let sound = std::fs::read(place(&drover, "tasks/runs.sqlite")).unwrap();
    let (state, jobs) = ("state/openclaw.sqlite", "cron/jobs.json");
    let (runs, run) = ("cron/runs/j.jsonl", r#"{"ts":1,"jobId":"j","status":"ok"}"#);
    let files: [(&str, Vec<u8>, &str); 16] = [
        (runs, b"garbage\n".into(), "j.jsonl is damaged (line 1 "),
        (runs, format!("{run}\ngarbage").into(), "j.jsonl is damaged (line 2 "),
        (runs, format!("{{\"ts\":4\n{run}\n").into(), "j.jsonl is damaged (line 1 "),
        (runs, b"{\"other\":1}\n".into(), "j.jsonl is damaged (line 1 "),
        (runs, b"{\"ts\":1,\"jobId\":\"\xff\"}\n".into(), "j.jsonl is damaged (line 1 "),
        (state, b"this is no database, whatever its name says".into(), "openclaw.sqlite is damaged"),
        (state, sound[..sound.len() / 2].into(), "openclaw.sqlite is damaged"),
        (state, Vec::new(), "unknown format"),
        (jobs, Vec::new(), "jobs.json is damaged"),
        (jobs, br#"{"version":1,"jobs":[{"id":"#.into(), "jobs.json is damaged"),
        (jobs, br#"{"version":2,"jobs":[]}"#.into(), "its version is 2"),
        (jobs, br#"{"version":1,"jobs":[7]}"#.into(), "a job is not an object"),
        (jobs, b"\xff\xfe{\0}\0".into(), "not UTF-8"),
        (jobs, b"[".repeat(200_000), "nests over 100 levels"),
        (jobs, br#"["]\"]",']',/*]*/"#.repeat(200_000), "nests over 100 levels"),
        (jobs, b"[//]\n".repeat(200_000), "nests over 100 levels"),
    ];
    for (name, content, cause) in files {
        write(&drover, name, content);
        refused(cause);
        std::fs::remove_file(place(&drover, name)).unwrap();
    }
    let tables = [
        ("CREATE TABLE flow_runs (flow_id, status)", "flow_runs lacks the column goal"),
        (
            "CREATE TABLE cron_jobs (job_id, job_json); INSERT INTO cron_jobs VALUES ('j', '{')",
            "job_json of \"j\" is not JSON",
        ),
    ];
    for (sql, cause) in tables {
        database(&drover, state, sql);
        refused(cause);
        std::fs::remove_file(place(&drover, state)).unwrap();
    }
    assert!(!drover.ledger().exists());
    assert_eq!(added(&import(&drover, &[])), [1, 0, 0]);
}

#[test]
fn a_record_that_cannot_be_kept_is_named_and_the_others_arrive() {
    let drover = Drover::new(Bus::Socket, "");
    let odd = "INSERT INTO task_runs (task_id, runtime, task, status, created_at) VALUES
        ('status', 'cli', 'x', 'paused', 1), ('word', 'cli', 'x', 'lost', 'noon'), ('time', 'cli', 'x', 'lost', -1),
        ('esc\x1b[2J', 'cli', 'x', 'lost', 1), ('long', 'cli', hex(zeroblob(1500)), 'lost', 2)";
    database(&drover, "tasks/runs.sqlite", &format!("{TASKS} {ONE_TASK} {odd}"));
    let report = drover.ok(&["import", "openclaw", "claw"]);
    for said in [
        "Imported 2 tasks",
        "task status: all",
        "task word: all",
        "task time: all",
        "task esc\\u{1b}",
        "task long: text past",
    ] {
        assert!(report.contains(said), "{said} in {report}");
    }
    assert_eq!(drover.submit(&[], "true"), "3");
}
