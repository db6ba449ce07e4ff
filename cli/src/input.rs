//! Reading a whole file, or stdin, up to a limit.

use drover_bus::text::without_bom;
use drover_bus::{Context, Error};
use std::io::Read;
use std::path::Path;

pub const STDIN: &str = "-";

pub fn name(path: &Path) -> String {
    if path == STDIN { "stdin".into() } else { path.display().to_string() }
}

pub fn read(path: impl AsRef<Path>, limit: usize) -> Result<Vec<u8>, Error> {
    let (path, mut bytes) = (path.as_ref(), Vec::new());
    let reading = || format!("read {}", name(path));
    let source: Box<dyn Read> =
        if path == STDIN { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path).doing(reading)?) };
    source.take(limit as u64 + 1).read_to_end(&mut bytes).doing(reading)?;
    if bytes.len() > limit {
        return Err(Error::too_large(format!("{} is larger than {} MiB; split it", name(path), limit >> 20)));
    }
    Ok(bytes)
}

/// Without a byte order mark.
pub fn text(path: impl AsRef<Path>, limit: usize) -> Result<String, Error> {
    let not_text = |_| Error::invalid(format!("{} is not UTF-8; save it in that encoding", name(path.as_ref())));
    Ok(without_bom(str::from_utf8(&read(&path, limit)?).map_err(not_text)?).to_owned())
}
