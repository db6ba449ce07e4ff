//! A row of `flows`: reading it, making it, and writing a change with its event and its notice.

use crate::core::Core;
use crate::delivery::{Entry, Kind};
use crate::effects::Effect;
use crate::fault::Result;
use crate::ledger::{Columns, Row, Sql};
use crate::tasks::admission::{check_run_id, recorded_text};
use drover_bus::api::Options;
use drover_bus::flow::{Flow, FlowEvent, FlowProgress, FlowStatus, SyncMode};
use drover_bus::session::{Route, check_key, ensure_trimmed, in_full, is_group};
use drover_bus::task::NotifyPolicy;
use drover_bus::text::{one_line, shorten};
use drover_bus::{Error, PROTOCOL, TaskId, Timestamp, to_json};
use rusqlite::{Connection, Params, params};

pub struct StoredFlow {
    pub key: i64,
    pub flow: Flow,
    pub surroundings: Option<i64>,
}

impl StoredFlow {
    /// `condition` follows WHERE.
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let columns = "key, status, revision, updated_at, cancel_requested_at, ended_at, progress, id, run_id,
            owner_key, controller_id, goal, notify, origin, parent_task, created_at, surroundings";
        db.all(&format!("SELECT {columns} FROM flows WHERE {condition}"), params, |row| {
            let flow = Flow {
                status: row.parsed(1)?,
                revision: row.get(2)?,
                updated_at: Timestamp(row.get(3)?),
                cancel_requested_at: row.time(4)?,
                ended_at: row.time(5)?,
                progress: row.json(6)?,
                flow_id: row.parsed(7)?,
                run_id: row.get(8)?,
                owner_key: row.get(9)?,
                controller_id: row.get(10)?,
                goal: row.get(11)?,
                notify_policy: row.parsed(12)?,
                requester_origin: row.json(13)?,
                parent_task_id: row.get::<_, Option<i64>>(14)?.map(TaskId),
                created_at: Timestamp(row.get(15)?),
                sync_mode: SyncMode::Managed,
            };
            Ok(Self { key: row.get(0)?, flow, surroundings: row.get(16)? })
        })
    }

    pub fn load(db: &Connection, key: i64) -> Result<Self> {
        Self::select(db, "key = ?", [key])?.pop().ok_or_else(|| Error::not_found("the flow has been pruned").into())
    }

    pub fn by_run_id(db: &Connection, run_id: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "run_id = ?", [run_id])?.pop())
    }

    pub fn active_tasks(&self, db: &Connection) -> Result<Vec<TaskId>> {
        db.task_ids("SELECT task_id FROM flow_tasks WHERE flow = ? AND active = 1", [self.key])
    }

    pub fn has_active_task(&self, db: &Connection) -> Result<bool> {
        Ok(db.value::<bool>("SELECT 1 FROM flow_tasks WHERE flow = ? AND active = 1", [self.key])?.is_some())
    }

    pub fn has_served(&self, db: &Connection, request_id: Option<&str>) -> Result<bool> {
        let sql = "SELECT 1 FROM flow_requests WHERE flow = ? AND request_id = ?";
        Ok(db.value::<bool>(sql, (self.key, request_id))?.is_some())
    }

    pub fn note_served(&self, db: &Connection, request_id: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO flow_requests SELECT ?1, ?2 WHERE ?2 IS NOT NULL";
        db.run(sql, (self.key, request_id)).map(drop)
    }
}

/// Refuses what would be ignored: all but the options that `draft_flow` reads, and `others`.
pub fn check_options(options: &Options, others: &[&str]) -> Result<(), Error> {
    let taken = [others, &["session", "notify", "channel", "to", "threadId"]].concat();
    let [given, unset] = [options, &Options::default()].map(|options| serde_json::json!(options));
    let mut set = given.as_object().into_iter().flatten().filter(|(name, value)| **value != unset[name]);
    let Some((name, _)) = set.find(|(name, _)| !taken.contains(&name.as_str())) else { return Ok(()) };
    Err(Error::invalid(format!("this flow takes only the options {}, and not {name}", taken.join(", "))))
}

