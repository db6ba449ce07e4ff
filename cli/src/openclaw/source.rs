//! The files of OpenClaw's state directory, in both of its layouts. One that is damaged or unknown stops the import.

use super::database::{Database, Record, damaged};
use super::relaxed_json::parse_json5;
use crate::input;
use drover_bus::api::{ImportReport, RecordKind};
use drover_bus::json_numbers::deserialize_value;
use drover_bus::{Context, Error};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The newest first, whose records count if another file has them too.
const DATABASES: [&str; 3] = ["state/openclaw.sqlite", "tasks/runs.sqlite", "flows/registry.sqlite"];
const JOBS: &str = "cron/jobs.json";
const LARGEST_FILE: usize = 64 << 20;

#[derive(Default)]
pub struct Source {
    pub tasks: Vec<Record>,
    pub origins: Vec<Record>,
    pub flows: Vec<Record>,
    /// Whole jobs, each with its `state`.
    pub jobs: Vec<Record>,
    /// Entries of the jobs' histories.
    pub runs: Vec<Record>,
}

fn holds_state(directory: &Path) -> bool {
    DATABASES.iter().chain([&JOBS]).any(|file| directory.join(file).exists())
}

/// Where OpenClaw would keep its state, if it has any there.
pub fn default_directory() -> Option<PathBuf> {
    let named = std::env::var_os("OPENCLAW_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".openclaw"))).filter(|directory| holds_state(directory))
}

impl Source {
    pub fn read(directory: &Path, report: &mut ImportReport) -> Result<Self, Error> {
        directory.read_dir().doing(|| format!("read the directory {}", directory.display()))?;
        if !holds_state(directory) {
            let (directory, files) = (directory.display(), DATABASES.join(", "));
            return Err(Error::not_found(format!("{directory} is not OpenClaw's: it has none of {files} and {JOBS}")));
        }
        let mut source = Self::default();
        for name in DATABASES.into_iter().filter(|name| directory.join(name).exists()) {
            source.read_database(&directory.join(name), name, report)?;
        }
        if directory.join(JOBS).exists() {
            source.read_jobs(&directory.join(JOBS))?;
        }
        source.read_histories(&directory.join("cron/runs"), report)?;
        Ok(source)
    }

    fn read_database(&mut self, path: &Path, name: &str, report: &mut ImportReport) -> Result<(), Error> {
        let mut db = Database::open(path)?;
        if !["task_runs", "flow_runs", "cron_jobs"].iter().any(|table| db.has(table)) {
            let path = path.display();
            return Err(Error::invalid(format!("{path} has an unknown format: no table of tasks, flows or cron jobs")));
        }
        self.tasks.extend(db.take("task_runs", &["task_id", "runtime", "task", "status", "created_at"])?);

        let mut origins = db.take("task_delivery_state", &["task_id"])?;
        db.parse(&mut origins, "task_id", "requester_origin_json")?;
        self.origins.extend(origins);

        let mut flows = db.take("flow_runs", &["flow_id", "status", "goal", "created_at", "updated_at"])?;
        for column in ["requester_origin_json", "state_json", "wait_json"] {
            db.parse(&mut flows, "flow_id", column)?;
        }
        self.flows.extend(flows);

        let mut jobs = db.take("cron_jobs", &["job_id", "job_json"])?;
        db.parse(&mut jobs, "job_id", "job_json")?;
        db.parse(&mut jobs, "job_id", "state_json")?;
        for mut row in jobs {
            let mut job = object(row.remove("job_json"), path, "a job")?;
            job.extend(row.remove("job_id").map(|id| ("id".into(), id)));
            let updated_at = row.remove("runtime_updated_at_ms").or(row.remove("updated_at"));
            self.jobs.push(with_state(job, row.remove("state_json"), updated_at));
        }

        let mut runs = db.take("cron_run_logs", &["job_id", "entry_json"])?;
        db.parse(&mut runs, "job_id", "entry_json")?;
        for mut row in runs {
            self.runs.push(object(row.remove("entry_json"), path, "a run")?);
        }
        if let others @ [_, ..] = db.others().as_slice() {
            report.leave_out(RecordKind::File, name, format!("the tables {}", others.join(", ")));
        }
        Ok(())
    }

    fn read_jobs(&mut self, path: &Path) -> Result<(), Error> {
        let Value::Array(jobs) = read_store(path)? else { return Err(damaged(path, "its jobs are not a list")) };
        let state_file = path.with_file_name("jobs-state.json");
        let mut states = if state_file.exists() {
            object(Some(read_store(&state_file)?), &state_file, "jobs")?
        } else {
            Record::new()
        };
        for job in jobs {
            let job = object(Some(job), path, "a job")?;
            let id = job.get("id").or(job.get("jobId")).and_then(Value::as_str);
            let newer = id.and_then(|id| states.remove(id)).unwrap_or_default();
            self.jobs.push(with_state(job, newer.get("state").cloned(), newer.get("updatedAtMs").cloned()));
        }
        Ok(())
    }

    fn read_histories(&mut self, directory: &Path, report: &mut ImportReport) -> Result<(), Error> {
        if !directory.exists() {
            return Ok(());
        }
        let files = directory.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut files: Vec<PathBuf> = files.doing(|| format!("read the directory {}", directory.display()))?;
        files.retain(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
        files.sort();
        files.iter().try_for_each(|file| self.read_history(file, report))
    }

    fn read_history(&mut self, path: &Path, report: &mut ImportReport) -> Result<(), Error> {
        let bytes = input::read(path, LARGEST_FILE)?;
        let bytes = bytes.trim_prefix("\u{feff}".as_bytes());
        let lines = (1..).zip(bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii));
        let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
        while let Some((number, line)) = lines.next() {
            match serde_json::from_slice::<Record>(line) {
                Ok(entry) if entry.contains_key("ts") && entry.contains_key("jobId") => self.runs.push(entry),
                // A crash while a line is appended leaves its beginning.
                Err(cause) if cause.is_eof() && line.starts_with(b"{") && lines.peek().is_none() => {
                    let place = format!("cron/runs/{}:{number}", path.file_name().unwrap_or_default().display());
                    report.leave_out(RecordKind::File, &place, "its last line, which is cut short");
                }
                _ => return Err(damaged(path, format!("line {number} is not the record of a run"))),
            }
        }
        Ok(())
    }
}

fn object(value: Option<Value>, path: &Path, what: &str) -> Result<Record, Error> {
    match value {
        Some(Value::Object(record)) => Ok(record),
        _ => Err(damaged(path, format!("{what} is not an object"))),
    }
}

fn with_state(mut job: Record, state: Option<Value>, updated_at: Option<Value>) -> Record {
    job.extend(state.map(|state| ("state".into(), state)));
    job.extend(updated_at.map(|at| ("updatedAtMs".into(), at)));
    job
}

/// The `jobs` of a file that people also edit, and so may be JSON5.
fn read_store(path: &Path) -> Result<Value, Error> {
    let text = &input::text(path, LARGEST_FILE)?;
    let store = serde_json::from_str(text).or_else(|_| parse_json5(text)).map_err(|cause| damaged(path, cause))?;
    let unknown = |why: String| Error::invalid(format!("{} has an unknown format: {why}", path.display()));
    let mut store = match store {
        Value::Object(store) => store,
        jobs => return Ok(jobs),
    };
    if let Some(version) = store.get("version").filter(|version| version.as_f64() != Some(1.0)) {
        return Err(unknown(format!("its version is {version}")));
    }
    store.remove("jobs").ok_or_else(|| unknown("it has no jobs".into()))
}

/// Reads each record as a `T`, and reports those that cannot be read or repeat an id.
pub fn typed<T: DeserializeOwned>(
    records: Vec<Record>,
    kind: RecordKind,
    key: &str,
    report: &mut ImportReport,
) -> Vec<T> {
    let mut seen = HashSet::new();
    let read = |record: Record| {
        let id = record.get(key).and_then(Value::as_str).unwrap_or("without an id").to_owned();
        match deserialize_value(record) {
            Ok(typed) if seen.insert(id.clone()) => return Some(typed),
            Ok(_) => report.leave_out(kind, &id, "a second record with this id"),
            Err(cause) => report.leave_out(kind, &id, format!("all of it, since drover cannot read it: {cause}")),
        }
        None
    };
    records.into_iter().filter_map(read).collect()
}

/// Reports the fields that drover has no place for. Each name follows `prefix`.
pub fn leave_out_fields(fields: &Record, prefix: &str, kind: RecordKind, id: &str, report: &mut ImportReport) {
    let names: Vec<_> =
        fields.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| format!("{prefix}{name}")).collect();
    if !names.is_empty() {
        report.leave_out(kind, id, names.join(", "));
    }
}
