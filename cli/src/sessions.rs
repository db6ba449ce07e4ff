//! `drover session`.

use crate::agents;
use crate::app::{App, note_outage};
use crate::render::{self, Table, counted};
use crate::tasks::CANCEL_HOLD;
use crate::work::TaskFlags;
use anyhow::Result;
use clap::Subcommand;
use drover_bus::api::{self, Acknowledge, Inbox, ListSessions, ReadInbox, StopSession, Wait, WakeSession};
use drover_bus::session::Notice;
use drover_bus::{NoticeId, Span, fresh_id};
use tokio::time::Instant;

const HOLD: Span = Span::seconds(5);
const LAST_ANSWER: Span = Span::seconds(3);

#[derive(Subcommand)]
pub enum Session {
    /// List the sessions, with their unacknowledged notices and last routes
    List,
    /// Print a session's notices; they stay until they are acknowledged
    Inbox {
        key: String,
        /// If there is none, wait for one
        #[arg(long)]
        wait: bool,
        /// Stop waiting after this long, with exit code 75
        #[arg(long, value_name = "DURATION", requires = "wait")]
        timeout: Option<Span>,
    },
    /// Take notices out of a session's inbox
    Ack {
        key: String,
        #[arg(value_name = "NOTICE", required = true)]
        notices: Vec<NoticeId>,
        /// A result file that you have passed on yourself; the others go to the task's channel
        #[arg(long, value_name = "PATH")]
        delivered: Vec<String>,
    },
    /// Put a text in a session's inbox, and wake whoever waits on it
    Wake {
        key: String,
        #[arg(long)]
        text: String,
    },
    /// Give a persistent session's agent its next message, and print the task id
    #[command(
        mut_args = agents::for_agents
    )]
    Send {
        key: String,
        /// - is stdin
        #[arg(required = true)]
        message: Vec<String>,
        #[command(flatten)]
        flags: Box<TaskFlags>,
    },
    /// Cancel a session's active tasks and all that they started, and close it if it is an agent's
    Stop { key: String },
}

impl Session {
    pub async fn run(self, app: &App) -> Result<u8> {
        match self {
            Self::List => {
                app.print(&app.connect().await?.call(&ListSessions {}).await?, |all| session_table(&all.sessions))?
            }
            Self::Inbox { key, wait, timeout } => {
                let inbox =
                    read_inbox(app, key, if wait { timeout.unwrap_or(Span::LONGEST) } else { Span::ZERO }).await?;
                app.print(&inbox, |inbox| inbox_text(&inbox.notices))?;
                return Ok(if wait && inbox.notices.is_empty() { crate::work::STILL_RUNNING } else { 0 });
            }
            Self::Ack { key, notices, delivered } => {
                let reply =
                    app.connect().await?.call(&Acknowledge { session: key, notice_ids: notices, delivered }).await?;
                app.print(&reply, |reply| format!("Acknowledged {}.", counted(reply.acknowledged as u64, "notice")))?;
            }
            Self::Wake { key, text } => {
                let notice = app
                    .connect_or_start()
                    .await?
                    .call(&WakeSession { session: key, text, request_id: Some(fresh_id()) })
                    .await?;
                app.print(&notice, |notice| notice.notice_id.to_string())?;
            }
            Self::Send { key, message, flags } => {
                let request = agents::request(message.join(" "), *flags)?;
                return agents::detach(app, api::Spawn { child_session_key: Some(key), ..request }).await;
            }
            Self::Stop { key } => {
                let client = app.connect().await?;
                let task_ids = client.call(&StopSession { session: key }).await?.task_ids;
                let ids: Vec<_> = task_ids.iter().collect();
                let active = client.call(&Wait { task_ids, hold_ms: CANCEL_HOLD, ..Wait::default() }).await?.active;
                let unconfirmed = if active > 0 { format!("; {active} not yet confirmed") } else { String::new() };
                let text = format!("Cancelled {}{unconfirmed}.", counted(ids.len() as u64, "task"));
                app.print(&serde_json::json!({ "taskIds": ids, "unconfirmed": active }), |_| text)?;
            }
        }
        Ok(0)
    }
}

async fn read_inbox(app: &App, session: String, patience: Span) -> Result<Inbox> {
    let waits = patience > Span::ZERO;
    let client = if waits { app.connect_or_start().await? } else { app.connect().await? };
    let deadline = Instant::now() + patience.duration();
    let (mut request, mut notices) = (ReadInbox { session, ..ReadInbox::default() }, Vec::new());
    loop {
        let left = Span::from(deadline.saturating_duration_since(Instant::now()));
        request.hold_ms = if notices.is_empty() { left.min(HOLD) } else { Span::ZERO };
        let page = match waits {
            false => client.call(&request).await?,
            true => match tokio::time::timeout_at(
                deadline + LAST_ANSWER.duration(),
                client.call_until_answered(&request, note_outage),
            )
            .await
            {
                Ok(page) => page?,
                Err(_) => {
                    return Err(
                        drover_bus::Error::unavailable("the gateway does not answer, so the inbox is unread").into()
                    );
                }
            },
        };
        request.after = page.notices.last().map(|notice| notice.notice_id);
        notices.extend(page.notices);
        if !page.more && (!notices.is_empty() || Instant::now() >= deadline) {
            return Ok(Inbox { notices, more: false });
        }
    }
}

fn inbox_text(notices: &[Notice]) -> String {
    let line = |notice: &Notice| {
        let files: String = notice.files.iter().map(|file| format!("\n    file: {file}")).collect();
        render::inert_lines(&format!("{}  {}{files}", notice.notice_id, notice.text.replace('\n', "\n    ")))
    };
    if notices.is_empty() { "No notices.".into() } else { notices.iter().map(line).collect::<Vec<_>>().join("\n") }
}

fn session_table(sessions: &[api::Session]) -> String {
    let row = |session: &api::Session| {
        let route = session
            .last_route
            .as_ref()
            .map(|route| format!("{} {}", route.channel, route.to.as_deref().unwrap_or_default()));
        [
            session.session_key.clone(),
            session.notices.to_string(),
            render::from_now(session.updated_at),
            session.agent_id.as_ref().zip(session.mode).map_or("-".into(), |(agent, mode)| format!("{agent} ({mode})")),
            session
                .last_heartbeat
                .as_ref()
                .map_or("-".into(), |last| format!("{} {}", last.status, render::from_now(last.at))),
            route.unwrap_or("-".into()),
        ]
    };
    Table::new(&["Session", "Notices", "Used", "Agent", "Heartbeat", "Last route"], sessions.iter().map(row))
        .or("No sessions.")
}
