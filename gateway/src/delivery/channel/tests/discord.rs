//! Discord, against a mock of Create Message and Create DM.

use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::*;

/// This server allows far less than the default.
const MAX_FILE_BYTES: usize = 100;

#[derive(Default)]
struct Discord {
    messages: Vec<Message>,
    answer: Option<Response>,
}

struct Message {
    channel: String,
    payload: Value,
    files: Vec<(String, String)>,
}

fn refuse(status: u16, code: u32, message: &str) -> Response {
    Response::new(status, json!({ "code": code, "message": message }))
}

fn handle(discord: &mut Discord, request: Request) -> Response {
    if let Some(answer) = discord.answer.take() {
        return answer;
    }
    match request.path.split('/').collect::<Vec<_>>()[1..] {
        _ if !request.header("user-agent").starts_with("DiscordBot (") => Response::new(403, "blocked"),
        _ if request.header("authorization") != "Bot good" => refuse(401, 0, "401: Unauthorized"),
        ["users", "@me", "channels"] if request.json()["recipient_id"] == "7" => {
            Response::new(200, json!({ "id": "30" }))
        }
        ["channels", channel @ ("10" | "20" | "30"), "messages"] => create_message(discord, channel, &request),
        _ => refuse(404, 10003, "Unknown Channel"),
    }
}

fn create_message(discord: &mut Discord, channel: &str, request: &Request) -> Response {
    let (payload, files): (Value, Vec<_>) = match request.parts() {
        None => (request.json(), Vec::new()),
        Some(parts) => {
            let files = (0..parts.len() - 1).map(|index| &parts[&format!("files[{index}]")]);
            let files = files.map(|part| (part.filename.clone().unwrap(), part.content.clone()));
            (serde_json::from_str(&parts["payload_json"].content).unwrap(), files.collect())
        }
    };
    let length = |field: &str| payload[field].as_str().unwrap().chars().count();
    if !(1..=2000).contains(&length("content")) || length("nonce") > 25 || files.len() > 10 {
        return refuse(400, 50035, "Invalid Form Body");
    }
    if files.iter().any(|(_, content)| content.len() > MAX_FILE_BYTES) {
        return refuse(413, 40005, "Request entity too large");
    }
    let seen = discord.messages.iter().any(|message| message.payload["nonce"] == payload["nonce"]);
    if !(seen && payload["enforce_nonce"] == true) {
        discord.messages.push(Message { channel: channel.into(), payload, files });
    }
    Response::new(200, json!({ "id": "99" }))
}

fn bot(server: &Server<Discord>, token: &str) -> ChannelConfig {
    channel(&format!("kind = 'discord'\ntoken = '{token}'\napi_url = '{}'\nto = 'channel:10'", server.url))
}

async fn start() -> (Server<Discord>, ChannelConfig) {
    let server = Server::start(handle).await;
    let channel = bot(&server, "good");
    (server, channel)
}

#[tokio::test]
async fn text_stays_text() {
    let (server, discord) = start().await;
    send(&discord, &notice("@everyone <@7> **a-b** [x](https://h/a_b)\n- v1.2\n1. \\")).await.unwrap();
    let payload = &server.state().messages[0].payload;
    let expected = [r"\@everyone \<\@7\> \*\*a-b\*\* \[x\](https:\//h/a\_b)", r"\- v1.2", r"1\. \\"];
    assert_eq!(payload["content"], expected.join("\n"));
    assert_eq!((&payload["allowed_mentions"], &payload["flags"]), (&json!({ "parse": [] }), &json!(4)));
}

#[tokio::test]
async fn a_long_text_leaves_room_to_name_a_missing_file() {
    let (server, discord) = start().await;
    send(&discord, &Outgoing { files: vec![unfetched("/out/a")], ..notice(&"*".repeat(1500)) }).await.unwrap();
    let expected = r"\*".repeat(971) + "… (truncated)\nNot attached: /out/a (could not be fetched)";
    assert_eq!(server.state().messages[0].payload["content"], expected);
}

#[tokio::test]
async fn a_repeat_is_dropped_but_a_similar_id_is_not() {
    let (server, discord) = start().await;
    for last in ["a", "a", "b"] {
        send(&discord, &Outgoing { id: "x".repeat(63) + last, ..notice(last) }).await.unwrap();
    }
    let texts: Vec<_> = server.state().messages.iter().map(|message| message.payload["content"].clone()).collect();
    assert_eq!(texts, ["a", "b"]);
}

#[tokio::test]
async fn threads_and_users_have_channels_of_their_own() {
    let (server, discord) = start().await;
    send(&discord, &Outgoing { thread_id: Some("20".into()), ..notice("done") }).await.unwrap();
    send(&discord, &notice_to("user:7", "done")).await.unwrap();
    let channels: Vec<_> = server.state().messages.iter().map(|message| message.channel.clone()).collect();
    assert_eq!(channels, ["20", "30"]);
}

#[tokio::test]
async fn ten_files_are_attached_and_the_rest_named() {
    let (server, discord) = start().await;
    let files = (0..11).map(|index| file(&format!("/out/\"{index}"), index.to_string())).collect();
    send(&discord, &Outgoing { files, ..notice("done") }).await.unwrap();
    let message = &server.state().messages[0];
    assert_eq!(message.files, (0..10).map(|index| (format!("_{index}"), index.to_string())).collect::<Vec<_>>());
    assert_eq!(message.payload["content"], "done\nNot attached: /out/\"10 (too many files)");
}

#[tokio::test]
async fn the_text_arrives_when_the_files_are_refused() {
    let (server, discord) = start().await;
    let files = vec![file("/out/a", "x".repeat(MAX_FILE_BYTES + 1)), file("/out/b", vec![0; 21 << 20])];
    send(&discord, &Outgoing { files, ..notice("done") }).await.unwrap();
    let expected = "done\nNot attached: /out/b (too large)\n\
                    Not attached: /out/a (Discord answered 413: Request entity too large)";
    assert_eq!(server.state().messages[0].payload["content"], expected);
}

#[tokio::test]
async fn refusals_are_permanent_and_rate_limits_are_not() {
    let (server, discord) = start().await;
    assert!(send(&bot(&server, "bad"), &notice("done")).await.unwrap_err().permanent);
    let failure = send(&discord, &notice_to("11", "done")).await.unwrap_err();
    assert_eq!(failure, SendFailure::permanent("Discord answered 404: Unknown Channel; check the target"));

    let body = json!({ "message": "You are being rate limited.", "retry_after": 1.5, "global": false });
    for (body, millis) in [(body.to_string(), 1500), ("<html>".into(), 2000)] {
        server.state().answer = Some(Response::new(429, body).header("retry-after", "2"));
        let failure = send(&discord, &notice("done")).await.unwrap_err();
        assert_eq!((failure.permanent, failure.retry_after), (false, Some(Duration::from_millis(millis))));
    }
}
