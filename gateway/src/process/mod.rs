//! The exec and process tools. A process session is a view of a task.

mod actions;
mod exec;
mod keys;
mod reading;
mod sessions;
mod view;

pub use view::status_of;
