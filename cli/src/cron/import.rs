//! `drover cron import`: a crontab's lines become jobs that behave as they did under cron.

use super::crontab::{self, Entry, Kind, Problem};
use super::daemon::{Daemon, Dialect, find_host_zone, is_overridden_by_shell};
use super::reimport::has_other_dialect;
use super::{build_crontab_caller, note_if_not_started_at_boot, read_jobs, show};
use crate::account::Account;
use crate::app::App;
use crate::input;
use crate::render::{self, Table, counted};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{EditJob, ImportJobs};
use drover_bus::cron::{CommandPayload, Job, JobSpec, JobState, Missed, Overlap, Payload, SessionTarget, fresh_job_id};
use drover_bus::schedule::Schedule;
use drover_bus::text::{hex_digest, one_line, shorten};
use drover_bus::{Error, Timestamp, to_json};
use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const LARGEST_CRONTAB: usize = 8 << 20;
const KEY_PREFIX: &str = "crontab:";

#[derive(Args)]
pub struct Import {
    /// The crontab; - is stdin, as in `crontab -l | drover cron import -`
    file: PathBuf,
    /// It is a system crontab, with a user before each command
    #[arg(long)]
    system: bool,
    /// The cron implementation that the crontab is written for [default: this host's]
    #[arg(long, value_name = "CRON")]
    dialect: Option<Dialect>,
    /// Show what would be added, and add nothing
    #[arg(long)]
    dry_run: bool,
    /// Turn the jobs on; first take them out of cron, or they run twice
    #[arg(long)]
    enable: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    jobs: Vec<Job>,
    warnings: Vec<Problem>,
    added: usize,
    dry_run: bool,
    dialect: Dialect,
    dialect_source: DialectSource,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum DialectSource {
    Flag,
    Host,
    Default,
}

impl Import {
    fn refusal(&self, problems: &[Problem]) -> Error {
        let lines = problems
            .iter()
            .take(20)
            .map(|problem| format!("{}, line {}: {}\n", input::name(&self.file), problem.line, problem.message));
        Error::invalid(lines.collect::<String>() + "Nothing was imported.")
    }

    fn origin(&self) -> String {
        let file = std::path::absolute(&self.file).ok().filter(|_| self.file != Path::new(input::STDIN));
        format!("Imported from {}", file.map_or("stdin".into(), |file| file.display().to_string()))
    }

    /// A job is known again by what it does and when, so that importing twice adds nothing.
    fn specs(&self, entries: &[Entry], default_zone: Option<&str>) -> Vec<JobSpec> {
        let mut seen = HashMap::<String, u32>::new();
        let spec = |Entry { mut schedule, key_schedule, shell, command, input, env, comment, .. }| {
            let identity =
                hex_digest(to_json(&(&key_schedule, command.trim_end(), &input)).as_bytes())[..24].to_owned();
            let copy = *seen.entry(identity.clone()).and_modify(|count| *count += 1).or_insert(1);
            let name = shorten(&one_line(comment.as_ref().unwrap_or(&command)), 60);
            let cwd = env.get("HOME").cloned();
            if let Schedule::Cron { tz: zone @ None, .. } = &mut schedule {
                *zone = default_zone.map(str::to_owned);
            }
            let argv = vec![shell, "-c".into(), command];
            let payload = Payload::Command(CommandPayload {
                argv,
                cwd,
                env,
                input,
                timeout_seconds: Some(0),
                ..Default::default()
            });
            JobSpec {
                id: fresh_job_id(),
                name,
                description: Some(self.origin()),
                declaration_key: Some(format!("{KEY_PREFIX}{identity}:{copy}")),
                enabled: self.enable,
                session_target: Some(SessionTarget::Isolated),
                missed: Missed::Skip,
                overlap: Overlap::Allow,
                local: true,
                ..JobSpec::new(schedule, payload)
            }
        };
        entries.iter().cloned().map(spec).collect()
    }

    fn select_dialect(&self, root: &Path) -> (Dialect, DialectSource) {
        match self.dialect {
            Some(dialect) => (dialect, DialectSource::Flag),
            None => Dialect::detect(root)
                .map_or((Dialect::Generic, DialectSource::Default), |dialect| (dialect, DialectSource::Host)),
        }
    }

