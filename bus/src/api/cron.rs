//! Managing cron jobs. A `job` is an id, or a name that only one job has.

use super::Caller;
use crate::Timestamp;
use crate::cron::{Job, JobSpec, RunEntry};
use crate::task::Task;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

operation!(JobSpec => Job, "cron.add");

/// Adds all of the jobs or none. One whose declaration key is in use is not added again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportJobs {
    pub jobs: Vec<JobSpec>,
    pub caller: Option<Caller>,
}

operation!(ImportJobs => Imported, "cron.import");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub jobs: Vec<Job>,
    pub added: usize,
}

/// Replaces the job that has this id, unless someone has changed it since `updated_at_ms`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EditJob {
    pub job: JobSpec,
    pub updated_at_ms: Option<Timestamp>,
}

operation!(EditJob => Job, "cron.edit");

/// Enables or disables a job, and changes nothing else of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetJobEnabled {
    pub job: String,
    pub enabled: bool,
}

operation!(SetJobEnabled => Job, "cron.enable");

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowJob {
    pub job: String,
    /// Only among the jobs with this `sessionKey`.
    pub session: Option<String>,
}

operation!(ShowJob => Job, "cron.show");

/// Jobs with the values of their variables and their webhook URLs, which `cron.show` and `cron.list` hide.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevealJobs {
    pub ids: Vec<String>,
}

operation!(RevealJobs => Revealed, "cron.reveal");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Revealed {
    pub jobs: Vec<JobSpec>,
}

/// Its history stays. An attempt that has started goes on, and no other starts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveJob {
    pub id: String,
}

operation!(RemoveJob => Removed, "cron.remove");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub ok: bool,
    /// False if it was gone already.
    pub removed: bool,
}

/// One page, in the order of their ids.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListJobs {
    /// Disabled ones too.
    pub all: bool,
    pub after: String,
    /// Only jobs with this `sessionKey`.
    pub session: Option<String>,
}

operation!(ListJobs => JobPage, "cron.list");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobPage {
    pub jobs: Vec<Job>,
    pub more: bool,
}

/// Runs a job now, enabled or not, and leaves its schedule as it is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunJob {
    pub job: String,
    pub request_id: Option<String>,
}

operation!(RunJob => Task, "cron.run");

/// Newest first. The id of a removed job still works.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListRuns {
    pub job: String,
    pub run_id: Option<String>,
    /// 50 if unset. A reply holds fewer if they do not fit one message.
    pub limit: Option<u32>,
    /// How many of the newest to leave out. Only the newest 5,000 can be read.
    #[serde(default)]
    pub offset: u32,
}

impl ListRuns {
    /// The offset after the last entry that is asked for.
    pub fn end(&self) -> u32 {
        self.offset.saturating_add(self.limit.unwrap_or(50)).min(5000)
    }
}

operation!(ListRuns => Runs, "cron.runs");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runs {
    pub entries: Vec<RunEntry>,
    pub has_more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetCronStatus {}

operation!(GetCronStatus => CronStatus, "cron.status");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronStatus {
    /// Whether a gateway is keeping the clock.
    pub enabled: bool,
    pub storage: String,
    pub store_path: String,
    pub sqlite_path: String,
    pub jobs: u64,
    pub enabled_jobs: u64,
    pub running: u64,
    pub next_wake_at_ms: Option<Timestamp>,
}
