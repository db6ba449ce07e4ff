//! From a request's name to its operation, and what a request from inside a task may do.

use crate::fault::Result;
use crate::ledger::Row;
use crate::serve::Gateway;
use crate::tasks::lookup;
use bytes::Bytes;
use drover_bus::access::OWNER;
use drover_bus::api::*;
use drover_bus::home::TASK_SOCKET_VARIABLE;
use drover_bus::link::Message;
use drover_bus::{Envelope, Error, ErrorCode, TaskId, WorkerId, encode_ledger_reply, encode_reply};
use futures_util::future::BoxFuture;
use std::sync::Arc;
use tokio::time::Instant;

pub trait Serve: Operation {
    /// Whether a task may ask for it. If it changes a task or reads its output, it must use `Call::own`.
    const OPEN_TO_TASKS: bool = false;

    fn serve(self, call: &Call) -> impl Future<Output = Result<Self::Reply>> + Send;
}

pub struct Call {
    gateway: Arc<Gateway>,
    pub from_task: Option<TaskId>,
    /// When the request's hold is over.
    pub deadline: Instant,
}

impl std::ops::Deref for Call {
    type Target = Arc<Gateway>;

    fn deref(&self) -> &Arc<Gateway> {
        &self.gateway
    }
}

impl Call {
    /// Finds a task that the caller may act on: any for an operator, and itself or a descendant for a task.
    /// An agent also has what its session's earlier turns started.
    pub fn own(&self, name: &str) -> Result<TaskId> {
        self.check_own(self.read(|db| lookup::resolve(db, name))?)
    }

    pub fn check_own(&self, id: TaskId) -> Result<TaskId> {
        let Some(caller) = self.from_task else { return Ok(id) };
        self.read(|db| {
            let lineage = lookup::lineage(db, id)?;
            if lineage.contains(&caller) {
                return Ok(id);
            }
            let own = Row::load(db, caller)?.task;
            let is_of_session = |task: &TaskId| {
                let requester = Row::find(db, *task).ok().flatten().map(|row| row.task.requester_session_key);
                requester.is_some_and(|requester| crate::agent::session_of(&own) == Some(&requester))
            };
            if lineage.iter().any(is_of_session) { Ok(id) } else { Err(out_of_scope(&own).into()) }
        })
    }
}

/// Whoever wrote a script is told the way out. A model is not.
pub fn out_of_scope(caller: &drover_bus::task::Task) -> Error {
    let way_out =
        caller.about.agent_run.is_none().then(|| format!("; unset {TASK_SOCKET_VARIABLE} to act as the operator"));
    let (id, way_out) = (caller.task_id, way_out.unwrap_or_default());
    Error::forbidden(format!(
        "this runs inside task {id}, which may act only on itself and on tasks that it started{way_out}"
    ))
}

pub type Answering = BoxFuture<'static, Bytes>;

/// `via` is the worker that passed the request on for one of its tasks.
pub fn answer(gateway: &Arc<Gateway>, name: &str, via: Option<WorkerId>, message: &Message) {
    let answering = begin_named(gateway, name, via, message.payload.clone());
    let (link, reply_to) = (gateway.link.clone(), message.reply.clone());
    tokio::spawn(async move {
        let reply = answering.await;
        if let Some(subject) = reply_to {
            link.publish(subject, reply);
        }
    });
}

/// Gives the encoded reply.
pub fn begin_named(gateway: &Arc<Gateway>, name: &str, via: Option<WorkerId>, payload: Bytes) -> Answering {
    macro_rules! dispatch {
        ($($kind:ident: [$($operation:ty,)+],)+) => {
            match name {
                $($(<$operation>::NAME => begin::<$operation>(gateway.clone(), via, payload),)+)+
                _ => {
                    let known = drover_bus::nearest(name, [$($(<$operation>::NAME,)+)+]);
                    let message = format!("there is no operation {name:?}; the nearest is {}", known.unwrap_or_default());
                    Box::pin(std::future::ready(encode_reply::<()>(&Err(Error::not_found(message)))))
                }
            }
        };
    }
    drover_bus::with_operations!(dispatch)
}

fn begin<O: Serve>(gateway: Arc<Gateway>, via: Option<WorkerId>, payload: Bytes) -> Answering {
    let own_epoch = gateway.info.epoch.clone();
    let reply = async move {
        let Envelope { from_task, epoch, params, .. } = Envelope::<O>::decode(&payload)?;
        drop(payload);
        if epoch.is_some_and(|epoch| epoch != gateway.info.epoch) {
            let message = "the ledger was restored or replaced since this command began, or another gateway answers, \
                so the outcome is unknown; see `drover tasks list`";
            return Err(Error::new(ErrorCode::LedgerChanged, message).into());
        }
        admit(&gateway, via, from_task, O::OPEN_TO_TASKS).await?;
        let call = Call { gateway, from_task, deadline: Instant::now() + params.hold().duration() };
        params.serve(&call).await
    };
    Box::pin(async move { encode_ledger_reply(&reply.await.map_err(Error::from), Some(own_epoch)) })
}

async fn admit(gateway: &Arc<Gateway>, via: Option<WorkerId>, from_task: Option<TaskId>, is_open: bool) -> Result<()> {
    if let Some(worker) = via {
        let caller = from_task.ok_or_else(|| Error::forbidden("a worker may call only for one of its tasks"))?;
        // Work that is tracked from inside a task has no worker of its own.
        // A token's worker has a task's rights only until that task ends.
        let is_here = |row: Row| {
            row.task.worker_id.as_ref() == Some(&worker) && (worker.holder() == OWNER || !row.task.status.is_final())
        };
        let ran_here = |db: &_, id| Row::find(db, id).is_ok_and(|row| row.is_some_and(is_here));
        if !gateway.read(|db| Ok(lookup::lineage(db, caller)?.into_iter().any(|id| ran_here(db, id))))? {
            let message = format!("task {caller} is no longer on this worker; unset {TASK_SOCKET_VARIABLE}");
            return Err(Error::forbidden(message).into());
        }
    }
    if let Some(caller) = from_task.filter(|_| !is_open) {
        return Err(gateway.read(|db| Ok(out_of_scope(&Row::load(db, caller)?.task)))?.into());
    }
    if let Some(caller) = from_task {
        gateway.await_start_report(caller).await?;
    }
    Ok(())
}
