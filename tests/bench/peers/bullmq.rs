//! BullMQ, on a fresh Redis that syncs every write.

use super::{installed, on_path};
use crate::measure::timed_process;
use crate::worker::CONCURRENCY;
use drover_tests::{Drover, Running, until};

const SOCKET: &str = "redis.sock";

pub fn time_lifetimes(count: usize) -> Option<f64> {
    time("lifetimes", count)
}

pub fn time_queueing(count: usize) -> Option<f64> {
    time("queueing", count)
}

fn time(work: &str, count: usize) -> Option<f64> {
    let (node, redis, modules) = (on_path("node")?, on_path("redis-server")?, installed("node_modules", "bullmq")?);
    let place = Drover::on_nats("");
    // Setting its title would overwrite the environment by which a stray process is found.
    let settings =
        format!("port 0\nunixsocket {SOCKET}\nappendonly yes\nappendfsync always\nsave ''\nset-proc-title no\n");
    place.write("redis.conf", settings);
    let _redis = Running::start(place.program(redis).arg("./redis.conf"));
    until("Redis to listen", || place.work().join(SOCKET).exists());
    place.write("bullmq.js", include_str!("bullmq.js"));
    let args = ["bullmq.js", work, SOCKET, &count.to_string(), &CONCURRENCY.to_string()];
    Some(timed_process(place.program(node).env("NODE_PATH", modules).args(args)).1.trim().parse().unwrap())
}
