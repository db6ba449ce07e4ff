//! One gateway for each namespace. Two would both take every request.
//!
//! A gateway takes messages and gives out work only within `LEASE_DURATION` of having seen its own claim come back over
//! NATS with no other before it. A starting gateway publishes its claim first, and outwaits the lease of a subscriber
//! that does not answer. So a gateway that was frozen or cut off learns of another before it acts again.

use crate::fault::Result;
use drover_bus::api::{GatewayInfo, Operation, Ping};
use drover_bus::home::Endpoint;
use drover_bus::link::{Link, Subscription};
use drover_bus::{Envelope, Error, ErrorCode, Subjects, decode_reply, fresh_id, to_json};
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant, SystemTime};

const LEASE_DURATION: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_millis(300);
const ECHO_TIMEOUT: Duration = Duration::from_secs(3);
/// How long another gateway that is running takes to act on a claim.
const REACTION_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    instance: String,
    sequence: u64,
    /// The same for every copy and restore of a ledger.
    pub first_epoch: String,
    pub gateway: GatewayInfo,
}

pub enum LeaseState {
    Held,
    /// NATS is down or silent.
    Unconfirmed,
    /// Another gateway has yielded. It may have taken any message that has arrived so far.
    Regained,
    LostTo(Claim),
}

pub struct NamespaceLease {
    link: Link,
    subject: String,
    claim: Claim,
    /// `None` on a Unix socket, which only the holder of the gateway's lock serves.
    claims: Option<Subscription>,
    /// The monotonic clock stands still during a suspend, and the wall clock can step.
    renewed_at: Option<(Instant, SystemTime)>,
    connection_count: u64,
}

pub fn format_conflict(other: &GatewayInfo, endpoint: &Endpoint) -> String {
    format!(
        "another gateway (pid {}) already serves {endpoint}; stop it, or set another `namespace` in config.toml",
        other.pid
    )
}

impl NamespaceLease {
    /// Fails if another gateway answers.
    pub async fn acquire(
        link: &Link,
        subjects: &Subjects,
        endpoint: &Endpoint,
        gateway: GatewayInfo,
        first_epoch: String,
    ) -> Result<Self> {
        let mut lease = Self {
            link: link.clone(),
            subject: subjects.claim(),
            claim: Claim { instance: fresh_id(), sequence: 0, first_epoch, gateway },
            claims: None,
            renewed_at: None,
            connection_count: link.state().borrow().connections,
        };
        if let Endpoint::Socket { .. } = endpoint {
            return Ok(lease);
        }
        let ping = link.request(subjects.api(Ping::NAME), Envelope::encode(&Ping {}, None), PING_TIMEOUT).await;
        let has_silent_subscriber = match ping.and_then(|reply| decode_reply(&reply)) {
            Ok(other) => return Err(Error::conflict(format_conflict(&other, endpoint)).into()),
            Err(failure) => failure.code == ErrorCode::Timeout,
        };
        lease.claims = Some(link.subscribe(lease.subject.clone()).await?);
        lease.publish_claim();
        if has_silent_subscriber {
            tokio::time::sleep(LEASE_DURATION).await;
        }
        Ok(lease)
    }

    fn publish_claim(&mut self) {
        self.claim.sequence += 1;
        self.link.publish(self.subject.clone(), to_json(&self.claim).into());
    }

    /// Safe to cancel.
    async fn receive_claim(&mut self) -> Claim {
        while let Some(claims) = &mut self.claims
            && let Some(message) = claims.next().await
        {
            if let Ok(claim) = serde_json::from_slice(&message.payload) {
                return claim;
            }
        }
        std::future::pending().await
    }

    /// Safe to cancel.
    pub async fn receive_other_claim(&mut self) -> Claim {
        loop {
            let claim = self.receive_claim().await;
            if claim.instance != self.claim.instance {
                return claim;
            }
        }
    }

    fn poll_other_claim(&mut self) -> Option<Claim> {
        tokio::task::coop::unconstrained(self.receive_other_claim()).now_or_never()
    }

    /// Publishes the claim, and waits for it or for another's. `None` if neither comes.
    async fn exchange_claims(&mut self) -> Option<Claim> {
        self.link.is_up().then(|| self.publish_claim())?;
        let receiving = async {
            loop {
                let claim = self.receive_claim().await;
                if claim.instance != self.claim.instance || claim.sequence == self.claim.sequence {
                    return claim;
                }
            }
        };
        tokio::time::timeout(ECHO_TIMEOUT, receiving).await.ok()
    }

    /// Renews the lease if it has expired.
    pub async fn verify(&mut self) -> LeaseState {
        if self.claims.is_none() {
            return LeaseState::Held;
        }
        let connection_count = self.link.state().borrow().connections;
        let has_reconnected = connection_count != self.connection_count;
        let is_current = self.renewed_at.is_some_and(|(instant, time)| {
            instant.elapsed() < LEASE_DURATION && time.elapsed().is_ok_and(|elapsed| elapsed < LEASE_DURATION)
        });
        if has_reconnected || !is_current {
            match self.exchange_claims().await {
                None => return LeaseState::Unconfirmed,
                Some(other) if other.instance != self.claim.instance => return self.resolve_conflict(other).await,
                Some(_) if has_reconnected => tokio::time::sleep(REACTION_DELAY).await,
                Some(_) => {}
            }
            (self.renewed_at, self.connection_count) = (Some((Instant::now(), SystemTime::now())), connection_count);
        }
        match self.poll_other_claim() {
            Some(other) => self.resolve_conflict(other).await,
            None => LeaseState::Held,
        }
    }

    /// Of two ledgers, the one whose gateway started first stays. Of two copies of one ledger the other stays, since
    /// it has taken over the workers and may have run what this one still has queued.
    pub async fn resolve_conflict(&mut self, mut other: Claim) -> LeaseState {
        self.renewed_at = None;
        loop {
            let is_older =
                (self.claim.gateway.started_at, &self.claim.instance) < (other.gateway.started_at, &other.instance);
            if is_older == (self.claim.first_epoch == other.first_epoch) {
                // The other must learn that messages may have reached both.
                self.publish_claim();
                return LeaseState::LostTo(other);
            }
            tracing::warn!("a second gateway (pid {}) appeared in this namespace, and must stop", other.gateway.pid);
            self.publish_claim();
            tokio::time::sleep(REACTION_DELAY).await;
            match std::iter::from_fn(|| self.poll_other_claim()).find(|claim| claim.instance != other.instance) {
                Some(third) => other = third,
                None => return LeaseState::Regained,
            }
        }
    }
}
