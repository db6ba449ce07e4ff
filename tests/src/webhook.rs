//! A webhook receiver on loopback, which answers as its test says and keeps what it was sent.

use crate::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[derive(Clone, Debug)]
pub struct Post {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub status: u16,
    pub at: Instant,
}

pub struct Webhook {
    address: SocketAddr,
    posts: Arc<Mutex<Vec<Post>>>,
    closed: Arc<AtomicBool>,
}

fn read_request(stream: &TcpStream) -> Option<(String, Value)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > "\r\n".len() {}
    let length =
        head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok())?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some((head, serde_json::from_slice(&body).ok()?))
}

impl Webhook {
    pub const URL_TOKEN: &str = "url-token-5f3a";
    pub const SECRET: &str = "signing-secret-9c1d";

    /// `answer` gives the status for a body, and may block.
    pub fn start(answer: impl Fn(&Value) -> u16 + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hook = Self { address: listener.local_addr().unwrap(), posts: Arc::default(), closed: Arc::default() };
        let (posts, closed, answer) = (hook.posts.clone(), hook.closed.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst)) {
                let (posts, answer) = (posts.clone(), answer.clone());
                std::thread::spawn(move || {
                    let Some((head, body)) = read_request(&stream) else { return };
                    let (at, status) = (Instant::now(), answer(&body));
                    posts.lock().unwrap().push(Post { head, body, status, at });
                    let _ = write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
                });
            }
        });
        hook
    }

    pub fn accepting() -> Self {
        Self::start(|_| 200)
    }

    /// Answers 500 until the flag is set.
    pub fn down() -> (Self, Arc<AtomicBool>) {
        let is_up = Arc::new(AtomicBool::new(false));
        let flag = is_up.clone();
        (Self::start(move |_| if flag.load(Ordering::SeqCst) { 200 } else { 500 }), is_up)
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, Self::URL_TOKEN)
    }

    /// Makes it the channel `ops`. `delivery` are lines of `[delivery]`.
    pub fn config(&self, delivery: &str) -> String {
        let (url, secret) = (self.url(), Self::SECRET);
        format!("[delivery]\n{delivery}\n[channels.ops]\nkind = 'webhook'\nurl = '{url}'\nsecret = '{secret}'\n")
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// The bodies that were answered with 200.
    pub fn accepted(&self) -> Value {
        self.posts().into_iter().filter(|post| post.status == 200).map(|post| post.body).collect()
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}
