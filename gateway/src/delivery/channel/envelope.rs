//! The JSON form of a notice, which a webhook receives as its body and a command on stdin.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_bus::task::Status;
use serde::Serialize;
use serde_json::value::RawValue;

use super::files::{self, Upload};
use super::{Outgoing, SendFailure};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    notice_id: &'a str,
    text: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    path: &'a str,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_base64: Option<String>,
}

/// Lists every file of the notice, with content for those among `uploads`.
pub fn encode(outgoing: &Outgoing, text: &str, uploads: &[Upload<'_>]) -> Result<Vec<u8>, SendFailure> {
    let mut uploads = uploads.iter().peekable();
    let files = outgoing.files.iter().map(|file| File {
        path: &file.path,
        name: files::name(&file.path),
        content_base64: uploads.next_if(|next| next.path == file.path).map(|next| BASE64_STANDARD.encode(next.content)),
    });
    let envelope = Envelope {
        notice_id: &outgoing.id,
        text,
        kind: outgoing.kind,
        status: outgoing.status,
        task: outgoing.task.as_deref(),
        to: outgoing.to.as_deref(),
        thread_id: outgoing.thread_id.as_deref(),
        files: files.collect(),
    };
    serde_json::to_vec(&envelope).map_err(|error| SendFailure::permanent(format!("cannot encode the notice: {error}")))
}
