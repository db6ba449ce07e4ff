//! When a cron job is due: its schedule as stored, and the instants that the schedule stands for.
//! Nothing here reads the clock.

mod expression;
mod field;
mod instant;
mod invisible;
#[cfg(test)]
mod tests;
mod timetable;
mod wall_clock;
mod words;
mod zone;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use instant::{parse_instant, read_instant};
pub use invisible::{describe_invisible, is_invisible, normalize_spaces};
pub use timetable::Timetable;
pub use zone::find_zone;

/// A schedule as the user gave it, in OpenClaw's JSON shape. It is unchecked until it is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Schedule {
    /// Once, at an ISO 8601 time; UTC if it has no offset.
    At { at: String },
    /// At the anchor, and at each multiple of the interval after it. The default anchor is the Unix epoch.
    Every {
        every_ms: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        anchor_ms: Option<i64>,
    },
    /// By a cron expression, in `tz` or the host's zone, and later by a fixed amount below `stagger_ms`.
    Cron {
        expr: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tz: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stagger_ms: Option<u64>,
    },
    /// Cron's `@reboot`. It has no instants of its own.
    Boot,
}

impl Schedule {
    /// The schedule for an expression as people type it, which may be `@reboot`.
    pub fn from_expr(expr: &str, tz: Option<&str>, stagger_ms: Option<u64>) -> Self {
        let expr = normalize_spaces(expr).split_whitespace().collect::<Vec<_>>().join(" ");
        if expr.eq_ignore_ascii_case("@reboot") {
            return Self::Boot;
        }
        Self::Cron { expr, tz: tz.map(str::to_owned), stagger_ms }
    }

    /// Checks the schedule and prepares it for look-ups. The job's id decides its stagger.
    pub fn compile(&self, job_id: &str) -> Result<Timetable, String> {
        Timetable::new(self, job_id)
    }

    /// The schedule in English, such as "at 07:00 on Monday to Friday, America/New_York".
    pub fn in_words(&self) -> String {
        words::describe(self)
    }
}
