//! What a program did in one run, and which faults that run could have shown.

use std::sync::Arc;

use throttlelab_core::units::Time;

use super::condition::Condition;
use super::fault::RetryFault;
use super::identity::UsualCalls;
use super::links::most_at_once;
use super::requests::{Leg, Request, requests};
use super::steps::EarlierSteps;
use super::traffic::SeenAttempt;
use super::waits::{CLEAR_BACKOFF, Wait, waits_of};

/// A program that is still running has given a request up if it lets this pass after the hint.
const PATIENCE: Time = Time::from_secs(4);
/// A fixed sleep can outlast a hint that is shorter than this, and so look like obedience.
const LONG_HINT: Time = Time::from_secs(2);
/// Two layers make at least twice two attempts.
const FEWEST_IF_NESTED: usize = 4;

/// What is known of a run besides what the program sent.
#[derive(Clone, Default)]
pub struct Terms {
    pub condition: Option<Condition>,
    pub usual: Option<Arc<UsualCalls>>,
    pub earlier_steps: EarlierSteps,
    /// A program that retries as it should gets through.
    pub is_curable: bool,
    pub has_limit_for_fan_outs: bool,
    /// An earlier run showed that a retry has the SDK's count, so a call without one is no retry.
    pub leaves_retries_to_sdk: bool,
}

pub struct Behaviour<'a> {
    pub requests: Vec<Request>,
    pub terms: &'a Terms,
    /// `None` if the program ended by itself.
    pub stopped_at: Option<Time>,
    pub last_sent: Time,
}

impl<'a> Behaviour<'a> {
    pub fn new(attempts: &[SeenAttempt], stopped_at: Option<Time>, terms: &'a Terms) -> Self {
        let last_sent = attempts.iter().map(|seen| seen.at).max().unwrap_or_default();
        Self { requests: requests(attempts, terms.usual.as_deref()), terms, stopped_at, last_sent }
    }

    pub fn legs(&self) -> impl Iterator<Item = &Leg> {
        self.requests.iter().flat_map(|request| &request.legs)
    }

    /// Those that are not an SDK's.
    pub fn own_waits(&self) -> impl Iterator<Item = Wait<'_>> {
        let with_retries = self.legs().flat_map(|leg| waits_of(leg).zip(&leg[1..]));
        with_retries.filter(|(_, retry)| !retry.is_sdk_retry()).map(|(wait, _)| wait)
    }

    /// From a request's last failure until the program was stopped, or for no time if it ended.
    fn last_wait<'r>(&self, request: &'r Request) -> Option<Wait<'r>> {
        let failure = Some(request.last()).filter(|last| !last.answer.served)?;
        Some(Wait {
            failure,
            attempt: request.attempts().count(),
            until: self.stopped_at.unwrap_or_default(),
        })
    }

    pub fn unretried(&self) -> impl Iterator<Item = Wait<'_>> {
        self.requests.iter().filter_map(|request| self.last_wait(request))
    }

    pub fn has_given_up(&self, wait: &Wait) -> bool {
        let failure = wait.failure;
        let due = if failure.is_curable() { failure.earliest_retry() } else { failure.answer.done };
        let backoff = Time::from_secs(1 << wait.attempt.min(6));
        self.stopped_at.is_none_or(|now| {
            self.last_sent > due + Time::SECOND && now > due + PATIENCE.max(backoff)
        })
    }

    /// Given up after a failure that a retry could have cured.
    pub fn abandoned(&self) -> impl Iterator<Item = Wait<'_>> {
        self.unretried().filter(|wait| wait.failure.is_curable() && self.has_given_up(wait))
    }

    pub fn most_open(&self) -> usize {
        most_at_once(self.requests.iter().map(|it| (it.first().at, it.last().answer.done)))
    }

    /// Whether the run would have shown this fault, had the program had it.
    pub fn could_show(&self, fault: RetryFault) -> bool {
        let given_up = |request: &'_ Request| {
            self.last_wait(request).is_some_and(|wait| self.has_given_up(&wait))
        };
        // Its twins account for all of its attempts only if the program sent them all, and no more.
        let is_clear = |it: &Request| {
            !it.has_twins || (self.terms.usual.is_some() && self.stopped_at.is_none())
        };
        let is_exhausted = |it: &Request| it.last().is_curable() && given_up(it) && is_clear(it);
        let meets = |kind: &dyn Fn(&SeenAttempt) -> bool, it: &Request| {
            it.attempts().any(kind) && (given_up(it) || it.last().answer.served)
        };
        self.requests.iter().any(|it| {
            let mut waits = it.legs.iter().flat_map(|leg| waits_of(leg));
            match fault {
                RetryFault::NestedRetries => {
                    let shows_layers =
                        |leg: &Leg| leg[0].sdk_retry.is_some() || leg.len() < FEWEST_IF_NESTED;
                    is_exhausted(it) && it.legs.iter().all(shows_layers)
                }
                RetryFault::TooManyAttempts => is_exhausted(it),
                RetryFault::EarlyRetries => {
                    let outlasts = |wait: Wait| {
                        wait.failure.hint() >= Some(LONG_HINT)
                            && (self.stopped_at.is_none() || wait.length() >= PATIENCE)
                    };
                    (!it.has_twins || self.terms.leaves_retries_to_sdk)
                        && (waits.any(follows_hint) || self.last_wait(it).is_some_and(outlasts))
                }
                RetryFault::LateRetries => meets(&|seen| seen.hint().is_some(), it),
                RetryFault::NoBackoff => {
                    let is_unhinted =
                        |seen: &SeenAttempt| seen.is_curable() && seen.hint().is_none();
                    let backs_off = |wait: Wait| {
                        is_unhinted(wait.failure)
                            && (wait.attempt > 1 || wait.length() >= CLEAR_BACKOFF)
                    };
                    waits.any(backs_off)
                        || self.last_wait(it).is_some_and(|wait| {
                            backs_off(wait) || (is_unhinted(wait.failure) && given_up(it))
                        })
                }
                RetryFault::OversizedRetries => {
                    is_clear(it) && meets(&SeenAttempt::is_oversized, it)
                }
                RetryFault::OversizedWaits => it.attempts().any(SeenAttempt::is_oversized),
                RetryFault::BadRequestRetries => {
                    is_clear(it) && meets(&SeenAttempt::is_bad_request, it)
                }
                RetryFault::LostRequests => {
                    self.terms.has_limit_for_fan_outs
                        || it
                            .attempts()
                            .any(|seen| !seen.answer.is_scripted && seen.answer.cause.is_some())
                }
                RetryFault::Unrecovered => {
                    self.terms.is_curable && meets(&SeenAttempt::is_curable, it)
                }
                RetryFault::UnjitteredRetries => waits.next().is_some(),
                RetryFault::Abandoned => meets(&SeenAttempt::is_curable, it),
            }
        })
    }
}

/// Its length is so near the hint that it must have come from it.
fn follows_hint(wait: Wait) -> bool {
    wait.failure.hint().is_some_and(|hint| {
        !hint.is_zero() && wait.length() <= hint.scaled(1.5) + Time::from_millis(200)
    })
}
