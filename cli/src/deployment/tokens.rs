//! `drover token`. A command returns once the local NATS server goes by the change.

use super::listen;
use super::nats_config::{self, Permissions};
use super::nats_server::Server;
use crate::app::App;
use crate::render::{self, Table};
use anyhow::Result;
use clap::Subcommand;
use drover_bus::access::{AccessRole, Token, Tokens, check_name};
use drover_bus::home::{Endpoint, Role};
use drover_bus::link::Link;
use drover_bus::retry::Pauses;
use drover_bus::{Error, ErrorCode, Subjects, Timestamp};
use rustix::process::Signal;
use serde::Serialize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const LONGEST_RELOAD: Duration = Duration::from_secs(15);

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print the URL that `--nats` takes
    Create {
        name: String,
        /// worker, operator or viewer
        #[arg(long)]
        role: AccessRole,
    },
    /// List the tokens, without their secrets
    List,
    /// Print a token's URL again, for the address that drover has now
    Show { name: String },
    /// End a token, and cut the connections that use it
    Revoke { name: String },
    /// Print the permissions that a user of your own NATS server needs for a role
    Permissions {
        /// The user's name
        name: String,
        /// worker, operator or viewer
        #[arg(long)]
        role: AccessRole,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    name: &'a str,
    role: AccessRole,
    created_at: Timestamp,
}

impl<'a> From<&'a Token> for Listed<'a> {
    fn from(token: &'a Token) -> Self {
        Self { name: &token.name, role: token.role, created_at: token.created_at }
    }
}

#[derive(Serialize)]
struct Issued {
    #[serde(flatten)]
    token: Token,
    /// `None` unless drover's own NATS server is the bus.
    url: Option<String>,
    /// For NATS clients that cannot pin.
    certificate: Option<PathBuf>,
}

impl TokenCommand {
    pub async fn run(self, app: &App) -> Result<()> {
        if !matches!(self, Self::Permissions { .. }) {
            app.check_is_gateways_host("tokens are kept").await?;
        }
        match self {
            Self::Create { name, role } => {
                let token = Tokens::create(&app.home, &name, role)?;
                reload(app, &token, true).await?;
                print(app, token)
            }
            Self::Show { name } => print(app, Tokens::load(&app.home)?.named(&name)?.clone()),
            Self::Revoke { name } => {
                let token = Tokens::revoke(&app.home, &name)?;
                reload(app, &token, false).await?;
                app.print(&Listed::from(&token), |_| format!("Revoked {name}."))
            }
            Self::List => {
                let tokens = Tokens::load(&app.home)?;
                let listed: Vec<_> = tokens.all().iter().map(Listed::from).collect();
                let row = |token: &Listed| [token.name.into(), token.role.to_string(), render::time(token.created_at)];
                let table = Table::new(&["Name", "Role", "Created"], listed.iter().map(row)).or("No tokens.");
                app.print(&serde_json::json!({ "tokens": listed }), |_| table)
            }
            Self::Permissions { name, role } => {
                check_name(&name)?;
                let permissions = Permissions::of(&name, role, &Subjects::new(&app.config()?.namespace));
                Ok(render::say(serde_json::to_string_pretty(&permissions)?)?)
            }
        }
    }
}

fn own_server(app: &App) -> Option<Server> {
    Server::load(&app.home).filter(|_| matches!(app.home.endpoint(), Some(Endpoint::Nats { supervised: true, .. })))
}

fn print(app: &App, token: Token) -> Result<()> {
    let (home, name, secret) = (&app.home, &token.name, &token.secret);
    let later = format!("after `drover up --detach --listen ADDR`, `drover token show {name}` prints");
    let (url, certificate) = match &own_server(app) {
        Some(server @ Server { listen: Some(listen), .. }) => {
            (Some(server.url_at(&listen.advertised, home, name, secret)?), Some(listen::certificate(home)))
        }
        Some(server) => {
            render::note(format!("this URL works on this host alone; {later} one for others"));
            (Some(server.url(home, name, secret)?), None)
        }
        None => {
            render::note(format!("drover runs no NATS server here, so this secret is for HTTP; {later} its URL"));
            (None, None)
        }
    };
    app.print(&Issued { token, url, certificate }, |issued| issued.url.as_ref().unwrap_or(&issued.token.secret).clone())
}

/// Has the server read the tokens again, and tries this one until it is accepted or refused as it should be.
async fn reload(app: &App, token: &Token, is_valid: bool) -> Result<()> {
    let Some(server) = Server::load(&app.home) else { return Ok(()) };
    nats_config::write(&app.home, &server)?;
    let Some(pid) = app.pid_of(Role::Nats) else { return Ok(()) };
    drover_worker::send_signal(pid, Signal::HUP);
    let trial = Endpoint::external(&server.url(&app.home, &token.name, &token.secret)?);
    let (began, mut pauses) = (Instant::now(), Pauses::new(Duration::from_millis(5), Duration::from_millis(200)));
    while app.pid_of(Role::Nats) == Some(pid) {
        match Link::connect(&trial).await {
            Ok(_) if is_valid => break,
            Err(refusal) if refusal.code == ErrorCode::Forbidden && !is_valid => break,
            _ if began.elapsed() < LONGEST_RELOAD => pauses.sleep().await,
            _ => {
                let message = "the change is stored, but the NATS server has not taken it; run `drover restart`";
                return Err(Error::unavailable(message).into());
            }
        }
    }
    Ok(())
}
