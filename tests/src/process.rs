//! Processes that a test started.

use crate::{PATIENCE, Ran};
use rustix::process::{Pid, Signal};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub fn send_signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// Gathers a pipe's bytes as they come.
struct Gathered(Arc<Mutex<Vec<u8>>>, Option<JoinHandle<()>>);

impl Gathered {
    fn from(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 65_536];
            while let Ok(read @ 1..) = pipe.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..read]);
            }
        });
        Self(bytes, Some(reader))
    }

    fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }

    fn all(&mut self) -> Vec<u8> {
        let reader = self.1.take().unwrap();
        crate::until("the end of a process's output", || reader.is_finished());
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A process whose output is gathered. It is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Gathered,
    stderr: Gathered,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            stdout: Gathered::from(child.stdout.take().unwrap()),
            stderr: Gathered::from(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// If the command was given a piped one.
    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.pid(), signal);
    }

    pub fn stdout(&self) -> String {
        self.stdout.so_far()
    }

    pub fn stderr(&self) -> String {
        self.stderr.so_far()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the exit, and for both pipes to close.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let began = std::time::Instant::now();
        while !self.has_exited() {
            assert!(began.elapsed() < 2 * PATIENCE, "the process did not exit; its stderr: {}", self.stderr());
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        let (bytes, stderr) = (self.stdout.all(), self.stderr.all());
        let status = self.child.wait().unwrap();
        Ran {
            code: status.code().unwrap_or(-1),
            signal: status.signal().and_then(Signal::from_named_raw),
            stdout: String::from_utf8_lossy(&bytes).into_owned(),
            stderr: String::from_utf8_lossy_owned(stderr),
            bytes,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
