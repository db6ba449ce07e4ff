//! Server-sent events. Each stream reads the ledger from its own sequence number, so a slow
//! reader costs no memory, and gets each task's latest state when it catches up.

use super::Door;
use super::guard::{Bearer, Refusal};
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use drover_bus::api::{Changed, Changes};
use drover_bus::text::shorten;
use drover_bus::{Error, to_json};
use futures_util::{StreamExt, stream};
use serde_json::json;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

/// Changes gather for this long after a send, so that a busy gateway is read in batches.
const TASKS_PAUSE: Duration = Duration::from_millis(50);
const BRIEF_PAUSE: Duration = Duration::from_millis(500);
/// The dashboard takes a brief stream without data for a gateway that has stopped, so this is well below its timeout.
const BRIEF_KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Options {
    since: Option<u64>,
    brief: bool,
}

impl Options {
    fn read(query: &[(String, String)]) -> Result<Self, Error> {
        let mut options = Self::default();
        for (name, value) in query {
            let must_be = |what| Error::invalid(format!("{name} must be {what}, not {:?}", shorten(value, 100)));
            match name.as_str() {
                "since" => options.since = Some(value.parse().map_err(|_| must_be("a sequence number, such as 41"))?),
                "brief" => options.brief = value.parse().map_err(|_| must_be("true or false"))?,
                _ => {
                    return Err(Error::invalid(format!(
                        "the stream takes since and brief, not {:?}",
                        shorten(name, 100)
                    )));
                }
            }
        }
        Ok(options)
    }
}

struct Follower {
    door: Door,
    bearer: Bearer,
    commits: watch::Receiver<()>,
    brief: bool,
    seq: i64,
    not_before: Instant,
}

pub async fn stream(
    State(door): State<Door>,
    bearer: Bearer,
    headers: HeaderMap,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<impl IntoResponse, Refusal> {
    let Options { since, brief } = Options::read(&query)?;
    let mut commits = door.gateway.http.commits.subscribe();
    let Changed { epoch, seq: latest, .. } = door.gateway.consult(Changes { since: None }).await?;
    let wanted = match headers.get("last-event-id") {
        Some(id) => {
            let read =
                id.to_str().ok().and_then(|id| id.split_once(':')).and_then(|(of, seq)| Some((of, seq.parse().ok()?)));
            let (of, seq) = read.ok_or_else(|| Error::invalid("Last-Event-ID is not an id that this stream gave"))?;
            // A number from another ledger means nothing in this one.
            Some(if of == epoch.as_str() { seq } else { u64::MAX })
        }
        None => since,
    };
    let resumed = wanted.and_then(|seq| i64::try_from(seq).ok()).filter(|seq| *seq <= latest);
    let seq = resumed.unwrap_or(latest);
    if seq < latest {
        commits.mark_changed();
    }
    let hello = json!({ "epoch": epoch, "seq": seq, "resumed": resumed.is_some(), "role": bearer.role });
    let follower = Follower { door: door.clone(), bearer, commits, brief, seq, not_before: Instant::now() };
    let hello = follower.event("hello", seq, &hello);
    let later = stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        Some(match follower.next().await {
            Ok(events) => (events, Some(follower)),
            Err(refusal) => (vec![Event::default().event("error").data(to_json(&refusal))], None),
        })
    });
    let events = stream::iter([hello]).chain(later.flat_map(stream::iter)).take_until(door.closed());
    let keep_alive = if brief { KeepAlive::new().interval(BRIEF_KEEP_ALIVE_INTERVAL) } else { KeepAlive::new() };
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(keep_alive))
}

impl Follower {
    fn event(&self, name: &str, seq: i64, data: &impl serde::Serialize) -> Event {
        Event::default().event(name).id(format!("{}:{seq}", self.door.gateway.info.epoch)).data(to_json(data))
    }

    async fn next(&mut self) -> Result<Vec<Event>, Refusal> {
        tokio::time::sleep_until(self.not_before).await;
        let since = (!self.brief).then_some(self.seq);
        let changed = async {
            let _ = self.commits.changed().await;
            self.door.gateway.consult(Changes { since }).await
        };
        let Changed { events, seq, more, .. } = self.bearer.awaiting(changed).await??;
        self.seq = seq;
        if more {
            self.commits.mark_changed();
        } else {
            self.not_before = Instant::now() + if self.brief { BRIEF_PAUSE } else { TASKS_PAUSE };
        }
        if self.brief {
            return Ok(vec![self.event("changed", seq, &json!({ "seq": seq }))]);
        }
        Ok(events.iter().map(|event| self.event("task", event.seq, event)).collect())
    }
}
