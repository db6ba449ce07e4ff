//! The host's cron daemon: which implementation it is, and what it gives a job before the crontab's own variables.
//! Paths are resolved below `root`, which is `/` except in tests.

mod environment_file;
mod pam;
#[cfg(test)]
mod tests;
mod zone;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::Serialize;

use super::crontab::{Kind, parse_random_delay};
use crate::account::Account;

pub use zone::{find_host_zone, is_overridden_by_shell};

pub type Environment = BTreeMap<String, String>;

const DEFAULT_PATH: &str = "/usr/bin:/bin";
const CRONIE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";
/// What a service inherits from systemd.
const SYSTEMD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin";
const CROND_BINARIES: [&str; 2] = ["/usr/sbin/crond", "/usr/bin/crond"];
const CRON_BINARY: &str = "/usr/sbin/cron";
const DEBIAN_SETTINGS: &str = "/etc/default/cron";
const CRONIE_SETTINGS: &str = "/etc/sysconfig/crond";
const UNIT_DIRECTORIES: [&str; 3] = ["/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// The cron of Debian and Ubuntu, which ignores CRON_TZ and RANDOM_DELAY
    Debian,
    /// The cron of Fedora, RHEL, Arch and openSUSE
    Cronie,
    /// Any other: CRON_TZ and RANDOM_DELAY apply, and no variables come from the host's files
    Generic,
}

impl Dialect {
    /// None if the host has no cron daemon, or an unknown one.
    pub fn detect(root: &Path) -> Option<Self> {
        let exists = |path: &str| resolve_path(root, path).is_file();
        // Configuration outlives its package, and BusyBox has a crond too, so neither file is enough alone.
        let has_cronie_service = pam::find_service(root, "crond").is_some();
        if has_cronie_service && CROND_BINARIES.into_iter().any(exists) {
            Some(Self::Cronie)
        } else if exists(CRON_BINARY) && exists(DEBIAN_SETTINGS) {
            Some(Self::Debian)
        } else {
            (exists(CRON_BINARY) && has_cronie_service).then_some(Self::Cronie)
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Debian => "debian",
            Self::Cronie => "cronie",
            Self::Generic => "generic",
        })
    }
}

pub struct Daemon {
    pub dialect: Dialect,
    pub env: Environment,
    /// From the RANDOM_DELAY that cronie inherits.
    pub stagger_ms: Option<u64>,
    /// Host configuration that could not be applied.
    pub warnings: Vec<String>,
}

impl Daemon {
    pub fn load(root: &Path, dialect: Dialect, account: &Account, kind: Kind) -> Self {
        let mut daemon = Self { dialect, env: Environment::new(), stagger_ms: None, warnings: Vec::new() };
        let path = match dialect {
            Dialect::Debian => daemon.load_debian(root),
            Dialect::Cronie => daemon.load_cronie(root, kind == Kind::System && account.uid == 0),
            Dialect::Generic => DEFAULT_PATH.to_owned(),
        };
        // Both daemons put their own variables over PAM's.
        let home = account.home.to_string_lossy();
        let defaults = [("SHELL", "/bin/sh"), ("PATH", &path), ("HOME", &home), ("LOGNAME", &account.name)];
        let user = (dialect != Dialect::Debian).then_some(("USER", account.name.as_str()));
        daemon.env.extend(defaults.into_iter().chain(user).map(|(name, value)| (name.to_owned(), value.to_owned())));
        daemon
    }

    /// Returns the default PATH.
    fn load_debian(&mut self, root: &Path) -> String {
        let default_files = [pam::DEFAULT_ENVIRONMENT_FILE, "/etc/default/locale"];
        self.env = pam::read_environment(root, "cron", &default_files, &mut self.warnings);
        let settings = environment_file::read_systemd_file(root, DEBIAN_SETTINGS, &mut self.warnings);
        let inherits_path = has_inherit_path_option(root, "cron.service", settings.get("EXTRA_OPTS"));
        self.env.get("PATH").filter(|_| inherits_path).map_or(DEFAULT_PATH, String::as_str).to_owned()
    }

    /// Returns the default PATH. Cronie opens no PAM session for root's jobs in a system crontab.
    fn load_cronie(&mut self, root: &Path, is_root_system_job: bool) -> String {
        if !is_root_system_job {
            self.env = pam::read_environment(root, "crond", &[pam::DEFAULT_ENVIRONMENT_FILE], &mut self.warnings);
        }
        let has_locale_conf = resolve_path(root, "/etc/locale.conf").exists();
        let locale_file = if has_locale_conf { "/etc/locale.conf" } else { "/etc/default/locale" };
        let mut process_env = environment_file::read_systemd_file(root, locale_file, &mut self.warnings);
        process_env.extend(environment_file::read_systemd_file(root, CRONIE_SETTINGS, &mut self.warnings));
        self.stagger_ms = process_env.get("RANDOM_DELAY").and_then(|value| parse_random_delay(value).ok()?);

        let path = if has_inherit_path_option(root, "crond.service", process_env.get("CRONDARGS")) {
            process_env.get("PATH").map_or(SYSTEMD_PATH, String::as_str).to_owned()
        } else {
            find_cronie_path(root).to_owned()
        };
        let is_inherited = |name: &str| name.starts_with("LC_") || ["LANG", "LANGUAGE", "RANDOM_DELAY"].contains(&name);
        self.env.extend(process_env.into_iter().filter(|(name, _)| is_inherited(name)));
        path
    }
}

/// Older releases of cronie have no sbin directories. The value is compiled in, so the binary shows which it has.
fn find_cronie_path(root: &Path) -> &'static str {
    let binary = CROND_BINARIES.into_iter().find_map(|path| std::fs::read(resolve_path(root, path)).ok());
    let binary = binary.unwrap_or_default();
    let has_string = |text: &str| binary.split(|byte| *byte == 0).any(|string| string == text.as_bytes());
    if has_string("CRON_TZ") && has_string(DEFAULT_PATH) && !has_string(CRONIE_PATH) {
        DEFAULT_PATH
    } else {
        CRONIE_PATH
    }
}

/// Whether the daemon is started with `-P`, as on Ubuntu, and so does not set a PATH of its own.
fn has_inherit_path_option(root: &Path, unit_name: &str, extra_options: Option<&String>) -> bool {
    let read_unit = |directory| std::fs::read_to_string(resolve_path(root, directory).join(unit_name)).ok();
    let unit = UNIT_DIRECTORIES.into_iter().find_map(read_unit).unwrap_or_default();
    let command_lines = unit.lines().filter(|line| line.starts_with("ExecStart="));
    command_lines
        .chain(extra_options.map(String::as_str))
        .flat_map(str::split_whitespace)
        .filter_map(|argument| argument.strip_prefix('-'))
        .any(|letters| letters.contains('P') && letters.chars().all(char::is_alphabetic))
}

fn resolve_path(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}
