//! Tests of the workflow format that need no gateway.

mod conditions;
mod defaults;
mod problems;
mod quoting;
