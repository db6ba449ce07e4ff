//! A small HTTP server on loopback. It answers from a handler with state, and stops on drop.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

pub struct Server<S> {
    pub url: String,
    state: Arc<Mutex<S>>,
    task: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub body: Vec<u8>,
    headers: HashMap<String, String>,
}

pub struct Part {
    pub filename: Option<String>,
    pub content: String,
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: String,
    body: String,
}

impl<S: Default + Send + 'static> Server<S> {
    pub async fn start(handle: fn(&mut S, Request) -> Response) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(S::default()));
        let shared = state.clone();
        let task = tokio::spawn(async move {
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let request = Request::read(&mut stream).await;
                let Response { status, headers, body } = handle(&mut shared.lock().unwrap(), request);
                let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
                // The client hangs up on a long body.
                let _ = stream.write_all(format!("{head}{headers}\r\n{body}").as_bytes()).await;
            }
        });
        Self { url, state, task }
    }

    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap()
    }
}

impl<S> Drop for Server<S> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Request {
    async fn read(stream: &mut BufReader<TcpStream>) -> Self {
        let mut lines = (&mut *stream).lines();
        let first = lines.next_line().await.unwrap().unwrap();
        let path = first.strip_circumfix("POST ", " HTTP/1.1").unwrap().to_owned();
        let mut headers = HashMap::new();
        while let Some((name, value)) = lines.next_line().await.unwrap().unwrap().split_once(": ") {
            assert!(headers.insert(name.to_lowercase(), value.to_owned()).is_none(), "{name} came twice");
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.unwrap();
        Self { path, body, headers }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        assert!(self.header("content-type").starts_with("application/json"));
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn form(&self) -> HashMap<String, String> {
        assert_eq!(self.header("content-type"), "application/x-www-form-urlencoded");
        let url = reqwest::Url::parse(&format!("form:?{}", self.text())).unwrap();
        url.query_pairs().into_owned().collect()
    }

    /// The parts by name, if the body is multipart.
    pub fn parts(&self) -> Option<HashMap<String, Part>> {
        let boundary = format!("--{}", self.header("content-type").strip_prefix("multipart/form-data; boundary=")?);
        let parts = self.text().split(&boundary).filter_map(|part| {
            let (head, content) = part.split_once("\r\n\r\n")?;
            let field = |key: &str| Some(head.split_once(&format!("; {key}=\""))?.1.split_once('"')?.0.to_owned());
            Some((field("name")?, Part { filename: field("filename"), content: content.strip_suffix("\r\n")?.into() }))
        });
        Some(parts.collect())
    }
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string() }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }
}
