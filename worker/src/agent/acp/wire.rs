//! The agent's pipes as lines of a bounded length, each of which must be a message.

use super::numbers::adapt_numbers;
use agent_client_protocol::{Client, ConnectTo, Lines};
use drover_bus::text::{inert, shorten, without_bom};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use std::future::ready;
use std::io;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

const LONGEST_LINE: usize = 32 << 20;

/// Why no more will be heard.
#[derive(Clone)]
pub enum Break {
    Junk(String),
    Closed,
}

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "jsonrpc")]
    _version: serde::de::IgnoredAny,
}

/// An agent that cuts its text by UTF-16 units can send half a character, for which the whole message would be dropped.
fn without_half_pairs(line: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(line.len()), line);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (length, is_half) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, false),
            (Some(0xD800..0xE000), _) => (6, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        mended += if is_half { "\u{fffd}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    mended + rest
}

pub fn lines(
    (stdin, stdout): (ChildStdin, ChildStdout),
    broken: watch::Sender<Option<Break>>,
) -> impl ConnectTo<Client> {
    let outgoing = SinkExt::<String>::sink_map_err(FramedWrite::new(stdin, LinesCodec::new()), io::Error::other);
    let incoming = FramedRead::new(stdout, LinesCodec::new_with_max_length(LONGEST_LINE));
    let check = move |line: Option<Result<String, LinesCodecError>>| {
        let why = match line.as_ref().map(|line| line.as_deref().map(|line| without_bom(line).trim())) {
            Some(Ok(line)) if line.is_empty() || serde_json::from_str::<Message>(line).is_ok() => {
                return Some(adapt_numbers(without_half_pairs(line)));
            }
            Some(Ok(junk)) => Break::Junk(format!("\"{}\"", inert(&shorten(junk, 200)))),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Break::Junk("a line longer than 32 MiB".into()),
            Some(Err(LinesCodecError::Io(_))) => Break::Junk("bytes that are not text".into()),
            None => Break::Closed,
        };
        broken.send_replace(Some(why));
        None
    };
    let incoming =
        incoming.map(Some).chain(futures_util::stream::iter([None])).scan((), move |(), line| ready(check(line)));
    Lines::new(outgoing, incoming.filter(|line| ready(!line.is_empty())).map(Ok))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_a_character_is_replaced() {
        let mended = super::without_half_pairs(r#""\ud83d\ude00 \\ud83d \ud83d \uDE00\n""#);
        assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), "😀 \\ud83d \u{fffd} \u{fffd}\n");
    }
}
