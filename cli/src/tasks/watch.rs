//! `drover tasks watch`: subscribes to the task subjects, and reads the ledger for whatever it missed.

use crate::app::{App, note_outage};
use crate::render;
use anyhow::Result;
use clap::Args;
use drover_bus::api::{Changes, Show};
use drover_bus::event::{Beat, TaskEvent};
use drover_bus::task::Task;
use drover_bus::{Client, Epoch, TaskId, to_json};
use serde::Serialize;

#[derive(Args)]
pub struct Watch {
    /// Watch this task alone: print its state now, and stop when it ends
    lookup: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    seq: i64,
    task: &'a Task,
}

struct Watcher<'a> {
    app: &'a App,
    client: Client,
    only: Option<TaskId>,
    epoch: Epoch,
    /// Everything up to here has been shown.
    seq: i64,
    is_done: bool,
}

impl Watch {
    pub async fn run(self, app: &App) -> Result<()> {
        let client = app.as_operator().connect_or_start().await?.unpin_ledger();
        let mut events = client.link.subscribe(client.subjects.all_tasks()).await?;
        let mut beats = client.link.subscribe(client.subjects.beat()).await?;
        let now = client.call(&Changes { since: None }).await?;
        let mut watcher = Watcher { app, client, only: None, epoch: now.epoch, seq: now.seq, is_done: false };
        if let Some(lookup) = self.lookup {
            let task = watcher.client.call(&Show { lookup }).await?;
            watcher.only = Some(task.task_id);
            watcher.show(now.seq, &task)?;
        } else if !app.json {
            render::note(format!("watching {}", watcher.client.subjects.all_tasks()));
        }
        while !watcher.is_done {
            tokio::select! {
                biased;
                Some(message) = events.next() => match serde_json::from_slice::<TaskEvent>(&message.payload) {
                    Ok(event) if event.seq == watcher.seq + 1 => watcher.show(event.seq, &event.task)?,
                    Ok(event) if event.seq > watcher.seq => watcher.catch_up().await?,
                    _ => {}
                },
                Some(message) = beats.next() => match serde_json::from_slice::<Beat>(&message.payload) {
                    Ok(beat) if beat.epoch != watcher.epoch => {
                        (watcher.epoch, watcher.seq) = (beat.epoch, 0);
                        anyhow::ensure!(watcher.only.is_none(), drover_bus::Error::not_found("the ledger was replaced, and the task went with it"));
                        watcher.catch_up().await?;
                    }
                    Ok(beat) if beat.seq > watcher.seq => watcher.catch_up().await?,
                    _ => {}
                },
                refusal = watcher.client.link.refusal() => return Err(refusal.into()),
            }
        }
        Ok(())
    }
}

impl Watcher<'_> {
    fn show(&mut self, seq: i64, task: &Task) -> Result<()> {
        self.seq = seq;
        if self.is_done || self.only.is_some_and(|only| only != task.task_id) {
            return Ok(());
        }
        self.is_done = self.only.is_some() && task.status.is_final();
        let now = || jiff::ZonedDateTime::now().strftime("%H:%M:%S").to_string();
        Ok(render::say(if self.app.json {
            to_json(&Line { seq, task })
        } else {
            format!("{} {}", now(), render::headline(task))
        })?)
    }

    async fn catch_up(&mut self) -> Result<()> {
        loop {
            let changed = self.client.call_until_answered(&Changes { since: Some(self.seq) }, note_outage).await?;
            changed.events.iter().try_for_each(|event| self.show(event.seq, &event.task))?;
            self.seq = changed.seq;
            if !changed.more {
                return Ok(());
            }
        }
    }
}
