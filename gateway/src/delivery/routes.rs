//! Where a task's notices go, and the route that each session last used.

use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::Result;
use crate::ledger::{Columns, Sql};
use drover_bus::api::{ListSessions, Options, Session, Sessions};
use drover_bus::session::{Route, canonical};
use drover_bus::task::Task;
use drover_bus::{Error, Timestamp, to_json};

impl Core {
    /// The channel that the options name, with what they leave out filled in from the session's last route.
    pub fn origin_of(&self, session: &str, options: &Options) -> Result<Option<Route>> {
        if options.channel.is_none() && options.to.is_none() && options.thread_id.is_none() {
            return Ok(None);
        }
        let sql = "SELECT last_route FROM sessions WHERE key = ?";
        let last = self.db.first(sql, [canonical(session)], |row| row.json::<Option<Route>>(0))?.flatten();
        let channel = match options.channel.as_deref() {
            Some(name) if name != "last" => name.to_owned(),
            _ => last.as_ref().map(|last| last.channel.clone()).ok_or_else(|| {
                Error::invalid("the session has no last route to take a channel from; name one with --channel")
            })?,
        };
        let Some(config) = self.config.channels.get(&channel) else {
            let known: Vec<_> = self.config.channels.keys().map(String::as_str).collect();
            let way_out = match known.is_empty() {
                true => format!("add [channels.{channel}] to config.toml, then `drover restart`"),
                false => format!("the configured ones are: {}", known.join(", ")),
            };
            return Err(Error::invalid(format!("unknown channel {channel:?}; {way_out}")).into());
        };
        let mut route = Route { channel, to: options.to.clone(), thread_id: options.thread_id.clone() };
        // Tasks without a session have nothing in common, so one's target is no guide to another's.
        let is_guide = |last: &Route| last.channel == route.channel && route.to.is_none();
        if let Some(last) = last.filter(is_guide).filter(|_| !session.is_empty()) {
            (route.to, route.thread_id) = (last.to, route.thread_id.or(last.thread_id));
        }
        let checked =
            config.check_target(route.to.as_deref()).and_then(|()| config.check_thread(route.thread_id.as_deref()));
        checked.map_err(|problem| Error::invalid(format!("channel {}: {problem}", route.channel)))?;
        Ok(Some(route))
    }

    pub fn remember_session(&self, task: &Task) -> Result<()> {
        if task.requester_session_key.is_empty() {
            return Ok(());
        }
        self.touch_session(canonical(&task.requester_session_key), task.about.requester_origin.as_ref())
    }

    pub fn touch_session(&self, key: &str, route: Option<&Route>) -> Result<()> {
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET last_route = coalesce(?2, last_route), updated_at = ?3";
        self.db.run(sql, (key, route.map(to_json), self.now.0)).map(drop)
    }
}

impl Serve for ListSessions {
    async fn serve(self, call: &Call) -> Result<Sessions> {
        let sql = "SELECT key, last_route, updated_at,
                (SELECT count(*) FROM notices WHERE state = 'inbox' AND session_key = key), agent, mode, last
            FROM sessions LEFT JOIN agent_sessions USING (key) LEFT JOIN heartbeats ON session_key = key
            ORDER BY updated_at DESC LIMIT 10000";
        let read = |row: &rusqlite::Row| {
            let updated_at = Timestamp(row.get(2)?);
            Ok(Session {
                session_key: row.get(0)?,
                last_route: row.json(1)?,
                updated_at,
                notices: row.unsigned(3)?,
                agent_id: row.get(4)?,
                mode: row.maybe_parsed(5)?,
                last_heartbeat: row.json(6)?,
            })
        };
        call.scan(move |db, _| Ok(Sessions { sessions: db.all(sql, [], read)? })).await
    }
}
