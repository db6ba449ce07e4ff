//! Taking orders from the gateway. Each assignment is accepted once, and in order.

use super::Shift;
use crate::agent;
use crate::clock::Moment;
use crate::directory::can_enter;
use crate::keeper::launch::NotRun;
use crate::policy::Verdict;
use crate::wire::{Job, Place, ToKeeper};
use drover_bus::OsText;
use drover_bus::agent::Turn;
use drover_bus::fleet::{Assignment, Happened, Orders, Reason, Ticket};
use drover_bus::home::{
    NATS_URL_VARIABLE, STATE_DIR_VARIABLE, TASK_SOCKET_VARIABLE, minimal_environment, private_directory,
};
use drover_bus::launch::{Command, Environment, Launch, Pool, Surroundings};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tokio::time::Instant;

/// Task ids begin again with a new ledger, so they alone do not tell whose a process is.
pub const EPOCH_VARIABLE: &str = "DROVER_EPOCH";

/// Surroundings, and whether the command is on the allowlist and in the sandbox: what makes a `Place`.
pub type PlaceKey = (i64, bool, bool);

/// A command that has passed every check, and waits for a slot.
#[derive(Clone)]
pub struct Ready {
    pub job: Job,
    pub pool: Pool,
    /// The `Place` message, and its key unless it is for this command alone.
    pub place: (Option<PlaceKey>, Rc<[u8]>),
    pub since: Instant,
}

fn refusal(why: impl std::fmt::Display) -> Happened {
    Happened::Ended(NotRun::refused(why).into_outcome())
}

/// What the assignments of one message share.
#[derive(Default)]
struct Shared {
    surroundings: HashMap<i64, Surroundings>,
    places: HashMap<PlaceKey, Rc<[u8]>>,
}

