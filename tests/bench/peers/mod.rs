//! The programs that drover is compared with. Each is `None` where it is not installed, and each borrows
//! a `Drover` that never starts, for a directory, a clean environment and the ending of its processes.

pub mod bullmq;
pub mod hyperqueue;
pub mod lobster;
pub mod spooler;

use drover_tests::get_binary_path;
use std::path::PathBuf;

/// A full path, because the standard library spawns a bare name more slowly.
pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

/// The folder in which `tests/bench/run` installed a package, if it did.
fn installed(folder: &str, package: &str) -> Option<PathBuf> {
    let folder = get_binary_path().ancestors().nth(2)?.join("bench-peers").join(folder);
    folder.join(package).exists().then_some(folder)
}
