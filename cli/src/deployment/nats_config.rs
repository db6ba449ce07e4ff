//! The local nats-server's configuration, and what each role may do on any server.

use super::listen;
use super::nats_server::Server;
use drover_bus::access::{AccessRole, OWNER, Tokens};
use drover_bus::api::*;
use drover_bus::home::{Home, Role, write_private};
use drover_bus::{Result, Subjects, inbox_of};
use serde::Serialize;
use std::fmt::Write;

/// JSON, which the server's own format includes.
#[derive(Serialize)]
pub struct Permissions {
    publish: Vec<String>,
    subscribe: Vec<String>,
}

impl Permissions {
    pub fn of(name: &str, role: AccessRole, subjects: &Subjects) -> Self {
        macro_rules! reads {
            (reads: [$($read:ty,)+], $($others:tt)*) => { [$(<$read>::NAME),+] };
        }
        let (mut publish, mut subscribe) = match role {
            AccessRole::Operator => (vec![subjects.api(">")], subjects.events().into()),
            AccessRole::Viewer => {
                (drover_bus::with_operations!(reads).map(|name| subjects.api(name)).into(), subjects.events().into())
            }
            AccessRole::Worker => {
                let (says, is_told) = subjects.of_workers(name);
                (vec![says], vec![is_told, subjects.beat()])
            }
        };
        publish.push(inbox_of(name) + ">");
        subscribe.push(inbox_of(name) + ">");
        Self { publish, subscribe }
    }
}

/// Writes it with the tokens as they are now. A running server reads it again on SIGHUP.
pub fn write(home: &Home, server: &Server) -> Result<()> {
    let _turn = home.lock(Role::TokenEditor).wait_and_take()?;
    let mut config = format!(
        "listen: \"{}\"\n\
         write_deadline: \"2s\"\n\
         log_file: \"../logs/nats.log\"\n\
         log_size_limit: 10MB\n",
        server.address()
    );
    if server.listen.is_some() {
        // The server runs in `run/`, and relative paths need no escaping.
        let [certificate, key] = [listen::certificate(home), listen::key(home)]
            .map(|path| format!("../{}", path.strip_prefix(home.path()).unwrap_or(&path).display()));
        let _ = writeln!(config, "tls {{ cert_file: \"{certificate}\", key_file: \"{key}\", timeout: 5 }}");
    }
    let _ = writeln!(config, "authorization {{\n  timeout: 6\n  users: [");
    let _ = writeln!(config, "    {{ user: \"{OWNER}\", password: \"{}\" }}", server.password);
    let subjects = Subjects::new(&server.namespace);
    for token in Tokens::load(home)?.all() {
        let (name, secret) = (&token.name, &token.secret);
        let permissions = drover_bus::to_json(&Permissions::of(name, token.role, &subjects));
        let _ = writeln!(config, "    {{ user: \"{name}\", password: \"{secret}\", permissions: {permissions} }}");
    }
    config.push_str("  ]\n}\n");
    let path = home.run("nats.conf");
    match std::fs::read(&path) {
        Ok(written) if written == config.as_bytes() => Ok(()),
        _ => write_private(&path, config.as_bytes()),
    }
}
