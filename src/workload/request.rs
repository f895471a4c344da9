//! What a workload hands to a strategy, and what must happen next once that has ended.

use throttlelab_core::units::Time;
use throttlelab_mock::service::Attempt;

/// What a user wants. It ends exactly once, however many attempts it takes.
#[derive(Clone, Copy, Debug, PartialEq, Default)]
pub struct Request {
    /// From 0, in arrival order.
    pub id: u64,
    pub workload: usize,
    /// Which of the workload's clients has it.
    pub client: usize,
    pub arrival: Time,
    /// The instant by which it must have succeeded to be on time.
    pub deadline: Time,
    /// What each attempt sends, with the reply that it would draw.
    pub shape: Attempt,
    /// Work that a batch job never reached. It is shed at once.
    pub abandoned: bool,
    pub(super) continuation: Continuation,
}

/// What waits for a request to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Continuation {
    #[default]
    Nothing,
    User(User),
    Worker,
    Task(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct User {
    pub number: u32,
    pub think: Time,
    pub leaves: Time,
}
