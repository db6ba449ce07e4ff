//! What an agent's client asks of the gateway, through its worker's door. Each call waits out any outage,
//! and a turn that needs none of them runs to its end with both gone.

use drover_bus::api::{AskPermission, MarkResumable, Memory, Operation, Progress, Recall};
use drover_bus::home::{Endpoint, TASK_ID_VARIABLE, TASK_SOCKET_VARIABLE};
use drover_bus::link::Link;
use drover_bus::{Client, Result, Span, Subjects, TaskId, fresh_id};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OnceCell, watch};

const RETRY: Duration = Duration::from_millis(100);
/// Progress is committed no more often than this, and only the latest counts.
const BETWEEN_REPORTS: Duration = Duration::from_millis(100);
/// A turn does not wait longer than this to become resumable before it begins.
const MARKING_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Gateway {
    task: TaskId,
    subjects: Subjects,
    link: Arc<OnceCell<Link>>,
}

impl Gateway {
    pub fn of_own_task(namespace: &str) -> Self {
        let task = std::env::var(TASK_ID_VARIABLE).ok().and_then(|id| id.parse().ok()).unwrap_or_default();
        Self { task, subjects: Subjects::new(namespace), link: Arc::default() }
    }

    async fn call<O: Operation>(&self, operation: &O) -> Result<O::Reply> {
        let dial = || async {
            let door = Endpoint::Socket { path: std::env::var_os(TASK_SOCKET_VARIABLE).unwrap_or_default().into() };
            loop {
                match Link::connect(&door).await {
                    Ok(link) => return link,
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
            }
        };
        let link = self.link.get_or_init(dial).await.clone();
        let client = Client::new(link, self.subjects.clone(), Some(self.task));
        client.call_until_answered(operation, |_| {}).await
    }

    pub async fn recall(&self) -> Result<Memory> {
        self.call(&Recall {}).await
    }

    pub async fn mark_resumable(&self, loadable: String) {
        let gateway = self.clone();
        let marking = tokio::spawn(async move { gateway.call(&MarkResumable { loadable }).await });
        let _ = tokio::time::timeout(MARKING_TIME, marking).await;
    }

    /// Whatever is sent becomes the task's progress.
    pub fn report_progress(&self) -> watch::Sender<Option<String>> {
        let ((sender, mut latest), gateway) = (watch::channel(None), self.clone());
        tokio::spawn(async move {
            while latest.changed().await.is_ok() {
                let text = latest.borrow_and_update().clone();
                let _ = gateway.call(&Progress { lookup: gateway.task.to_string(), text, ..Progress::default() }).await;
                tokio::time::sleep(BETWEEN_REPORTS).await;
            }
        });
        sender
    }

    /// Whether a person allowed it. The error says why not.
    pub async fn ask(&self, action: &str, patience: Span) -> Result<(), &'static str> {
        const EXPIRED: &str = "nobody approved it in time";
        let request = AskPermission {
            request_id: fresh_id(),
            action: action.into(),
            expires_ms: patience,
            hold_ms: Span::seconds(5),
        };
        let began = tokio::time::Instant::now();
        let deciding = async {
            loop {
                match self.call(&request).await.map(|asked| asked.allowed) {
                    Ok(None) => {}
                    Ok(Some(true)) => return Ok(()),
                    Ok(Some(false)) if Span::from(began.elapsed()).0 + 1 >= patience.0 => return Err(EXPIRED),
                    Ok(Some(false)) => return Err("the operator denied it"),
                    Err(_) => return Err("nobody could be asked"),
                }
            }
        };
        // The gateway keeps the deadline, unless it is down.
        tokio::time::timeout(patience.duration() + Duration::from_secs(60), deciding).await.unwrap_or(Err(EXPIRED))
    }
}
