//! A plain HTTP client for a test's own gateway. It speaks HTTP/1.0, so a body ends with its connection.

use crate::{Drover, PATIENCE, Value};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

#[derive(Clone)]
pub struct Web {
    /// Host and port.
    pub address: String,
    pub token: String,
}

/// A request that has been written, and whose response has not been read.
pub struct Pending(TcpStream);

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    body: BufReader<TcpStream>,
}

#[derive(Debug, Default)]
pub struct ServerEvent {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Web {
    /// Runs `drover ui` with these flags.
    #[track_caller]
    pub fn open(drover: &Drover, flags: &[&str]) -> Self {
        let link = drover.ok(&[&["ui"], flags].concat());
        let (address, token) = link.strip_prefix("http://").and_then(|rest| rest.split_once("/#token=")).unwrap();
        Self { address: address.into(), token: token.into() }
    }

    pub fn link(&self) -> String {
        format!("http://{}/#token={}", self.address, self.token)
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// `request` is a method and a path. A header that is given replaces the usual one, and an empty one removes it.
    pub fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Response {
        self.begin(request, headers, body).response()
    }

    pub fn begin(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Pending {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [("Host", self.address.as_str()), ("Authorization", &bearer), ("Content-Length", &length)];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let sent = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let lines: String = sent.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{request} HTTP/1.0\r\n{lines}\r\n{body}").as_bytes()).unwrap();
        Pending(stream)
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, operation: &str, params: Value) -> Response {
        self.send(&format!("POST /api/{operation}"), &[], &params.to_string())
    }

    /// It must succeed.
    #[track_caller]
    pub fn call(&self, operation: &str, params: Value) -> Value {
        self.post(operation, params).json(200)
    }
}

impl Pending {
    pub fn response(self) -> Response {
        let (mut body, mut head) = (BufReader::new(self.0), String::new());
        while body.read_line(&mut head).unwrap() > "\r\n".len() {}
        Response { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head: head.to_lowercase(), body }
    }
}

impl Response {
    /// Asserts the status.
    #[track_caller]
    pub fn text(mut self, status: u16) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        assert_eq!(self.status, status, "{text}");
        text
    }

    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    /// Asserts the status, and that the error names the cause.
    #[track_caller]
    pub fn expect_error(self, status: u16, cause: &str) {
        let refusal = self.json(status);
        assert!(refusal["error"]["message"].as_str().is_some_and(|message| message.contains(cause)), "{refusal}");
    }

    /// `None` at the end of the stream.
    pub fn next_event(&mut self) -> Option<ServerEvent> {
        let mut event = ServerEvent::default();
        for line in self.body.by_ref().lines() {
            match line.unwrap().split_once(": ") {
                Some(("event", name)) => event.name = name.into(),
                Some(("id", id)) => event.id = id.into(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                None if !event.name.is_empty() => return Some(event),
                _ => {}
            }
        }
        None
    }
}
