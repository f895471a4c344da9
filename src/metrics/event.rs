//! What a driver reports, in the same terms whether its run is simulated or live.

use throttlelab_core::units::Time;
use throttlelab_core::wire::{Cause, Outcome, RateHeaders, Usage};
use throttlelab_mock::service::{Attempt, Charge, Rules};

/// How one attempt went. Times count from the start of the run.
#[derive(Clone, Copy, Debug, PartialEq, Default)]
pub struct AttemptEnd {
    pub outcome: Outcome,
    pub headers: RateHeaders,
    /// The deployment that answered, after any spillover or gateway.
    pub deployment: usize,
    pub spilled: bool,
    pub sent: Time,
    /// Of a reply that was served. Without streaming, it comes with the whole reply.
    pub first_token: Option<Time>,
    /// Billed even when the client stopped waiting, as far as that is known.
    pub usage: Usage,
    /// No believable figure came, so `usage` is ours.
    pub is_estimated: bool,
    pub charge: Charge,
}

impl AttemptEnd {
    /// With no headers, output or charge.
    pub fn new(outcome: Outcome, deployment: usize, sent: Time) -> Self {
        Self { outcome, deployment, sent, ..Self::default() }
    }

    /// As far as is known or estimated.
    pub fn was_billed(&self) -> bool {
        self.outcome.was_admitted() || self.is_estimated
    }

    /// No real reply states its charge, so it is taken from the scenario's limiter.
    pub fn estimate_charge(&mut self, attempt: &Attempt, rules: Option<Rules>) {
        let as_sent =
            Attempt { output_tokens: self.usage.output_tokens / attempt.choices, ..*attempt };
        let rules = rules.filter(|_| self.was_billed());
        self.charge = rules.map(|rules| rules.charge(&as_sent)).unwrap_or_default();
    }
}

/// A finished attempt, kept so that it can be replayed through the simulator.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// With the output that was really generated.
    pub attempt: Attempt,
    pub end: AttemptEnd,
    pub done: Time,
}

impl Observation {
    pub fn refusal(&self) -> Option<Cause> {
        self.end.outcome.cause()
    }

    /// Whether the reply tells what the limiter decided.
    pub fn is_answered(&self) -> bool {
        self.refusal().is_some() || self.end.outcome.was_admitted()
    }

    pub fn took(&self) -> Time {
        self.done - self.end.sent
    }

    /// From the send, if the reply was streamed.
    pub fn first_token(&self) -> Option<Time> {
        let first = self.end.first_token.filter(|&first| first + Time::MILLISECOND < self.done)?;
        Some(first - self.end.sent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Succeeded,
    Failed,
    /// Failed because the run ended first.
    Unfinished,
    /// Dropped by the client without ever being sent.
    Shed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestEnd {
    pub workload: usize,
    /// The deployment that answered its last attempt, or else the one its workload names.
    pub deployment: usize,
    pub fate: Fate,
    pub arrival: Time,
    pub deadline: Time,
    pub first_token: Option<Time>,
    pub queue_wait: Time,
    pub attempts: u32,
    pub prompt_tokens: u64,
    /// Over all choices: what the scenario asked for, and what the reply that succeeded held.
    pub output_requested: u64,
    pub output_tokens: u64,
}

impl RequestEnd {
    pub fn is_on_time(&self, now: Time) -> bool {
        self.fate == Fate::Succeeded && now <= self.deadline
    }
}

/// How an agent's task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskEnd {
    pub workload: usize,
    /// Every step succeeded within the task's deadline.
    pub completed: bool,
    pub took: Time,
    /// Billed for the steps that succeeded.
    pub tokens: u64,
}
