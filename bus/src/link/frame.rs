//! The socket's wire format. A frame is a length, then `<subject> <reply>\n<payload>`.
//! A frame with no subject subscribes to the pattern in its payload.

use super::{LARGEST_MESSAGE, Message};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::StreamExt;
use std::io;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

const WRITE_AT_ONCE: usize = 256 * 1024;

pub fn subscription(pattern: &str) -> Message {
    Message { payload: Bytes::copy_from_slice(pattern.as_bytes()), ..Message::default() }
}

pub struct Reader(FramedRead<OwnedReadHalf, LengthDelimitedCodec>);

impl Reader {
    pub fn new(half: OwnedReadHalf) -> Self {
        Self(LengthDelimitedCodec::builder().max_frame_length(LARGEST_MESSAGE + 4096).new_read(half))
    }

    /// `None` when the peer has gone or speaks something else.
    pub async fn next(&mut self) -> Option<Message> {
        let mut frame = self.0.next().await?.ok()?;
        let head = frame.split_to(memchr::memchr(b'\n', &frame)?);
        frame.advance(1);
        let (subject, reply) = std::str::from_utf8(&head).ok()?.split_once(' ')?;
        let reply = (!reply.is_empty()).then(|| reply.to_owned());
        Some(Message { subject: subject.to_owned(), reply, payload: frame.freeze() })
    }
}

/// Writes until the queue closes or the peer has gone.
pub async fn write_all(mut half: OwnedWriteHalf, queued: &mut mpsc::Receiver<Message>) -> io::Result<()> {
    while let Some(first) = queued.recv().await {
        let mut buffer = BytesMut::new();
        let mut next = Some(first);
        while let Some(Message { subject, reply, payload }) = next {
            let pieces = [subject.as_bytes(), b" ", reply.as_deref().unwrap_or_default().as_bytes(), b"\n", &payload];
            buffer.put_u32(pieces.iter().map(|piece| piece.len() as u32).sum());
            pieces.iter().for_each(|piece| buffer.put_slice(piece));
            next = if buffer.len() < WRITE_AT_ONCE { queued.try_recv().ok() } else { None };
        }
        half.write_all(&buffer).await?;
    }
    Ok(())
}
