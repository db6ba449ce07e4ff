//! Slack, against a mock of `chat.postMessage` and the external upload flow.

use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::*;

#[derive(Default)]
struct Slack {
    messages: Vec<Value>,
    files: Vec<File>,
    lacks_files_scope: bool,
    /// A path, and the answer to its next request.
    answer: Option<(&'static str, Response)>,
}

#[derive(Default)]
struct File {
    name: String,
    length: usize,
    content: Option<String>,
    shared: Option<(Value, Value)>,
}

fn refuse(error: &str) -> Response {
    Response::new(200, json!({ "ok": false, "error": error }))
}

fn handle(slack: &mut Slack, request: Request) -> Response {
    if let Some((_, answer)) = slack.answer.take_if(|(path, _)| *path == request.path) {
        return answer;
    }
    if let Some(index) = request.path.strip_prefix("/upload/") {
        assert_eq!(request.header("authorization"), "");
        slack.files[index.parse::<usize>().unwrap()].content = Some(request.text().into());
        return Response::new(200, "OK");
    }
    match request.path.as_str() {
        _ if request.header("authorization") != "Bearer xoxb-good" => refuse("invalid_auth"),
        "/chat.postMessage" => post_message(slack, request.json()),
        _ if slack.lacks_files_scope => refuse("missing_scope"),
        "/files.getUploadURLExternal" => {
            let (form, index) = (request.form(), slack.files.len());
            let length = form["length"].parse().unwrap();
            slack.files.push(File { name: form["filename"].clone(), length, ..File::default() });
            let url = format!("http://{}/upload/{index}", request.header("host"));
            Response::new(200, json!({ "ok": true, "upload_url": url, "file_id": format!("F{index}") }))
        }
        "/files.completeUploadExternal" => complete_upload(slack, request.json()),
        _ => refuse("unknown_method"),
    }
}

fn post_message(slack: &mut Slack, message: Value) -> Response {
    let conversation = match message["channel"].as_str().unwrap() {
        "C1" | "#ops" => "C1",
        "U1" => "D1",
        _ => return refuse("channel_not_found"),
    };
    match message["text"].as_str().unwrap().chars().count() {
        0 => return refuse("no_text"),
        length => assert!(length <= 4000, "Slack would not keep this as one message"),
    }
    slack.messages.push(message);
    Response::new(200, json!({ "ok": true, "channel": conversation, "ts": "2.000" }))
}

fn complete_upload(slack: &mut Slack, completion: Value) -> Response {
    let file = &mut slack.files[completion["files"][0]["id"].as_str().unwrap()[1..].parse::<usize>().unwrap()];
    if file.content.as_ref().map(String::len) != Some(file.length) || file.shared.is_some() {
        return refuse("file_not_found");
    }
    if !matches!(completion["channel_id"].as_str(), Some("C1" | "D1")) {
        return refuse("channel_not_found");
    }
    file.shared = Some((completion["channel_id"].clone(), completion["thread_ts"].clone()));
    Response::new(200, json!({ "ok": true }))
}

fn bot(server: &Server<Slack>, token: &str) -> ChannelConfig {
    channel(&format!("kind = 'slack'\ntoken = '{token}'\napi_url = '{}/'\nto = 'channel:C1'", server.url))
}

async fn start() -> (Server<Slack>, ChannelConfig) {
    let server = Server::start(handle).await;
    let channel = bot(&server, "xoxb-good");
    (server, channel)
}

#[tokio::test]
async fn text_stays_text_in_its_thread() {
    let (server, slack) = start().await;
    send(&slack, &Outgoing { thread_id: Some("1.000".into()), ..notice("<!channel> *a* & <@U1>") }).await.unwrap();
    let expected = json!({
        "channel": "C1", "thread_ts": "1.000", "text": "&lt;!channel&gt; *a* &amp; &lt;@U1&gt;",
        "mrkdwn": false, "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false,
    });
    assert_eq!(server.state().messages, [expected]);
}

#[tokio::test]
async fn text_is_cut_only_past_the_limit_and_never_inside_an_escape() {
    let (server, slack) = start().await;
    for (text, expected) in [
        ("&".repeat(800), "&amp;".repeat(800)),
        ("&".repeat(801), "&amp;".repeat(797) + "… (truncated)"),
        (String::new(), "(no text)".into()),
    ] {
        send(&slack, &notice(&text)).await.unwrap();
        assert_eq!(server.state().messages.pop().unwrap()["text"], expected);
    }
}

#[tokio::test]
async fn a_refusal_with_status_200_is_a_failure() {
    let (server, slack) = start().await;
    let failure = send(&bot(&server, "xoxb-bad"), &notice("done")).await.unwrap_err();
    assert_eq!(failure.message, "Slack refused chat.postMessage: invalid_auth; check the channel's token");
    assert!(failure.permanent);
    assert!(send(&slack, &notice_to("channel:C2", "done")).await.unwrap_err().permanent);
    for answer in [refuse("internal_error"), Response::new(200, "<html>"), Response::new(503, "")] {
        server.state().answer = Some(("/chat.postMessage", answer));
        assert!(!send(&slack, &notice("done")).await.unwrap_err().permanent);
    }
}

#[tokio::test]
async fn files_for_a_user_are_shared_in_the_direct_conversation() {
    let (server, slack) = start().await;
    let files = vec![file("/out/a b.txt", "alpha")];
    send(&slack, &Outgoing { files, thread_id: Some("1.000".into()), ..notice_to("user:U1", "done") }).await.unwrap();
    let file = &server.state().files[0];
    assert_eq!((file.name.as_str(), file.content.as_deref()), ("a b.txt", Some("alpha")));
    assert_eq!(file.shared, Some((json!("D1"), json!("1.000"))));
}

#[tokio::test]
async fn a_rate_limit_on_a_file_does_not_repeat_the_text() {
    let (server, slack) = start().await;
    let limited = Response::new(429, json!({ "ok": false, "error": "ratelimited" })).header("retry-after", "30");
    server.state().answer = Some(("/files.completeUploadExternal", limited));
    let (courier, outgoing) =
        (Courier::default(), Outgoing { files: vec![file("/a", "a")], ..notice_to("#ops", "done") });
    let failure = courier.send(&slack, &outgoing).await.unwrap_err();
    assert_eq!((failure.permanent, failure.retry_after), (false, Some(Duration::from_secs(30))));
    courier.send(&slack, &outgoing).await.unwrap();
    let state = server.state();
    assert_eq!((state.messages.len(), state.files.iter().filter(|file| file.shared.is_some()).count()), (1, 1));
}

#[tokio::test]
async fn a_refused_file_is_named_in_a_second_message() {
    let (server, slack) = start().await;
    server.state().lacks_files_scope = true;
    send(&slack, &Outgoing { files: vec![file("/out/a", "a")], ..notice("done") }).await.unwrap();
    let note = server.state().messages[1]["text"].to_string();
    assert!(note.contains("Not attached: /out/a") && note.contains("files:write"), "{note}");
}
