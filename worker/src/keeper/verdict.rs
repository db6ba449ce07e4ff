//! The result of an agent's task is what its client says on stderr, and not that client's exit code.

use drover_bus::agent::{LONGEST_ANSWER, Verdict};
use drover_bus::fleet::Outcome;
use drover_bus::task::Status;
use drover_bus::text::{one_line, shorten};

/// An answer of the greatest length, with each of its characters escaped.
const LONGEST: usize = 7 * LONGEST_ANSWER;

#[derive(Default)]
pub struct Hearing(Vec<u8>);

impl Hearing {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.extend(&bytes[..bytes.len().min(LONGEST - self.0.len())]);
    }

    /// A run that the keeper `stopped` keeps the status that it gave.
    pub fn apply(self, outcome: &mut Outcome, stopped: bool) {
        let verdict = serde_json::from_slice::<Box<Verdict>>(&self.0).ok();
        let ending = &mut outcome.ending;
        match &verdict {
            _ if stopped => {}
            Some(verdict) => (outcome.status, ending.error) = (verdict.status, verdict.error.clone()),
            None => {
                let said = shorten(&one_line(&String::from_utf8_lossy(&self.0)), 500);
                let how = ending.error.take().unwrap_or_default();
                ending.error =
                    Some(format!("drover's client of the agent gave no result: {how} {said}").trim_end().into());
                outcome.status = Status::Lost;
            }
        }
        (ending.exit_code, ending.exit_signal, outcome.verdict) = (None, None, verdict);
    }
}
