//! `drover tasks list`. It reads page by page, and as JSON it holds one page at a time.

use crate::app::{App, Source};
use crate::deployment::pressure;
use crate::render;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{self, GetStatus};
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::to_json;
use std::io::{BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;

const TABLE_ROWS: usize = 50;

#[derive(Args, Default, PartialEq)]
pub struct List {
    /// Only this runtime: cli, cron, subagent or acp
    #[arg(long)]
    runtime: Option<Runtime>,
    /// Only this status: queued, running, succeeded, failed, timed_out, cancelled or lost
    #[arg(long)]
    status: Option<Status>,
    /// Only this session's tasks
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// Only this queue's tasks
    #[arg(long)]
    queue: Option<String>,
    /// Only tasks with this text in their command, label, run id or error
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// At most this many [default: 50 in a table, all as JSON]
    #[arg(long, value_name = "N", conflicts_with = "all")]
    limit: Option<NonZeroUsize>,
    /// All of them
    #[arg(long)]
    all: bool,
    /// Show run ids and child sessions, as is done whenever the output is not a terminal
    #[arg(long)]
    wide: bool,
}

impl List {
    /// Returns whether tasks were left out.
    async fn each_page(
        &self,
        source: &Source,
        mut left: usize,
        mut take: impl FnMut(Vec<Task>) -> Result<()>,
    ) -> Result<bool> {
        let mut request = api::List {
            runtime: self.runtime,
            status: self.status,
            session: self.session.clone(),
            queue: self.queue.clone(),
            search: self.search.clone(),
            ..api::List::default()
        };
        loop {
            request.limit = Some(left.min(1000));
            let page = source.read(request.clone()).await?;
            (left, request.before) = (left.saturating_sub(page.tasks.len()), page.next);
            take(page.tasks)?;
            if left == 0 || page.next.is_none() {
                return Ok(page.next.is_some());
            }
        }
    }

    pub async fn run(self, app: &App) -> Result<()> {
        let source = app.source().await?;
        let limit = self.limit.map_or(if self.all || app.json { usize::MAX } else { TABLE_ROWS }, usize::from);
        if app.json {
            return self.stream_json(&source, limit).await;
        }
        let mut tasks = Vec::new();
        let gather = |page| {
            tasks.extend(page);
            Ok(())
        };
        let (more, overview) = tokio::join!(self.each_page(&source, limit, gather), source.read(GetStatus {}));
        let more = if more? {
            format!(" (the newest {} are shown; --all shows every one)", tasks.len())
        } else {
            String::new()
        };
        let table = render::task_table(&tasks, self.wide || !std::io::stdout().is_terminal());
        Ok(render::say(format!("{table}\n\nTasks: {}{more}", pressure(&overview?.tasks)))?)
    }

    async fn stream_json(&self, source: &Source, limit: usize) -> Result<()> {
        let mut out = BufWriter::with_capacity(256 * 1024, std::io::stdout());
        // Held back until the first page has come, so that a failure prints an error and nothing else.
        let mut opening =
            Some(format!("{{\"runtime\":{},\"status\":{},\"tasks\":[", to_json(&self.runtime), to_json(&self.status)));
        let mut count = 0;
        let write = |page: Vec<Task>| {
            out.write_all(opening.take().unwrap_or_default().as_bytes())?;
            for task in page {
                write!(out, "{}\n{}", if count > 0 { "," } else { "" }, to_json(&task))?;
                count += 1;
            }
            Ok(())
        };
        self.each_page(source, limit, write).await?;
        writeln!(out, "\n],\"count\":{count}}}")?;
        Ok(out.flush()?)
    }
}
