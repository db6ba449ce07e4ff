//! Calling the gateway. Every operation is safe to repeat, so the client repeats it through outages.

use crate::api::{Operation, Ping, is_write};
use crate::envelope::decode_ledger_reply;
use crate::link::Link;
use crate::retry::Pauses;
use crate::{Envelope, Epoch, Error, ErrorCode, Result, Subjects, TaskId};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long a missing gateway or bus is waited for before it is named.
const PATIENCE: Duration = Duration::from_secs(4);
/// How long one is waited for that still answers pings, and so is only held up by its disk or a large commit.
const WHILE_BUSY: Duration = Duration::from_secs(120);
const PING_TIME: Duration = Duration::from_millis(500);
/// How long one try waits beyond what the request itself asks for.
const ANSWER_TIME: Duration = Duration::from_secs(3);
/// A large batch is given this much more time for each byte.
const TIME_PER_BYTE: Duration = Duration::from_micros(4);

#[derive(Clone)]
pub struct Client {
    pub link: Link,
    pub subjects: Subjects,
    /// Set when the calls go through a worker, from inside this task.
    pub from_task: Option<TaskId>,
    /// The ledger that answered first. `None` accepts any.
    ledger: Option<Arc<OnceLock<Epoch>>>,
}

impl Client {
    pub fn new(link: Link, subjects: Subjects, from_task: Option<TaskId>) -> Self {
        Self { link, subjects, from_task, ledger: None }
    }

    /// Ties all further calls to the ledger that answers first. An id means other work in another ledger, and a
    /// request that is sent again to another would be carried out twice.
    pub fn pin_ledger(self) -> Self {
        Self { ledger: Some(Arc::default()), ..self }
    }

    /// For a caller that handles a change of the ledger itself.
    pub fn unpin_ledger(self) -> Self {
        Self { ledger: None, ..self }
    }

    /// Fails within seconds if no gateway answers. The error's code is `Timeout` if the request may have arrived.
    pub async fn call<O: Operation>(&self, operation: &O) -> Result<O::Reply> {
        // On a shared server a second gateway may appear between two tries, so the first must name its ledger too.
        if self.link.is_external()
            && is_write(O::NAME)
            && self.ledger.as_ref().is_some_and(|ledger| ledger.get().is_none())
        {
            match self.call_with_retries(&Ping {}).await {
                Err(failure) if failure.is_transient() => return Err(Error::unavailable(failure.message)),
                // The credentials may allow the operation and not a ping.
                _ => {}
            }
        }
        self.call_with_retries(operation).await
    }

    async fn call_with_retries<O: Operation>(&self, operation: &O) -> Result<O::Reply> {
        let payload = self.encode_request(operation);
        let (began, mut may_have_arrived) = (Instant::now(), false);
        let mut pauses = Pauses::new(Duration::from_millis(5), Duration::from_millis(200));
        loop {
            match self.send(operation, payload.clone()).await {
                Err(failure) if failure.is_transient() => {
                    may_have_arrived |= failure.code == ErrorCode::Timeout;
                    // A hold is no sign of trouble, so a request that its gateway died holding is sent again.
                    let held = if may_have_arrived { operation.hold().duration() } else { Duration::ZERO };
                    if began.elapsed() >= PATIENCE + held && !(began.elapsed() < WHILE_BUSY && self.is_alive().await) {
                        let code = if may_have_arrived { ErrorCode::Timeout } else { ErrorCode::Unavailable };
                        let error = Error::new(code, format!("the gateway does not answer: {failure}"));
                        return Err(if may_have_arrived { mark_outcome_unknown::<O>(error) } else { error });
                    }
                    pauses.sleep().await;
                }
                reply => {
                    return reply.and_then(|reply| self.decode_reply(&reply)).map_err(|error| match error.code {
                        // These say nothing of an earlier try, which a rejection of the request itself would.
                        ErrorCode::Unavailable | ErrorCode::Storage | ErrorCode::Forbidden | ErrorCode::Protocol
                            if may_have_arrived =>
                        {
                            mark_outcome_unknown::<O>(error)
                        }
                        _ => error,
                    });
                }
            }
        }
    }

    fn encode_request<O: Operation>(&self, operation: &O) -> Bytes {
        Envelope::encode_for_ledger(
            operation,
            self.from_task,
            self.ledger.as_ref().and_then(|ledger| ledger.get().cloned()),
        )
    }

    fn decode_reply<T: DeserializeOwned>(&self, payload: &[u8]) -> Result<T> {
        let (reply, epoch) = decode_ledger_reply(payload)?;
        if let Some((ledger, epoch)) = self.ledger.as_ref().zip(epoch) {
            ledger.get_or_init(|| epoch);
        }
        Ok(reply)
    }

    async fn is_alive(&self) -> bool {
        let ping = Envelope::encode(&Ping {}, self.from_task);
        self.link.request(self.subjects.api(Ping::NAME), ping, PING_TIME).await.is_ok()
    }

    /// One try.
    pub async fn call_once<O: Operation>(&self, operation: &O) -> Result<O::Reply> {
        self.decode_reply(&self.send(operation, self.encode_request(operation)).await?)
    }

    /// For waiting on work that outlives outages. `on_outage` hears of each outage once.
    pub async fn call_until_answered<O: Operation>(
        &self,
        operation: &O,
        on_outage: impl FnOnce(&Error),
    ) -> Result<O::Reply> {
        let mut on_outage = Some(on_outage);
        loop {
            match self.call(operation).await {
                Err(failure) if failure.is_transient() => {
                    if let Some(tell) = on_outage.take() {
                        tell(&failure);
                    }
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn send<O: Operation>(&self, operation: &O, payload: Bytes) -> Result<Bytes> {
        let patience = operation.hold().duration() + ANSWER_TIME + TIME_PER_BYTE * payload.len() as u32;
        self.link.request(self.subjects.api(O::NAME), payload, patience).await
    }
}

fn mark_outcome_unknown<O: Operation>(error: Error) -> Error {
    match is_write(O::NAME) {
        true => Error::new(ErrorCode::Timeout, format!("{error}. It is unknown whether the request was carried out")),
        false => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{ListWorkers, Workers};
    use crate::encode_reply;
    use crate::home::Endpoint;

    #[tokio::test]
    async fn a_gateway_that_is_only_busy_is_waited_for() {
        let directory = tempfile::tempdir().unwrap();
        let (endpoint, subjects) = (Endpoint::Socket { path: directory.path().join("socket") }, Subjects::new("test"));
        let gateway = Link::serve(&endpoint).await.unwrap();
        let mut requests = gateway.subscribe(subjects.api(">")).await.unwrap();
        tokio::spawn(async move {
            // It answers nothing until the client, out of patience, has asked whether it is alive.
            let mut was_pinged = false;
            while let Some(request) = requests.next().await {
                was_pinged |= request.subject.ends_with(Ping::NAME);
                if was_pinged {
                    gateway.publish(request.reply.unwrap(), encode_reply(&Ok(Workers { workers: Vec::new() })));
                }
            }
        });
        let client = Client::new(Link::connect(&endpoint).await.unwrap(), subjects, None);
        assert!(client.call(&ListWorkers {}).await.unwrap().workers.is_empty());
    }
}
