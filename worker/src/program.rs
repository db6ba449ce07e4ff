//! Finding a program as a shell would.

use rustix::fs::Access;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// This program. On Linux it stays the running one even after its file is replaced.
pub fn running() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// A name with a slash is taken as it is. Relative paths are relative to `workdir`.
pub fn find(name: &OsStr, search_path: Option<&OsStr>, workdir: &Path) -> io::Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(workdir.join(name));
    }
    let mut refusal = io::ErrorKind::NotFound;
    for directory in std::env::split_paths(search_path.unwrap_or(DEFAULT_PATH.as_ref())) {
        let candidate = workdir.join(directory).join(name);
        if candidate.is_file() {
            if rustix::fs::access(&candidate, Access::EXEC_OK).is_ok() {
                return Ok(candidate);
            }
            refusal = io::ErrorKind::PermissionDenied;
        }
    }
    Err(refusal.into())
}
