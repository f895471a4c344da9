//! Watches the mock and plays the scripted refusals, so that a retry is tested on every request.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use parking_lot::Mutex;
use serde_json::Value;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::http::{Answer, Arrival, Observer, ScriptedFailure};
use throttlelab_mock::service::Outcome;

use super::behaviour::Terms;
use super::condition::Condition;
use super::framework::Framework;
use super::identity::{Identity, request_key};
use super::result::Audit;
use super::traffic::{MOST_ATTEMPTS, SeenAttempt, Traffic};
use super::trial::{ProgramEnd, Trial};
use crate::scenario::audit::{AuditSettings, RefuseAs, RefusedAttempts};

/// Failures of one request key that are looked through for the same body.
const MOST_SEARCHED: usize = 1000;
const LONGEST_PATH: usize = 200;

pub struct AttemptLog {
    refused: RefusedAttempts,
    failure: ScriptedFailure,
    terms: Terms,
    /// Gives the answer to `GET /audit`.
    summarize: Option<fn(&Audit) -> Value>,
    log: Mutex<LogEntries>,
}

#[derive(Default)]
struct LogEntries {
    /// With which attempt of its request each is, from 1.
    unanswered: HashMap<u64, (SeenAttempt, u64)>,
    seen: BTreeMap<u64, SeenAttempt>,
    /// By request key.
    failures: HashMap<u64, VecDeque<Failure>>,
    deployments: HashMap<u64, String>,
    /// Request keys.
    refused_once: HashSet<u64>,
    unknown_route: Option<String>,
}

/// One that awaits its retry.
struct Failure {
    delivered: Time,
    body: u64,
    attempt: u64,
}

impl AttemptLog {
    pub(super) fn new(settings: &AuditSettings, terms: Terms) -> Self {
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
        Self { refused: settings.refuse, failure, terms, summarize: None, log: Mutex::default() }
    }

    /// For a server that refuses nothing of its own accord, and judges its clients when it is asked.
    pub fn watching(summarize: fn(&Audit) -> Value) -> Self {
        Self {
            summarize: Some(summarize),
            ..Self::new(&AuditSettings::default(), Terms::default())
        }
    }

    pub(super) fn count(&self) -> usize {
        self.log.lock().seen.len()
    }

    pub(super) fn traffic(&self) -> Traffic {
        let log = self.log.lock();
        Traffic {
            attempts: log.seen.values().copied().collect(),
            deployments: log.deployments.clone(),
            unknown_route: log.unknown_route.clone(),
        }
    }
}

impl Observer for AttemptLog {
    fn arrived(&self, arrival: &Arrival) -> Option<ScriptedFailure> {
        let Arrival { id, at, sdk_retry, head, .. } = *arrival;
        let identity = Identity::of(arrival);
        let mut log = self.log.lock();
        let Some(api) = arrival.api else {
            let route = || format!("{} {:.LONGEST_PATH$}", head.method, head.uri.path());
            log.unknown_route.get_or_insert_with(route);
            return None;
        };
        let key = request_key(&identity, self.terms.usual.as_deref());
        let waiting = log.failures.get_mut(&key);
        let earlier = waiting.and_then(|waiting| {
            let delivered = || {
                waiting.iter().take(MOST_SEARCHED).enumerate().filter(|(_, it)| it.delivered <= at)
            };
            let (place, _) =
                delivered().find(|(_, it)| it.body == identity.body).or(delivered().next())?;
            waiting.remove(place)
        });
        // The SDK's own count keeps identical requests from being refused in each other's place.
        let attempt =
            earlier.map_or(0, |it| it.attempt).max(sdk_retry.unwrap_or(0)).saturating_add(1);

        if log.seen.len() < MOST_ATTEMPTS {
            let name = || format!("{:.LONGEST_PATH$}", arrival.deployment.unwrap_or_default());
            log.deployments.entry(identity.target).or_insert_with(name);
            let framework = Framework::of(&head.headers);
            let seen = SeenAttempt {
                id,
                at,
                identity,
                api,
                framework,
                sdk_retry,
                ..SeenAttempt::default()
            };
            log.unanswered.insert(id, (seen, attempt));
        }
        let is_due = self.refused.includes(attempt) && !self.terms.earlier_steps.include(&identity);
        // Copies can take each other's turn, so one refusal for each could be two for one of them.
        let is_again = is_due
            && self.terms.condition == Some(Condition::OneRefusal)
            && self.terms.usual.as_ref().is_some_and(|it| it.copies(&identity) > 1)
            && !log.refused_once.insert(key);
        (is_due && !is_again).then_some(self.failure)
    }

    fn answered(&self, id: u64, answer: &Answer) {
        let mut log = self.log.lock();
        let Some((seen, attempt)) = log.unanswered.remove(&id) else { return };
        if !answer.served {
            let failure = Failure { delivered: answer.done, body: seen.identity.body, attempt };
            log.failures
                .entry(request_key(&seen.identity, self.terms.usual.as_deref()))
                .or_default()
                .push_back(failure);
        }
        log.seen.insert(id, SeenAttempt { answer: *answer, ..seen });
    }

    fn disconnected(&self, id: u64, at: Time) {
        if let Some(seen) = self.log.lock().seen.get_mut(&id) {
            seen.client_left = true;
            let Answer { status, cause, error_code, .. } = seen.answer;
            seen.answer = Answer { status, cause, error_code, done: at, ..Answer::default() };
        }
    }

    fn reset(&self) {
        *self.log.lock() = LogEntries::default();
    }

    fn findings(&self) -> Option<Value> {
        let trial =
            Trial::judge(self.traffic(), ProgramEnd::Succeeded, Time::ZERO, &Terms::default());
        Some(self.summarize?(&Audit::of("serve", "its clients", vec![trial], &[])))
    }
}
