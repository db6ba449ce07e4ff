//! Short ways to put tasks in a deployment's ledger, and to read it.

use crate::{Drover, PATIENCE, Value, eventually};

impl Drover {
    /// Queues a shell line, and returns its task id.
    #[track_caller]
    pub fn submit(&self, flags: &[&str], line: &str) -> String {
        self.ok(&[&["submit"], flags, &["--", line]].concat())
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.json(&["tasks", "show", id])
    }

    /// For waits, which may begin before the task exists or the gateway answers.
    #[track_caller]
    fn try_show(&self, id: &str) -> Option<Value> {
        self.try_json(&["tasks", "show", id]).ok()
    }

    #[track_caller]
    pub fn tasks(&self) -> Vec<Value> {
        self.json(&["tasks", "list"])["tasks"].as_array().unwrap().clone()
    }

    /// Waits for the status, and fails at once on any other final one.
    #[track_caller]
    pub fn await_status(&self, id: &str, status: &str) -> Value {
        eventually(&format!("task {id} to be {status}"), || {
            let task = self.try_show(id)?;
            assert!(task["status"] == status || task["endedAt"].is_null(), "expected {status}: {task:#}");
            Some(task).filter(|task| task["status"] == status)
        })
    }

    #[track_caller]
    pub fn inbox(&self, session: &str) -> Value {
        self.json(&["session", "inbox", session])["notices"].take()
    }

    #[track_caller]
    pub fn findings(&self) -> Value {
        self.json(&["tasks", "audit"])["findings"].take()
    }

    #[track_caller]
    pub fn await_findings(&self, count: usize) -> Value {
        eventually("the findings", || Some(self.findings()).filter(|found| found.as_array().unwrap().len() == count))
    }

    #[track_caller]
    pub fn await_field(&self, id: &str, field: &str, part: &str) -> Value {
        let has_it = |task: &Value| task[field].as_str().is_some_and(|value| value.contains(part));
        eventually(&format!("{field} of task {id} to hold {part:?}"), || self.try_show(id).filter(has_it))
    }

    /// Runs a shell line to its end, and returns its task id.
    #[track_caller]
    pub fn complete(&self, flags: &[&str], line: &str) -> String {
        let id = self.submit(flags, line);
        self.run(&["wait", &id]);
        id
    }

    /// The ledger's file, to plant what the product never writes and to count what it never shows.
    pub fn sql(&self) -> rusqlite::Connection {
        let db = rusqlite::Connection::open(self.ledger()).unwrap();
        db.busy_timeout(PATIENCE).unwrap();
        db
    }
}
