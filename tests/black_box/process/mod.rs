//! exec and process: input, terminals, logs, adoption and policy.

mod actions;
mod adoption;
mod attach;
mod calls;
mod exec;
mod limits;
mod policy;
mod reading;
mod remote;
mod sandbox;
mod streams;
mod terminals;
