//! A webhook that a cron job names by its URL, and that config.toml does not know.

use drover_bus::config::{ChannelConfig, Config, Secret, WebhookChannel};
use drover_bus::session::Route;

/// Stands in a route for the channel's name. The URL is the route's target.
const ADHOC: &str = "\0webhook";

fn webhook(url: &str, secret: Option<Secret>) -> ChannelConfig {
    ChannelConfig::Webhook(WebhookChannel { url: Some(url.into()), url_file: None, secret, secret_file: None })
}

pub fn adhoc_webhook(url: &str) -> Result<Route, String> {
    webhook(url, None).check().map_err(|problem| format!("the webhook: {problem}"))?;
    Ok(Route { channel: ADHOC.into(), to: Some(url.into()), thread_id: None })
}

/// Such a route holds a secret, so it belongs in no record that can be listed.
pub fn is_adhoc(route: &Route) -> bool {
    route.channel == ADHOC
}

pub fn channel_of(route: &Route, config: &Config) -> Option<ChannelConfig> {
    Some(webhook(route.to.as_deref().filter(|_| is_adhoc(route))?, config.cron.webhook_secret.clone()))
}
