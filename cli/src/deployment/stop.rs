//! Ending roles. A role is found by its lock, so this needs no supervisor.

use crate::app::App;
use anyhow::Result;
use drover_bus::Error;
use drover_bus::home::{Role, write_private};
use drover_worker::send_signal;
use rustix::process::Signal;
use std::process::Child;
use std::time::{Duration, Instant};

const STOP_TIME: Duration = Duration::from_secs(10);

/// Asks the role's process to stop, and kills it if it does not. `child` is that process, if this one started it.
pub async fn end_role(app: &App, role: Role, mut child: Option<&mut Child>) -> Result<()> {
    let Some(pid) = child.as_ref().map(|child| child.id()).or_else(|| app.pid_of(role)) else { return Ok(()) };
    [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| send_signal(pid, signal));
    let (began, limit) = (Instant::now(), if role == Role::Supervisor { 4 * STOP_TIME } else { STOP_TIME });
    while child.as_mut().map_or_else(|| app.pid_of(role) == Some(pid), |child| matches!(child.try_wait(), Ok(None))) {
        if began.elapsed() > limit + STOP_TIME {
            let message = format!("process {pid} outlives SIGKILL; it may be another user's, or stuck on a disk");
            return Err(Error::conflict(message).into());
        } else if began.elapsed() > limit {
            send_signal(pid, Signal::KILL);
        }
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
    Ok(())
}

pub async fn end_all_roles(app: &App) -> Result<()> {
    for role in [Role::Supervisor, Role::Worker(0), Role::Gateway, Role::Nats] {
        end_role(app, role, None).await?;
    }
    Ok(())
}

/// Ends every role, but keeps the addresses, so that the next supervisor serves at the same ones.
pub async fn make_way_for_successors(app: &App) -> Result<()> {
    let (endpoint, listen) = (app.home.endpoint(), std::fs::read(app.home.listen_request()).ok());
    end_all_roles(app).await?;
    endpoint.map(|endpoint| app.home.publish_endpoint(&endpoint)).transpose()?;
    listen.map(|address| write_private(&app.home.listen_request(), &address)).transpose()?;
    Ok(())
}

pub fn any_role_runs(app: &App) -> bool {
    app.is_up() || app.pid_of(Role::Worker(0)).or_else(|| app.pid_of(Role::Nats)).is_some()
}
