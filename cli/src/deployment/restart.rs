//! `drover restart`.

use super::started::RESTART_REQUEST;
use super::stop::{any_role_runs, make_way_for_successors};
use super::{detach, status};
use crate::app::App;
use anyhow::Result;
use drover_bus::Error;
use drover_bus::home::{Role, write_private};
use drover_worker::send_signal;
use rustix::process::Signal;

pub async fn restart(app: &App) -> Result<()> {
    if app.nats.is_some() && !any_role_runs(app) {
        return Err(
            Error::conflict("`restart` acts on this host, where drover is not up; run it on the gateway's").into()
        );
    }
    let app = &app.local();
    app.config()?;
    app.home.create()?;
    let turn = app.home.lock(Role::Starter).wait_and_take()?;
    let gateway = app.pid_of(Role::Gateway);
    write_private(&app.home.run(RESTART_REQUEST), std::env::current_exe()?.as_os_str().as_encoded_bytes())?;
    // Further workers of this directory must not go on under the old policy.
    let further = (1..).take_while(|number| app.home.worker(*number).exists()).map(Role::Worker);
    further.filter_map(|worker| app.pid_of(worker)).for_each(|pid| send_signal(pid, Signal::USR1));
    if let Some(supervisor) = app.pid_of(Role::Supervisor) {
        send_signal(supervisor, Signal::USR1);
    } else {
        make_way_for_successors(app).await?;
    }
    detach::await_ready(app, gateway.or(Some(0))).await?;
    drop(turn);
    status(app).await
}
