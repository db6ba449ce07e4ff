//! What drover needs from a service manager, and the running of that manager's commands.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::unit::Launch;

/// Runs an argv to its end. Tests put a recorder in its place.
pub(super) type Run<'a> = dyn FnMut(&[String]) -> Result<()> + 'a;

/// A service manager, as it concerns one unit. Planning may ask it questions, but changes nothing.
pub(super) trait Manager {
    /// Where the unit's file belongs.
    fn path(&self) -> &Path;
    fn is_enabled(&self) -> bool;
    /// Fails, with another way to start `launch`, if this manager does not run the host.
    fn check_running(&self, launch: &Launch) -> Result<()>;
    fn plan_install(&self, launch: &Launch, run: &mut Run) -> Plan;
    fn plan_stop(&self, run: &mut Run) -> Vec<Step>;
    fn remove_files(&self) -> Result<()>;
}

pub(super) struct Plan {
    pub manager: &'static str,
    pub name: String,
    pub starts_at: &'static str,
    pub text: String,
    /// To perform once the text is in place.
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    pub argv: Vec<String>,
    /// What to try if it fails.
    advice: String,
}

impl Step {
    pub fn new(argv: &[&str], advice: &str) -> Self {
        Self { argv: argv.iter().map(|word| word.to_string()).collect(), advice: advice.to_owned() }
    }

    pub fn perform(&self, run: &mut Run) -> Result<()> {
        run(&self.argv).map_err(|cause| anyhow!("`{}` failed ({cause:#}); {}", self.argv.join(" "), self.advice))
    }
}

pub(super) fn execute(argv: &[String]) -> Result<()> {
    let (program, arguments) = argv.split_first().context("the command is empty")?;
    let output = Command::new(program).args(arguments).output()?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

pub(super) fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}
