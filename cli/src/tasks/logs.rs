//! `drover tasks logs`.

use super::Lookup;
use crate::app::{App, Source};
use crate::render;
use crate::work::follow::Follower;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{Output, Show};
use drover_bus::output::{Position, Stream};
use drover_bus::text::whole_chars;
use drover_bus::{Blob, Error};
use serde_json::json;

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    task: Lookup,
    /// Go on until the task ends
    #[arg(long, short)]
    follow: bool,
    /// Start with the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<u64>,
    /// An earlier attempt of a retried task [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

impl Logs {
    pub async fn run(self, app: &App) -> Result<()> {
        let source = app.source().await?;
        let task = source.read(Show { lookup: self.task.lookup }).await?;
        let follows = self.follow && !task.status.is_final();
        if follows && matches!(source, Source::Ledger(_)) {
            return Err(app.not_up().into());
        }
        if task.queue == drover_bus::task::TRACKED_QUEUE && task.worker_id.is_none() {
            render::note(format!("task {} ran outside drover, which has none of its output", task.task_id));
        }
        // Between two attempts the latest has written nothing, and the one before is what is wanted.
        let is_between = !follows && task.started_at.is_none() && task.attempt > 1;
        let attempt = self.attempt.or(is_between.then(|| task.attempt - 1));
        let mut follower =
            Follower::new(task.task_id, attempt, self.tail.map_or(Position::Offset(0), Position::LastLines), follows);
        let (mut unfinished, mut is_incomplete) = (Default::default(), false);
        while let Some(output) = follower.next(&source).await? {
            is_incomplete |= !follows && output.unreachable.is_some();
            match app.json {
                true => print_json(&output, &mut unfinished)?,
                false => follower.pass_on(&source, &output).await?,
            }
        }
        if is_incomplete {
            return Err(Error::unavailable(format!(
                "the output of task {} is incomplete: the rest is on its worker",
                task.task_id
            ))
            .into());
        }
        Ok(())
    }
}

/// One line for each stretch of a stream: `text` where it is UTF-8, and `base64` where it is not.
fn print_json(output: &Output, unfinished: &mut [Vec<u8>; 2]) -> Result<()> {
    if output.chunk.dropped > 0 {
        render::say(json!({ "dropped": output.chunk.dropped }).to_string())?;
    }
    let ends = [(Stream::Stdout, &[][..]), (Stream::Stderr, &[][..])].into_iter().filter(|_| output.is_last());
    for (stream, bytes) in output.chunk.pieces().chain(ends) {
        let (name, held) =
            if stream == Stream::Stdout { ("stdout", &mut unfinished[0]) } else { ("stderr", &mut unfinished[1]) };
        held.extend(bytes);
        let whole = if bytes.is_empty() { held.len() } else { whole_chars(held) };
        let line = match String::from_utf8(held.drain(..whole).collect()) {
            Ok(text) if text.is_empty() => continue,
            Ok(text) => json!({ "stream": name, "text": text }),
            Err(raw) => json!({ "stream": name, "base64": Blob(raw.into_bytes()) }),
        };
        render::say(line.to_string())?;
    }
    Ok(())
}
