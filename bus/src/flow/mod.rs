//! Flows: their records, and the workflow files that define them. A file is in Lobster's format.
//! `compile` checks it and makes the plan that the gateway runs; nothing here reads a file.

mod arguments;
mod compile;
mod condition;
mod expansion;
mod fields;
mod json;
mod links;
pub mod plan;
mod record;
mod reference;
pub mod schema;
mod settings;
mod shell;
mod suspicions;
#[cfg(test)]
mod tests;
mod yaml;

pub use arguments::format_argument;
pub use compile::{Checked, LARGEST_DEFINITION, Origin, Problem, compile, plan_of};
pub use condition::Condition;
pub use expansion::Variables;
pub use json::{find_path, parse_json};
pub use record::*;
pub use reference::{Field, Reference, arg_variable, fill, text_of};
pub use shell::{Bound, bind, check_variable};
