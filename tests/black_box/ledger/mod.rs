//! The ledger, the queue and notices.

mod audit;
mod envelopes;
mod formats;
mod inbox;
mod maintenance;
mod outbox;
mod overview;
mod policies;
mod queues;
mod result_files;
mod retries;
mod tracking;
