//! `drover mcp`, spoken to line by line.

use super::*;
use std::io::Write;
use std::process::{ChildStdin, Stdio};

struct Server {
    running: Running,
    stdin: ChildStdin,
    capabilities: Value,
    sent: u64,
}

impl Server {
    fn start(drover: &Drover, session: &str, capabilities: Value) -> Self {
        let mut running = Running::start(drover.command(&["mcp", "--session", session]).stdin(Stdio::piped()));
        Self { stdin: running.stdin(), running, capabilities, sent: 0 }
    }

    fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.sent += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
        });
        writeln!(self.stdin, "{}", json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }))
            .unwrap();
        self.sent
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut reply = eventually(method, || {
            self.running
                .stdout()
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|reply| reply["id"] == id)
        });
        if reply["error"].is_null() { reply["result"].take() } else { reply }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    fn text(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments)["content"][0]["text"].take()
    }
}

#[test]
fn the_schemas_are_plain_and_a_bad_call_is_explained() {
    let drover = local("");
    let mut server = Server::start(&drover, "a", json!({}));
    let tools = server.request("tools/list", json!({}))["tools"].take();
    assert!(each(&tools, "description").iter().all(|description| description.len() > 40));
    assert!(["$ref", "anyOf", "oneOf", "null"].iter().all(|word| !tools.to_string().contains(word)), "{tools:#}");
    assert!(!drover.ledger().exists());
    assert_eq!(server.call("exec", json!({ "comand": "ls" }))["isError"], true);
    assert_contains(&server.text("exec", json!({ "comand": "ls" })), "nearest known key is `command`");
    assert_contains(&server.text("exec", json!({ "cmd": "ls" })), "nearest known key is `command`");
    assert_contains(&server.text("tasks", json!({ "action": "show" })), "needs `taskId`");
    assert_contains(&server.call("nothing", json!({}))["error"]["message"], "no tool");
}

