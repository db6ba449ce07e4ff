//! The rows that the audit has something to say about, as conditions that the index `tasks_in_trouble` serves.

macro_rules! unstamped {
    () => {
        "(stage IS NULL AND cleanup_after IS NULL)"
    };
}

macro_rules! out_of_order {
    () => {
        "started_at < created_at OR ended_at < coalesce(started_at, created_at) OR (stage IS NOT NULL AND ended_at IS NOT NULL)"
    };
}

pub const UNSTAMPED: &str = unstamped!();
pub const OUT_OF_ORDER: &str = concat!("(", out_of_order!(), ")");

/// The index's own condition, and so part of the ledger's format. A query must repeat it to use the index.
pub(super) const TROUBLE: &str = concat!(
    "((dismissed_at IS NULL AND (status = 'lost' OR delivery = 'failed'))\n    OR ",
    unstamped!(),
    "\n    OR ",
    out_of_order!(),
    ")"
);

/// What follows FROM, for the rows in trouble that meet `condition`.
pub fn in_trouble(condition: &str) -> String {
    format!("tasks INDEXED BY tasks_in_trouble WHERE {TROUBLE} AND {condition}")
}
