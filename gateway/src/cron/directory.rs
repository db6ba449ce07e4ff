//! Asking the workers whether one of them has a job's directory.

use crate::api::Call;
use drover_bus::cron::JobSpec;
use drover_bus::fleet::{CheckDirectory, Control};
use drover_bus::launch::Pool;
use drover_bus::{Envelope, WorkerId, decode_reply};
use std::time::Duration;

const CHECK_TIMEOUT: Duration = Duration::from_secs(1);

impl Call {
    /// A warning if every worker that could run the job says that it lacks the directory.
    pub(super) async fn find_directory_warning(&self, spec: &JobSpec) -> Option<String> {
        let path = spec.payload.cwd().filter(|_| spec.enabled)?;
        let queue = spec.queue.clone().unwrap_or(Pool::Cron.as_str().into());
        let list_workers = move |core: &mut crate::core::Core| {
            Ok(core.roster.list_serving(&queue).map(|worker| worker.id.clone()).collect::<Vec<_>>())
        };
        let workers = self.writer.call(list_workers).await.ok().filter(|workers| !workers.is_empty())?;
        let request = Envelope::encode(&CheckDirectory { path: path.to_owned() }, None);
        let is_directory_missing = async |worker: &WorkerId| {
            let reply =
                self.link.request(self.subjects.control(worker, CheckDirectory::VERB), request.clone(), CHECK_TIMEOUT);
            reply.await.and_then(|reply| decode_reply(&reply)) == Ok(false)
        };
        let results = futures_util::future::join_all(workers.iter().map(is_directory_missing)).await;
        results.into_iter().all(|is_missing| is_missing).then(|| {
            format!(
                "no worker that is online has the directory {path}, so the job cannot run; create it there, or use \
                 `drover cron edit {} --workdir DIR`",
                spec.id
            )
        })
    }
}
