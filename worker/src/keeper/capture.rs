//! The whole stdout of a flow's step, which goes to the ledger with its result.

use drover_bus::Blob;
use drover_bus::fleet::Outcome;
use drover_bus::flow::LARGEST_VALUE;
use drover_bus::task::Status;

#[derive(Default)]
pub struct Capture {
    stdout: Vec<u8>,
    pub is_too_large: bool,
}

impl Capture {
    pub fn append(&mut self, bytes: &[u8]) {
        self.is_too_large |= self.stdout.len() + bytes.len() > LARGEST_VALUE;
        if self.is_too_large { self.stdout = Vec::new() } else { self.stdout.extend(bytes) }
    }

    /// A value is never cut, so one that is too large fails its step.
    pub fn conclude(self, outcome: &mut Outcome) {
        if self.is_too_large {
            let error = "its stdout is over the limit of 16 MiB for a step; write it to a file, and print the path";
            (outcome.status, outcome.ending.error) = (Status::Failed, Some(error.into()));
        } else if outcome.status == Status::Succeeded {
            outcome.stdout = Some(Blob(self.stdout));
        }
    }
}
