//! A systemd user unit. Linger makes the user's manager start at boot and outlive the last logout.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::manager::{Manager, Plan, Run, Step, remove_if_present};
use super::unit::Launch;
use crate::account::Account;

pub(super) struct Systemd {
    name: String,
    user: String,
    uid: u32,
    path: PathBuf,
    /// The link that `systemctl enable` makes.
    link: PathBuf,
    /// Exists while the user lingers.
    linger: PathBuf,
    /// Exists if the host booted with systemd.
    runtime: PathBuf,
}

impl Systemd {
    pub fn new(account: &Account, name: &str, root: &Path) -> Self {
        let (name, units) = (format!("{name}.service"), account.config.join("systemd/user"));
        Self {
            user: account.name.clone(),
            uid: account.uid,
            path: units.join(&name),
            link: units.join("default.target.wants").join(&name),
            linger: root.join("var/lib/systemd/linger").join(&account.name),
            runtime: root.join("run/systemd/system"),
            name,
        }
    }

    fn systemctl(&self, arguments: &[&str]) -> Step {
        let Self { user, uid, .. } = self;
        let advice = format!("log in as {user} without su or sudo, or set XDG_RUNTIME_DIR=/run/user/{uid}");
        Step::new(&[&["systemctl", "--user"], arguments].concat(), &advice)
    }
}

impl Manager for Systemd {
    fn path(&self) -> &Path {
        &self.path
    }

    fn is_enabled(&self) -> bool {
        self.runtime.exists() && self.link.exists() && self.linger.exists()
    }

    fn check_running(&self, launch: &Launch) -> Result<()> {
        ensure!(
            self.runtime.exists(),
            "this host does not run systemd, so no service was installed. Have its init system or the container's \
             entry point run `DROVER_STATE_DIR={} {} up`, or run that with --detach from an @reboot line in cron",
            shlex::try_quote(&launch.state_dir)?,
            shlex::try_quote(&launch.program)?,
        );
        Ok(())
    }

    fn plan_install(&self, launch: &Launch, _: &mut Run) -> Plan {
        let advice = format!("run `sudo loginctl enable-linger {}`, then install again", self.user);
        // Linger comes first: it also starts the manager that the other steps talk to.
        let linger = (!self.linger.exists()).then(|| Step::new(&["loginctl", "enable-linger", &self.user], &advice));
        let enable = [self.systemctl(&["daemon-reload"]), self.systemctl(&["enable", "--now", &self.name])];
        let steps = linger.into_iter().chain(enable).collect();
        Plan { manager: "systemd", name: self.name.clone(), starts_at: "boot", text: text(launch), steps }
    }

    fn plan_stop(&self, _: &mut Run) -> Vec<Step> {
        self.runtime.exists().then(|| self.systemctl(&["disable", "--now", &self.name])).into_iter().collect()
    }

    fn remove_files(&self) -> Result<()> {
        remove_if_present(&self.link)?;
        remove_if_present(&self.path)
    }
}

fn text(launch: &Launch) -> String {
    let command = command_line(&launch.program);
    let state_dir = quote(&format!("DROVER_STATE_DIR={}", launch.state_dir));
    let search_path = quote(&format!("PATH={}", launch.search_path));
    format!(
        "\
# Written by `drover service install`, which replaces it. Keep changes in a drop-in: systemctl --user edit
[Unit]
Description=drover background work
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Environment={state_dir}
Environment={search_path}
Restart=on-failure
RestartSec=5
# Running tasks share this unit's cgroup, and must outlive a stop or a restart.
KillMode=process
# A task that runs out of memory must not take the service with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
"
    )
}

/// systemd refuses quotes and backslashes in a program's path, and has no escape for `$` there. In an argument they
/// are all fine, so such a path goes to a shell as one, and `exec` keeps drover the main process.
fn command_line(program: &str) -> String {
    if program.chars().all(|letter| letter.is_alphanumeric() || "/._-+@% ".contains(letter)) {
        return format!("{} up", quote(program));
    }
    format!(r#"/bin/sh -c 'exec "$$0" up' {}"#, quote(&program.replace('$', "$$")))
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
