//! The checks that need no gateway: the configuration, the state directory, the ledger and its disk.

use super::Check;
use crate::app::App;
use crate::openclaw;
use crate::render::counted;
use drover_bus::Error;
use drover_bus::api::Disk;
use drover_gateway::LedgerHealth;
use indicatif::HumanBytes;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The WAL alone may grow to 16 MiB.
const FULL_BELOW: u64 = 32 << 20;
const LOW_BELOW: u64 = 1 << 30;

pub fn examine(app: &App) -> Vec<Check> {
    let mut checks = vec![configuration(app)];
    checks.extend(exposed_directories(app));
    if app.nats.is_none() || app.home.ledger().exists() {
        let health = drover_gateway::check_ledger(&app.home);
        let has_imports = matches!(health, Ok(Some(LedgerHealth { has_imports: true, .. })));
        checks.push(ledger(health));
        checks.extend(openclaw::default_directory().filter(|_| !has_imports).as_deref().and_then(not_imported));
    }
    checks.extend(Disk::under(&app.home.ledger()).map(|free| disk(&app.home.path().display().to_string(), free)));
    checks
}

fn configuration(app: &App) -> Check {
    match app.config() {
        Ok(_) if app.home.config().exists() => Check::ok("config", format!("{} is valid", app.home.config().display())),
        Ok(_) => Check::ok("config", "there is no config.toml, so the defaults hold"),
        Err(problem) => Check::error("config", problem.message, "mend the file, and then run `drover restart`"),
    }
}

/// These hold environments, the bus's password and output.
fn exposed_directories(app: &App) -> impl Iterator<Item = Check> {
    let directories = ["tasks", "run", "workers", "logs"].map(|name| app.home.path().join(name));
    directories.into_iter().filter_map(|path| {
        let mode = path.metadata().ok()?.permissions().mode() & 0o777;
        let home_is_open = app.home.path().metadata().ok()?.permissions().mode() & 0o011 != 0;
        let path = path.to_string_lossy();
        let remedy = format!("run `chmod 700 {}`", shlex::try_quote(&path).ok()?);
        (home_is_open && mode & 0o077 != 0)
            .then(|| Check::error("privacy", format!("other users can open {path} (mode {mode:o})"), remedy))
    })
}

fn not_imported(directory: &Path) -> Option<Check> {
    let directory = directory.to_string_lossy();
    let remedy = format!(
        "see what would come over with `drover import openclaw {} --dry-run`",
        shlex::try_quote(&directory).ok()?
    );
    Some(Check::warn("openclaw", format!("{directory} holds OpenClaw's tasks or cron jobs"), remedy))
}

fn ledger(health: Result<Option<LedgerHealth>, Error>) -> Check {
    match health {
        Ok(None) => Check::ok("ledger", "there is none yet; the first task creates it"),
        Ok(Some(health)) => Check::ok(
            "ledger",
            format!("sound, with {} in {}", counted(health.tasks, "task"), HumanBytes(health.bytes)),
        ),
        Err(problem) => Check::error(
            "ledger",
            problem.message,
            "run `drover down` and `drover restore FILE`; with no backup, move the directory tasks/ aside to start empty",
        ),
    }
}

pub fn disk(whose: &str, Disk { free_bytes }: Disk) -> Check {
    let detail = format!("{} free for {whose}", HumanBytes(free_bytes));
    let remedy = "free some space, or lower `retention` under [tasks] and `max_total_log_bytes` under [worker]";
    match free_bytes {
        ..FULL_BELOW => Check::error("disk", detail, remedy),
        FULL_BELOW..LOW_BELOW => Check::warn("disk", detail, remedy),
        _ => Check::ok("disk", detail),
    }
}
