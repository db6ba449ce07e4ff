//! The one thread that writes. It takes all that is waiting as one transaction, so one sync serves many requests.

use crate::core::Core;
use crate::effects::Effect;
use crate::fault::{Fault, Result};
use crate::ledger::{Checkpoint, LedgerIdentity};
use crate::metrics::Measure;
use drover_bus::{Context, Error, Timestamp};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::sync::{mpsc::UnboundedSender, oneshot};

/// Bounds how long the first request of a transaction waits for the others.
const MOST_PER_COMMIT: usize = 1024;
/// Timers follow the wall clock, which can jump, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Called only if its transaction commits.
type Answer = Box<dyn FnOnce() + Send>;
type Decide = Box<dyn FnOnce(&mut Core) -> Result<Answer> + Send>;

enum Job {
    Decide(Decide, oneshot::Sender<Error>),
    Checkpoint(Checkpoint, oneshot::Sender<Result<()>>),
    Stop,
}

/// What one transaction leaves for the bus side to do: the effects first, and then the answers.
pub struct Committed {
    pub effects: Vec<Effect>,
    answers: Vec<Answer>,
}

impl Committed {
    pub fn answer(self) {
        self.answers.into_iter().for_each(|answer| answer());
    }
}

pub struct Writer(mpsc::Sender<Job>);

impl Writer {
    /// `committed` closes when the thread has ended.
    pub fn start(core: Core, identity: LedgerIdentity, committed: UnboundedSender<Committed>) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel();
        let thread = std::thread::Builder::new().name("writer".into());
        thread.spawn(move || work(core, identity, &waiting, &committed)).doing(|| "start the ledger's thread")?;
        Ok(Self(jobs))
    }

    /// Queues `decide` at once. The future gives its result after the commit.
    pub fn call<T, F>(&self, decide: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Core) -> Result<T> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        let (void, voided) = oneshot::channel();
        let decide: Decide = Box::new(move |core| match decide(core) {
            Err(Fault::Ledger(cause)) => Err(cause.into()),
            outcome => Ok(Box::new(move || drop(answer.send(outcome)))),
        });
        let _ = self.0.send(Job::Decide(decide, void));
        async move {
            match answered.await {
                Ok(outcome) => outcome,
                Err(_) => Err(voided.await.unwrap_or_else(|_| stopping()).into()),
            }
        }
    }

    /// For messages that their sender repeats until they are acknowledged.
    pub fn tell(&self, decide: impl FnOnce(&mut Core) -> Result<()> + Send + 'static) {
        drop(self.call(|core| {
            decide(core).inspect_err(|fault| {
                if let Fault::Refused(refusal) = fault {
                    tracing::warn!("a message that gets no reply was refused: {refusal}");
                }
            })
        }));
    }

    pub async fn checkpoint(&self, kind: Checkpoint) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Job::Checkpoint(kind, answer));
        answered.await.map_err(|_| stopping())?
    }

    pub fn stop(&self) {
        let _ = self.0.send(Job::Stop);
    }
}

fn stopping() -> Error {
    Error::unavailable("the gateway is stopping")
}

fn work(
    mut core: Core,
    mut identity: LedgerIdentity,
    jobs: &mpsc::Receiver<Job>,
    committed: &UnboundedSender<Committed>,
) {
    let mut last_failure = None;
    loop {
        let until_due = core.next_due.map(|due| due.since(Timestamp::now()).duration().min(LONGEST_SLEEP));
        // A timer whose commit fails stays due, and must not spin.
        let sleep = if last_failure.is_some() { until_due.map(|_| LONGEST_SLEEP) } else { until_due };
        let first = match jobs.recv_timeout(sleep.unwrap_or(Duration::MAX)) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let (mut decisions, mut voids, mut last) = (Vec::new(), Vec::new(), None);
        for job in first.into_iter().chain(jobs.try_iter()).take(MOST_PER_COMMIT) {
            let Job::Decide(decide, void) = job else {
                last = Some(job);
                break;
            };
            decisions.push(decide);
            voids.push(void);
        }

        let (mut answers, began, changes) = (Vec::new(), Instant::now(), core.db.total_changes());
        let outcome = identity.check_before_transaction(&core.db).and_then(|()| {
            let effects = core.transact(Timestamp::now(), |core| {
                decisions.into_iter().try_for_each(|decide| decide(core).map(|answer| answers.push(answer)))
            })?;
            identity.check_after_commit().map(|()| effects)
        });
        match outcome.map_err(Error::from) {
            Ok(mut effects) => {
                if core.db.total_changes() != changes {
                    effects.push(Effect::Measure(Measure::Commit(began.elapsed())));
                }
                last_failure = None;
                let _ = committed.send(Committed { effects, answers });
            }
            Err(failure) => {
                if last_failure.as_ref() != Some(&failure) {
                    tracing::error!("{failure}");
                }
                voids.into_iter().for_each(|void| drop(void.send(failure.clone())));
                last_failure = Some(failure);
            }
        }

        match last {
            Some(Job::Checkpoint(kind, answer)) => drop(answer.send(kind.run(&core.db))),
            Some(Job::Stop) => {
                if let Err(fault) = Checkpoint::Truncate.run(&core.db) {
                    tracing::warn!("the last checkpoint failed: {}", Error::from(fault));
                }
                return;
            }
            Some(Job::Decide(..)) | None => {}
        }
    }
}
