//! `drover man`: a manual page for each command, made from its help.

use crate::app::App;
use crate::args::Cli;
use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use drover_bus::Context;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Man {
    /// Where to write them, such as ~/.local/share/man/man1
    directory: PathBuf,
}

fn write_pages(command: &Command, directory: &Path) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("drover ", env!("CARGO_PKG_VERSION")));
    page.generate_to(directory)?;
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).try_for_each(|inner| write_pages(inner, directory))
}

impl Man {
    pub fn run(self, app: &App) -> Result<()> {
        let directory = self.directory.display().to_string();
        let mut drover = Cli::command().disable_help_subcommand(true);
        drover.build();
        std::fs::create_dir_all(&self.directory)
            .and_then(|()| write_pages(&drover, &self.directory))
            .doing(|| format!("write man pages in {directory}"))?;
        app.print(&serde_json::json!({ "directory": directory }), |_| format!("Wrote the man pages in {directory}."))
    }
}
