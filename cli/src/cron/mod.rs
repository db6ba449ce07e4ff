//! `drover cron`.

mod crontab;
mod daemon;
mod flags;
mod import;
mod next;
mod reimport;
mod run;
pub mod show;

use crate::app::{App, Source};
use crate::work::caller;
use crate::{render, service};
use anyhow::Result;
use clap::{Args, Subcommand};
use drover_bus::api::{
    Caller, EditJob, GetCronStatus, JobPage, ListJobs, ListRuns, RemoveJob, RevealJobs, Runs, SetJobEnabled, ShowJob,
};
use drover_bus::cron::{Job, JobSpec};
use drover_bus::home::minimal_environment;
use drover_bus::{Error, ErrorCode, OsText};
use flags::JobFlags;
use serde_json::json;
use std::collections::HashSet;
use std::num::NonZeroU32;

pub use flags::once_at;

const REVEALED_AT_ONCE: usize = 200;
const CRON_UMASK: u32 = 0o022;

#[derive(Args)]
pub struct Named {
    /// A job's id, or its name
    job: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Cron {
    /// Add a job
    #[command(visible_alias = "create")]
    Add(Box<flags::Add>),
    /// Change a job; what you do not name stays as it is
    Edit {
        #[command(flatten)]
        job: Named,
        #[command(flatten)]
        flags: Box<JobFlags>,
    },
    /// List the enabled jobs, soonest first
    List {
        /// Disabled ones too
        #[arg(long)]
        all: bool,
        /// Only those whose session is this agent's
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
    },
    /// Show a job, with its schedule in words and its next times
    Show(Named),
    /// Print a job as JSON
    Get(Named),
    /// Remove a job; its history stays, and an attempt that has started goes on
    #[command(visible_aliases = ["remove", "delete"])]
    Rm(Named),
    /// Turn a job on, from its next slot
    Enable(Named),
    /// Turn a job off; a run that has started goes on
    Disable(Named),
    /// Run a job now, whatever its schedule
    Run(run::Run),
    /// Show what became of a job's slots, newest first
    Runs {
        /// A job's id, or its name
        #[arg(required_unless_present = "id")]
        job: Option<String>,
        /// The same, as a flag
        #[arg(long, conflicts_with = "job")]
        id: Option<String>,
        /// Only this run
        #[arg(long)]
        run_id: Option<String>,
        /// At most this many [default: 50]
        #[arg(long, value_name = "N")]
        limit: Option<NonZeroU32>,
    },
    /// Show how many jobs there are, and when the next is due
    Status,
    /// Print the next times of a cron expression
    Next(next::Next),
    /// Add the jobs of a crontab
    Import(import::Import),
}

/// A job gets its creator's PATH and account, and nothing else of the shell that it was added in.
pub fn creator<'a>(app: &App, specs: impl IntoIterator<Item = &'a JobSpec>) -> Caller {
    let named = |spec: &JobSpec| spec.payload.cwd().map(OsText::from);
    let shell = caller(app, &specs.into_iter().filter_map(named).collect::<Vec<_>>());
    let kept = minimal_environment().filter(|(name, _)| *name != "TMPDIR");
    Caller { env: shell.env.as_ref().map(|_| kept.map(|(name, value)| (name.into(), value.into())).collect()), ..shell }
}

/// Cron passes nothing of a shell to its jobs. HOME stays for imported jobs whose stored variables lack it.
fn build_crontab_caller<'a>(app: &App, specs: impl IntoIterator<Item = &'a JobSpec>) -> Caller {
    let mut caller = Caller { umask: Some(CRON_UMASK), ..creator(app, specs) };
    caller.env.iter_mut().for_each(|env| env.retain(|(name, _)| **name == *"HOME"));
    caller
}

fn note_if_not_started_at_boot(app: &App) {
    if app.is_local() && !service::starts_at_boot(app.home.path()) {
        render::note(
            "nothing starts drover at boot, so schedules stop at a reboot; `drover service install` sets that up",
        );
    }
}

async fn edit(app: &App, name: String, change: impl FnOnce(&mut JobSpec) -> Result<()>) -> Result<()> {
    let client = app.connect_or_start().await?;
    let Job { mut spec, updated_at_ms, .. } = client.call(&ShowJob { job: name, session: None }).await?;
    change(&mut spec)?;
    let is_imported = import::is_imported_command(&spec);
    spec.caller = Some(if is_imported { build_crontab_caller(app, [&spec]) } else { creator(app, [&spec]) });
    print_changed_job(app, &client.call(&EditJob { job: spec, updated_at_ms: Some(updated_at_ms) }).await?)
}

fn print_changed_job(app: &App, job: &Job) -> Result<()> {
    app.print(job, show::details)?;
    job.warnings.iter().for_each(render::note);
    Ok(())
}

async fn set_enabled(app: &App, job: String, enabled: bool) -> Result<()> {
    print_changed_job(app, &app.connect_or_start().await?.call(&SetJobEnabled { job, enabled }).await?)
}

