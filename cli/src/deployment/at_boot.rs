//! `drover service`.

use super::stop::make_way_for_successors;
use super::supervisor::{DETACHED, MARKER};
use crate::app::App;
use crate::service::{self, Installed};
use anyhow::Result;
use clap::Subcommand;
use drover_bus::home::Role;

#[derive(Subcommand)]
pub enum Service {
    /// Set up a systemd user unit, with linger, or a launchd agent, and start it
    Install {
        /// Print the unit and the commands, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop the unit and remove it; running commands go on
    Uninstall,
}

impl Service {
    pub async fn run(self, app: &App) -> Result<()> {
        let Self::Install { dry_run } = self else {
            return app.print(&service::uninstall(app.home.path())?, |unit| match unit.removed {
                true => format!("Removed {}.", unit.path.display()),
                false => format!("Nothing was installed at {}.", unit.path.display()),
            });
        };
        app.config()?;
        let is_detached = std::fs::read(app.home.run(MARKER)).is_ok_and(|marker| marker == DETACHED.as_bytes());
        let in_the_way = app.pid_of(Role::Supervisor).filter(|_| is_detached && !dry_run);
        let installed = service::install(&std::env::current_exe()?, app.home.path(), dry_run)?;
        // The unit's own supervisor takes over at its next try, and running commands go on meanwhile.
        if in_the_way.is_some() && app.pid_of(Role::Supervisor) == in_the_way {
            make_way_for_successors(app).await?;
        }
        app.print(&installed, text)
    }
}

fn text(unit: &Installed) -> String {
    let (path, starts_at) = (unit.path.display(), unit.starts_at);
    if !unit.dry_run {
        return format!("Installed {path}. {} now starts drover at {starts_at}.", unit.manager);
    }
    let commands: Vec<_> = unit.commands.iter().map(|argv| argv.join(" ")).collect();
    format!("Would write {path}:\n\n{}\nand run:\n\n{}", unit.text, commands.join("\n"))
}
