//! An ACP agent that answers at once.

use drover_tests::{Value, json};
use std::process::ExitCode;

pub const ARGUMENT: &str = "--agent";
pub const ANSWER: &str = "done";

pub fn config() -> String {
    format!("[agents.instant]\ncommand = ['{}', '{ARGUMENT}']\n", std::env::current_exe().unwrap().display())
}

pub fn serve() -> ExitCode {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if request["method"] == "session/prompt" {
            let update =
                json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": ANSWER } });
            let params = json!({ "sessionId": "1", "update": update });
            println!("{}", json!({ "jsonrpc": "2.0", "method": "session/update", "params": params }));
        }
        let result = json!({ "protocolVersion": 1, "sessionId": "1", "stopReason": "end_turn" });
        println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }
    ExitCode::SUCCESS
}
