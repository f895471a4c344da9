//! When a run has shown enough. That depends on how fast the program is.

use throttlelab_core::units::Time;

use super::condition::Condition;
use super::fault::RetryFault;
use super::findings::FAN_OUT;
use super::requests::Leg;
use super::trial::Trial;
use super::waits::{backs_off, waits_of};

/// How long a program is watched for a retry that it should not send.
const SHORTEST_WATCH: Time = Time::from_secs(5);

/// More show nothing new, and each look at them takes longer.
const ENOUGH_ATTEMPTS: usize = 5000;

/// The program's own speed, as earlier conditions have shown it.
pub(super) struct Pace {
    /// Longer than its wait before a first retry.
    pub watch: Time,
    /// Of the real limit. A fan-out must fit in one, even on a slow machine.
    pub window: Time,
}

impl Pace {
    pub fn of(trials: &[Trial]) -> Self {
        let first_wait = |leg: &Leg| {
            waits_of(leg)
                .zip(&leg[1..])
                .find(|(_, retry)| !retry.is_sdk_retry())
                .map(|(wait, _)| wait.length())
        };
        let briefly_refused = trials.iter().filter(|it| {
            matches!(it.condition, Some(Condition::OneRefusal | Condition::EndlessRefusal))
        });
        let waits = briefly_refused
            .flat_map(|it| &it.requests)
            .flat_map(|it| &it.legs)
            .filter_map(first_wait);
        let watch = SHORTEST_WATCH.max(waits.max().unwrap_or_default().scaled(1.5) + Time::SECOND);
        let usual = trials.first().map_or(&[][..], |first| &first.traffic.attempts);
        let burst = usual.get(3 * FAN_OUT).map_or(Time::ZERO, |last| last.at - usual[0].at);
        Self { watch, window: Time::from_secs((burst * 2).ceil_secs().clamp(1, 5)) }
    }

    /// Whether to stop a program that has been sending for `elapsed`.
    pub fn has_seen_enough(&self, condition: Condition, so_far: &Trial, elapsed: Time) -> bool {
        let has_tested_all = condition.tests().iter().all(|fault| so_far.tested.contains(fault));
        let legs = || so_far.requests.iter().flat_map(|request| &request.legs);
        let (longest, is_known) = match condition {
            Condition::NoRefusal => (Time::from_secs(10), false),
            Condition::OneRefusal => (Time::from_secs(10), so_far.has_fault()),
            Condition::EndlessRefusal => {
                (Time::from_secs(20), so_far.has_fault() || has_tested_all)
            }
            Condition::NoHint | Condition::ServerError => {
                // The first waits of a sound backoff may be short, so only many of them settle it.
                let is_hurried = so_far.has_fault() && legs().any(|leg| leg.len() > 10);
                let is_sound =
                    legs().any(|leg| !leg.iter().any(|it| it.is_sdk_retry()) && backs_off(leg));
                let has_multiplied = so_far.found(RetryFault::NestedRetries)
                    || so_far.found(RetryFault::TooManyAttempts);
                let longest = if so_far.was_still_retrying {
                    Time::from_secs(20)
                } else {
                    self.watch + Time::SECOND
                };
                (longest, has_multiplied || is_hurried || is_sound)
            }
            Condition::LongHint | Condition::Oversized | Condition::BadRequest => {
                (self.watch, so_far.has_fault())
            }
            Condition::RealLimit => {
                let is_bounded = elapsed > self.window * 3 && so_far.most_open <= FAN_OUT;
                (Time::from_secs(15) + self.window * 5, so_far.has_fault() || is_bounded)
            }
        };
        is_known || elapsed >= longest || so_far.traffic.attempts.len() >= ENOUGH_ATTEMPTS
    }
}
