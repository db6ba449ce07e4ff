//! The gateway's beat. It tells subscribers the latest sequence number, and by hearing its own beat
//! come back over the bus the gateway learns that it could have heard its workers too.

use crate::ledger::Sql;
use crate::serve::Gateway;
use drover_bus::event::Beat;
use drover_bus::link::Subscription;
use drover_bus::{PROTOCOL, Span, fresh_id, to_json};
use std::sync::Arc;
use tokio::time::{Instant, MissedTickBehavior};

pub async fn beat(gateway: Arc<Gateway>, mut echoes: Subscription) {
    let interval_ms = gateway.config.tasks.heartbeat();
    let mut ticks = tokio::time::interval(interval_ms.duration());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut link_state = gateway.link.state();
    let mut connection = fresh_id();
    let mut last_echo: Option<Instant> = None;
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                let seq = gateway.read(|db| db.value("SELECT seq FROM ledger", [])).ok().flatten().unwrap_or(0);
                let epoch = gateway.info.epoch.clone();
                let beat = Beat { v: PROTOCOL, epoch, seq, connection: connection.clone(), interval_ms };
                gateway.link.publish(gateway.subjects.beat(), to_json(&beat).into());
            }
            Ok(()) = link_state.changed() => {
                (connection, last_echo) = (fresh_id(), None);
                ticks.reset_immediately();
            }
            Some(_) = echoes.next() => {
                // A longer gap means that the gateway or the bus stood still for part of it.
                let gap = last_echo.replace(Instant::now()).map(|last| last.elapsed());
                if let Some(gap) = gap.filter(|gap| *gap <= interval_ms.duration() * 3 / 2) {
                    gateway.writer.tell(move |core| {
                        core.on_listened(Span::from(gap));
                        Ok(())
                    });
                }
            }
        }
    }
}
