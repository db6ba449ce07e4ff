//! `drover ui`: turns HTTP on, and prints a link that signs the user in.

use crate::app::App;
use crate::deployment::reachable;
use anyhow::Result;
use clap::Args;
use drover_bus::Error;
use drover_bus::access::{AccessRole, Token, Tokens};
use drover_bus::api::{HttpState, SetHttp};
use drover_bus::home::Home;
use serde_json::json;

const OPERATOR: (&str, AccessRole) = ("ui", AccessRole::Operator);
const VIEWER: (&str, AccessRole) = ("ui-viewer", AccessRole::Viewer);

#[derive(Args)]
pub struct Ui {
    /// Serve on this port of 127.0.0.1 [default: the one in use, or any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Print a link that can only look
    #[arg(long)]
    viewer: bool,
    /// Turn HTTP off again, and revoke the links
    #[arg(long, conflicts_with_all = ["port", "viewer"])]
    off: bool,
}

impl Ui {
    pub async fn run(self, app: &App) -> Result<()> {
        app.check_is_gateways_host("the link's token is kept").await?;
        let client = if self.off { app.connect().await? } else { app.connect_or_start().await? };
        let HttpState { address } = client.call(&SetHttp { enabled: !self.off, port: self.port }).await?;
        let Some(address) = address else {
            // A page that is still open goes on sending its token, to whatever takes the port next.
            for link in [OPERATOR, VIEWER] {
                existing(&app.home, link)?.map(|token| Tokens::revoke(&app.home, &token.name)).transpose()?;
            }
            return app.print(&json!({ "url": null }), |_| "HTTP is off.".into());
        };

        let link @ (name, role) = if self.viewer { VIEWER } else { OPERATOR };
        let Token { secret, .. } =
            existing(&app.home, link)?.map_or_else(|| Tokens::create(&app.home, name, role), Ok)?;
        let base = format!("http://{}", reachable(address));
        // A browser keeps the fragment to itself, so the secret reaches no log.
        let url = format!("{base}/#token={secret}");
        app.print(&json!({ "url": url, "base": base, "token": secret, "role": role }), |_| url.clone())
    }
}

fn existing(home: &Home, (name, role): (&str, AccessRole)) -> Result<Option<Token>, Error> {
    Ok(Tokens::load(home)?.all().iter().find(|token| token.name == name && token.role == role).cloned())
}
