//! Messages from workers, and requests to them.

use crate::api;
use crate::serve::Gateway;
use drover_bus::access::OWNER;
use drover_bus::fleet::{About, Control, Hello, ROLL_CALL, Update, Welcome};
use drover_bus::link::Message;
use drover_bus::task::Task;
use drover_bus::{Envelope, Error, ErrorCode, Span, WorkerId, decode_reply, encode_reply, inbox_of};
use std::sync::Arc;
use std::time::Duration;

const ANSWER_TIME: Duration = Duration::from_secs(2);
const ROLL_CALL_TIME: Duration = Duration::from_secs(1);
/// A hello is stored, and is part of every list of workers.
const LARGEST_HELLO: usize = 16 * 1024;
/// No counter gets this far, and sums of such numbers cannot overflow.
const COUNTS: std::ops::Range<i64> = 0..1 << 53;

/// `subject` is `<holder>.<workerId>.<verb>`.
pub fn hear(gateway: &Arc<Gateway>, subject: &str, message: &Message) {
    let Some((worker, verb)) = speaker(subject, message) else {
        return tracing::debug!("dropped a message on worker.{subject}, whose sender speaks for another");
    };
    if let Some(operation) = verb.strip_prefix("call.") {
        api::answer(gateway, operation, Some(worker), message);
    } else if verb == Hello::VERB {
        let (gateway, message) = (gateway.clone(), message.clone());
        tokio::spawn(async move {
            let reply = encode_reply(&welcome(&gateway, worker, &message.payload).await);
            message.reply.map(|subject| gateway.link.publish(subject, reply))
        });
    } else {
        match Envelope::<Update>::decode(&message.payload).map(|envelope| envelope.params) {
            Ok(update) if COUNTS.contains(&update.accepted) => {
                gateway.writer.tell(move |core| core.on_update(&worker, update));
            }
            Ok(_) => tracing::warn!("from worker {worker}: an update's sequence number is out of range"),
            Err(problem) => tracing::warn!("from worker {worker}: {problem}"),
        }
    }
}

/// NATS vouches for the holder alone. The worker's id and the reply subject must be that holder's.
fn speaker<'a>(subject: &'a str, message: &Message) -> Option<(WorkerId, &'a str)> {
    let (holder, rest) = subject.split_once('.')?;
    let (worker, verb) = rest.split_once('.')?;
    let worker = worker.parse::<WorkerId>().ok().filter(|worker| worker.holder() == holder)?;
    let is_own = |reply: &String| holder == OWNER || reply.starts_with(&inbox_of(holder));
    message.reply.as_ref().is_none_or(is_own).then_some((worker, verb))
}

async fn welcome(gateway: &Gateway, worker: WorkerId, payload: &[u8]) -> Result<Welcome, Error> {
    if payload.len() > LARGEST_HELLO {
        return Err(Error::too_large("a worker's hello is larger than 16 KiB; give it fewer queues"));
    }
    let hello = Envelope::<Hello>::decode(payload)?.params;
    // A worker listens only after its welcome, so whoever answers is another process with the same id.
    let (roll_call, empty) = (gateway.subjects.control(&worker, ROLL_CALL), Envelope::encode(&(), None));
    if hello.generation > 1 && gateway.link.request(roll_call, empty, ROLL_CALL_TIME).await.is_ok() {
        return Err(Error::conflict(format!("worker {worker} is at work elsewhere")));
    }
    Ok(gateway.writer.call(move |core| core.on_hello(worker, hello)).await?)
}

impl Gateway {
    /// Asks the worker that ran the attempt.
    pub async fn ask_worker<C: Control>(
        &self,
        task: &Task,
        attempt: u32,
        request: C,
        hold: Span,
    ) -> Result<C::Reply, Error> {
        let earlier = task.facts.attempts.iter().find(|earlier| earlier.attempt == attempt);
        let worker = earlier.map_or(&task.worker_id, |earlier| &earlier.worker_id).as_ref();
        let worker = worker.ok_or_else(|| Error::conflict(format!("task {} is not run by a worker", task.task_id)))?;
        let about = About { epoch: self.info.epoch.clone(), task: task.task_id, attempt, request };
        let (subject, payload) = (self.subjects.control(worker, C::VERB), Envelope::encode(&about, None));
        let reply = self.link.request(subject, payload, hold.duration() + ANSWER_TIME).await;
        let silent = |_| Error::new(ErrorCode::Unavailable, format!("worker {worker} does not answer"));
        decode_reply(&reply.map_err(silent)?)
    }
}