impl Core {
    /// A checked record with the next id, which is not yet stored.
    pub(super) fn draft_flow(
        &self,
        (controller, goal): (&str, &str),
        run_id: String,
        options: &Options,
        parent: Option<TaskId>,
    ) -> Result<StoredFlow> {
        check_run_id(&run_id)?;
        options.session.as_deref().map(|key| check_key(key).and(ensure_trimmed("session key", key))).transpose()?;
        let inherited = parent.map(|id| Row::load(&self.db, id)).transpose()?.map(|row| row.task);
        let inherited = inherited.map(|task| task.child_session_key.unwrap_or(task.requester_session_key));
        let owner_key = in_full(&options.session.clone().or(inherited).unwrap_or_default()).to_owned();
        let key = self.db.count("SELECT seq FROM sqlite_sequence WHERE name = 'flows'", [])? as i64 + 1;
        let flow = Flow {
            flow_id: format!("f{key}").parse()?,
            run_id,
            sync_mode: SyncMode::Managed,
            requester_origin: self.origin_of(&owner_key, options)?,
            owner_key,
            revision: 0,
            status: FlowStatus::Queued,
            notify_policy: options.notify.unwrap_or(NotifyPolicy::DoneOnly),
            goal: recorded_text(goal),
            controller_id: Some(controller.to_owned()),
            parent_task_id: parent,
            created_at: self.now,
            updated_at: self.now,
            cancel_requested_at: None,
            ended_at: None,
            progress: FlowProgress::default(),
        };
        Ok(StoredFlow { key, flow, surroundings: None })
    }

    pub(super) fn admit_flow(&mut self, stored: &StoredFlow, settings: Option<String>) -> Result<()> {
        let flow = &stored.flow;
        let values = params![
            stored.key,
            flow.status.as_str(),
            self.now.0,
            to_json(&flow.progress),
            flow.flow_id.as_str(),
            flow.run_id,
            flow.owner_key,
            flow.controller_id,
            flow.goal,
            flow.notify_policy.as_str(),
            flow.requester_origin.as_ref().map(to_json),
            flow.parent_task_id.map(|id| id.0),
            stored.surroundings,
            settings,
        ];
        let sql =
            "INSERT INTO flows VALUES (?1, ?2, 0, ?3, NULL, NULL, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?3, ?13, ?14)";
        self.db.run(sql, values)?;
        if !flow.owner_key.is_empty() {
            self.touch_session(&flow.owner_key, flow.requester_origin.as_ref())?;
        }
        self.announce_flow(flow);
        Ok(())
    }

    /// Stores the flow as it stands, under `status`.
    pub(super) fn save_flow(&mut self, stored: &mut StoredFlow, status: FlowStatus) -> Result<()> {
        let flow = &mut stored.flow;
        let is_news = std::mem::replace(&mut flow.status, status) != status;
        (flow.revision, flow.updated_at) = (flow.revision + 1, self.now.max(flow.updated_at));
        flow.ended_at = status.is_final().then_some(flow.updated_at);
        let sql = "UPDATE flows SET status = ?, revision = ?, updated_at = ?, cancel_requested_at = ?, ended_at = ?,
            progress = ? WHERE key = ?";
        let values = params![
            status.as_str(),
            flow.revision,
            flow.updated_at.0,
            flow.cancel_requested_at.map(|at| at.0),
            flow.ended_at.map(|at| at.0),
            to_json(&flow.progress),
            stored.key,
        ];
        self.db.run(sql, values)?;
        self.announce_flow(flow);
        self.agenda.cron_runs.extend(flow.parent_task_id.filter(|_| status.is_final()));
        let is_wanted = match flow.notify_policy {
            NotifyPolicy::DoneOnly => status.is_final(),
            // A gate sends a notice of its own.
            NotifyPolicy::StateChanges => !(flow.is_from_file() && status == FlowStatus::Waiting),
            NotifyPolicy::Silent => false,
        };
        if is_news && is_wanted {
            let what = if status == FlowStatus::Succeeded { "done" } else { status.as_str() };
            let detail = flow.progress.error.as_ref().or(flow.progress.blocked_summary.as_ref());
            self.notify_flow(flow, None, Kind::Event, what, detail.map_or("", String::as_str))?;
        }
        Ok(())
    }

    /// Without a `route` it goes to the flow's origin.
    pub(super) fn notify_flow(
        &mut self,
        flow: &Flow,
        route: Option<&Route>,
        kind: Kind,
        what: &str,
        detail: &str,
    ) -> Result<()> {
        let text = format!("Flow {what}: {} (flow {}). {detail}", shorten(&one_line(&flow.goal), 200), flow.flow_id);
        let route = route.or(flow.requester_origin.as_ref()).cloned().filter(|_| !is_group(&flow.owner_key));
        self.post(&mut Entry::new(&flow.owner_key, kind, text.trim_end().to_owned(), route), None)
    }

    fn announce_flow(&mut self, flow: &Flow) {
        let event = to_json(&FlowEvent { v: PROTOCOL, flow });
        self.effects.push(Effect::Flow { flow: flow.flow_id.clone(), status: flow.status, event });
    }

    pub fn announce_mirror(&mut self, row: &Row) {
        if let Some(flow) = Flow::mirroring(&row.task, row.seq) {
            self.announce_flow(&flow);
        }
    }
}