impl Cron {
    pub async fn run(self, app: &App) -> Result<u8> {
        match self {
            Self::Add(add) => {
                let mut spec = add.into_spec()?;
                let client = app.connect_or_start().await?;
                spec.caller = Some(creator(app, [&spec]));
                print_changed_job(app, &client.call(&spec).await?)?;
                note_if_not_started_at_boot(app);
            }
            Self::Edit { job, flags } => edit(app, job.job, |spec| flags.apply(spec)).await?,
            Self::Enable(Named { job }) => set_enabled(app, job, true).await?,
            Self::Disable(Named { job }) => set_enabled(app, job, false).await?,
            Self::List { all, agent } => list(app, all, agent).await?,
            Self::Show(Named { job }) => app.print(&read_job(app, job, app.json).await?, show::details)?,
            Self::Get(Named { job }) => render::say(serde_json::to_string_pretty(&read_job(app, job, true).await?)?)?,
            Self::Rm(Named { job }) => {
                let client = app.connect_or_start().await?;
                let id = client.call(&ShowJob { job, session: None }).await?.spec.id;
                app.print(&client.call(&RemoveJob { id: id.clone() }).await?, |_| format!("Removed job {id}."))?;
            }
            Self::Run(run) => return run.run(app).await,
            Self::Runs { job, id, run_id, limit } => {
                let request =
                    ListRuns { job: job.or(id).unwrap_or_default(), run_id, limit: limit.map(u32::from), offset: 0 };
                let source = app.source().await?;
                app.print(&read_runs(request, |page| source.read(page)).await?, show::run_table)?;
            }
            Self::Status => app.print(&app.source().await?.read(GetCronStatus {}).await?, show::status)?,
            Self::Next(next) => next.run(app)?,
            Self::Import(import) => import.run(app).await?,
        }
        Ok(0)
    }
}

/// Fills in the jobs' secrets, if the caller may see them.
async fn reveal(source: &Source, jobs: &mut [Job]) -> Result<()> {
    let Source::Gateway(client) = source else { return Ok(()) };
    for page in jobs.chunks_mut(REVEALED_AT_ONCE) {
        let specs = match client.call(&RevealJobs { ids: page.iter().map(|job| job.spec.id.clone()).collect() }).await {
            Err(refusal) if refusal.code == ErrorCode::Forbidden => break,
            revealed => revealed?.jobs,
        };
        for spec in specs {
            page.iter_mut().filter(|job| job.spec.id == spec.id).for_each(|job| job.spec = spec.clone());
        }
    }
    Ok(())
}

async fn read_job(app: &App, job: String, with_secrets: bool) -> Result<Job> {
    let source = app.source().await?;
    let mut job = source.read(ShowJob { job, session: None }).await?;
    if with_secrets {
        reveal(&source, std::slice::from_mut(&mut job)).await?;
    }
    Ok(job)
}

/// Every page, each of which `read` fetches.
pub async fn read_jobs<F: Future<Output = Result<JobPage, Error>>>(
    all: bool,
    session: Option<&str>,
    read: impl Fn(ListJobs) -> F,
) -> Result<Vec<Job>> {
    let mut jobs = Vec::<Job>::new();
    loop {
        let after = jobs.last().map_or_default(|job| job.spec.id.clone());
        let page = read(ListJobs { all, after, session: session.map(str::to_owned) }).await?;
        jobs.extend(page.jobs);
        if !page.more {
            return Ok(jobs);
        }
    }
}

/// As many as `request` asks for, however few of them fit one message.
pub async fn read_runs<F: Future<Output = Result<Runs, Error>>>(
    request: ListRuns,
    read: impl Fn(ListRuns) -> F,
) -> Result<Runs> {
    let (wanted, mut runs) = (request.end(), read(request.clone()).await?);
    while runs.has_more && runs.entries.len() < wanted as usize {
        let offset = runs.entries.len() as u32;
        let page = read(ListRuns { offset, limit: Some(wanted - offset), ..request.clone() }).await?;
        runs.entries.extend(page.entries);
        runs.has_more = page.has_more;
    }
    // A slot that comes between two pages moves every entry down by one.
    let mut seen = HashSet::new();
    runs.entries.retain(|entry| seen.insert((entry.task_id, entry.scheduled_at)));
    Ok(runs)
}

async fn list(app: &App, all: bool, agent: Option<String>) -> Result<()> {
    let source = app.source().await?;
    let mut jobs = read_jobs(all, None, |page| source.read(page)).await?;
    jobs.retain(|job| agent.is_none() || agent.as_deref() == drover_bus::session::agent_of(job.spec.session()));
    jobs.sort_by_key(|job| (job.state.next_run_at_ms.is_none(), job.state.next_run_at_ms, job.created_at_ms));
    // An agent's task may see only some of the jobs that the status counts.
    let hidden = if all || app.json || agent.is_some() || app.is_inside_task() {
        0
    } else {
        source.read(GetCronStatus {}).await?.jobs.saturating_sub(jobs.len() as u64)
    };
    if app.json {
        reveal(&source, &mut jobs).await?;
    }
    let total = jobs.len();
    let envelope =
        json!({ "jobs": jobs, "total": total, "offset": 0, "limit": total, "hasMore": false, "nextOffset": null });
    app.print(&envelope, |_| show::job_table(&jobs, hidden))
}