    pub async fn run(self, app: &App) -> Result<()> {
        let (account, kind) = (Account::current()?, if self.system { Kind::System } else { Kind::User });
        // Old crontabs have other encodings in their comments. `problem` refuses them anywhere else.
        let content = String::from_utf8_lossy_owned(input::read(&self.file, LARGEST_CRONTAB)?);
        let root = Path::new("/");
        let (dialect, dialect_source) = self.select_dialect(root);
        let daemon = Daemon::load(root, dialect, &account, kind);
        let parsed =
            crontab::parse(&content, kind, &account.name, &daemon).map_err(|problems| self.refusal(&problems))?;
        let lines: Vec<_> = parsed.entries.iter().map(|entry| entry.line).collect();
        let host_zone = find_host_zone(root);
        let specs = self.specs(&parsed.entries, host_zone.as_deref().filter(|zone| is_overridden_by_shell(zone)));
        let problems: Vec<_> = specs
            .iter()
            .zip(&lines)
            .filter_map(|(spec, line)| Some(Problem { line: *line, message: problem(spec)? }))
            .collect();
        if !problems.is_empty() {
            return Err(self.refusal(&problems).into());
        }
        let source = app.source().await?;
        let mut known: HashMap<_, _> = read_jobs(true, None, |page| source.read(page))
            .await?
            .into_iter()
            .map(|job| (job.spec.declaration_key.clone(), job))
            .collect();
        let earlier: Vec<_> = specs.iter().map(|spec| known.remove(&spec.declaration_key)).collect();
        let mut warnings = parsed.warnings;
        let mut new_schedules = Vec::new();
        for (index, (entry, job)) in parsed.entries.iter().zip(&earlier).enumerate() {
            let Some(Job { spec: stored, .. }) = job else { continue };
            if has_other_dialect(&stored.schedule, entry, host_zone.as_deref()) {
                let (id, old, new) = (&stored.id, stored.schedule.in_words(), specs[index].schedule.in_words());
                // A detected dialect is only an assumption, so it does not reschedule an existing job.
                let message = if self.dialect.is_some() {
                    new_schedules.push((index, specs[index].schedule.clone()));
                    format!("the schedule of job {id} changes from \"{old}\" to \"{new}\"")
                } else {
                    format!("job {id} keeps its schedule, \"{old}\"; --dialect {dialect} changes it to \"{new}\"")
                };
                warnings.push(Problem { line: entry.line, message });
            }
        }
        warnings.sort_by_key(|warning| warning.line);
        let is_stale = |job: &Job| job.spec.description == Some(self.origin()) && job.spec.enabled;
        warnings.extend(known.into_values().filter(is_stale).map(|Job { spec, .. }| {
            let message = format!(
                "job {} ({}) is no longer in the crontab, and still runs; `drover cron rm {0}` removes it",
                spec.id,
                show::work(&spec)
            );
            Problem { line: 0, message }
        }));
        warnings.extend(daemon.warnings.into_iter().map(|message| Problem { line: 0, message }));
        let added = earlier.iter().filter(|job| job.is_none()).count();
        let mut report = Report { added, jobs: Vec::new(), warnings, dry_run: self.dry_run, dialect, dialect_source };
        if self.dry_run {
            let now = Timestamp::now();
            let unsaved = |(spec, earlier): (JobSpec, Option<Job>)| {
                let spec = earlier.map_or(spec.clone(), |earlier| spec.imported_over(&earlier.spec));
                Job::new(spec, now, now, JobState::default())
            };
            report.jobs = specs.into_iter().zip(earlier).map(unsaved).collect();
            for (index, schedule) in new_schedules {
                report.jobs[index].spec.schedule = schedule;
            }
        } else if !specs.is_empty() {
            let client = app.connect_or_start().await?;
            let imported =
                client.call(&ImportJobs { caller: Some(build_crontab_caller(app, &specs)), jobs: specs }).await;
            let imported = imported.map_err(|refusal| match refusal.index.and_then(|index| lines.get(index)) {
                Some(line) => self.refusal(&[Problem { line: *line, message: refusal.message }]),
                None => refusal,
            })?;
            (report.jobs, report.added) = (imported.jobs, imported.added);
            for (index, schedule) in new_schedules {
                let Job { spec, updated_at_ms, .. } = report.jobs[index].clone();
                let caller = Some(build_crontab_caller(app, [&spec]));
                let edit = EditJob { job: JobSpec { schedule, caller, ..spec }, updated_at_ms: Some(updated_at_ms) };
                report.jobs[index] = client.call(&edit).await?;
            }
            self.enable.then(|| note_if_not_started_at_boot(app));
        }
        app.print(&report, |report| text(report, &lines))
    }
}

pub fn is_imported_command(spec: &JobSpec) -> bool {
    matches!(spec.payload, Payload::Command(_))
        && spec.declaration_key.as_ref().is_some_and(|key| key.starts_with(KEY_PREFIX))
}

/// What only this host can tell of a job, which runs nowhere else.
fn problem(spec: &JobSpec) -> Option<String> {
    let Payload::Command(command) = &spec.payload else { return None };
    if to_json(command).contains(char::REPLACEMENT_CHARACTER) {
        return Some("it, or a variable above it, is not UTF-8; save the file as UTF-8".into());
    }
    command.cwd.as_ref().filter(|cwd| !Path::new(cwd).is_dir()).map(|cwd| format!("its HOME, {cwd}, does not exist"))
}

fn text(report: &Report, lines: &[usize]) -> String {
    let row = |(Job { spec, status, .. }, line): (&Job, &usize)| {
        let id = if report.dry_run { "-".into() } else { spec.id.clone() };
        [line.to_string(), id, status.to_string(), spec.schedule.in_words(), show::work(spec)]
    };
    let table = Table::new(&["Line", "Job", "Status", "Schedule", "Command"], report.jobs.iter().zip(lines).map(row));
    let warnings: String = report
        .warnings
        .iter()
        .map(
            |Problem { line, message }| {
                if *line > 0 { format!("\nLine {line}: {message}") } else { format!("\nNote: {message}") }
            },
        )
        .collect();
    let (added, known) = (counted(report.added as u64, "job"), report.jobs.len() - report.added);
    let mut summary =
        format!("{} {added}; {known} had been imported before.", if report.dry_run { "Would add" } else { "Added" });
    if report.jobs.iter().any(|job| !job.spec.enabled) {
        summary +=
            " They arrive disabled, since cron still fires them: take them out of cron, then import with --enable.";
    }
    let reason = match report.dialect_source {
        DialectSource::Flag => "from --dialect",
        DialectSource::Host => "detected on this host; use --dialect for a crontab from another",
        DialectSource::Default => "as this host has neither Debian's cron nor cronie; --dialect selects one",
    };
    summary = format!("Cron dialect: {}, {reason}.\n{summary}", report.dialect);
    format!("{}\n{}\n{summary}", table.or("The crontab holds no jobs of yours."), render::inert_lines(&warnings))
}
