//! The frame around every request and reply: `{"v":1,"params":…}`, then `{"v":1,"result":…}` or `{"v":1,"error":…}`.

use crate::json_numbers::describe_error;
use crate::link::LARGEST_MESSAGE;
use crate::{Epoch, Error, ErrorCode, Result, TaskId, to_json};
use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub const PROTOCOL: u32 = 1;
/// The parser has such a limit too, but not in what it skips or passes along unread.
const DEEPEST: usize = 120;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope<T> {
    v: u32,
    /// The task on whose behalf a worker passes the request on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_task: Option<TaskId>,
    /// The ledger that the request is meant for. A gateway with another rejects it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<Epoch>,
    pub params: T,
}

impl<T> Envelope<T> {
    pub fn encode(params: &T, from_task: Option<TaskId>) -> Bytes
    where
        T: Serialize,
    {
        Self::encode_for_ledger(params, from_task, None)
    }

    pub fn encode_for_ledger(params: &T, from_task: Option<TaskId>, epoch: Option<Epoch>) -> Bytes
    where
        T: Serialize,
    {
        to_json(&Envelope { v: PROTOCOL, from_task, epoch, params }).into()
    }

    pub fn decode<'a>(payload: &'a [u8]) -> Result<Self>
    where
        T: Deserialize<'a>,
    {
        check_depth(payload)?;
        let envelope: Self =
            serde_json::from_slice(payload).map_err(|cause| unreadable(payload, ErrorCode::Invalid, cause))?;
        check_version(envelope.v).map(|()| envelope)
    }
}

#[derive(Serialize, Deserialize)]
struct Reply<T, E> {
    v: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    epoch: Option<Epoch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<E>,
}

pub fn encode_reply<T: Serialize>(outcome: &Result<T>) -> Bytes {
    encode_ledger_reply(outcome, None)
}

/// `epoch` names the ledger that answers.
pub fn encode_ledger_reply<T: Serialize>(outcome: &Result<T>, epoch: Option<Epoch>) -> Bytes {
    within_limit(to_json(&Reply { v: PROTOCOL, epoch, result: outcome.as_ref().ok(), error: outcome.as_ref().err() }))
}

/// Others may answer a request too, as a JetStream stream does for every message on its subjects.
pub(crate) fn is_drover_reply(payload: &[u8]) -> bool {
    payload.starts_with(br#"{"v":"#)
}

/// The transports would drop a larger one, and the caller would take that for an outage.
fn within_limit(reply: String) -> Bytes {
    if reply.len() <= LARGEST_MESSAGE {
        return reply.into();
    }
    let message = format!("the reply is larger than {} MiB; ask for less at once", LARGEST_MESSAGE >> 20);
    encode_reply::<()>(&Err(Error::too_large(message)))
}

pub fn decode_reply<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    decode_ledger_reply(payload).map(|(result, _)| result)
}

pub(crate) fn decode_ledger_reply<T: DeserializeOwned>(payload: &[u8]) -> Result<(T, Option<Epoch>)> {
    let Reply::<T, Error> { v, epoch, result, error } =
        serde_json::from_slice(payload).map_err(|cause| unreadable(payload, ErrorCode::Protocol, cause))?;
    check_version(v)?;
    let result =
        result.ok_or_else(|| error.unwrap_or_else(|| Error::new(ErrorCode::Protocol, "the reply is empty")))?;
    Ok((result, epoch))
}

fn check_depth(payload: &[u8]) -> Result<()> {
    let (mut depth, mut rest) = (0, payload);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'[' | b'{' if depth == DEEPEST => {
                return Err(Error::too_large(format!("the message is nested more than {DEEPEST} levels deep")));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    Ok(())
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text[at] == b'"' {
            return &text[at + 1..];
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}

fn check_version(theirs: u32) -> Result<()> {
    if theirs == PROTOCOL {
        return Ok(());
    }
    let message =
        format!("protocol version {theirs} met version {PROTOCOL}; run the same drover release on both sides");
    Err(Error::new(ErrorCode::Protocol, message))
}

/// Another version explains a strange shape better than the parser can.
fn unreadable(payload: &[u8], code: ErrorCode, cause: serde_json::Error) -> Error {
    #[derive(Deserialize)]
    struct Version {
        v: u32,
    }
    let mismatch = serde_json::from_slice(payload).ok().and_then(|Version { v }| check_version(v).err());
    mismatch.unwrap_or_else(|| Error::new(code, format!("the message is malformed: {}", describe_error(&cause))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_cannot_travel_becomes_an_error() {
        let reply = within_limit(" ".repeat(LARGEST_MESSAGE + 1));
        assert_eq!(decode_reply::<String>(&reply).unwrap_err().code, ErrorCode::TooLarge);
    }

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested =
            |depth: usize| format!(r#"{}"\\","\"{}"{}"#, "[".repeat(depth), "{".repeat(200), "]".repeat(depth));
        assert!(check_depth(nested(DEEPEST).repeat(2).as_bytes()).is_ok());
        assert!(check_depth(nested(DEEPEST + 1).as_bytes()).is_err());
    }
}
