//! Where a job's results and alerts go.

use super::set;
use clap::Args;
use drover_bus::Span;
use drover_bus::cron::{Delivery, DeliveryMode, JobSpec};
use std::num::NonZeroU32;

#[derive(Args)]
#[group(skip)]
pub struct News {
    /// Send each run's output to --channel, or else to the session's inbox
    #[arg(long, alias = "deliver", group = "mode")]
    announce: bool,
    /// POST each run's result to this URL
    #[arg(long, value_name = "URL", group = "mode", conflicts_with_all = ["channel", "to", "thread_id"])]
    webhook: Option<String>,
    /// Send nothing, which is the default for all but --message
    #[arg(long, group = "mode", conflicts_with_all = ["channel", "to", "thread_id"])]
    no_deliver: bool,
    /// A channel of config.toml, or the session's `last`; implies --announce
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    #[arg(long, value_name = "TARGET", allow_hyphen_values = true)]
    to: Option<String>,
    #[arg(long, value_name = "ID")]
    thread_id: Option<String>,
    #[arg(long, conflicts_with = "channel")]
    clear_channel: bool,
    #[arg(long, conflicts_with = "to")]
    clear_to: bool,
    #[arg(long, conflicts_with = "thread_id")]
    clear_thread_id: bool,
    /// OpenClaw's scripts give these. Here a failed delivery never fails its run.
    #[arg(long, alias = "no-best-effort-deliver", hide = true)]
    best_effort_deliver: bool,
    /// Send an alert when runs keep failing
    #[arg(long, conflicts_with = "no_failure_alert")]
    failure_alert: bool,
    #[arg(long)]
    no_failure_alert: bool,
    /// Alert after this many failures in a row [default: 2]
    #[arg(long, value_name = "N")]
    failure_alert_after: Option<NonZeroU32>,
    /// Alert no more often than this [default: 1h]
    #[arg(long, value_name = "DURATION")]
    failure_alert_cooldown: Option<Span>,
    /// [default: where the results go, or else the session's inbox]
    #[arg(long, value_name = "NAME")]
    failure_alert_channel: Option<String>,
    #[arg(long, value_name = "TARGET", allow_hyphen_values = true)]
    failure_alert_to: Option<String>,
}

impl News {
    pub fn apply(self, spec: &mut JobSpec) {
        let delivery = &mut spec.delivery;
        if let Some(url) = self.webhook {
            *delivery = Delivery { mode: DeliveryMode::Webhook, to: Some(url), ..Delivery::default() };
        } else if self.no_deliver {
            *delivery = Delivery::default();
        } else if self.announce || self.channel.is_some() || self.to.is_some() || self.thread_id.is_some() {
            // One channel's target means nothing in another.
            if delivery.mode != DeliveryMode::Announce || (self.channel.is_some() && self.channel != delivery.channel) {
                *delivery = Delivery { mode: DeliveryMode::Announce, ..Delivery::default() };
            }
            set(&mut delivery.channel, self.channel);
            set(&mut delivery.to, self.to);
            set(&mut delivery.thread_id, self.thread_id);
        }

        delivery.channel.take_if(|_| self.clear_channel);
        delivery.to.take_if(|_| self.clear_to || self.clear_channel);
        delivery.thread_id.take_if(|_| self.clear_thread_id || self.clear_channel);

        let is_tuned = self.failure_alert_after.is_some() || self.failure_alert_cooldown.is_some();
        let is_aimed = self.failure_alert_channel.is_some() || self.failure_alert_to.is_some();
        if self.no_failure_alert {
            spec.failure_alert = None;
        } else if self.failure_alert || is_tuned || is_aimed {
            let alert = spec.failure_alert.get_or_insert_default();
            set(&mut alert.after, self.failure_alert_after);
            set(&mut alert.cooldown_ms, self.failure_alert_cooldown);
            set(&mut alert.channel, self.failure_alert_channel);
            set(&mut alert.to, self.failure_alert_to);
        }
    }
}