#[test]
fn numbers_are_exact_and_timeouts_take_fractions() {
    let drover = with_agent("");
    let mut server = Server::start(&drover, "a", json!({}));
    let numbers = "18446744073709551617,0.1234567890123456789012345";
    let args: Value = serde_json::from_str(&format!(r#"{{"list": [{numbers}]}}"#)).unwrap();
    drover.write("flow.yaml", "steps: [{id: a, run: 'echo [${list}]'}]");
    server.call("flows", json!({ "action": "run", "file": "flow.yaml", "args": args }));
    let progress = json!({ "progressToken": 1, "progress": 0.5, "total": 1.5 });
    writeln!(server.stdin, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": progress }))
        .unwrap();
    assert_contains(
        &server.text("flows", json!({ "action": "wait", "flowId": "f1", "timeoutSeconds": 50.5 })),
        numbers,
    );

    for (tool, arguments) in [
        ("exec", json!({ "command": gate("never"), "yieldMs": 10.5, "timeout": 600.5 })),
        ("process", json!({ "action": "poll", "sessionId": 2, "timeout": 0.5 })),
        ("tasks", json!({ "action": "inbox", "timeoutSeconds": 0.5 })),
        ("sessions_spawn", json!({ "task": "usage", "runTimeoutSeconds": 600.5 })),
    ] {
        let result = server.call(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
    }
    assert_eq!(drover.show("2")["timeoutMs"], 600_500);
    assert_holds(&drover.ended("3"), json!({ "timeoutMs": 600_500, "usage": { "cost": 0.25 } }));
    let fractional_offset = json!({ "action": "log", "sessionId": 2, "offset": 0.5 });
    assert_contains(&server.text("process", fractional_offset), "floating point `0.5`, expected u64");
}

#[test]
fn replies_fit_a_models_context_and_say_how_to_read_on() {
    let drover = with_agent("");
    let mut server = Server::start(&drover, "a", json!({}));
    server.call("sessions_spawn", json!({ "task": "long 30000 | say END" }));
    for (tool, arguments, hint) in [
        ("tasks", json!({ "action": "wait", "taskId": "1" }), "offset 24000"),
        ("tasks", json!({ "action": "show", "taskId": "1", "offset": 24000 }), "xEND"),
        ("exec", json!({ "command": "seq 1000000" }), "earlier output left out"),
        ("tasks", json!({ "action": "logs", "taskId": "2", "offset": 0 }), "[Bytes 0 to 24000 of 6888896"),
    ] {
        let said = server.text(tool, arguments);
        assert_contains(&said, hint);
        assert!(text(&said).len() < 25_000);
    }
}

#[test]
fn a_session_sees_only_its_own_tasks_inbox_and_jobs() {
    let drover = with_agent("");
    let (mut ours, mut theirs) = (Server::start(&drover, "a", json!({})), Server::start(&drover, "b", json!({})));
    ours.call("exec", json!({ "command": format!("{}; echo secret", gate("a")), "background": true }));
    ours.call("cron", json!({ "action": "add", "name": "daily", "every": "1d", "systemEvent": "stand up" }));
    assert_contains(&ours.text("session_status", json!({})), "1 active, 0 unread. Agents: bot.");
    for action in ["show", "wait", "logs", "cancel"] {
        assert_contains(&theirs.text("tasks", json!({ "action": action, "taskId": 1 })), "no task");
    }
    assert_eq!(theirs.call("process", json!({ "action": "kill", "sessionId": 1 }))["isError"], true);
    assert_contains(&theirs.text("cron", json!({ "action": "remove", "jobId": "daily" })), "no cron job");
    assert_eq!(theirs.call("cron", json!({ "action": "list" }))["structuredContent"]["jobIds"], json!([]));
    assert_eq!(theirs.text("tasks", json!({ "action": "list" })), "No tasks.");

    drover.open_gate("a");
    let inbox = ours.call("tasks", json!({ "action": "inbox", "timeoutSeconds": 60 }))["structuredContent"].take();
    assert_contains(&inbox["text"], "secret");
    assert_eq!(theirs.text("tasks", json!({ "action": "inbox" })), "No notices.");
    ours.call("tasks", json!({ "action": "ack", "noticeIds": inbox["noticeIds"] }));
    let twin = theirs.call("cron", json!({ "action": "add", "name": "daily", "at": "20m", "systemEvent": "sit down" }));
    assert_eq!(twin["structuredContent"]["status"], "idle", "{twin}");
    ours.call("cron", json!({ "action": "run", "jobId": "daily" }));
    assert_eq!(each(&drover.inbox("a"), "text"), ["stand up"]);
}

#[test]
fn a_client_that_declares_tasks_gets_one_that_outlives_the_server() {
    let drover = local("[exec]\nbackground_ms = 50");
    let declares = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let slow = json!({ "command": format!("{}; echo late", gate("a")) });
    assert_eq!(
        Server::start(&drover, "a", json!({})).call("exec", slow.clone())["structuredContent"]["status"],
        "running"
    );
    let mut server = Server::start(&drover, "a", declares.clone());
    assert_holds(
        &server.call("exec", slow.clone()),
        json!({ "resultType": "task", "taskId": "2", "status": "working" }),
    );
    server.call("exec", slow);
    server = Server::start(&drover, "a", declares);
    server.request("tasks/cancel", json!({ "taskId": "3" }));
    drover.await_status("3", "cancelled");
    assert_eq!(
        ["2", "3"].map(|id| text(&server.request("tasks/get", json!({ "taskId": id }))["status"])),
        ["working", "cancelled"]
    );
    drover.open_gate("a");
    drover.ok(&["wait", "2"]);
    let result = json!({ "content": [{ "text": "Task 2 succeeded.\nlate" }] });
    assert_holds(
        &server.request("tasks/get", json!({ "taskId": "2" })),
        json!({ "status": "completed", "result": result }),
    );
}

#[test]
fn a_cancelled_call_cancels_its_command_and_the_server_outlives_a_down() {
    let drover = local("[exec]\nbackground_ms = 120000");
    let mut server = Server::start(&drover, "a", json!({}));
    server.call("exec", json!({ "command": "true" }));
    let id =
        server.send("tools/call", json!({ "name": "exec", "arguments": { "command": "echo $$ >pid; sleep 600" } }));
    drover.pid_in("pid");
    writeln!(
        server.stdin,
        "{}",
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
    )
    .unwrap();
    drover.await_status("2", "cancelled");
    drover.ok(&["down"]);
    assert_eq!(server.text("exec", json!({ "command": "echo back" })), "back\n");
}

#[test]
fn a_flow_is_run_and_followed_and_its_approval_is_left_to_a_person() {
    let drover = local("");
    drover.write(
        "ship.yaml",
        "args: { who: {} }\nsteps:\n- { id: ok, approval: 'Ship it?' }\n- { id: ship, run: 'echo to ${who}' }",
    );
    let mut server = Server::start(&drover, "a", json!({}));
    let run = json!({ "action": "run", "file": "ship.yaml", "args": { "who": "all" } });
    let id = server.call("flows", run)["structuredContent"]["flowId"].take();
    let wait = json!({ "action": "wait", "flowId": id });
    let (waiting, token) =
        (server.text("flows", wait.clone()), text(&drover.json(&["flow", "show", &text(&id)])["gates"][0]["token"]));
    assert_contains(&waiting, "A person must answer step ok: Ship it?");
    assert!(!text(&waiting).contains(&token));
    assert_contains(
        &Server::start(&drover, "b", json!({})).text("flows", json!({ "action": "cancel", "flowId": id })),
        "no flow",
    );
    drover.ok(&["flow", "approve", &token]);
    assert_contains(&server.text("flows", wait), "to all");
}

#[test]
fn a_wait_for_all_covers_more_than_a_page() {
    let drover = local("");
    drover.ok(&["queue", "pause", "default"]);
    drover.write("batch", "true\n".repeat(1070));
    drover.ok(&["submit", "--session", "a", "--batch", "batch"]);
    let mut server = Server::start(&drover, "a", json!({}));
    let waited = server.call("tasks", json!({ "action": "wait", "timeoutSeconds": 0 }))["structuredContent"].take();
    assert_eq!([&waited["active"], &waited["leftOut"]], [1070, 1020]);
    assert_eq!(server.call("tasks", json!({ "action": "list" }))["structuredContent"]["more"], true);
}
