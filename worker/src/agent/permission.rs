//! Whether an agent may do what it asks: by its policy, or else by a person's word.

use super::gateway::Gateway;
use super::transcript::Transcript;
use drover_bus::Span;
use drover_bus::config::PermissionMode;
use tokio::sync::Mutex;

pub struct Warden {
    pub mode: PermissionMode,
    pub patience: Span,
    pub gateway: Gateway,
    pub transcript: Transcript,
    /// A person is asked one thing at a time.
    pub line: Mutex<()>,
}

impl Warden {
    pub async fn allows(&self, action: &str, only_reads: bool) -> bool {
        let decision = match self.mode {
            PermissionMode::ApproveAll => Ok(()),
            PermissionMode::DenyAll => Err("its permission_mode is deny-all"),
            PermissionMode::ApproveReads if only_reads => Ok(()),
            PermissionMode::ApproveReads => {
                let _turn = self.line.lock().await;
                self.transcript.note("waiting for approval", action);
                self.gateway.ask(action, self.patience).await
            }
        };
        match decision {
            Ok(()) => self.transcript.note("allowed", action),
            Err(why) => self.transcript.deny(action, why),
        }
        decision.is_ok()
    }
}
