//! The signals that ask a process to stop.

use rustix::process::Signal;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use tokio::signal::unix::{self, SignalKind};

static WAS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A shell stops its loop or script only if its child died of the signal, and not if it exited with 130.
pub fn exit_if_interrupted() {
    if WAS_INTERRUPTED.load(Ordering::Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(Signal::INT.as_raw());
    }
}

/// For a command that has handled the signal and exited by itself.
pub fn clear_interrupt() {
    WAS_INTERRUPTED.store(false, Ordering::Relaxed);
}

pub struct StopSignals(Vec<(Signal, unix::Signal)>);

impl StopSignals {
    /// From here on they are kept for `next`, and no longer end the process.
    pub fn listen() -> io::Result<Self> {
        let wanted = [Signal::INT, Signal::TERM, Signal::HUP]
            .into_iter()
            .filter(|signal| *signal != Signal::HUP || !is_under_nohup());
        wanted
            .map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?)))
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// For a command that stands in for another. After SIGINT it cleans up, and `exit_if_interrupted` ends it.
    pub fn listen_as_proxy() -> io::Result<Self> {
        signal_hook::flag::register(Signal::INT.as_raw(), WAS_INTERRUPTED.clone())?;
        Self::listen()
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let arrived =
                self.0.iter_mut().find_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
            arrived.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}

fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & (1 << (Signal::HUP.as_raw() - 1)) != 0)
}
