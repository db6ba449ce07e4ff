//! A command run in the caller's own terminal, which can be stopped as thoroughly as a keeper's.

use crate::keeper::ending::Tree;
use crate::tree::{own_descendants, send_signal};
use rustix::process::Signal;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

pub struct Foreground {
    pid: u32,
    tree: Tree,
    stopping: bool,
}

impl Foreground {
    /// Makes this process the parent of the command's orphans. Children that it already has are left alone.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let bystanders = own_descendants();
        let pid = command.spawn()?.id();
        let mut tree = Tree::new(pid, false, false, true);
        tree.bystanders = bystanders;
        Ok(Self { pid, tree, stopping: false })
    }

    pub fn signal(&self, signal: Signal) {
        if self.tree.exit.is_none() {
            send_signal(self.pid, signal);
        }
    }

    /// Begins to end the whole tree. Call `finished` often from here on.
    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            self.tree.terminate();
            #[cfg(not(target_os = "linux"))]
            self.signal(Signal::TERM);
        }
    }

    /// Call it on each SIGCHLD. A command that could not be ended counts as killed.
    pub fn finished(&mut self) -> Option<ExitStatus> {
        self.tree.reap();
        let is_over = if self.stopping { self.tree.is_over(false) } else { self.tree.exit.is_some() };
        is_over
            .then(|| ExitStatus::from_raw(self.tree.exit.map_or(Signal::KILL.as_raw(), |(status, _)| status.as_raw())))
    }
}
