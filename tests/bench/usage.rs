//! What Linux says of the machine, and of a process's memory and CPU time. Sizes are in bytes.

use std::fs;
use std::path::PathBuf;

pub const MB: f64 = 1e6;

/// The value of a `name: value` line.
fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

fn size(path: &str, name: &str) -> Option<f64> {
    Some(field(path, name)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}

pub fn hardware() -> String {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let model = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let gibibytes = size("/proc/meminfo", "MemTotal").unwrap() / f64::from(1 << 30);
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    format!("{cpus} CPUs ({model}), {gibibytes:.0} GiB of memory, Linux {kernel}")
}

#[derive(Clone, Copy)]
pub enum Memory {
    Resident,
    /// Shared pages are divided among those who share them.
    Proportional,
    Private,
    /// Not backed by a file.
    Anonymous,
}

impl Memory {
    /// `None` if the process is gone.
    pub fn of(self, pid: u32) -> Option<f64> {
        let names: &[&str] = match self {
            Self::Resident => &["Rss"],
            Self::Proportional => &["Pss"],
            Self::Private => &["Private_Clean", "Private_Dirty"],
            Self::Anonymous => &["Anonymous"],
        };
        names.iter().map(|name| size(&format!("/proc/{pid}/smaps_rollup"), name)).sum()
    }

    pub fn total(self, pids: &[u32]) -> f64 {
        pids.iter().filter_map(|pid| self.of(*pid)).sum()
    }
}

/// The named file of each of a process's threads.
fn of_threads(pid: u32, name: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(name)).ok())
}

/// From the scheduler's nanoseconds, since an idle process uses less than a clock tick.
pub fn cpu_seconds(pid: u32) -> f64 {
    of_threads(pid, "schedstat").map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}

pub fn program(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// The process and its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let children: String = of_threads(pid, "children").collect();
    std::iter::once(pid).chain(children.split_whitespace().flat_map(|child| family(child.parse().unwrap()))).collect()
}
