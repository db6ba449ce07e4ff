//! A NATS server of a test's own.

use crate::{NatsClient, Running, search_path, until};
use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

pub struct NatsServer {
    port: u16,
    directory: tempfile::TempDir,
    process: Option<Running>,
}

/// Outside the range of outgoing connections, so that it stays free while a test has its server down.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next =
        || 10_000 + ((std::process::id() * 101 + u32::from(TAKEN.fetch_add(1, Ordering::Relaxed))) % 10_000) as u16;
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl NatsServer {
    /// `settings` are lines of the server's configuration.
    pub fn start(settings: &str) -> Self {
        let mut server = Self::stopped(settings);
        server.restart();
        server
    }

    /// Has its address, and does not run yet.
    pub fn stopped(settings: &str) -> Self {
        let (port, directory) = (free_port(), tempfile::tempdir().unwrap());
        std::fs::write(directory.path().join("nats.conf"), format!("listen: \"127.0.0.1:{port}\"\n{settings}\n"))
            .unwrap();
        Self { port, directory, process: None }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new("nats-server");
        command.env("PATH", search_path());
        let process = Running::start(command.arg("--config").arg(self.directory.path().join("nats.conf")));
        until("nats-server to listen", || process.stderr().contains("Server is ready"));
        self.process = Some(process);
    }

    pub fn client(&self) -> NatsClient {
        NatsClient::connect(&self.url())
    }
}
