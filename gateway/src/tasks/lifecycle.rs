//! Every legal change of status, in one pure function.

use drover_bus::task::Status;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Started,
    /// The attempt is over, and so is the task.
    Ended(Status),
    /// The attempt is over, and the user asked for another.
    Retried,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    AlreadyRunning,
    /// A final status stands, whatever is reported later.
    AlreadyFinal,
    NotAnEnd,
}

pub fn next(status: Status, event: Event) -> Result<Status, Refusal> {
    use Status::*;
    match (status, event) {
        (Succeeded | Failed | TimedOut | Cancelled | Lost, _) => Err(Refusal::AlreadyFinal),
        (Queued, Event::Started) => Ok(Running),
        (Running, Event::Started) => Err(Refusal::AlreadyRunning),
        (Queued | Running, Event::Ended(Queued | Running)) => Err(Refusal::NotAnEnd),
        (Queued | Running, Event::Ended(end)) => Ok(end),
        (Queued | Running, Event::Retried) => Ok(Queued),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_changes_a_final_status() {
        let ends = Status::ALL.iter().map(|status| Event::Ended(*status));
        for event in ends.chain([Event::Started, Event::Retried]) {
            for status in Status::ALL.iter().filter(|status| status.is_final()) {
                assert_eq!(next(*status, event), Err(Refusal::AlreadyFinal));
            }
        }
    }

    #[test]
    fn only_a_final_status_ends_a_task() {
        assert_eq!(next(Status::Queued, Event::Ended(Status::Lost)), Ok(Status::Lost));
        assert_eq!(next(Status::Running, Event::Ended(Status::Queued)), Err(Refusal::NotAnEnd));
    }
}