impl Shift<'_> {
    pub(super) fn on_orders(&mut self, orders: Orders) {
        for number in orders.acknowledged {
            self.on_acknowledged(number);
        }
        if orders.after > self.accepted {
            // Some were lost on the way. A heartbeat brings them again.
            self.reports.ask_for_missing();
        } else if self.leaving.is_none() {
            let parse = |(id, json): &(i64, drover_bus::Json)| Some((*id, serde_json::from_str(json.get()).ok()?));
            let mut shared =
                Shared { surroundings: orders.surroundings.iter().filter_map(parse).collect(), ..Shared::default() };
            let accepted = self.accepted;
            for assignment in orders.assignments.iter().filter(|assignment| assignment.ticket.seq > accepted) {
                match self.prepare(assignment, &mut shared) {
                    Ok(ready) => self.waiting.push_back(ready),
                    Err(happened) => self.reports.add(assignment.ticket, Moment::now(), happened, None),
                }
            }
            self.accepted = accepted.max(orders.through);
        }
        orders.cancels.into_iter().for_each(|ticket| self.cancel(ticket));
        for task in orders.forget {
            self.store.forget(task, None);
            let scratch = self.worker.directory.scratch(&self.epoch, task);
            if scratch.exists() {
                tokio::task::spawn_blocking(move || crate::scratch::remove(&scratch));
            }
            self.reports.forgot(task);
        }
    }

    fn cancel(&mut self, ticket: Ticket) {
        if let Some(at) = self.waiting.iter().position(|ready| ready.job.ticket == ticket) {
            self.waiting.remove(at);
            self.hand_back(ticket);
        } else if let Some(attempt) = self.attempts.get_mut(&ticket) {
            attempt.cancelled = true;
            self.keepers.tell(attempt.keeper, &ToKeeper::Cancel(ticket));
        }
    }

    /// The error is what to report instead of running it.
    fn prepare(&mut self, assignment: &Assignment, shared: &mut Shared) -> Result<Ready, Happened> {
        let Assignment { ticket, pool, surroundings: id, .. } = *assignment;
        let unreadable = || refusal("the worker cannot read the assignment; run the same drover release on both sides");
        let mut launch: Launch = serde_json::from_str(assignment.launch.get()).map_err(|_| unreadable())?;
        let surroundings = shared.surroundings.get(&id).ok_or_else(unreadable)?;
        let workdir = surroundings.workdir.as_deref().map(Path::new);
        if !self.is_meant_for(surroundings) {
            self.lacks.insert(id, (PathBuf::new(), Instant::now()));
            return Err(Happened::Returned(Reason::NoDirectory));
        }
        let is_known = shared.places.contains_key(&(id, false, false));
        if let Some(missing) = workdir.filter(|workdir| !is_known && !can_enter(workdir)) {
            // A cron run fails for it, and the next must be tried afresh.
            if pool != Pool::Cron {
                self.lacks.insert(id, (missing.to_owned(), Instant::now()));
            }
            return Err(Happened::Returned(Reason::NoDirectory));
        }
        let is_listed = match self.policy.judge(&launch, surroundings, assignment.approved) {
            Verdict::Run => false,
            Verdict::RunConfined => true,
            Verdict::RunListed(command) => {
                launch.command = command;
                true
            }
            Verdict::Ask(expires_ms) => return Err(Happened::Returned(Reason::NeedsApproval { expires_ms })),
            Verdict::Refuse(why) => return Err(refusal(why)),
        };
        let key = (id, is_listed, self.policy.is_sandboxed(&launch));
        let place = match (workdir, shared.places.get(&key)) {
            (Some(_), Some(place)) => (Some(key), place.clone()),
            (Some(workdir), None) => {
                let place = self.place(surroundings, workdir.to_owned(), key)?;
                shared.places.insert(key, place.clone());
                (Some(key), place)
            }
            (None, _) => {
                let scratch = self.worker.directory.scratch(&self.epoch, ticket.task).join(ticket.attempt.to_string());
                private_directory(&scratch).map_err(refusal)?;
                (None, self.place(surroundings, scratch, key)?)
            }
        };
        if launch.attached {
            self.store.keep_for_reader(self.log_of(ticket));
        }
        let is_agent = launch.turn.is_some();
        if let Some(turn) = launch.turn.take() {
            launch = self.as_agent_client(launch, *turn, ticket.attempt, &surroundings.env).ok_or_else(unreadable)?;
        }
        Ok(Ready { job: Job { ticket, launch, is_agent }, pool, place, since: Instant::now() })
    }

    /// Work that is bound to a state directory means that host's files, even if this one has some of the same name.
    fn is_meant_for(&self, surroundings: &Surroundings) -> bool {
        let settings = &self.worker.settings;
        (!surroundings.only_at_home || surroundings.caller_env.is_some())
            && surroundings.agent.as_ref().is_none_or(|agent| settings.config.agents.contains_key(agent))
            && (surroundings.pinned_to.is_none() || surroundings.pinned_to == settings.home.id())
    }

    fn as_agent_client(&self, launch: Launch, turn: Turn, attempt: u32, named: &Environment) -> Option<Launch> {
        let (config, program) = (&self.worker.settings.config, self.worker.program.clone());
        let mut agent = config.agents.get(&turn.agent)?.clone();
        agent.env.retain(|own, _| named.iter().all(|(name, _)| **name != **own));
        let brief = agent::Brief {
            turn,
            config: agent,
            attempt,
            namespace: config.namespace.clone(),
            program: program.clone(),
        };
        // The running program can read this brief, which its successor on the disk may not.
        let client = crate::program::running().unwrap_or(program);
        let command = Command::Argv(vec![client.into(), agent::ARGUMENT.into()]);
        Some(Launch { command, input: Some(drover_bus::to_json(&brief)), stdin: true, kill_leftovers: true, ..launch })
    }

    fn place(
        &mut self,
        surroundings: &Surroundings,
        workdir: PathBuf,
        (_, is_listed, is_sandboxed): PlaceKey,
    ) -> Result<Rc<[u8]>, Happened> {
        let own = || minimal_environment().map(|(name, value)| (name.into(), value.into())).collect();
        let mut env: Environment = surroundings.caller_env.clone().filter(|_| !is_listed).unwrap_or_else(own);
        env.retain(|(name, _)| **name != *NATS_URL_VARIABLE && **name != *TASK_SOCKET_VARIABLE);
        let mut set = |name: &str, value: OsText| env.push((name.into(), value));
        set("PWD", (&workdir).into());
        set("OPENCLAW_SHELL", "exec".into());
        set(EPOCH_VARIABLE, self.epoch.as_str().into());
        if is_sandboxed {
            set("TMPDIR", "/tmp".into());
        } else {
            set(STATE_DIR_VARIABLE, self.worker.settings.home.path().into());
            set(TASK_SOCKET_VARIABLE, self.worker.directory.door().into());
        }
        env.extend(surroundings.env.iter().cloned());
        let sandbox = is_sandboxed.then(|| self.policy.sandbox(&workdir, surroundings.workdir.is_none()));
        let place = Place {
            sandbox: sandbox.transpose().map_err(refusal)?,
            workdir: workdir.into(),
            umask: surroundings.umask.unwrap_or(0o022),
            keeps_term: surroundings.env.iter().any(|(name, _)| **name == *"TERM"),
            env,
        };
        Ok(crate::wire::line(&ToKeeper::Place(Box::new(place))).into())
    }
}
