//! The list of all operations, from which each door builds its routes, schemas and permissions.

use super::*;

/// Whether the operation `name` may change something.
pub fn is_write(name: &str) -> bool {
    macro_rules! match_writes {
        (reads: [$($read:ty,)+], writes: [$($write:ty,)+],) => { [$(<$write>::NAME,)+].contains(&name) };
    }
    crate::with_operations!(match_writes)
}

/// Calls `$then! { reads: [types], writes: [types] }`. A viewer may ask for the reads alone.
/// The caller has `drover_bus::api::*` in scope.
#[macro_export]
macro_rules! with_operations {
    ($then:ident) => {
        $then! {
            reads: [
                Ping, GetStatus, ListWorkers, ListQueues, ListApprovals, Examine, GetActivity,
                Show, List, Changes, Wait, Read, GetScreen, GetBoard, Audit,
                ReadInbox, ListSessions, ListAgents, GetAnswer,
                ShowJob, ListJobs, ListRuns, GetCronStatus,
                ListFlows, ShowFlow, ReadStep, ListGates,
            ],
            writes: [
                Drain, RemoveWorker, SetQueue, Decide, Resume, ImportRecords, SetHttp,
                Submit, Retry, AcknowledgeResults, Cancel, CancelAll, Notify, Progress, TakeOutput, Write, Dismiss, Maintain,
                Track, TrackHeartbeat, TrackFinish, Exec, Process,
                Acknowledge, WakeSession, StopSession, Redeliver, Consume,
                Spawn, Recall, MarkResumable, AskPermission,
                $crate::cron::JobSpec, ImportJobs, EditJob, SetJobEnabled, RemoveJob, RunJob, RevealJobs,
                RunFlow, CreateFlow, ChangeFlow, CancelFlow, AnswerFlow, RetryFlow,
            ],
        }
    };
}
