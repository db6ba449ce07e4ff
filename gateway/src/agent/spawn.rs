//! Queueing a turn: which agent takes it, in which session, and within which limits.

use super::sessions::{AgentSession, session_of};
use crate::api::{Call, Serve};
use crate::core::Core;
use crate::fault::{Fault, Result};
use crate::ledger::{Row, Sql};
use crate::tasks::admission::{check_run_id, recorded_text};
use crate::tasks::surroundings::{self, Interner};
use crate::tasks::{End, lookup};
use drover_bus::agent::{AgentRun, LONGEST_MESSAGE, QUEUE, SessionMode, Turn};
use drover_bus::api::{Agents, ListAgents, Options, Spawn, SpawnStatus, Spawned};
use drover_bus::launch::{Command, Launch, Pool};
use drover_bus::session::key_of;
use drover_bus::session::{MAIN, agent_of, check_key, ensure_trimmed, in_full};
use drover_bus::task::{Runtime, Status, Task};
use drover_bus::{Error, Span, TaskId, fresh_id, to_json};
use std::collections::BTreeSet;

/// What makes a drafted task a turn of an agent.
pub struct Plan {
    /// `None` if there is no agent to pick.
    pub agent: Option<String>,
    pub message: String,
    pub session_key: String,
    pub run: AgentRun,
    pub timeout: Option<Span>,
    pub elevated: bool,
    /// Lookups of tasks that must succeed first.
    pub after: Vec<String>,
    /// Tasks that must end first, in any way.
    pub predecessors: Vec<TaskId>,
    pub delay: Option<Span>,
}

impl Core {
    fn known_agents(&self) -> BTreeSet<String> {
        self.roster.describe().into_iter().flat_map(|worker| worker.profile.agents).collect()
    }

    /// The agent that `session` is named after if a worker has it, or else the default one, or else the only one.
    pub fn agent_for(&self, session: &str) -> Option<String> {
        let mut known = self.known_agents();
        let named = agent_of(session).filter(|name| known.contains(*name)).map(str::to_owned);
        named.or(self.config.default_agent.clone()).or_else(|| (known.len() == 1).then(|| known.pop_first())?)
    }

    /// Why no worker could ever take a turn of this agent.
    pub fn lack_of_agent(&self, agent: Option<&str>) -> Option<String> {
        let known = self.known_agents();
        let others = match known.is_empty() {
            true => String::new(),
            false => format!("; the workers have: {}", Vec::from_iter(known.iter().cloned()).join(", ")),
        };
        match agent {
            Some(agent) if known.contains(agent) => None,
            // A worker that is yet to say hello may have it.
            Some(_) if self.roster.describe().is_empty() => None,
            None if !known.is_empty() => Some(format!("name an agent, or set default_agent in config.toml{others}")),
            _ => Some(format!(
                "no worker has {}; add [agents.{}] to a worker's config.toml, then `drover restart`{others}",
                agent.map_or("an agent".into(), |agent| format!("the agent {agent:?}")),
                agent.unwrap_or("NAME"),
            )),
        }
    }

    /// Refuses having changed nothing. A turn that no worker could take is recorded as failed.
    /// Also returns whether the task is new.
    pub fn spawn(&mut self, request: Spawn, parent: Option<TaskId>) -> Result<(TaskId, bool)> {
        self.all_or_nothing(|core| core.spawn_unguarded(request, parent))
    }

