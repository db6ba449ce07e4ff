//! The webhook, against a receiver that verifies signatures as Standard Webhooks describes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use ring::hmac;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::super::webhook::{signature, signing_key};
use super::server::{Request, Response, Server};
use super::*;

const KEY: &str = "a key of twenty-four bytes or more";

#[derive(Default)]
struct Receiver {
    accepted: Vec<Request>,
    answer: Option<Response>,
}

fn handle(receiver: &mut Receiver, request: Request) -> Response {
    if let Some(answer) = receiver.answer.take() {
        return answer;
    }
    let timestamp: i64 = request.header("webhook-timestamp").parse().unwrap();
    let signed = format!("{}.{timestamp}.{}", request.header("webhook-id"), request.text());
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY.as_bytes()), signed.as_bytes());
    let fresh = (Timestamp::now().as_second() - timestamp).abs() < 300;
    if !fresh || request.header("webhook-signature") != format!("v1,{}", BASE64_STANDARD.encode(tag)) {
        return Response::new(401, "");
    }
    if request.body.len() > 4096 {
        return Response::new(413, "");
    }
    receiver.accepted.push(request);
    Response::new(204, "")
}

fn hook(url: &str) -> ChannelConfig {
    channel(&format!("kind = 'webhook'\nurl = '{url}/hunter2'\nsecret = 'whsec_{}'", BASE64_STANDARD.encode(KEY)))
}

#[test]
fn the_signature_matches_the_reference_vector() {
    let key = signing_key(concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).unwrap();
    let signed = signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, br#"{"test": 2432232314}"#);
    assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    assert!(signing_key("whsec_not base64").unwrap_err().permanent);
}

#[tokio::test]
async fn the_body_holds_the_whole_notice() {
    let server = Server::start(handle).await;
    let outgoing = Outgoing {
        thread_id: Some("9".into()),
        task: Some(RawValue::from_string(r#"{"taskId":"7"}"#.into()).unwrap()),
        files: vec![unfetched("/out/b.txt"), file("/out/a.bin", [0, 255, 16])],
        ..notice_to("ops", "done")
    };
    send(&hook(&server.url), &outgoing).await.unwrap();
    let request = &server.state().accepted[0];
    assert_eq!(request.header("webhook-id"), "notice-1");
    let expected = json!({
        "noticeId": "notice-1",
        "text": "done\nNot attached: /out/b.txt (could not be fetched)",
        "kind": "event",
        "task": { "taskId": "7" },
        "to": "ops",
        "threadId": "9",
        "files": [
            { "path": "/out/b.txt", "name": "b.txt" },
            { "path": "/out/a.bin", "name": "a.bin", "contentBase64": "AP8Q" },
        ],
    });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn secrets_in_files_are_read_at_each_attempt() {
    let (server, dir) = (Server::start(handle).await, tempfile::tempdir().unwrap());
    let (url, secret) = (dir.path().join("url"), dir.path().join("secret"));
    let hook = channel(&format!("kind = 'webhook'\nurl_file = {url:?}\nsecret_file = {secret:?}"));
    let (courier, outgoing) = (Courier::default(), notice("done"));
    let failure = courier.send(&hook, &outgoing).await.unwrap_err();
    assert!(!failure.permanent && failure.message.contains("`url_file`"), "{failure}");

    std::fs::write(&url, format!("{}\n", server.url)).unwrap();
    std::fs::write(&secret, "the old key\n").unwrap();
    assert!(courier.send(&hook, &outgoing).await.unwrap_err().message.contains("401"));

    std::fs::write(&secret, format!("{KEY}\n")).unwrap();
    courier.send(&hook, &outgoing).await.unwrap();
    assert_eq!(server.state().accepted[0].json(), json!({ "noticeId": "notice-1", "text": "done", "kind": "event" }));
}

#[tokio::test]
async fn statuses_are_classified_and_no_redirect_is_followed() {
    let server = Server::start(handle).await;
    for (status, permanent) in [(307, true), (404, false), (410, true), (413, true), (429, false), (500, false)] {
        server.state().answer = Some(Response::new(status, "Cannot POST /hunter2").header("location", &server.url));
        let failure = send(&hook(&server.url), &notice("done")).await.unwrap_err();
        assert_eq!(failure.permanent, permanent, "{failure}");
        assert!(failure.message.contains(&status.to_string()) && !failure.message.contains("hunter2"), "{failure}");
    }
    assert!(server.state().accepted.is_empty());
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date_and_is_bounded() {
    let server = Server::start(handle).await;
    for (header, seconds) in [
        ("120", Some(120)),
        ("Sun, 06 Nov 1994 08:49:37 GMT", Some(0)),
        ("Fri, 01 Jan 2100 00:00:00 GMT", Some(86_400)),
        ("1e300", Some(86_400)),
        ("-1", None),
        ("NaN", None),
        ("soon", None),
    ] {
        server.state().answer = Some(Response::new(503, "").header("retry-after", header));
        let failure = send(&hook(&server.url), &notice("done")).await.unwrap_err();
        assert_eq!(failure.retry_after, seconds.map(Duration::from_secs), "{header}");
    }
}

#[tokio::test]
async fn files_that_the_receiver_finds_too_large_are_named_instead() {
    let server = Server::start(handle).await;
    let outgoing = Outgoing { files: vec![file("/out/big", [0; 5000])], ..notice("done") };
    send(&hook(&server.url), &outgoing).await.unwrap();
    let body = server.state().accepted[0].json();
    assert_eq!(body["text"], "done\nNot attached: /out/big (too large)");
    assert_eq!(body["files"], json!([{ "path": "/out/big", "name": "big" }]));
}

async fn bare_listener() -> (TcpListener, ChannelConfig) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hook = hook(&format!("http://{}", listener.local_addr().unwrap()));
    (listener, hook)
}

#[tokio::test]
async fn a_dropped_connection_is_transient_and_hides_the_url() {
    let (listener, hook) = bare_listener().await;
    let sending = spawn_send(hook, notice("done"));
    drop(listener.accept().await.unwrap());
    let failure = sending.await.unwrap().unwrap_err();
    assert!(failure.message.starts_with("cannot reach the webhook"), "{failure}");
    assert!(!failure.permanent && !failure.message.contains("hunter2"), "{failure}");
}

#[tokio::test]
async fn a_silent_receiver_times_out() {
    let (listener, hook) = bare_listener().await;
    let sending = spawn_send(hook, notice("done"));
    let (connection, _) = listener.accept().await.unwrap();
    connection.readable().await.unwrap();
    pass_the_timeout().await;
    let failure = sending.await.unwrap().unwrap_err();
    assert!(!failure.permanent && failure.message.contains("within 30s"), "{failure}");
}

#[tokio::test]
async fn an_endless_reply_is_not_read_to_its_end() {
    let (listener, hook) = bare_listener().await;
    let sending = spawn_send(hook, notice("done"));
    let (mut connection, _) = listener.accept().await.unwrap();
    connection.readable().await.unwrap();
    connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    while connection.write_all(&[b'x'; 8192]).await.is_ok() {}
    sending.await.unwrap().unwrap();
}
