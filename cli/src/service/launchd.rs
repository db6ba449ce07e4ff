//! A launchd agent, for macOS. An agent starts when its user logs in.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::manager::{Manager, Plan, Run, Step, remove_if_present};
use super::unit::Launch;
use crate::account::Account;

const ADVICE: &str = "log in at this Mac's desktop, allow drover under Login Items, and try again";

pub(super) struct Launchd {
    label: String,
    domain: String,
    /// The agent within the domain, as launchctl names it.
    target: String,
    path: PathBuf,
}

impl Launchd {
    pub fn new(account: &Account, name: &str) -> Self {
        let (label, domain) = (format!("local.{name}"), format!("gui/{}", account.uid));
        let path = account.home.join(format!("Library/LaunchAgents/{label}.plist"));
        Self { target: format!("{domain}/{label}"), label, domain, path }
    }

    /// launchctl fails when asked to load an agent twice, or to unload one that is not there.
    fn is_loaded(&self, run: &mut Run) -> bool {
        run(&["launchctl", "print", &self.target].map(String::from)).is_ok()
    }
}

impl Manager for Launchd {
    fn path(&self) -> &Path {
        &self.path
    }

    fn is_enabled(&self) -> bool {
        self.path.exists()
    }

    fn check_running(&self, _: &Launch) -> Result<()> {
        Ok(())
    }

    fn plan_install(&self, launch: &Launch, run: &mut Run) -> Plan {
        let start = if self.is_loaded(run) {
            Step::new(&["launchctl", "kickstart", &self.target], ADVICE)
        } else {
            Step::new(&["launchctl", "bootstrap", &self.domain, &self.path.to_string_lossy()], ADVICE)
        };
        let steps = vec![Step::new(&["launchctl", "enable", &self.target], ADVICE), start];
        Plan {
            manager: "launchd",
            name: self.label.clone(),
            starts_at: "login",
            text: text(&self.label, launch),
            steps,
        }
    }

    fn plan_stop(&self, run: &mut Run) -> Vec<Step> {
        self.is_loaded(run).then(|| Step::new(&["launchctl", "bootout", &self.target], ADVICE)).into_iter().collect()
    }

    fn remove_files(&self) -> Result<()> {
        remove_if_present(&self.path)
    }
}

fn text(label: &str, launch: &Launch) -> String {
    let [program, state_dir, search_path] = [&launch.program, &launch.state_dir, &launch.search_path]
        .map(|text| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>up</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>DROVER_STATE_DIR</key><string>{state_dir}</string>
    <key>PATH</key><string>{search_path}</string>
  </dict>
  <key>StandardErrorPath</key><string>{state_dir}/service.log</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key>
  <dict><key>SuccessfulExit</key><false/></dict>
  <!-- Running tasks must outlive a stop or a restart. -->
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
    )
}
