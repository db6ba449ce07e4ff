//! Both ends of a NATS connection.

mod client;
mod server;

pub use client::NatsClient;
pub use server::{NatsServer, free_port};
