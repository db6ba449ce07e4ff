//! An MCP server or an ACP agent, driven over its pipes.

use drover_tests::{Drover, Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// A process that takes JSON-RPC requests on stdin.
pub struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    /// `drover mcp`, once it has been greeted.
    pub fn mcp(drover: &Drover) -> Self {
        let mut server = Self::start(&mut drover.command(&["mcp"]));
        let client = json!({ "name": "bench", "version": "1" });
        server.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        );
        server.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        server
    }

    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self(child, replies)
    }

    fn send(&mut self, message: Value) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let messages = self.1.by_ref().lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.into_iter().find(|message| message["id"] == 1).unwrap()["result"].take()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
