//! Programs that others wrote.

use super::*;

#[test]
fn agent_built_on_the_acp_sdk_requests_permission_and_is_allowed() {
    tool("node_modules/@agentclientprotocol/sdk");
    let command = format!("['node', '{}']", project_file("tests/programs/sdk_agent.mjs").display());
    let drover = local(&format!("[agents.example]\ncommand = {command}"));
    let id = drover.spawn(&["--runtime", "acp"], "Improve the configuration.");
    drover.await_field(&id, "waitingFor", "approval of Edit settings.json");
    drover.ok(&["approvals", "allow", &id]);
    let task = drover.ended(&id);
    assert_eq!(task["status"], "succeeded");
    assert_eq!(task["terminalSummary"], "Selected: allow");
}

#[test]
fn opencode_runs_a_shell_tool_and_one_of_drovers_and_loads_its_session_again() {
    let drover = local("");
    let endpoint = Running::start(drover.program("python3").arg(program("model_endpoint.py")));
    let port = eventually("the endpoint", || endpoint.stdout().strip_suffix('\n').map(str::to_owned));
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("http://127.0.0.1:{port}/v1"), "apiKey": "unused" },
        "models": { "scripted": { "tool_call": true } },
    });
    let settings =
        json!({ "model": "local/scripted", "enabled_providers": ["local"], "provider": { "local": provider } });
    let offline: String = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        .map(|what| format!("OPENCODE_DISABLE_{what} = '1'\n"))
        .concat();
    drover.configure(&format!(
        "[agents.coder]\ncommand = ['{}', 'acp']\n[agents.coder.env]\n{offline}npm_config_offline = 'true'\nOPENCODE_CONFIG_CONTENT = '{settings}'",
        tool("node_modules/.bin/opencode").display()
    ));
    for message in ["Make a file.", "What did the tools say?"] {
        assert_eq!(
            drover.ok(&["agent", "--session", "work", "--message", message]),
            "The tools said: made-42 and through-drover"
        );
    }
    assert_eq!(drover.read("made.txt"), "made-42\n");
    assert!(number(&drover.show("1")["usage"]["inputTokens"]) > 0);
    // Had the second turn begun afresh, the model would have called the tools again.
    assert_eq!(
        each(&drover.tasks().into(), "task"),
        ["What did the tools say?", "echo through-drover", "Make a file."]
    );
}

#[test]
fn the_official_python_client_starts_types_into_and_waits_for_a_command() {
    let drover = Drover::on_nats("");
    let seen = Running::start(drover.program(tool("python/bin/python")).arg(program("mcp_client.py"))).finish().json();
    assert!(
        ["exec", "process", "sessions_spawn", "session_status", "tasks", "cron"]
            .iter()
            .all(|name| seen["tools"].as_array().unwrap().contains(&json!(name)))
    );
    assert_contains(&seen["text"], "hello world");
    assert_holds(&seen["ended"], json!({ "status": "failed", "exitCode": 4 }));
}
