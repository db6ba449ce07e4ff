//! Asking every worker about its host, all at once.

use crate::api::{Call, Serve};
use crate::fault::Result;
use drover_bus::api::{Disk, Examination, Examine, ExamineHost, WorkerExamination};
use drover_bus::fleet::Control;
use drover_bus::{Envelope, Timestamp, WorkerId, decode_reply};
use std::time::{Duration, Instant};

const ANSWER_TIME: Duration = Duration::from_secs(2);

async fn examine(call: &Call, worker: WorkerId) -> WorkerExamination {
    let (subject, question) =
        (call.subjects.control(&worker, ExamineHost::VERB), Envelope::encode(&ExamineHost {}, None));
    let (asked_at, began) = (Timestamp::now(), Instant::now());
    let host = call.link.request(subject, question, ANSWER_TIME).await.and_then(|reply| decode_reply(&reply)).ok();
    WorkerExamination { worker, host, asked_at, round_trip_ms: began.elapsed().into() }
}

impl Serve for Examine {
    async fn serve(self, call: &Call) -> Result<Examination> {
        let workers = call.writer.call(|core| Ok(core.roster.describe())).await?;
        let asking = workers.into_iter().filter(|worker| worker.online).map(|worker| examine(call, worker.id));
        let disk = call.read(|db| Ok(db.path().and_then(|path| Disk::under(path.as_ref()))))?;
        Ok(Examination { disk, workers: futures_util::future::join_all(asking).await })
    }
}
