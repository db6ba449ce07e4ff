//! Telegram, against a mock of `sendMessage` and `sendDocument`.

use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::*;

#[derive(Default)]
struct Telegram {
    /// Messages as they were sent, and documents in the same shape.
    sent: Vec<Value>,
    /// Flood control starts when this many have been sent.
    allowance: Option<usize>,
}

fn refuse(status: u16, description: &str, parameters: Value) -> Response {
    let body = json!({ "ok": false, "error_code": status, "description": description, "parameters": parameters });
    Response::new(status, body)
}

fn handle(telegram: &mut Telegram, request: Request) -> Response {
    let item = match request.path.as_str() {
        "/bot1:good/sendMessage" => request.json(),
        "/bot1:good/sendDocument" => {
            let parts = request.parts().unwrap();
            let topic = parts.get("message_thread_id").map(|part| part.content.parse::<u64>().unwrap());
            let (chat, document) = (&parts["chat_id"].content, &parts["document"]);
            json!({ "chat_id": chat, "message_thread_id": topic, "name": document.filename, "file": document.content })
        }
        // As a careless proxy might.
        path => return refuse(401, &format!("Unauthorized: {path} {}", path.replace(':', "%3A")), json!({})),
    };
    let units = item["text"].as_str().map(|text| text.encode_utf16().count() as u64);
    let problem = match item["chat_id"].as_str().unwrap() {
        _ if telegram.allowance == Some(telegram.sent.len()) => {
            return refuse(429, "Too Many Requests: retry after 7", json!({ "retry_after": 7.5 }));
        }
        "-5" => return refuse(400, "Bad Request: group chat was upgraded", json!({ "migrate_to_chat_id": -1005 })),
        chat if chat != "-100" => "chat not found",
        _ if !item["message_thread_id"].is_null() && item["message_thread_id"] != 7 => "message thread not found",
        _ if units.is_some_and(|units| !(1..=4096).contains(&units)) => "message is empty or too long",
        _ if item["entities"][0]["length"].as_u64() > units => "entity ends after the end of the text",
        _ if item["file"] == "" => "file must be non-empty",
        _ => {
            telegram.sent.push(item);
            return Response::new(200, json!({ "ok": true, "result": { "message_id": 1 } }));
        }
    };
    refuse(400, &format!("Bad Request: {problem}"), json!({}))
}

fn bot(server: &Server<Telegram>, token: &str) -> ChannelConfig {
    channel(&format!("kind = 'telegram'\ntoken = '{token}'\napi_url = '{}'\nto = '-100'", server.url))
}

async fn start() -> (Server<Telegram>, ChannelConfig) {
    let server = Server::start(handle).await;
    let channel = bot(&server, "1:good");
    (server, channel)
}

#[tokio::test]
async fn text_is_one_preformatted_block_in_its_topic() {
    let (server, telegram) = start().await;
    send(&telegram, &notice_to("-100:topic:7", "@all /stop <b>😀\r\n!")).await.unwrap();
    let expected = json!({
        "chat_id": "-100", "message_thread_id": 7, "text": "@all /stop <b>😀\n!",
        "entities": [{ "type": "pre", "offset": 0, "length": 18 }],
        "link_preview_options": { "is_disabled": true },
    });
    assert_eq!(server.state().sent, [expected]);
}

#[tokio::test]
async fn the_general_topic_is_not_named() {
    let (server, telegram) = start().await;
    send(&telegram, &Outgoing { thread_id: Some("1".into()), ..notice("done") }).await.unwrap();
    assert_eq!(server.state().sent[0].get("message_thread_id"), None);
}

#[tokio::test]
async fn length_is_counted_in_utf16() {
    let (server, telegram) = start().await;
    for (count, expected) in [(2048, "😀".repeat(2048)), (2049, "😀".repeat(2041) + "… (truncated)")] {
        send(&telegram, &notice(&"😀".repeat(count))).await.unwrap();
        assert_eq!(server.state().sent.pop().unwrap()["text"], expected);
    }
}

#[tokio::test]
async fn flood_control_between_files_repeats_nothing() {
    let (server, telegram) = start().await;
    let files = vec![file("/out/empty", ""), file("/out/a", "alpha"), file("/out/b", "beta")];
    let (courier, outgoing) = (Courier::default(), Outgoing { files, thread_id: Some("7".into()), ..notice("done") });
    for allowance in 0..4 {
        server.state().allowance = Some(allowance);
        let failure = courier.send(&telegram, &outgoing).await.unwrap_err();
        assert_eq!((failure.permanent, failure.retry_after), (false, Some(Duration::from_millis(7500))));
    }
    server.state().allowance = None;
    courier.send(&telegram, &outgoing).await.unwrap();
    let [text, a, b, note] = &server.state().sent[..] else { panic!("each part should arrive once") };
    assert_eq!(text["text"], "done");
    assert_eq!(*a, json!({ "chat_id": "-100", "message_thread_id": 7, "name": "a", "file": "alpha" }));
    assert_eq!(b["file"], "beta");
    let expected = "Not attached: /out/empty (Telegram refused sendDocument: Bad Request: file must be non-empty)";
    assert_eq!(note["text"], expected);
}

#[tokio::test]
async fn a_migrated_group_names_its_new_id() {
    let (_server, telegram) = start().await;
    let failure = send(&telegram, &notice_to("-5", "done")).await.unwrap_err();
    assert!(failure.permanent && failure.message.ends_with("change the target to -1005"), "{failure}");
}

#[tokio::test]
async fn no_failure_holds_the_token() {
    let (server, _) = start().await;
    for token in ["1:hunter2", "1:hunter2/../x", "1:hunter2 x"] {
        let failure = send(&bot(&server, token), &notice("done")).await.unwrap_err();
        assert!(failure.permanent && failure.message.contains("token"), "{failure}");
        assert!(!failure.message.contains("hunter2"), "{failure}");
    }
}
