//! Which roles are alive.

use crate::{Context, Error, Result};
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::process::{Flock, FlockType};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A command that is starting or stopping the deployment.
    Starter,
    /// A command that is changing the tokens, or the NATS configuration that lists them.
    TokenEditor,
    Supervisor,
    Nats,
    Gateway,
    Worker(u32),
}

/// A POSIX lock: it ends with its process, survives `exec`, and the kernel names its holder, so no pid file can go stale.
/// The holder must not open the file again, since closing any descriptor of it lets the lock go.
pub struct RoleLock(pub(super) PathBuf);

impl RoleLock {
    /// `None` if another process holds it.
    pub fn try_take(&self) -> Result<Option<File>> {
        match self.take(FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::AGAIN) => Ok(None),
            taken => taken.map(Some).doing(|| format!("lock {}", self.0.display())),
        }
    }

    pub fn wait_and_take(&self) -> Result<File> {
        self.take(FlockOperation::LockExclusive).doing(|| format!("lock {}", self.0.display()))
    }

    fn take(&self, operation: FlockOperation) -> rustix::io::Result<File> {
        let file = rustix::fs::open(&self.0, OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o600))?;
        match rustix::fs::fcntl_lock(&file, operation) {
            // POSIX allows either number for a lock that is held.
            Err(rustix::io::Errno::ACCESS) => Err(rustix::io::Errno::AGAIN),
            locked => locked.map(|()| file.into()),
        }
    }

    /// Fails if the path no longer leads to `held`. Nothing could then find this process, and another may take its role.
    pub fn ensure_not_replaced(&self, held: &File) -> Result<()> {
        let [current, held] =
            [self.0.metadata(), held.metadata()].map(|file| file.ok().map(|file| (file.dev(), file.ino())));
        (current == held).ok_or_else(|| {
            Error::storage(format!("the state directory is gone or was replaced, with the lock {}", self.0.display()))
        })
    }

    /// Completes when `stop` does, or once the lock is replaced.
    pub async fn stop_if_replaced(&self, held: &File, stop: impl Future<Output = ()>) {
        let mut stop = std::pin::pin!(stop);
        while tokio::time::timeout(CHECK_INTERVAL, &mut stop).await.is_err() && self.ensure_not_replaced(held).is_ok() {
        }
    }

    pub fn holder(&self) -> Option<u32> {
        let held = rustix::process::fcntl_getlk(File::open(&self.0).ok()?, &Flock::from(FlockType::WriteLock));
        held.ok()??.pid.map(|pid| pid.as_raw_nonzero().get() as u32)
    }
}
