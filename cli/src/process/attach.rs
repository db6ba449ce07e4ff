//! `drover process attach`.

use super::actions;
use crate::app::{App, Source};
use crate::render;
use crate::signals::StopSignals;
use crate::work::follow::Follower;
use crate::work::keyboard::{RawMode, Typist, terminal_size};
use anyhow::Result;
use clap::Args;
use drover_bus::api::{Action, GetScreen};
use drover_bus::fleet::Input;
use drover_bus::output::Position;
use drover_bus::task::Status;
use drover_bus::{Error, Span};
use std::io::{IsTerminal, Write};

/// Undoes what a full-screen program may have left set: colours, the cursor, key modes, paste marks and the mouse.
const RESET: &str =
    "\x1b[0m\x1b[?25h\x1b[?1l\x1b>\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1047l\r\n";

#[derive(Args)]
pub struct Attach {
    id: String,
    /// The key that leaves the command running and returns
    #[arg(long, value_name = "KEY", default_value = "C-]", value_parser = control_key)]
    detach_key: (String, u8),
}

fn control_key(name: &str) -> Result<(String, u8), String> {
    let upper = name.to_ascii_uppercase();
    match ["C-", "CTRL-", "^"].iter().find_map(|prefix| upper.strip_prefix(prefix)).map(str::as_bytes) {
        Some([key @ b'@'..=b'_']) if *key != b'[' => Ok((name.to_owned(), key - b'@')),
        _ => Err("give a control key, such as C-q".into()),
    }
}

impl Attach {
    pub async fn run(self, app: &App, session: Option<String>) -> Result<u8> {
        let client = app.connect().await?;
        let process = actions::call(&client, session, Some(self.id), Action::Screen, Span::ZERO).await?.process;
        let id = process.session_id.unwrap_or_default();
        if process.task_status.is_some_and(Status::is_final) {
            return Err(Error::conflict(format!(
                "session {id} has ended; `drover process log {id} --screen` shows its last screen"
            ))
            .into());
        }
        let not_a_terminal =
            || Error::invalid("attach needs a terminal; from a script, use send-keys and log --screen");
        if !std::io::stdin().is_terminal() {
            return Err(not_a_terminal().into());
        }
        let (key_name, key) = self.detach_key;
        render::note(format!("attaching to session {id}; {key_name} detaches"));
        // This waits for a queued command to start, so it comes while Ctrl-C still works.
        let mut typist = Typist::new(&client, id);
        typist.send(Input { resize: terminal_size(), ..Input::default() }).await?;
        let screen = client.call(&GetScreen { lookup: id.to_string() }).await?;
        let mut signals = StopSignals::listen()?;
        let raw_mode = RawMode::enter().ok_or_else(not_a_terminal)?;
        std::io::stdout().write_all(&screen.drawing.0).and_then(|()| std::io::stdout().flush())?;

        let showing = async {
            let (source, mut last) = (Source::Gateway(client.clone()), None);
            let mut follower = Follower::new(id, None, Position::Offset(screen.offset), true);
            while let Some(output) = follower.next(&source).await? {
                follower.pass_on(&source, &output).await?;
                last = Some(output.task);
            }
            anyhow::Ok(last)
        };
        let ended = tokio::select! {
            ended = showing => ended,
            detached = typist.pass_terminal(Some(key)) => detached.map(|()| None),
            _ = signals.next() => Ok(None),
        };
        std::io::stdout().write_all(RESET.as_bytes())?;
        drop(raw_mode);
        let ended = ended?;
        render::note(ended.as_ref().map_or_else(|| format!("detached; session {id} goes on"), render::headline));
        Ok(ended.map_or(0, |task| task.shell_code()))
    }
}
