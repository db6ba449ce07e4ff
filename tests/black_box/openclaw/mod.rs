//! `drover import openclaw`.

mod bad_input;
mod history;
mod records;
mod sample;

use drover_tests::*;
use rusqlite::Connection;
use std::path::PathBuf;

const TASKS: &str = "CREATE TABLE task_runs (task_id PRIMARY KEY, runtime, task, status, created_at, started_at, ended_at,
    owner_key, run_id, source_id, label, parent_flow_id, parent_task_id, delivery_status, notify_policy, terminal_outcome);
    CREATE TABLE task_delivery_state (task_id, requester_origin_json);";

fn source(drover: &Drover) -> PathBuf {
    drover.work().join("claw")
}

fn place(drover: &Drover, name: &str) -> PathBuf {
    let path = source(drover).join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

fn write(drover: &Drover, name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(place(drover, name), content).unwrap();
}

fn database(drover: &Drover, name: &str, sql: &str) -> Connection {
    let db = Connection::open(place(drover, name)).unwrap();
    db.execute_batch(sql).unwrap();
    db
}

#[track_caller]
fn import(drover: &Drover, flags: &[&str]) -> Value {
    let ran = drover.run(&[&["import", "openclaw", "claw", "--json"], flags].concat());
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.json()
}

/// The added tasks, flows and jobs.
fn added(report: &Value) -> [u64; 3] {
    ["tasks", "flows", "jobs"].map(|kind| report[kind]["added"].as_u64().unwrap())
}

/// Each as `id: message`.
fn remarks(report: &Value, list: &str) -> Vec<String> {
    let line = |remark: &Value| format!("{}: {}", remark["id"].as_str().unwrap(), remark["message"].as_str().unwrap());
    report[list].as_array().unwrap().iter().map(line).collect()
}

fn without(record: &Value, fields: &[&str]) -> Value {
    let kept = record.as_object().unwrap().iter().filter(|(name, _)| !fields.contains(&name.as_str()));
    kept.map(|(name, value)| (name, value.clone())).collect()
}
