//! What a unit is called and what it launches, under either service manager.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use drover_bus::text::hex_digest;

/// Absolute paths, as text that both unit formats can hold.
pub(super) struct Launch {
    pub program: String,
    pub state_dir: String,
    /// The installer's PATH. A manager's own is too short to find nats-server and the agents.
    pub search_path: String,
}

impl Launch {
    pub fn new(program: &Path, state_dir: &Path, search_path: &str) -> Result<Self> {
        let usable = |folder: &&str| folder.starts_with('/') && !folder.contains(char::is_control);
        let folders: Vec<_> = search_path.split(':').filter(usable).collect();
        Ok(Self {
            // Links are kept: a package manager's link outlives the version that it points to.
            program: as_text(program)?,
            state_dir: as_text(state_dir)?,
            search_path: if folders.is_empty() { "/usr/local/bin:/usr/bin:/bin".into() } else { folders.join(":") },
        })
    }
}

/// `drover` for the default state directory. Any other adds a hash, which is the same however the path is spelt.
pub(super) fn name(state_dir: &Path, home: &Path) -> Result<String> {
    let state_dir = resolve(&absolute(state_dir)?);
    if state_dir == resolve(&home.join(".drover")) {
        return Ok("drover".into());
    }
    Ok(format!("drover-{}", &hex_digest(state_dir.as_os_str().as_encoded_bytes())[..12]))
}

/// Follows links as far as the path exists, since the directory may not be made yet, or be gone.
fn resolve(path: &Path) -> PathBuf {
    let through = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.to_owned()).components().collect()
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).with_context(|| format!("cannot make {path:?} an absolute path"))
}

fn as_text(path: &Path) -> Result<String> {
    let text = absolute(path)?.to_str().filter(|text| !text.contains(char::is_control)).map(str::to_owned);
    text.with_context(|| format!("a service cannot name {path:?}; use a UTF-8 path without control characters"))
}
