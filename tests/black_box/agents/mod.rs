//! Agents on the workers, and drover as an MCP server.

mod children;
mod cron;
mod heartbeats;
mod mcp;
mod outside;
mod permissions;
mod runs;
mod sessions;
mod survival;

use drover_tests::*;

/// The configuration of the scripted agent under this name. More keys of its table may follow.
pub fn scripted(name: &str) -> String {
    format!("[agents.{name}]\ncommand = ['python3', '{}']\n", program("agent.py"))
}

fn program(name: &str) -> String {
    format!("{}/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn with_agent(more: &str) -> Drover {
    local(&(scripted("bot") + more))
}

trait Agents {
    /// Returns the task's id.
    fn spawn(&self, flags: &[&str], script: &str) -> String;
    fn ended(&self, id: &str) -> Value;
    /// The parameters of each request of this kind that the scripted agent got.
    fn heard(&self, method: &str) -> Vec<Value>;
    fn prompts(&self) -> Vec<String>;
}

impl Agents for Drover {
    #[track_caller]
    fn spawn(&self, flags: &[&str], script: &str) -> String {
        self.ok(&[&["spawn"], flags, &[script]].concat())
    }

    #[track_caller]
    fn ended(&self, id: &str) -> Value {
        self.run(&["wait", id]);
        self.show(id)
    }

    fn heard(&self, method: &str) -> Vec<Value> {
        let log = self.read("heard.jsonl");
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).map(|mut message| message["params"].take()).collect()
    }

    fn prompts(&self) -> Vec<String> {
        self.heard("session/prompt").iter().map(|prompt| text(&prompt["prompt"][0]["text"])).collect()
    }
}
