//! Checking what a requester asks of a new task, and making its record. Commands and tracked work both come this way.

use crate::core::Core;
use crate::fault::Result;
use crate::ledger::Row;
use drover_bus::api::Options;
use drover_bus::launch::Pool;
use drover_bus::session::{agent_of, check_key, check_name, check_queue, ensure_trimmed, in_full};
use drover_bus::task::{About, DeliveryStatus, Facts, NotifyPolicy, Runtime, ScopeKind, Status, Task};
use drover_bus::text::shorten;
use drover_bus::{Error, TaskId};

const DEEPEST: u32 = 64;
const MOST_RETRIES: u32 = 100;
const MOST_RESULT_FILES: usize = 100;

pub fn check_run_id(run_id: &str) -> Result<(), Error> {
    check_name("run id", run_id, 256)?;
    ensure_trimmed("run id", run_id)?;
    if run_id.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid(format!("the run id {run_id} is digits alone, like a task id; add a letter")));
    }
    Ok(())
}

pub fn check_result_files(files: &[String]) -> Result<(), Error> {
    if files.len() > MOST_RESULT_FILES {
        return Err(Error::too_large(format!("a task names at most {MOST_RESULT_FILES} result files")));
    }
    files.iter().try_for_each(|path| check_name("result file's path", path, 4096))
}

/// How a task's text stands in its record.
pub fn recorded_text(text: &str) -> String {
    shorten(text, 2000)
}

impl Core {
    /// A checked record that has no id yet. Its kind fills in the rest.
    pub fn draft(&self, runtime: Runtime, pool: Pool, options: &Options, parent: Option<&Task>) -> Result<Row> {
        let options = &*self.within_flow(options, parent)?;
        for (what, name, limit) in [("label", &options.label, 1000), ("unique key", &options.unique, 4096)] {
            name.as_deref().map(|name| check_name(what, name, limit)).transpose()?;
        }
        options.queue.as_deref().map(check_queue).transpose()?;
        options.session.as_deref().map(check_key).transpose()?;
        for (what, name) in
            [("queue", &options.queue), ("session key", &options.session), ("unique key", &options.unique)]
        {
            // A flow's steps take their names from a flow that is stored already.
            name.as_deref().filter(|_| !self.agenda.is_advancing).map(|name| ensure_trimmed(what, name)).transpose()?;
        }
        if options.retry_delay_ms.is_some() && options.retries.is_none() && options.retry_lost != Some(true) {
            return Err(Error::invalid("a retry delay has no effect without retries; give --retries too").into());
        }
        let inherited = parent.map(|parent| {
            let own = crate::agent::session_of(parent).or(parent.child_session_key.as_deref());
            own.unwrap_or(&parent.requester_session_key)
        });
        let session = options.session.as_deref().or(inherited).map_or("", in_full).to_owned();
        if let Some(own) = parent.and_then(crate::agent::session_of).filter(|own| *own != session) {
            return Err(Error::forbidden(format!("an agent may start work only in its own session, {own}")).into());
        }
        let depth = parent.map_or(0, |parent| parent.about.depth + 1);
        if depth > DEEPEST {
            return Err(Error::too_large(format!("tasks may start tasks only {DEEPEST} deep")).into());
        }
        let retries = options.retries.unwrap_or(0);
        if retries > MOST_RETRIES {
            return Err(Error::too_large(format!("a task has at most {MOST_RETRIES} retries")).into());
        }
        let result_files = options.result_files.clone().unwrap_or_default();
        check_result_files(&result_files)?;

        let origin = self.origin_of(&session, options)?;
        let is_agent = matches!(runtime, Runtime::Acp | Runtime::Subagent);
        let wake = options.wake.unwrap_or(false);
        let is_heard = !wake && (origin.is_some() || (is_agent && !session.is_empty()));
        let default_queue = if pool == Pool::Queue { "default" } else { pool.as_str() };
        let mut task = Task {
            task_id: TaskId::default(),
            run_id: String::new(),
            runtime,
            status: Status::Queued,
            task: String::new(),
            queue: options.queue.as_deref().unwrap_or(default_queue).trim().to_owned(),
            attempt: 1,
            worker_id: None,
            waiting_for: None,
            scope_kind: if session.is_empty() { ScopeKind::System } else { ScopeKind::Session },
            agent_id: agent_of(&session).map(str::to_owned),
            owner_key: session.clone(),
            requester_session_key: session,
            child_session_key: None,
            parent_task_id: parent.map(|parent| parent.task_id),
            source_id: None,
            unique_key: options.unique.clone(),
            notify_policy: options.notify.unwrap_or(if is_heard {
                NotifyPolicy::DoneOnly
            } else {
                NotifyPolicy::Silent
            }),
            delivery_status: DeliveryStatus::NotApplicable,
            created_at: self.now,
            started_at: None,
            ended_at: None,
            last_event_at: self.now,
            cleanup_after: None,
            dismissed_at: None,
            about: About {
                label: options.label.clone(),
                priority: options.priority.unwrap_or(0),
                retries,
                retry_delay_ms: options.retry_delay_ms,
                retry_lost: options.retry_lost.unwrap_or(false),
                depth,
                wake,
                requester_origin: origin,
                parent_flow_id: options.flow.as_deref().map(str::parse).transpose()?,
                ..About::default()
            },
            facts: Facts { result_files, ..Facts::default() },
        };
        crate::delivery::expect_delivery(&mut task);
        Ok(Row { task, stage: None, ticket: None, due_at: None, seq: 0, pool, surroundings: None })
    }

    pub fn next_task_id(&mut self) -> TaskId {
        self.numbers.last_task.0 += 1;
        self.numbers.last_task
    }

    /// Stores and announces a new task, which has its id and its stage.
    pub fn admit(&mut self, row: &mut Row, launch: Option<&str>) -> Result<()> {
        if !row.task.is_heartbeat() {
            self.recovery.mark(&self.db, row)?;
            self.counts.enter(&row.task);
        }
        self.announce(row, None);
        self.link_to_flow(row)?;
        row.insert(&self.db, launch)
    }
}