    fn spawn_unguarded(&mut self, request: Spawn, parent: Option<TaskId>) -> Result<(TaskId, bool)> {
        check(&request)?;
        let Spawn { task: message, mut options, caller, mode, .. } = request;
        let lineage = parent.map(|id| lookup::lineage(&self.db, id)).transpose()?.unwrap_or_default();
        let lineage = lineage.into_iter().filter_map(|id| Row::find(&self.db, id).transpose());
        let lineage: Vec<Task> = lineage.map(|row| Ok(row?.task)).collect::<Result<_>>()?;
        let spawner = lineage.iter().find(|task| task.about.agent_run.is_some());
        if let Some(own) = spawner.and_then(session_of) {
            options.session = Some(own.to_owned());
        }
        let key = request.child_session_key.as_deref().map(in_full);
        let open = key.map(|key| self.session_to_continue(key, mode, &lineage)).transpose()?.flatten();
        let runtime = request.runtime.or(open.as_ref().map(|open| open.runtime)).unwrap_or(Runtime::Subagent);
        let is_limited = runtime != Runtime::Cli && (options.session.is_some() || parent.is_some());
        if runtime != Runtime::Cli
            && options.flow.is_none()
            && lineage.first().is_none_or(|parent| parent.requester_session_key.is_empty())
        {
            let spawned_it = open.as_ref().map(|open| open.requester.as_str()).filter(|key| !key.is_empty());
            options.session.get_or_insert(spawned_it.unwrap_or(MAIN).to_owned());
        }
        options.queue.get_or_insert(QUEUE.into());
        let mut row = self.draft(runtime, Pool::Queue, &options, lineage.first())?;

        let mut interner = Interner::new(caller.unwrap_or_default());
        let workdir = match &open {
            Some(open) => open.workdir_for(&interner, &options)?,
            None => interner.workdir(&options, self.config.queues.get(&row.task.queue))?,
        };
        self.refuse_missing_directory(workdir.as_ref(), &interner)?;
        row.task.about.workdir = workdir.as_ref().map(surroundings::to_utf8_directory).transpose()?;
        (row.task.run_id, row.task.task) = (request.run_id.unwrap_or_else(fresh_id), recorded_text(&message));
        check_run_id(&row.task.run_id)?;
        row.surroundings = Some(interner.intern(&self.db, workdir, &options.env)?);
        let (agent, elevated) = (request.agent_id.clone().unwrap_or_default(), options.elevated.unwrap_or(false));
        let turn = Turn { agent, message: message.clone(), session_key: String::new(), mode, tools: false };
        if let Some(id) = self.find_duplicate(&row, Some(&build_launch(turn, None, elevated)))? {
            return interner.finish(&self.db).map(|()| (id, false));
        }

        let spawner_depth = spawner.and_then(|task| task.about.agent_run.as_ref()).map(|run| run.depth);
        let depth = spawner_depth.map_or(u32::from(runtime != Runtime::Cli), |depth| depth + 1);
        self.check_limits(&row.task, depth, is_limited || spawner.is_some())?;
        let agent = request.agent_id.or(open.map(|open| open.agent));
        let agent = agent.or_else(|| self.agent_for(key.unwrap_or(&row.task.requester_session_key)));
        let fresh_key = || key_of(agent.as_deref(), format_args!("{runtime}:{}", uuid::Uuid::new_v4()));
        let plan = Plan {
            session_key: key.map_or_else(fresh_key, str::to_owned),
            run: AgentRun { mode: if key.is_some() { SessionMode::Session } else { mode }, depth, heartbeat_of: None },
            timeout: options.timeout_ms.or(self.config.subagents.run_timeout),
            elevated,
            after: options.after.unwrap_or_default(),
            predecessors: Vec::new(),
            delay: options.delay_ms,
            agent,
            message,
        };
        row.task.task_id = self.next_task_id();
        self.remember_session(&row.task)?;
        self.admit_turn(&mut row, plan)?;
        interner.finish(&self.db).map(|()| (row.id(), true))
    }

    pub fn check_limits(&self, new: &Task, depth: u32, counts_children: bool) -> Result<()> {
        let limits = &self.config.subagents;
        if depth > limits.max_spawn_depth {
            let most = limits.max_spawn_depth;
            let message = format!("agents may be spawned only {most} deep ([subagents] max_spawn_depth)");
            return Err(Error::forbidden(message).into());
        }
        let sql = "SELECT count(*) FROM tasks INDEXED BY turns_active WHERE session_key = ? AND session_key != ''
            AND child_session_key IS NOT NULL AND ended_at IS NULL AND about ->> '$.agentRun.depth' > 0";
        if counts_children && self.db.count(sql, [&new.requester_session_key])? >= limits.max_children.into() {
            return Err(Error::forbidden(format!(
                "session {} has {} active children already ([subagents] max_children); wait for one to end",
                new.requester_session_key, limits.max_children
            ))
            .into());
        }
        Ok(())
    }

