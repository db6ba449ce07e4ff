//! A gateway with no worker, on a server that a plain client can reach.

use crate::{Drover, NatsClient, NatsServer, Running, Value, json, text};

pub struct Cluster {
    pub drover: Drover,
    pub client: NatsClient,
    gateway: Option<Running>,
    pub server: NatsServer,
}

impl Cluster {
    pub fn start(config: &str) -> Self {
        let server = NatsServer::start("");
        let drover = Drover::using(&server.url(), config);
        Self { gateway: Some(drover.start_gateway()), client: server.client(), drover, server }
    }

    pub fn kill_and_restart_gateway(&mut self) {
        self.gateway = None;
        self.gateway = Some(self.drover.start_gateway());
    }

    /// Creates tracked work, and returns its task id.
    pub fn track(&mut self, mut request: Value) -> String {
        request["task"] = json!("work elsewhere");
        text(&self.client.request("track.create", request)["task"]["taskId"])
    }

    pub fn finish(&mut self, id: &str, status: &str) -> Value {
        self.client.request("track.finish", json!({ "lookup": id, "status": status }))
    }

    /// Tracked work that has succeeded.
    pub fn done(&mut self, options: Value) -> String {
        let id = self.track(json!({ "options": options }));
        self.finish(&id, "succeeded");
        id
    }
}
