//! A NATS client that shares no code with drover.

use crate::{PATIENCE, Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

/// Speaks the NATS text protocol. Use one for subscribing and another for requests.
pub struct NatsClient {
    stream: BufReader<TcpStream>,
    subscriptions: u32,
    /// Where the user may be answered.
    inbox: String,
}

impl NatsClient {
    /// `url` is `nats://[USER:PASSWORD@]HOST:PORT[/…]`.
    pub fn connect(url: &str) -> Self {
        let place = url.split('/').nth(2).unwrap();
        let (credentials, address) = place.split_once('@').unwrap_or(("", place));
        let (user, password) = credentials.split_once(':').unwrap_or(("anyone", ""));
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let inbox = format!("_INBOX.{user}.{}", stream.local_addr().unwrap().port());
        let mut client = Self { stream: BufReader::new(stream), subscriptions: 0, inbox };
        client.send(&format!(
            "CONNECT {}\r\n",
            json!({ "verbose": false, "headers": true, "user": user, "pass": password })
        ));
        client
    }

    pub fn send(&mut self, text: &str) {
        self.stream.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stream.read_line(&mut line).unwrap() > 0, "the NATS server closed the connection");
        if line.starts_with("PING") {
            self.send("PONG\r\n");
        }
        line
    }

    /// Waits until the server has handled all that was sent. Gives its complaint, if it made one.
    fn settle(&mut self) -> Result<(), String> {
        self.send("PING\r\n");
        let lines: Vec<_> =
            std::iter::repeat_with(|| self.line()).take_while(|line| !line.starts_with("PONG")).collect();
        lines.into_iter().find(|line| line.starts_with("-ERR")).map_or(Ok(()), Err)
    }

    /// Returns once the server has the subscription.
    #[track_caller]
    pub fn subscribe(&mut self, subject: &str) {
        self.try_subscribe(subject).unwrap();
    }

    pub fn try_subscribe(&mut self, subject: &str) -> Result<(), String> {
        self.subscriptions += 1;
        self.send(&format!("SUB {subject} {}\r\n", self.subscriptions));
        self.settle()
    }

    /// `subjects` is the subject, and after a space any reply subject.
    pub fn publish(&mut self, subjects: &str, payload: &str) -> Result<(), String> {
        self.send(&format!("PUB {subjects} {}\r\n{payload}\r\n", payload.len()));
        self.settle()
    }

    /// Subscribes to a new reply subject.
    pub fn open_inbox(&mut self) -> String {
        let inbox = format!("{}.{}", self.inbox, self.subscriptions);
        self.subscribe(&inbox);
        inbox
    }

    /// The whole reply to `payload`, sent as it is.
    pub fn ask(&mut self, subject: &str, payload: &str) -> Value {
        let inbox = self.open_inbox();
        self.send(&format!("PUB {subject} {inbox} {}\r\n{payload}\r\n", payload.len()));
        self.message().1
    }

    /// The next message's subject and JSON.
    pub fn message(&mut self) -> (String, Value) {
        let line = std::iter::repeat_with(|| self.line()).find(|line| line.starts_with("MSG ")).unwrap();
        let words: Vec<_> = line.split_whitespace().collect();
        let mut payload = vec![0; words.last().unwrap().parse::<usize>().unwrap() + 2];
        self.stream.read_exact(&mut payload).unwrap();
        (words[1].to_owned(), serde_json::from_slice(&payload).unwrap())
    }

    /// The whole reply to `payload`, sent as it is to `drover.api.<operation>`.
    pub fn request_raw(&mut self, operation: &str, payload: &str) -> Value {
        self.ask(&format!("drover.api.{operation}"), payload)
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn request(&mut self, operation: &str, params: Value) -> Value {
        let mut reply = self.request_raw(operation, &json!({ "v": 1, "params": params }).to_string());
        assert!(reply["error"].is_null(), "{operation}: {reply}");
        reply["result"].take()
    }
}
