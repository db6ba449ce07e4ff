//! Matching replies to requests. A reply comes to `_INBOX.<holder>.<random>.<number>`, where the holder is the
//! name of a token, and NATS lets no other token read or write there.

use super::{Link, Message, trust};
use crate::envelope::is_drover_reply;
use crate::subjects::inbox_of;
use crate::{Error, ErrorCode, Result, locked};
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

struct Waiter {
    subject: String,
    reply: oneshot::Sender<Result<Bytes>>,
}

/// By reply subject.
#[derive(Clone, Default)]
pub(super) struct Waiting(Arc<Mutex<HashMap<String, Waiter>>>);

impl Waiting {
    /// NATS names the subject of what it refused, and not the message.
    pub fn deny(&self, denied: &str) {
        let inbox = denied.strip_suffix('>');
        let is_hit = |reply_to: &String, waiter: &mut Waiter| {
            waiter.subject == denied || inbox.is_some_and(|inbox| reply_to.starts_with(inbox))
        };
        for (_, waiter) in locked(&self.0).extract_if(is_hit) {
            let refusal = format!("the role of these credentials does not allow that: NATS refused {denied}");
            let _ = waiter.reply.send(Err(Error::forbidden(refusal)));
        }
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// By holder.
    inboxes: tokio::sync::Mutex<HashMap<String, (String, AbortOnDropHandle<()>)>>,
    pub waiting: Waiting,
    sent: AtomicU64,
}

/// Frees the reply's slot however the request ends.
struct Slot<'a>(&'a Waiting, String);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        locked(&self.0.0).remove(&self.1);
    }
}

impl Requests {
    pub async fn send(
        &self,
        link: &Link,
        holder: &str,
        subject: String,
        payload: Bytes,
        patience: Duration,
    ) -> Result<Bytes> {
        let mut state = link.state();
        let before = *state.borrow();
        if before.refused {
            return Err(trust::credentials_refused(&link.place));
        } else if !link.reaches_anyone() {
            return Err(Error::unavailable(format!("cannot reach {}", link.place)));
        }
        let inbox = self.inbox(link, holder).await?;
        let slot = Slot(&self.waiting, format!("{inbox}{}", self.sent.fetch_add(1, Ordering::Relaxed)));
        let (sender, reply) = oneshot::channel();
        locked(&self.waiting.0).insert(slot.1.clone(), Waiter { subject: subject.clone(), reply: sender });
        link.send(Message { subject, reply: Some(slot.1.clone()), payload });
        let unanswered = |why: &str| Err(Error::new(ErrorCode::Timeout, format!("{why} {}", link.place)));
        tokio::select! {
            biased;
            Ok(reply) = reply => match reply? {
                nothing if nothing.is_empty() => Err(Error::unavailable(format!("nothing answers on {}", link.place))),
                payload => Ok(payload),
            },
            _ = state.wait_for(|now| *now != before) => unanswered("lost the connection to"),
            () = tokio::time::sleep(patience) => unanswered("no answer came over"),
        }
    }

    async fn inbox(&self, link: &Link, holder: &str) -> Result<String> {
        let mut inboxes = self.inboxes.lock().await;
        if let Some((inbox, _)) = inboxes.get(holder) {
            return Ok(inbox.clone());
        }
        let inbox = format!("{}{}.", inbox_of(holder), uuid::Uuid::new_v4().simple());
        let mut replies = link.subscribe(format!("{inbox}>")).await?;
        let waiting = self.waiting.clone();
        let reader = tokio::spawn(async move {
            while let Some(reply) = replies.next().await {
                if (reply.payload.is_empty() || is_drover_reply(&reply.payload))
                    && let Some(waiter) = locked(&waiting.0).remove(&reply.subject)
                {
                    let _ = waiter.reply.send(Ok(reply.payload));
                }
            }
        });
        inboxes.insert(holder.to_owned(), (inbox.clone(), AbortOnDropHandle::new(reader)));
        Ok(inbox)
    }
}
