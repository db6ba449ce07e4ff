//! Sending this process's stdin to each attempt of a task, from its first byte.

use super::keyboard::{Typist, read_stdin};
use anyhow::{Context, Result};
use drover_bus::fleet::Input;
use drover_bus::task::Task;
use drover_bus::{Blob, Client, Error, ErrorCode};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use tokio::sync::{mpsc, watch};

const REPLAY_CHUNK_BYTES: usize = 256 * 1024;
const SPOOL_ERROR: &str = "cannot keep stdin in a temporary file for the retries";

struct StdinSource {
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
    /// All that has been read, if the task may be retried.
    spool: Option<File>,
}

impl StdinSource {
    /// The bytes from `offset` on, and none at the end of stdin. Safe to cancel.
    async fn read_chunk(&mut self, offset: u64) -> Result<Vec<u8>> {
        if let Some(spool) = &self.spool {
            let mut bytes = vec![0; REPLAY_CHUNK_BYTES];
            let length = spool.read_at(&mut bytes, offset).context(SPOOL_ERROR)?;
            if length > 0 {
                bytes.truncate(length);
                return Ok(bytes);
            }
        }
        let bytes = self.chunks.recv().await.transpose().context("cannot read stdin")?.unwrap_or_default();
        self.spool.as_mut().map(|spool| spool.write_all(&bytes)).transpose().context(SPOOL_ERROR)?;
        Ok(bytes)
    }
}

/// Runs until it fails. `attempts` follows the task's current attempt.
pub async fn forward_stdin(client: &Client, task: &Task, mut attempts: watch::Receiver<u32>) -> Result<!> {
    let spool = task.about.may_retry_after(1).then(tempfile::tempfile).transpose().context(SPOOL_ERROR)?;
    let (mut source, mut typist) = (StdinSource { chunks: read_stdin(), spool }, Typist::new(client, task.task_id));
    loop {
        typist.start_attempt(*attempts.borrow_and_update());
        let sending = async {
            match send_all(&mut source, &mut typist).await {
                // The attempt has ended, has closed its stdin as a command may, or has it from another `run`.
                Err(failure)
                    if failure.downcast_ref::<Error>().is_some_and(|error| error.code == ErrorCode::Conflict) => {}
                result => result?,
            }
            std::future::pending::<Result<!>>().await
        };
        tokio::select! {
            Err(failure) = sending => return Err(failure),
            Ok(()) = attempts.changed() => {}
        }
    }
}

async fn send_all(source: &mut StdinSource, typist: &mut Typist<'_>) -> Result<()> {
    let mut offset = 0;
    loop {
        let data = source.read_chunk(offset).await?;
        let eof = data.is_empty();
        offset += data.len() as u64;
        typist.send(Input { data: Blob(data), eof, ..Input::default() }).await?;
        if eof {
            return Ok(());
        }
    }
}
