//! Turning HTTP on and off, and the figures behind the dashboard's plots.

use crate::task::Status;
use crate::{Span, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;
use std::net::SocketAddr;

/// Starts or stops serving HTTP on loopback. The choice outlasts restarts, and `[http] listen` overrides it.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetHttp {
    pub enabled: bool,
    /// If unset: the one in use, or else any that is free.
    pub port: Option<u16>,
}

operation!(SetHttp => HttpState, "http.set");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HttpState {
    /// `None` while HTTP is off.
    #[schemars(with = "Option<String>")]
    pub address: Option<SocketAddr>,
}

/// How many tasks ended in each of the latest steps of time, by status. Seven days are kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct GetActivity {
    #[schemars(range(min = 1, max = 1440))]
    pub step_minutes: u32,
    #[schemars(range(min = 1, max = 1440))]
    pub steps: u32,
}

impl Default for GetActivity {
    fn default() -> Self {
        Self { step_minutes: 1, steps: 60 }
    }
}

operation!(GetActivity => Activity, "task.activity");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// When the first step began. The last one holds the present.
    pub from: Timestamp,
    pub step_ms: Span,
    /// For each final status, one count a step.
    pub ended: BTreeMap<Status, Vec<u64>>,
}