    /// Stores a drafted task, which has its id and its surroundings, as a turn. It counts its own use of those.
    pub fn admit_turn(&mut self, row: &mut Row, plan: Plan) -> Result<()> {
        let lack = self.lack_of_agent(plan.agent.as_deref());
        let (agent, mode, task) = (plan.agent.unwrap_or_default(), plan.run.mode, &mut row.task);
        task.task = recorded_text(&plan.message);
        (task.about.task_kind, task.about.timeout_ms) =
            (Some("agent".into()), plan.timeout.filter(|t| *t > Span::ZERO));
        if plan.run.heartbeat_of.is_none() {
            task.child_session_key = Some(plan.session_key.clone());
            task.agent_id = Some(agent.clone()).filter(|agent| !agent.is_empty());
        }
        task.about.agent_run = Some(Box::new(plan.run));
        let last_worker = AgentSession::find(&self.db, &plan.session_key)?.and_then(|session| session.worker_id);
        let home = last_worker.and_then(|id| self.roster.get(&id)).filter(|worker| worker.is_online());
        row.surroundings =
            surroundings::for_turn(&self.db, row.surroundings, &agent, home.map(|worker| &*worker.home))?;
        surroundings::count_uses(&self.db, row.surroundings, 1)?;

        let not_before = plan.delay.map(|delay| self.now + delay);
        let failed_need = self.place_turn(row, &agent, &plan.after, plan.predecessors, not_before, lack.is_none())?;
        let tools = row.task.runtime != Runtime::Acp;
        let turn = Turn { agent, message: plan.message, session_key: plan.session_key, mode, tools };
        let launch = build_launch(turn, row.task.about.timeout_ms, plan.elevated);
        self.admit(row, Some(&to_json(&launch)))?;
        match lack.map(|why| End::because(Status::Failed, self.now, why)).or(failed_need) {
            Some(end) => self.finish_alone(row, end).map(drop),
            None => Ok(()),
        }
    }
}

fn build_launch(turn: Turn, timeout_ms: Option<Span>, elevated: bool) -> Launch {
    Launch { timeout_ms, elevated, turn: Some(Box::new(turn)), ..Launch::of(Command::Argv(Vec::new())) }
}

fn check(request: &Spawn) -> Result<(), Error> {
    let Options { pty, stdin, attached, .. } = request.options;
    request
        .child_session_key
        .as_deref()
        .map(|key| check_key(key).and(ensure_trimmed("session key", key)))
        .transpose()?;
    let is_a_name = |agent: &str| agent.parse::<drover_bus::WorkerId>().is_ok();
    match request {
        Spawn { task, .. } if task.trim().is_empty() => Err(Error::invalid("the agent's task is empty")),
        Spawn { task, .. } if task.len() > LONGEST_MESSAGE => {
            Err(Error::too_large("the agent's task is longer than 1 MiB; put it in a file, and name that"))
        }
        Spawn { runtime: Some(Runtime::Cron), .. } => Err(Error::invalid("the runtime must be subagent, acp or cli")),
        Spawn { agent_id: Some(agent), .. } if !is_a_name(agent) => {
            Err(Error::invalid("an agent's name is 1 to 64 letters, digits, '-' or '_'"))
        }
        _ if [pty, stdin, attached].contains(&Some(true)) => Err(Error::invalid("an agent has no terminal or stdin")),
        _ => Ok(()),
    }
}

impl Serve for Spawn {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Spawned> {
        let parent = call.from_task;
        let (id, created) = call.writer.call(move |core| core.spawn(self, parent)).await?;
        let task = call.task(id).await.map_err(Fault::after_commit)?;
        let never_started = task.status == Status::Failed && task.worker_id.is_none();
        Ok(Spawned {
            status: if never_started { SpawnStatus::Error } else { SpawnStatus::Accepted },
            task_id: task.task_id,
            created: Some(created),
            run_id: task.run_id,
            child_session_key: task.child_session_key.unwrap_or_default(),
            mode: task.about.agent_run.unwrap_or_default().mode,
            waiting_for: task.waiting_for,
            error: task.facts.ending.error.filter(|_| never_started),
        })
    }
}

impl Serve for ListAgents {
    const OPEN_TO_TASKS: bool = true;

    async fn serve(self, call: &Call) -> Result<Agents> {
        let list =
            |core: &mut Core| Ok(Agents { agents: Vec::from_iter(core.known_agents()), default: core.agent_for("") });
        call.writer.call(list).await
    }
}
