//! Commands through the gateway, the bus and a worker.

mod batches;
mod commands;
mod crashes;
mod deployment;
mod events;
mod stopping;
mod storage;
