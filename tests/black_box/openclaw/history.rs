//! The jobs' run logs, and how the report speaks of jobs.

use super::*;

const JOBS: &str =
    "[{id: 'j1', name: 'Morning brief', schedule: '0 0 1 1 *', message: 'x', delivery: {mode: 'announce', channel: 'last'}},
    {id: 'j2', name: 'Watcher', schedule: {kind: 'on-exit', command: 'x'}, text: 'x'}]";

fn write_history(drover: &Drover, job: &str, statuses: &[&str]) {
    let line = |(ts, status)| format!("{}\r\n", json!({ "ts": ts, "jobId": job, "status": status }));
    write(drover, &format!("cron/runs/{job}.jsonl"), (1000..).zip(statuses).map(line).collect::<String>());
}

fn statuses(drover: &Drover, job: &str) -> Vec<Value> {
    drover.json(&["cron", "runs", job])["entries"].as_array().unwrap().iter().map(|run| run["status"].clone()).collect()
}

#[test]
fn a_skipped_run_never_arrives_as_a_success() {
    let drover = Drover::new(Bus::Socket, "");
    write(&drover, "cron/jobs.json", JOBS);
    write_history(&drover, "j1", &["skipped"]);
    write_history(&drover, "j2", &["error", "skipped"]);
    write_history(&drover, "gone", &["skipped", "skipped"]);
    let task = "INSERT INTO task_runs (task_id, runtime, task, status, created_at, source_id)
        VALUES ('idle', 'cron', 'x', 'succeeded', 1000, 'j1')";
    database(&drover, "tasks/runs.sqlite", &format!("{TASKS} {task}"));

    let report = import(&drover, &[]);
    assert_eq!(added(&report), [1, 0, 1]);
    let left_out = remarks(&report, "leftOut");
    for runs in ["gone: 2 skipped runs", "j2: 1 skipped run"] {
        assert!(left_out.contains(&format!("{runs}, since the job itself is not imported")), "{left_out:#?}");
    }
    assert_eq!(statuses(&drover, "j2"), ["error"]);
    assert_eq!(statuses(&drover, "j1"), ["skipped"]);
    assert!(left_out.contains(&"idle: all of it, since its run was skipped".into()));
}

#[test]
fn a_later_import_adds_the_runs_since_and_each_only_once() {
    let drover = Drover::new(Bus::Socket, "");
    write(&drover, "cron/jobs.json", JOBS);
    write_history(&drover, "j1", &["ok"]);
    import(&drover, &[]);
    write_history(&drover, "j1", &["ok", "skipped", "error"]);
    import(&drover, &["--dry-run"]);
    assert_eq!(statuses(&drover, "j1"), ["ok"]);
    for _ in 0..2 {
        import(&drover, &[]);
        assert_eq!(statuses(&drover, "j1"), ["error", "skipped", "ok"]);
    }
}

#[test]
fn the_report_names_jobs_and_the_command_that_mends_them() {
    let drover = Drover::new(Bus::Socket, "");
    write(&drover, "cron/jobs.json", JOBS);
    let report = drover.ok(&["import", "openclaw", "claw"]);
    for said in
        ["job \"Watcher\" (j2): all", "job \"Morning brief\" (j1): its notices", "drover cron edit JOB --channel"]
    {
        assert!(report.contains(said), "{said} in {report}");
    }
}
