//! `drover import openclaw`: reads OpenClaw's state directory, and hands its records to the gateway.

mod database;
mod flows;
mod history;
mod jobs;
mod old_spellings;
mod relaxed_json;
mod report;
mod source;
mod tasks;

pub use source::default_directory;

use crate::app::App;
use crate::cron::creator;
use anyhow::Result;
use clap::{Args, Subcommand};
use drover_bus::api::{FormerTask, ImportRecords, ImportReport, RecordKind};
use drover_bus::config::Config;
use drover_bus::cron::{JobSpec, Payload};
use drover_bus::link::LARGEST_MESSAGE;
use drover_bus::{Error, Span, Timestamp, to_json};
use source::Source;
use std::path::{Path, PathBuf};

#[derive(Subcommand)]
pub enum Import {
    /// Take over OpenClaw's tasks, flows and cron jobs; its files are only read
    Openclaw(Openclaw),
}

#[derive(Args)]
pub struct Openclaw {
    /// OpenClaw's state directory, such as ~/.openclaw
    directory: PathBuf,
    /// Only report what an import would do
    #[arg(long)]
    dry_run: bool,
    /// Turn on the cron jobs that are on in OpenClaw; stop OpenClaw's cron first
    #[arg(long)]
    enable: bool,
    /// Leave out tasks and runs that are older than this, such as 30d
    #[arg(long, value_name = "DURATION")]
    newer_than: Option<Span>,
}

impl Import {
    pub async fn run(self, app: &App) -> Result<()> {
        let Self::Openclaw(import) = self;
        let mut read = ImportReport::default();
        let refused = |refusal: Error| Error { message: format!("nothing was imported: {refusal}"), ..refusal };
        let source = Source::read(&import.directory, &mut read).map_err(refused)?;
        let names = jobs::names(&source.jobs);
        let mut records = import.convert(source, &mut read).map_err(refused)?;
        let config = app.config()?;
        records.jobs.iter().for_each(|job| warn_of_lacks(&job.spec, config, &mut read));
        let waiting = records.jobs.iter().filter(|job| job.spec.enabled && !import.enable).count();
        records.jobs.iter_mut().for_each(|job| job.spec.enabled &= import.enable);

        let mut report = if import.dry_run {
            app.source().await?.read(records).await?
        } else {
            let client = app.connect_or_start().await?;
            records.caller = Some(creator(app, []));
            client.call(&records).await?
        };
        report.left_out.splice(..0, read.left_out);
        report.warnings.splice(..0, read.warnings);
        for remark in report.left_out.iter_mut().chain(&mut report.warnings) {
            remark.name = names.get(&jobs::usable_id(&remark.id)).filter(|_| remark.kind == RecordKind::Job).cloned();
        }
        app.print(&report, |report| report::text(report, waiting as u64))
    }
}

impl Openclaw {
    fn convert(&self, source: Source, report: &mut ImportReport) -> Result<ImportRecords, Error> {
        let home = std::env::home_dir().unwrap_or("/".into());
        let workspace = self.directory.join("workspace").canonicalize().unwrap_or(home.clone());
        let mut jobs = jobs::convert(source.jobs, &jobs::Places { home, workspace }, report);
        let mut tasks = tasks::convert(source.tasks, source.origins, report);
        history::merge(source.runs, &mut tasks, &mut jobs, report);
        self.drop_old(&mut tasks, report);
        tasks.sort_by_key(|task| task.created_at);
        let flows = flows::convert(source.flows, &tasks, report);

        let records = ImportRecords { tasks, flows, jobs, dry_run: self.dry_run, caller: None };
        let (size, limit) = (to_json(&records).len() >> 20, (LARGEST_MESSAGE >> 20) - 1);
        if size >= limit {
            let message = format!("its records come to {size} MiB, and the limit is {limit}; use --newer-than");
            return Err(Error::too_large(message));
        }
        Ok(records)
    }

    fn drop_old(&self, tasks: &mut Vec<FormerTask>, report: &mut ImportReport) {
        let Some(age) = self.newer_than else { return };
        let cutoff = Timestamp::now() - age;
        for old in tasks.extract_if(.., |task| task.created_at < cutoff) {
            report.leave_out(RecordKind::Task, &old.id, format!("all of it, since it is older than {age}"));
        }
    }
}

/// Says what a job needs, and this host lacks.
fn warn_of_lacks(spec: &JobSpec, config: &Config, report: &mut ImportReport) {
    if let Some(missing) = spec.payload.cwd().filter(|cwd| !Path::new(cwd).is_dir()) {
        report.warn(RecordKind::Job, &spec.id, format!("its directory, {missing}, does not exist on this host"));
    }
    let named = spec.named_agent();
    let has_agent = named.map_or(!config.agents.is_empty(), |agent| config.agents.contains_key(agent));
    if matches!(spec.payload, Payload::AgentTurn(_)) && !has_agent {
        let message = format!("its runs fail until a worker's config.toml has [agents.{}]", named.unwrap_or("NAME"));
        report.warn(RecordKind::Job, &spec.id, message);
    }
}
