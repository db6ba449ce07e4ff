//! Tests of each channel against a mock on loopback that enforces the service's rules.

mod command;
mod config;
mod discord;
mod server;
mod slack;
mod telegram;
mod webhook;

use drover_bus::config::ChannelConfig;

use super::{Attachment, Courier, Outgoing, SendFailure};

fn channel(table: &str) -> ChannelConfig {
    let channel: ChannelConfig = toml::from_str(table).unwrap();
    channel.check().unwrap();
    channel
}

fn notice(text: &str) -> Outgoing {
    Outgoing {
        id: "notice-1".into(),
        text: text.into(),
        kind: "event",
        status: None,
        to: None,
        thread_id: None,
        task: None,
        files: Vec::new(),
    }
}

fn notice_to(to: &str, text: &str) -> Outgoing {
    Outgoing { to: Some(to.into()), ..notice(text) }
}

fn file(path: &str, content: impl Into<Vec<u8>>) -> Attachment {
    Attachment { path: path.into(), content: Ok(content.into().into()) }
}

fn unfetched(path: &str) -> Attachment {
    Attachment { path: path.into(), content: Err("could not be fetched".into()) }
}

async fn send(channel: &ChannelConfig, outgoing: &Outgoing) -> Result<(), SendFailure> {
    Courier::default().send(channel, outgoing).await
}

/// Spawning also proves that the future is `Send`.
fn spawn_send(channel: ChannelConfig, outgoing: Outgoing) -> tokio::task::JoinHandle<Result<(), SendFailure>> {
    tokio::spawn(async move { send(&channel, &outgoing).await })
}

async fn pass_the_timeout() {
    tokio::time::pause();
    tokio::time::advance(super::TIMEOUT).await;
    tokio::time::resume();
}
