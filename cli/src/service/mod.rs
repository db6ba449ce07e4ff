//! Has the host's service manager start `drover up`, so that schedules survive a reboot.

mod launchd;
mod manager;
mod systemd;
#[cfg(test)]
mod tests;
mod unit;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::account::Account;
use manager::{Manager, Run, Step};
use unit::Launch;

/// What an installation did, or in a dry run would do.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    /// "systemd" or "launchd".
    pub manager: &'static str,
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    /// Each is an argv.
    pub commands: Vec<Vec<String>>,
    /// "boot", or "login" for a launchd agent.
    pub starts_at: &'static str,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Uninstalled {
    pub path: PathBuf,
    /// False if nothing was installed.
    pub removed: bool,
    pub commands: Vec<Vec<String>>,
}

/// Writes, enables and starts the unit of this state directory. A unit that is running already is not restarted.
pub fn install(program: &Path, state_dir: &Path, dry_run: bool) -> Result<Installed> {
    let launch = Launch::new(program, state_dir, &std::env::var("PATH").unwrap_or_default())?;
    install_with(&*host_manager(state_dir)?, &launch, dry_run, &mut manager::execute)
}

/// Stops and removes the unit of this state directory. Linger stays on, since other units may rely on it.
pub fn uninstall(state_dir: &Path) -> Result<Uninstalled> {
    uninstall_with(&*host_manager(state_dir)?, &mut manager::execute)
}

/// Whether a unit would start this state directory's deployment after a reboot. It only looks at files.
pub fn starts_at_boot(state_dir: &Path) -> bool {
    host_manager(state_dir).is_ok_and(|manager| manager.is_enabled())
}

fn host_manager(state_dir: &Path) -> Result<Box<dyn Manager>> {
    let account = Account::current()?;
    let name = unit::name(state_dir, &account.home)?;
    Ok(if cfg!(target_os = "macos") {
        Box::new(launchd::Launchd::new(&account, &name))
    } else {
        Box::new(systemd::Systemd::new(&account, &name, Path::new("/")))
    })
}

fn install_with(manager: &dyn Manager, launch: &Launch, dry_run: bool, run: &mut Run) -> Result<Installed> {
    let plan = manager.plan_install(launch, run);
    let path = manager.path();
    if !dry_run {
        manager.check_running(launch)?;
        drover_bus::home::private_directory(launch.state_dir.as_ref())?;
        let previous = fs::read_to_string(path).ok();
        write_unit(path, &plan.text)?;
        if let Err(error) = plan.steps.iter().try_for_each(|step| step.perform(run)) {
            // A unit left behind would pass for a working one. The step's error is the one to report.
            let _ = previous.map_or_else(|| manager.remove_files(), |text| write_unit(path, &text));
            return Err(error);
        }
    }
    Ok(Installed {
        manager: plan.manager,
        name: plan.name,
        path: path.to_owned(),
        text: plan.text,
        commands: commands(plan.steps),
        starts_at: plan.starts_at,
        dry_run,
    })
}

fn uninstall_with(manager: &dyn Manager, run: &mut Run) -> Result<Uninstalled> {
    let path = manager.path().to_owned();
    if !path.try_exists().with_context(|| format!("cannot look for {}", path.display()))? {
        return Ok(Uninstalled { path, removed: false, commands: Vec::new() });
    }
    let steps = manager.plan_stop(run);
    steps.iter().try_for_each(|step| step.perform(run))?;
    manager.remove_files()?;
    Ok(Uninstalled { path, removed: true, commands: commands(steps) })
}

fn write_unit(path: &Path, text: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn commands(steps: Vec<Step>) -> Vec<Vec<String>> {
    steps.into_iter().map(|step| step.argv).collect()
}
