//! Agent steps.

use super::*;

/// Its first answer is of the wrong type, and its second is right and fenced.
const AGENT: &str = r#"
cat > prompt
if [ -e asked ]; then printf '```json\n{"score": 7}\n```\n'; else touch asked; echo '{"score": "high"}'; fi
"#;

fn with_agent() -> Drover {
    let drover = local("[agents.judge]\nprotocol = 'plain'\ncommand = ['sh', 'agent']");
    drover.write("agent", AGENT);
    drover
}

#[test]
fn an_answer_must_fit_its_schema() {
    let drover = with_agent();
    let flow = drover.at_rest(&drover.start_flow(
        "- {id: news, run: echo chips}\n\
         - {id: rate, stdin: $news.stdout, agent: {prompt: 'Rate ${topic}', schema: {properties: {score: {type: integer}}}}}\n\
         - {id: use, run: echo $(($rate.json.score + 1))}",
        &["--arg", "topic=it", "--session", "agent:a:main"],
    ));
    assert_failed(&flow, "does not fit the schema: at /score");
    let prompt = drover.read("prompt");
    assert!(["Rate it", "chips", r#""type":"integer""#].iter().all(|part| prompt.contains(part)), "{prompt}");
    let flow = drover.json(&["flow", "retry", "f1", "--wait"]);
    assert_holds(&flow, json!({ "output": [8], "tasks": [{}, { "runtime": "acp", "agentId": "judge" }, {}, {}] }));
    assert_eq!(drover.json(&["flow", "list"])["count"], 1, "a step is not also mirrored");
}

#[test]
fn a_misfit_is_retried_and_a_missing_agent_is_named() {
    let drover = with_agent();
    let flow = drover.run_flow(
        "- {id: a, retry: {max: 2, delay_ms: 0}, agent: {prompt: p, schema: {properties: {score: {type: integer}}}}}",
    );
    assert_holds(&flow, json!({ "output": [{ "score": 7 }], "steps": [{ "kind": "agent", "attempt": 2 }] }));
    assert_failed(
        &drover.run_flow("- {id: a, agent: {prompt: p, name: nobody}}"),
        "no worker has the agent \"nobody\"",
    );
}

#[test]
fn a_spawn_is_mirrored_with_events_unless_it_joins_a_flow() {
    let server = NatsServer::start("");
    let drover = Drover::using(&server.url(), "[agents.echo]\nprotocol = 'plain'\ncommand = ['cat']");
    let (_gateway, _worker, mut events) = (drover.start_gateway(), drover.start_worker(&[]), server.client());
    events.subscribe("drover.flow.>");
    drover.ok(&["spawn", "say hello"]);
    for status in ["queued", "running", "succeeded"] {
        let (subject, event) = events.message();
        assert_eq!((subject, &event["flow"]["goal"]), (format!("drover.flow.t1.{status}"), &json!("say hello")));
    }
    let id = drover.ok(&["flow", "create", "g", "--controller", "c", "--session", "agent:a:main"]);
    drover.ok(&["spawn", "--flow", &id, "say more"]);
    assert_holds(
        &drover.json(&["flow", "list"])["flows"],
        json!([{ "tasks": [{ "ownerKey": "agent:a:main" }] }, { "flowId": "t1" }]),
    );
}
