//! The deployment at a glance.

use super::audit::{audit, counts_only};
use crate::api::{Call, Serve};
use crate::backup::restore_pause;
use crate::fault::Result;
use crate::offline::Stored;
use crate::tasks::summary;
use drover_bus::api::{GatewayInfo, GetStatus, Overview, Ping};
use drover_bus::config::Config;
use rusqlite::Connection;

impl Serve for Ping {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<GatewayInfo> {
        Ok(call.info.clone())
    }
}

impl Stored for GetStatus {
    fn read(self, db: &Connection, config: &Config) -> Result<Overview> {
        let audit = audit(db, config, counts_only(), &[])?.summary;
        Ok(Overview {
            gateway: None,
            workers: Vec::new(),
            silent_workers: Vec::new(),
            tasks: summary(db)?,
            audit,
            restore: restore_pause(db)?,
        })
    }
}

impl Serve for GetStatus {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Overview> {
        let mut workers = call.writer.call(|core| Ok(core.roster.describe())).await.unwrap_or_default();
        let mut silent_workers: Vec<_> = workers.extract_if(.., |worker| !worker.online).collect();
        silent_workers.retain(|worker| worker.load > 0);
        let audit = call.audit(counts_only()).await?.summary;
        let restore = call.read(restore_pause)?;
        Ok(Overview {
            gateway: Some(call.info.clone()),
            workers,
            silent_workers,
            tasks: call.read(summary)?,
            audit,
            restore,
        })
    }
}
