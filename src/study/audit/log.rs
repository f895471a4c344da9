//! Watches the mock and plays the scripted refusals, so that a retry is tested on every request.

use std::collections::{BTreeMap, HashMap, VecDeque};

use parking_lot::Mutex;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::http::{Answer, Arrival, Observer, ScriptedFailure};
use throttlelab_mock::service::Outcome;

use crate::scenario::audit::{AuditSettings, RefuseAs, RefusedAttempts};

/// Bounds memory when a program retries without end.
pub const MOST_ATTEMPTS: usize = 1_000_000;

/// One attempt, from the server's side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SeenAttempt {
    pub arrival: Arrival,
    /// For a client that left, not served, without hints, and done when it left.
    pub answer: Answer,
    pub client_left: bool,
}

impl SeenAttempt {
    /// The shortest wait that either header asks for.
    pub fn hint(&self) -> Option<Time> {
        self.answer.retry_after_ms.or(self.answer.retry_after)
    }

    /// When a retry stops being early. Timers in clients may fire a little ahead of time.
    pub fn earliest_retry(&self) -> Time {
        let hint = self.hint().unwrap_or_default();
        let slack = hint.scaled(0.1).clamp(Time::from_millis(2), Time::from_millis(20));
        self.answer.done + (hint - slack)
    }

    pub fn is_oversized(&self) -> bool {
        self.answer.cause == Some(Cause::Oversized)
    }

    /// A 4xx that the same request will always get.
    pub fn is_bad_request(&self) -> bool {
        matches!(self.answer.status, 400..429)
    }
}

pub struct AttemptLog {
    refused: RefusedAttempts,
    failure: ScriptedFailure,
    log: Mutex<LogEntries>,
}

#[derive(Default)]
struct LogEntries {
    unanswered: HashMap<u64, (Arrival, u64)>,
    seen: BTreeMap<u64, SeenAttempt>,
    /// By body: when each failure that awaits its retry is delivered, and which attempt it was.
    failures: HashMap<u64, VecDeque<(Time, u64)>>,
}

impl AttemptLog {
    pub fn new(settings: &AuditSettings) -> Self {
        let outcome = match settings.refuse_as {
            RefuseAs::Tokens => Outcome::Throttled(Cause::Tokens),
            RefuseAs::Requests => Outcome::Throttled(Cause::Requests),
            RefuseAs::Oversized => Outcome::Throttled(Cause::Oversized),
            RefuseAs::Utilization => Outcome::Throttled(Cause::Utilization),
            RefuseAs::Capacity => Outcome::Throttled(Cause::Capacity),
            RefuseAs::InStream => Outcome::ThrottledInStream(Cause::Tokens),
            RefuseAs::ServerError => Outcome::ServerError { status: 503 },
            RefuseAs::BadRequest => Outcome::PromptTooLong { limit: 0 },
        };
        let hint = settings.hint.0.filter(|_| settings.refuse_as != RefuseAs::BadRequest);
        let failure = ScriptedFailure { outcome, hint };
        Self { refused: settings.refuse, failure, log: Mutex::default() }
    }

    pub fn is_full(&self) -> bool {
        self.log.lock().seen.len() >= MOST_ATTEMPTS
    }

    /// In order of arrival.
    pub fn attempts(&self) -> Vec<SeenAttempt> {
        self.log.lock().seen.values().copied().collect()
    }
}

impl Observer for AttemptLog {
    fn arrived(&self, arrival: &Arrival) -> Option<ScriptedFailure> {
        let mut log = self.log.lock();
        let earlier = log
            .failures
            .get_mut(&arrival.fingerprint)
            .filter(|waiting| waiting.front().is_some_and(|&(done, _)| done <= arrival.at))
            .and_then(VecDeque::pop_front)
            .map_or(0, |(_, attempt)| attempt);
        // The SDK's own count keeps identical requests from being refused in each other's place.
        let attempt = earlier.max(arrival.sdk_retry.unwrap_or(0)).saturating_add(1);
        log.unanswered.insert(arrival.id, (*arrival, attempt));
        self.refused.includes(attempt).then_some(self.failure)
    }

    fn answered(&self, id: u64, answer: &Answer) {
        let mut log = self.log.lock();
        let Some((arrival, attempt)) = log.unanswered.remove(&id) else { return };
        if !answer.served {
            log.failures.entry(arrival.fingerprint).or_default().push_back((answer.done, attempt));
        }
        log.seen.insert(id, SeenAttempt { arrival, answer: *answer, client_left: false });
    }

    fn disconnected(&self, id: u64, at: Time) {
        if let Some(seen) = self.log.lock().seen.get_mut(&id) {
            seen.client_left = true;
            let Answer { status, cause, error_code, .. } = seen.answer;
            seen.answer = Answer { status, cause, error_code, done: at, ..Answer::default() };
        }
    }
}
