//! Reads a secret from the configuration or its file. A file is read on every attempt, so rotation needs no restart.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use drover_bus::config::Secret;

use super::SendFailure;

const MAX_FILE_BYTES: u64 = 16 * 1024;

pub async fn required(key: &str, inline: &Option<Secret>, file: &Option<PathBuf>) -> Result<String, SendFailure> {
    let missing = || SendFailure::permanent(format!("the channel has no {key}; set `{key}` or `{key}_file`"));
    optional(key, inline, file).await?.ok_or_else(missing)
}

pub async fn optional(
    key: &str,
    inline: &Option<Secret>,
    file: &Option<PathBuf>,
) -> Result<Option<String>, SendFailure> {
    let Some(path) = file else { return Ok(inline.as_ref().map(|secret| secret.expose().trim().to_owned())) };
    let owned = path.clone();
    let read = tokio::task::spawn_blocking(move || read(owned)).await.map_err(io::Error::other).flatten();
    // Transient: the file may be in the middle of a rotation, or on a volume that is not mounted yet.
    read.map(Some).map_err(|error| {
        SendFailure::transient(format!("cannot read {}: {error}; check the channel's `{key}_file`", path.display()))
    })
}

fn read(path: PathBuf) -> io::Result<String> {
    let mut text = String::new();
    let length = File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
    match text.trim() {
        _ if length as u64 > MAX_FILE_BYTES => Err(io::Error::other("it is too large to be a secret")),
        "" => Err(io::Error::other("it is empty")),
        secret => Ok(secret.to_owned()),
    }
}
